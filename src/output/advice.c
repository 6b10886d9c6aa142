#include "output/advice.h"

#include "analysis/explain/findings.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/wall_time.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"

/* Whatever a terminal must not get is left for printf(1) to make. */
static void put_escaped(struct buffer *out, const char *word)
{
	buffer_puts(out, "\"$(printf '");
	for (const char *c = word; *c; c++) {
		if (strchr(SHELL_SAFE, *c) && *c != '%' && (*c != '-' || c > word))
			buffer_putc(out, *c);
		else
			buffer_printf(out, "\\%03o", (unsigned char)*c);
	}
	buffer_puts(out, "')\"");
}

static void put_quoted(struct buffer *out, const char *word)
{
	buffer_putc(out, '\'');
	for (const char *c = word; *c; c++) {
		if (*c == '\'')
			buffer_puts(out, "'\\''");
		else
			buffer_putc(out, *c);
	}
	buffer_putc(out, '\'');
}

/* One word for any POSIX shell, whatever it holds. */
static void put_word(struct buffer *out, const char *valid)
{
	AUTO_FREE char *word = text_original(valid);
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, word);
	if (!word[strspn(word, SHELL_SAFE)])
		buffer_puts(out, word);
	else if (streq(buffer_text(&printable), valid))
		put_quoted(out, word);
	else
		put_escaped(out, word);
}

static void put_option(struct buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, " %s ", name);
	put_word(out, value);
}

static void put_origin(struct buffer *out, enum origin origin)
{
	if (BLOCKED_ORIGINS & ORIGIN_BIT(origin))
		buffer_printf(out, " --blocked=%s", origin_names[origin]);
	else if (origin == ORIGIN_SLEEP || origin == ORIGIN_GROWTH)
		buffer_puts(out, origin == ORIGIN_SLEEP ? " --asleep" : " --memory");
}

void advice_add_evidence(struct buffer *out, const struct evidence *evidence,
			 const struct source *source)
{
	const struct span *span = &evidence->span;

	buffer_printf(out, "cgprofd %s", evidence->command);
	put_option(out, "-G", evidence->name ?: evidence->cgroup);
	buffer_puts(out, evidence->own ? " --own" : "");
	put_origin(out, evidence->origin);
	buffer_puts(out, evidence->callers ? " --callers" : "");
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
