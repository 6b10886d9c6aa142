#include "base/text.h"
#include "output/frame_name.h"
#include "output/profile_formats.h"

struct line {
	char *stack;
	uint64_t weight;
};

/* Backslashes stay as they are, so that a path which systemd escaped reads as it does elsewhere. */
static void add_field(struct buffer *out, const char *text)
{
	size_t start = out->size;
	AUTO_FREE char *printable = NULL;

	text_add_printable(out, text);
	if (!strchr(text, ';'))
		return;
	printable = xstrdup(buffer_text(out) + start);
	out->size = start;
	for (const char *c = printable; *c; c++) {
		if (*c == ';')
			buffer_puts(out, "\\x3b");
		else
			buffer_putc(out, *c);
	}
}

static char *fold(const struct trace *trace)
{
	AUTO_BUFFER struct buffer stack = {}, name = {};

	add_field(&stack, trace->cgroup);
	buffer_putc(&stack, ';');
	add_field(&stack, trace->comm);
	for (uint64_t i = 0; i < trace->n_frames; i++) {
		name.size = 0;
		frame_add_name(&name, trace->frames[i]);
		buffer_putc(&stack, ';');
		add_field(&stack, buffer_text(&name));
	}
	return xstrdup(buffer_text(&stack));
}

static int by_stack(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return strcmp(a->stack, b->stack);
}

void folded_write(const struct profile *profile, struct buffer *out)
{
	ARRAY(struct line) lines = {};
	uint64_t weight = 0;

	FOR_EACH(entry, profile->entries) {
		struct line line = { .weight = profile_weight(profile, entry) };

		if (!line.weight)
			continue;
		line.stack = fold(entry->trace);
		PUSH(lines, line);
	}
	SORT(lines, by_stack);
	for (size_t i = 0; i < lines.count; i++) {
		struct line *line = &lines.items[i];

		weight += line->weight;
		if (i + 1 == lines.count || !streq(line->stack, line[1].stack)) {
			buffer_puts(out, line->stack);
			buffer_putc(out, ' ');
			buffer_put_u64(out, weight);
			buffer_putc(out, '\n');
			weight = 0;
		}
		free(line->stack);
	}
	free(lines.items);
}
