#include "output/advice.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/wall_time.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"

/* One word for a shell, whatever it holds. */
static void put_word(struct buffer *out, const char *valid)
{
	AUTO_FREE char *word = text_original(valid);

	if (!word[strspn(word, SHELL_SAFE)]) {
		buffer_puts(out, word);
		return;
	}
	buffer_puts(out, "$'");
	for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
		if (*c == '\\')
			buffer_puts(out, "\\\\");
		else if (*c < ' ' || *c > '~' || *c == '\'')
			buffer_printf(out, "\\x%02x", *c);
		else
			buffer_putc(out, (char)*c);
	}
	buffer_putc(out, '\'');
}

static void put_option(struct buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, " %s ", name);
	put_word(out, value);
}

void advice_add_command(struct buffer *out, const char *command, const char *cgroup,
			const struct source *source, const struct span *window)
{
	buffer_printf(out, "  cgprofd %s", command);
	put_option(out, "-G", cgroup);
	put_option(out, "--socket", source->socket);
	put_option(out, "--history", source->history);
	if (window)
		buffer_printf(out, " --since %s --until %s\n", time_argument(window->from_ns).text,
			      time_argument(roundup(window->to_ns, SECOND)).text);
	else
		buffer_puts(out, " --last 5m\n");
}
