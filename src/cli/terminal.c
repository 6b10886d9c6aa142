#include "cli/terminal.h"

#include <locale.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"

#define PROGRESS_STEP_NS (200 * MILLISECOND)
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

void terminal_wait(int fd, uint64_t ns)
{
	struct pollfd reply = { fd, POLLIN };
	bool show = ns > PROGRESS_STEP_NS && isatty(STDERR_FILENO);

	for (uint64_t start = now_ns(), done = 0; done < ns; done = now_ns() - start) {
		struct timespec step =
			to_timespec(show ? MIN(ns - done, PROGRESS_STEP_NS) : ns - done);
		int width = (int)strlen(BAR);

		if (show)
			fprintf(stderr, "\rmeasuring [%-*.*s] %.0f of %.3g s", width,
				(int)(done * width / ns), BAR, (double)done / 1e9,
				(double)ns / 1e9);
		if (ppoll(&reply, 1, &step, NULL) > 0)
			break;
	}
	if (show)
		fputs("\r\033[K", stderr);
}

int terminal_print(struct buffer *text, struct error *error)
{
	int r = buffer_flush(text, stdout);

	return r < 0 ? fail(error, -r, "cannot write the output: %s", strerror(-r)) : 0;
}
