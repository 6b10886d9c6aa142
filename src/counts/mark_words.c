#include "counts/mark_words.h"

#include <inttypes.h>
#include <signal.h>

#include "base/human.h"
#include "cgroup/left_out.h"
#include "cgroup/path_name.h"

#define UNLIMITED "unlimited"

static void add_process(struct buffer *out, const struct mark *mark)
{
	buffer_puts(out, mark->process ?: "a process");
	if (mark->pid && mark->count == 1)
		buffer_printf(out, " (%" PRIu32 ")", mark->pid);
}

static void add_signal(struct buffer *out, int signal)
{
	if (!signal)
		buffer_puts(out, " ended by a signal");
	else if (sigabbrev_np(signal))
		buffer_printf(out, " ended by SIG%s", sigabbrev_np(signal));
	else
		buffer_printf(out, " ended by signal %d", signal);
}

/* Of "8:0 rbps=max wbps=1048576", what limits anything. */
static void add_io_max(struct buffer *out, const char *value)
{
	AUTO_FREE char *copy = xstrdup(value);
	char *rest = copy;
	const char *device = strsep(&rest, " ");
	size_t before = out->size;

	for (const char *word; (word = strsep(&rest, " "));)
		if (!ends_with(word, "=max"))
			buffer_printf(out, "%s ", word);
	if (out->size > before)
		buffer_printf(out, "on %s", device);
	else
		buffer_puts(out, UNLIMITED);
}

/* A value that is not as the kernel writes it stays as it is. */
static void add_value(struct buffer *out, const char *limit, const char *value)
{
	char *end;
	double number = (double)strtoull(value, &end, 10);
	double period = *end == ' ' ? (double)strtoull(end, &end, 10) : 0;

	if (after_prefix(value, "max"))
		buffer_puts(out, UNLIMITED);
	else if (streq(limit, "io.max"))
		add_io_max(out, value);
	else if (streq(limit, "cpu.max") && period > 0 && !*end)
		buffer_printf(out, "%.4g CPU%s", number / period, number == period ? "" : "s");
	else if (after_prefix(limit, "memory.") && end > value && !*end)
		buffer_puts(out, human_bytes(number).text);
	else
		buffer_puts(out, value);
}

static void add_kill(struct buffer *out, const struct mark *mark)
{
	const struct path *owner = mark->limit_cgroup;
	AUTO_FREE char *name = owner && !is_left_out(owner->text) ? path_full_name(owner) : NULL;

	add_process(out, mark);
	buffer_puts(out, " was killed ");
	if (mark->mixed || (mark->limit && streq(mark->limit, "unknown")))
		buffer_puts(out, "for lack of memory");
	else if (!mark->limit)
		buffer_puts(out, "as the host ran out of memory");
	else if (!after_prefix(mark->limit, "memory."))
		buffer_printf(out, "as the nodes in its %s ran out of memory", mark->limit);
	else if (path_equal(owner, mark->cgroup))
		buffer_printf(out, "at its %s", mark->limit);
	else if (name)
		buffer_printf(out, "at the %s of %s", mark->limit, name);
	else
		buffer_printf(out, "at a %s", mark->limit);
	if (mark->limit && mark->after) {
		buffer_puts(out, ", ");
		add_value(out, mark->limit, mark->after);
	}
}

static void add_fatal_signal(struct buffer *out, const struct mark *mark)
{
	add_process(out, mark);
	add_signal(out, mark->signal);
}

static void add_restart(struct buffer *out, const struct mark *mark)
{
	buffer_puts(out, "restarted");
	if (!mark->process && !mark->signal)
		return;
	buffer_puts(out, " after ");
	add_process(out, mark);
	if (mark->signal)
		add_signal(out, mark->signal);
	else
		buffer_puts(out, " exited");
}

static void add_new_program(struct buffer *out, const struct mark *mark)
{
	if (mark->before && mark->after) {
		buffer_printf(out, "the image changed from %s to %s", mark->before, mark->after);
		return;
	}
	add_process(out, mark);
	buffer_printf(out, " started from a new version of %s", mark->file ?: "its program");
}

static void add_limit_change(struct buffer *out, const struct mark *mark)
{
	const char *limit = mark->limit ?: "a limit";
	AUTO_BUFFER struct buffer before = {}, after = {};
	bool rounded_alike;

	if (mark->before)
		add_value(&before, limit, mark->before);
	if (mark->after)
		add_value(&after, limit, mark->after);
	rounded_alike = streq(buffer_text(&before), buffer_text(&after));
	buffer_printf(out, "%s changed", limit);
	if (mark->before)
		buffer_printf(out, " from %s", rounded_alike ? mark->before : before.data);
	if (mark->after)
		buffer_printf(out, " to %s", rounded_alike ? mark->after : after.data);
}

static void (*const add_words[MARK_KINDS])(struct buffer *out, const struct mark *mark) = {
	[MARK_OOM_KILL] = add_kill,
	[MARK_FATAL_SIGNAL] = add_fatal_signal,
	[MARK_RESTART] = add_restart,
	[MARK_NEW_PROGRAM] = add_new_program,
	[MARK_LIMIT_CHANGE] = add_limit_change,
};

void mark_add_words(struct buffer *out, const struct mark *mark)
{
	AUTO_BUFFER struct buffer words = {};

	add_words[mark->kind](&words, mark);
	if (mark->count > 1)
		buffer_printf(&words, ", %" PRIu64 " times", mark->count);
	text_add_printable(out, buffer_text(&words));
}

void mark_add_sentence(struct buffer *out, const struct mark *mark)
{
	AUTO_BUFFER struct buffer name = {};

	path_add_short_name(&name, mark->cgroup);
	text_add_printable(out, buffer_text(&name));
	buffer_puts(out, mark->descendants ? " or below: " : ": ");
	mark_add_words(out, mark);
}
