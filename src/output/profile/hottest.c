#include <inttypes.h>

#include "base/human.h"
#include "base/text.h"
#include "output/profile/format.h"
#include "output/profile/function_cell.h"
#include "output/profile/rankings.h"
#include "profile/frame_name.h"
#include "profile/own_frame.h"

#define FUNCTION_COLUMNS 44
#define FILE_COLUMNS 20
#define BYTES_COLUMNS 8

#define NO_STACK UINT32_MAX

struct row {
	uint32_t frame; /* the first that had it, or NO_STACK */
	uint32_t key;
	enum origin origin;
	uint64_t self, total;
	const struct sample *counted; /* the last one in `total`; recursion counts once */
};

struct ranking {
	const struct profile *profile;
	struct interner keys;
	struct buffer key;
	uint32_t *rows_of_frames; /* each plus one, by the frame and the origin's place */
	size_t n_origins;
	struct own_frames own;
	ARRAY(struct row) rows;
};

static struct frame frame_of(const struct profile *profile, uint32_t id)
{
	return id == NO_STACK ? (struct frame){ "[no stack]", "" } : profile_frame(profile, id);
}

/* Processes that run the same function share a row, but their nameless code is unrelated. */
static uint32_t find_row(struct ranking *ranking, uint32_t id, const struct sample *sum)
{
	enum origin origin = samples_origin(ranking->profile->sums, sum->task);
	const struct frame frame = frame_of(ranking->profile, id);
	struct buffer *key = &ranking->key;
	uint32_t row;

	key->size = 0;
	frame_add_name(key, &frame);
	buffer_putc(key, '\n');
	buffer_puts(key, frame_basename(&frame));
	if (!frame.function)
		buffer_printf(key, "\n%s\n%" PRIu64, frame.build_id, frame.process);
	buffer_printf(key, "\n%d", origin);
	row = interner_add(&ranking->keys, key->data, key->size);
	if (row == ranking->rows.count)
		PUSH(ranking->rows, ((struct row){ id, row, origin }));
	return row;
}

static struct row *row_of(struct ranking *ranking, uint32_t id, const struct sample *sum,
			  size_t place)
{
	uint32_t *known = &ranking->rows_of_frames[id * ranking->n_origins + place];

	if (!*known)
		*known = 1 + find_row(ranking, id, sum);
	return &ranking->rows.items[*known - 1];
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
	const struct profile_kind *kind = profile_kind(profile);
	uint64_t weight = kind->weight_unit ? sum->value : sum->count;
	struct stack stack = profile_stack(profile, sum);
	size_t place = profile_origin_place(profile, sum), last;

	if (!stack.depth) {
		uint32_t row = find_row(ranking, NO_STACK, sum);

		add_weight(&ranking->rows.items[row], sum, weight, true);
		return;
	}
	last = own_frame(&ranking->own, stack);
	for (size_t i = 0; i <= last; i++) {
		/* The marks and the start of each thread would fill the table, once for each
		 * origin. */
		if ((kind->origin_title || kind->is_memory) && i < last &&
		    own_frames_rank(&ranking->own, stack.frames[i]) <= RANK_C_LIBRARY)
			continue;
		add_weight(row_of(ranking, stack.frames[i], sum, place), sum, weight, i == last);
	}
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

static int extra_columns(const struct profile *profile)
{
	return profile_kind(profile)->is_memory ? BYTES_COLUMNS : ranking_origin_columns(profile);
}

/* They share what the column of origins or of bytes takes. */
static int function_columns(const struct profile *profile)
{
	return FUNCTION_COLUMNS - extra_columns(profile) / 2;
}

static int file_columns(const struct profile *profile)
{
	return FILE_COLUMNS - extra_columns(profile) / 2;
}

static void add_row(struct buffer *out, const struct profile *profile, const struct row *row,
		    uint64_t whole)
{
	const struct frame frame = frame_of(profile, row->frame);
	AUTO_BUFFER struct buffer name = {};

	function_cell_add(&name, &frame, function_columns(profile));
	if (profile_kind(profile)->is_memory)
		buffer_printf(out, "%*s ", BYTES_COLUMNS - 1,
			      row->self ? human_bytes((double)row->self).text : "");
	buffer_printf(out, "%5.1f %6.1f ", 100.0 * (double)row->self / (double)whole,
		      100.0 * (double)row->total / (double)whole);
	ranking_add_origin(out, profile, origin_names[row->origin]);
	ranking_add_cell(out, buffer_text(&name), function_columns(profile));
	ranking_add_cell(out, frame_basename(&frame), file_columns(profile));
	ranking_end_row(out);
}

static void add_functions(struct buffer *out, const struct profile *profile)
{
	AUTO_FREE uint32_t *rows_of_frames =
		xcalloc(interner_count(&profile->sums->stacks.frames),
			profile_count_origins(profile) * sizeof(uint32_t));
	struct ranking ranking = { profile, .rows_of_frames = rows_of_frames,
				   profile_count_origins(profile), own_frames_of(profile) };
	uint64_t whole = 0;

	FOR_EACH(sum, profile->sums->all)
		if (profile_weight(profile, sum))
			count(&ranking, sum);
	FOR_EACH(row, ranking.rows)
		whole += row->self;
	keep_hottest(&ranking);
	ranking_add_heading(out, profile);
	if (profile_kind(profile)->is_memory)
		buffer_printf(out, "%*s ", BYTES_COLUMNS - 1, "SELF");
	buffer_puts(out, "SELF% TOTAL% ");
	ranking_add_origin(out, profile, profile_kind(profile)->origin_title);
	buffer_printf(out, " %-*s FILE\n", function_columns(profile),
		      profile_kind(profile)->function_title);
	FOR_EACH(row, ranking.rows)
		add_row(out, profile, row, whole);

	free(ranking.rows.items);
	own_frames_release(&ranking.own);
	buffer_release(&ranking.key);
	interner_release(&ranking.keys);
}

static void render(struct profile *profile, struct buffer *out)
{
	if (profile->before.span.to_ns)
		ranking_add_changes(out, profile);
	else if (profile->view.by != BY_FUNCTION)
		ranking_add_groups(out, profile);
	else
		add_functions(out, profile);
}

const struct profile_format hottest_format = { "text", "text/plain; charset=utf-8", render };
