#include <inttypes.h>

#include "base/text.h"
#include "output/frame_name.h"
#include "output/profile_formats.h"

#define MAX_ROWS 25
#define FUNCTION_COLUMNS 44
#define FILE_COLUMNS 20

struct row {
	const struct frame *frame;
	const char *key;
	uint64_t self, total;
	const struct profile_entry *counted; /* the last one in `total`; recursion counts once */
};

struct ranking {
	struct numbering keys;
	struct buffer key;
	ARRAY(struct row) rows;
};

static const struct frame no_stack = { .function = "[no stack]", .file = "" };

/* Processes that run the same function share a row, but their nameless code is unrelated. */
static struct row *row_of(struct ranking *ranking, const struct frame *frame)
{
	struct buffer *key = &ranking->key;
	size_t number;

	key->size = 0;
	frame_add_name(key, frame);
	buffer_putc(key, '\n');
	buffer_puts(key, frame_basename(frame));
	if (!frame->function)
		buffer_printf(key, "\n%s\n%" PRIu64, frame->build_id, frame->process);
	if (numbering_add(&ranking->keys, key->data, key->size, &number))
		return PUSH(ranking->rows,
			    ((struct row){ frame, ranking->keys.keys.items[number] }));
	return &ranking->rows.items[number];
}

static bool in_c_library(const struct frame *frame)
{
	static const char *const prefixes[] = { "libc.so", "libc-2.", "libpthread", "ld-musl-" };

	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (after_prefix(frame_basename(frame), prefixes[i]))
			return true;
	return false;
}

/* How much a frame says about why its task blocked. Every such stack ends in the scheduler, and
 * most pass through a few wrappers of system calls, so those say the least. */
static int telling(const struct frame *frame)
{
	if (frame->kind == FRAME_USER)
		return in_c_library(frame) ? 3 : 4;
	if (frame->kind == FRAME_CUT)
		return 0;
	if (frame->function &&
	    (strstr(frame->function, "sched") || strstr(frame->function, "trace") ||
	     after_prefix(frame->function, "bpf_")))
		return 1;
	return 2;
}

/* The innermost of the most telling frames. */
static uint64_t blocking_frame(const struct trace *trace)
{
	uint64_t best = 0;

	for (uint64_t i = 1; i < trace->n_frames; i++)
		if (telling(trace->frames[i]) >= telling(trace->frames[best]))
			best = i;
	return best;
}

static void count(struct ranking *ranking, const struct profile_entry *entry, bool off_cpu)
{
	const struct trace *trace = entry->trace;
	uint64_t last = !trace->n_frames ? 0
			: off_cpu	 ? blocking_frame(trace)
					 : trace->n_frames - 1;
	uint64_t weight = off_cpu ? entry->value : entry->samples;

	for (uint64_t i = 0; i <= last; i++) {
		struct row *row = row_of(ranking, trace->n_frames ? trace->frames[i] : &no_stack);

		if (row->counted != entry)
			row->total += weight;
		row->counted = entry;
		if (i == last)
			row->self += weight;
	}
}

static int hottest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->key, b->key);
}

static void add_cell(struct buffer *out, const char *text, int width)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, text);
	buffer_putc(out, ' ');
	text_add_fitted(out, buffer_text(&printable), width);
}

static void add_row(struct buffer *out, const struct row *row, uint64_t whole)
{
	AUTO_BUFFER struct buffer name = {};

	frame_add_name(&name, row->frame);
	buffer_printf(out, "%5.1f %6.1f ", 100.0 * (double)row->self / (double)whole,
		      100.0 * (double)row->total / (double)whole);
	add_cell(out, buffer_text(&name), FUNCTION_COLUMNS);
	add_cell(out, frame_basename(row->frame), FILE_COLUMNS);
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

void hottest_write(const struct profile *profile, struct buffer *out)
{
	struct ranking ranking = {};
	uint64_t whole = 0;

	FOR_EACH(entry, profile->entries)
		if (profile_weight(profile, entry))
			count(&ranking, entry, profile->off_cpu);
	FOR_EACH(row, ranking.rows)
		whole += row->self;
	SORT(ranking.rows, hottest_first);
	buffer_printf(out, "SELF%% TOTAL%%  %-*s FILE\n", FUNCTION_COLUMNS,
		      profile->off_cpu ? "BLOCKED IN FUNCTION" : "FUNCTION");
	for (size_t i = 0; i < MIN(ranking.rows.count, MAX_ROWS); i++)
		add_row(out, &ranking.rows.items[i], whole);

	free(ranking.rows.items);
	buffer_release(&ranking.key);
	numbering_release(&ranking.keys);
}
