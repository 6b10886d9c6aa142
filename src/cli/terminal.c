#include "cli/terminal.h"

#include <locale.h>
#include <sys/ioctl.h>

#include "base/clock.h"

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

int terminal_print(struct buffer *text, struct error *error)
{
	int r = buffer_flush(text, stdout);

	return r < 0 ? fail(error, -r, "cannot write the output: %s", strerror(-r)) : 0;
}
