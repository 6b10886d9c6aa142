#include "cli/checklist.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "cli/terminal.h"

/* The verdict's and the topic's columns. */
#define INDENT 18

/* A word that is longer than `width` gets a line to itself. */
static void add_wrapped(struct buffer *out, const char *text, int width)
{
	for (int used = 0; *text; text += strspn(text, " ")) {
		int length = (int)strcspn(text, " ");

		if (used && used + 1 + length > width) {
			buffer_printf(out, "\n%*s", INDENT, "");
			used = 0;
		} else if (used) {
			buffer_putc(out, ' ');
			used++;
		}
		buffer_add(out, text, length);
		used += length;
		text += length;
	}
	buffer_putc(out, '\n');
}

void checklist_add(struct checklist *list, enum verdict verdict, const char *topic,
		   const char *format, ...)
{
	static const char *const words[] = { "ok", "warn", "FAIL" };
	static const int colours[] = { 32, 33, 31 };
	AUTO_BUFFER struct buffer out = {};
	int width = terminal_width();
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	list->failures += verdict == VERDICT_FAIL;
	if (terminal_has_colour())
		buffer_printf(&out, "\033[%dm%-4s\033[0m", colours[verdict], words[verdict]);
	else
		buffer_printf(&out, "%-4s", words[verdict]);
	buffer_printf(&out, "  %-11s ", topic);
	add_wrapped(&out, text, width ? width - INDENT : INT_MAX);
	if (list->result == 0)
		list->result = terminal_print(&out, &list->error);
}
