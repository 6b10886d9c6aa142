#include "cli/terminal.h"

#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_SHOWN_NS (200 * MILLISECOND)
#define BAR "===================="

void terminal_init(void)
{
	/* Numbers keep the C locale, since programs read them. */
	setlocale(LC_CTYPE, "");
}

int terminal_width(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col ?: 80;
}

bool terminal_has_colour(void)
{
	return isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

void terminal_progress(uint64_t done_ns, uint64_t total_ns)
{
	int width = (int)strlen(BAR);

	if (total_ns <= SHORTEST_SHOWN_NS || !isatty(STDERR_FILENO))
		return;
	if (done_ns >= total_ns)
		fputs("\r\033[K", stderr);
	else
		fprintf(stderr, "\rmeasuring [%-*.*s] %.0f of %.3g s", width,
			(int)(done_ns * width / total_ns), BAR, (double)done_ns / 1e9,
			(double)total_ns / 1e9);
}

void terminal_status(const char *format, ...)
{
	AUTO_BUFFER struct buffer printable = {}, fitted = {};
	struct winsize size;
	va_list arguments;
	char text[1024];

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_add_printable(&printable, text);
	/* A line that wraps could not be replaced. */
	text_add_fitted(&fitted, buffer_text(&printable), (size.ws_col > 1 ? size.ws_col : 80) - 1);
	fprintf(stderr, "\r%s", buffer_text(&fitted));
}

void terminal_end_status(void)
{
	if (isatty(STDERR_FILENO))
		fputs("\r\033[K", stderr);
}

static void make_printable(struct buffer *text)
{
	AUTO_BUFFER struct buffer raw = *text;
	char *rest = buffer_text(&raw);

	*text = (struct buffer){};
	while (*rest) {
		size_t length = strcspn(rest, "\n\t");
		char separator = rest[length];

		rest[length] = '\0';
		text_add_printable(text, rest);
		if (separator)
			buffer_putc(text, separator);
		rest += length + !!separator;
	}
}

int terminal_write(struct buffer *text, FILE *file)
{
	if (isatty(fileno(file)))
		make_printable(text);
	return buffer_flush(text, file);
}

static int explain(int result, struct error *error)
{
	if (result < 0)
		return fail(error, -result, "cannot write the output: %s", strerror(-result));
	return 0;
}

int terminal_print(struct buffer *text, struct error *error)
{
	return explain(terminal_write(text, stdout), error);
}

int terminal_print_styled(struct buffer *text, struct error *error)
{
	return explain(buffer_flush(text, stdout), error);
}
