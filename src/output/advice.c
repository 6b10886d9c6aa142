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

void advice_add_evidence(struct buffer *out, const struct evidence *evidence,
			 const struct source *source)
{
	const struct span *span = &evidence->span;

	buffer_printf(out, "cgprofd %s", evidence->command);
	put_option(out, "-G", evidence->cgroup);
	buffer_puts(out, evidence->own ? " --own" : "");
	put_option(out, "--socket", source->socket);
	put_option(out, "--history", source->history);
	if (span->to_ns)
		buffer_printf(out, " --since %s --until %s", time_argument(span->from_ns).text,
			      time_argument(roundup(span->to_ns, SECOND)).text);
	else
		buffer_puts(out, " --last 5m");
	if (evidence->against_ns)
		buffer_printf(out, " --against %s", time_argument(evidence->against_ns).text);
}

void advice_add_command(struct buffer *out, const char *command, const char *cgroup,
			const struct source *source, const struct span *window)
{
	buffer_puts(out, "  ");
	advice_add_evidence(
		out,
		&(struct evidence){ command, cgroup, .span = window ? *window : (struct span){} },
		source);
	buffer_putc(out, '\n');
}
