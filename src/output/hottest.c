#include <inttypes.h>

#include "base/text.h"
#include "output/frame_name.h"
#include "output/human.h"
#include "output/profile_formats.h"

#define MAX_ROWS 20
#define FUNCTION_COLUMNS 44
#define FILE_COLUMNS 20

#define NO_STACK UINT32_MAX

struct row {
	uint32_t frame; /* the first that had it, or NO_STACK */
	uint32_t key;
	uint64_t self, total;
	const struct sample *counted; /* the last one in `total`; recursion counts once */
};

struct ranking {
	const struct profile *profile;
	struct interner keys;
	struct buffer key;
	uint32_t *rows_of_frames; /* each plus one */
	ARRAY(struct row) rows;
};

static struct frame frame_of(const struct profile *profile, uint32_t id)
{
	return id == NO_STACK ? (struct frame){ "[no stack]", "" } : profile_frame(profile, id);
}

/* Processes that run the same function share a row, but their nameless code is unrelated. */
static uint32_t find_row(struct ranking *ranking, uint32_t id)
{
	const struct frame frame = frame_of(ranking->profile, id);
	struct buffer *key = &ranking->key;
	uint32_t row;

	key->size = 0;
	frame_add_name(key, &frame);
	buffer_putc(key, '\n');
	buffer_puts(key, frame_basename(&frame));
	if (!frame.function)
		buffer_printf(key, "\n%s\n%" PRIu64, frame.build_id, frame.process);
	row = interner_add(&ranking->keys, key->data, key->size);
	if (row == ranking->rows.count)
		PUSH(ranking->rows, ((struct row){ id, row }));
	return row;
}

static struct row *row_of(struct ranking *ranking, uint32_t id)
{
	if (!ranking->rows_of_frames[id])
		ranking->rows_of_frames[id] = 1 + find_row(ranking, id);
	return &ranking->rows.items[ranking->rows_of_frames[id] - 1];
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

/* The innermost of the most telling frames from `first` on. */
static size_t most_telling(const struct profile *profile, struct stack stack, size_t first)
{
	size_t best = first;
	int most = 0;

	for (size_t i = first; i < stack.depth; i++) {
		struct frame frame = profile_frame(profile, stack.frames[i]);

		if (telling(&frame) >= most) {
			most = telling(&frame);
			best = i;
		}
	}
	return best;
}

/* Code without a name tells less than what it called, such as `select`. */
static size_t blocking_frame(const struct profile *profile, struct stack stack)
{
	size_t best = most_telling(profile, stack, 0);

	for (size_t i = best; i < stack.depth; i++) {
		struct frame frame = profile_frame(profile, stack.frames[i]);

		if (frame.kind == FRAME_KERNEL)
			return most_telling(profile, stack, i);
		if (frame.function)
			return i;
	}
	return best;
}

static void add_weight(struct row *row, const struct sample *sum, uint64_t weight, bool own)
{
	if (row->counted != sum)
		row->total += weight;
	row->counted = sum;
	row->self += own ? weight : 0;
}

static void count(struct ranking *ranking, const struct sample *sum)
{
	const struct profile *profile = ranking->profile;
	uint64_t weight = profile->off_cpu ? sum->value : sum->count;
	struct stack stack = profile_stack(profile, sum);
	size_t last;

	if (!stack.depth) {
		uint32_t row = find_row(ranking, NO_STACK);

		add_weight(&ranking->rows.items[row], sum, weight, true);
		return;
	}
	last = profile->off_cpu ? blocking_frame(profile, stack) : stack.depth - 1;
	for (size_t i = 0; i <= last; i++)
		add_weight(row_of(ranking, stack.frames[i]), sum, weight, i == last);
}

static bool is_hotter(const struct ranking *ranking, const struct row *a, const struct row *b)
{
	if (a->self != b->self)
		return a->self > b->self;
	if (a->total != b->total)
		return a->total > b->total;
	return strcmp(interner_key(&ranking->keys, a->key), interner_key(&ranking->keys, b->key)) <
	       0;
}

/* Leaves only the rows that are shown, in their order. Few get past the first comparison. */
static void keep_hottest(struct ranking *ranking)
{
	struct row *rows = ranking->rows.items;

	for (size_t i = 1; i < ranking->rows.count; i++) {
		const struct row row = rows[i];
		size_t at = MIN(i, MAX_ROWS);

		for (; at && is_hotter(ranking, &row, &rows[at - 1]); at--)
			rows[at] = rows[at - 1];
		rows[at] = row;
	}
	ranking->rows.count = MIN(ranking->rows.count, MAX_ROWS);
}

static void add_cell(struct buffer *out, const char *text, int width)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, text);
	buffer_putc(out, ' ');
	text_add_fitted(out, buffer_text(&printable), width);
}

static void add_row(struct buffer *out, const struct profile *profile, const struct row *row,
		    uint64_t whole)
{
	const struct frame frame = frame_of(profile, row->frame);
	AUTO_BUFFER struct buffer name = {};

	frame_add_name(&name, &frame);
	buffer_printf(out, "%5.1f %6.1f ", 100.0 * (double)row->self / (double)whole,
		      100.0 * (double)row->total / (double)whole);
	add_cell(out, buffer_text(&name), FUNCTION_COLUMNS);
	add_cell(out, frame_basename(&frame), FILE_COLUMNS);
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

static void add_heading(struct buffer *out, const struct profile *profile)
{
	uint64_t samples = 0, blocked_ns = 0;

	FOR_EACH(sum, profile->sums->all) {
		samples += sum->count;
		blocked_ns += sum->value;
	}
	buffer_printf(out, "%" PRIu64 " %s%s in %s", samples, profile->off_cpu ? "block" : "sample",
		      samples == 1 ? "" : "s", human_duration(profile->duration_ns).text);
	if (profile->off_cpu)
		buffer_printf(out, ", %s of all threads' time", human_duration(blocked_ns).text);
	else if (profile->event)
		buffer_printf(out, ", on %s", profile->event);
	buffer_printf(out, "\nSELF%% TOTAL%%  %-*s FILE\n", FUNCTION_COLUMNS,
		      profile->off_cpu ? "BLOCKED IN FUNCTION" : "FUNCTION");
}

static void *begin(struct profile *profile)
{
	AUTO_FREE uint32_t *rows_of_frames =
		xcalloc(interner_count(&profile->sums->stacks.frames), sizeof(uint32_t));
	struct ranking ranking = { profile, .rows_of_frames = rows_of_frames };
	struct rendered *table = NEW(struct rendered);
	uint64_t whole = 0;

	FOR_EACH(sum, profile->sums->all)
		if (profile_weight(profile, sum))
			count(&ranking, sum);
	FOR_EACH(row, ranking.rows)
		whole += row->self;
	keep_hottest(&ranking);
	add_heading(&table->text, profile);
	FOR_EACH(row, ranking.rows)
		add_row(&table->text, profile, row, whole);

	free(ranking.rows.items);
	buffer_release(&ranking.key);
	interner_release(&ranking.keys);
	return table;
}

const struct profile_format hottest_format = { "text",	      "text/plain; charset=utf-8",
					       false,	      begin,
					       rendered_next, rendered_end };
