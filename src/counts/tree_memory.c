#include "counts/tree_memory.h"

#include "counts/tree_private.h"

#define SMALLEST_PAGE 4096
#define PEAK COLUMN_BIT(COLUMN_PEAK_BYTES)
#define LEVELS (MEMORY_COLUMNS & ~PEAK & ~COLUMN_BIT(COLUMN_REFAULTS))

struct memory_schedule {
	struct memory_source source;
	bool started; /* every cgroup has had its first reading */
	size_t saved_reads;
	size_t left_to_search; /* 0 unless a search is on */
	uint64_t root_charged;
	/* The growth of the root, less that of the cgroups that do not hand the controller down. */
	int64_t unexplained, unexplained_before_search;
	struct cgroup *batch[MEMORY_BATCH];
	size_t n_batched;
};

void tree_refresh_memory(struct tree *tree, uint64_t id)
{
	tree_note_activity(tree, tree_find(tree, id));
}

/* A watermark that differs from the last was reached since. It falls only if the controller was
 * turned off and on again. A cgroup that is being removed has none, until its last one arrives. */
static bool take_watermark(struct cgroup *cgroup, uint64_t bytes)
{
	uint32_t before = cgroup->watermark;

	if (bytes)
		cgroup->watermark = (uint32_t)(bytes / SMALLEST_PAGE);
	return cgroup->watermark != before;
}

static bool levels_differ(const struct readings *a, const struct readings *b)
{
	struct readings of_a = readings_select(a, LEVELS), of_b = readings_select(b, LEVELS);

	return !readings_equal(&of_a, &of_b);
}

static bool has_changed(const struct cgroup *cgroup, const struct readings *now)
{
	const struct readings *last = cgroup->readings;

	return readings_get(now, COLUMN_MEMORY_BYTES) != readings_get(last, COLUMN_MEMORY_BYTES) ||
	       readings_get(now, COLUMN_REFAULTS) !=
		       readings_get(last, COLUMN_REFAULTS) +
			       readings_get(cgroup->sums_before, COLUMN_REFAULTS) ||
	       levels_differ(last, now);
}

static uint64_t limit_in(const struct readings *readings)
{
	return readings_have(readings, COLUMN_LIMIT_BYTES)
		       ? readings_get(readings, COLUMN_LIMIT_BYTES)
		       : UINT64_MAX;
}

static void begin_search(struct tree *tree)
{
	tree->memory->left_to_search = HASH_COUNT(tree->cgroups);
	tree->memory->unexplained_before_search = tree->memory->unexplained;
}

/* Notices what a reading says about cgroups that have not been read. */
static void draw_conclusions(struct tree *tree, const struct cgroup *cgroup,
			     const struct memory_reading *reading)
{
	struct memory_schedule *schedule = tree->memory;
	uint64_t before = cgroup->parent ? readings_get(cgroup->readings, COLUMN_MEMORY_BYTES)
					 : schedule->root_charged;
	int64_t growth = (int64_t)(reading->charged - before);

	if (!cgroup->parent) {
		schedule->root_charged = reading->charged;
		schedule->unexplained += growth;
	}
	if (!reading->hands_down)
		schedule->unexplained -= growth;
	else if (cgroup->readings && limit_in(cgroup->readings) != limit_in(&reading->figures))
		begin_search(tree);
}

static void take_reading(struct tree *tree, struct cgroup *cgroup, struct memory_reading *reading)
{
	bool started = tree->memory->started;
	bool has_peak = take_watermark(cgroup, reading->watermark) && started;

	draw_conclusions(tree, cgroup, reading);
	tree_note_growth(tree, cgroup, reading);
	if (has_peak)
		readings_set(&reading->figures, COLUMN_PEAK_BYTES, reading->watermark);
	else if (!has_changed(cgroup, &reading->figures))
		return;
	tree_update_readings(tree, cgroup, MEMORY_COLUMNS, &reading->figures);
	if (started)
		tree_note_activity(tree, cgroup);
}

static void read_batch(struct tree *tree)
{
	struct memory_schedule *schedule = tree->memory;
	struct memory_reading readings[MEMORY_BATCH];
	uint64_t ids[MEMORY_BATCH];
	size_t count = schedule->n_batched;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		ids[i] = schedule->batch[i]->id;
	schedule->source.read(schedule->source.context, ids, count, readings);
	for (size_t i = 0; i < count; i++)
		take_reading(tree, schedule->batch[i], &readings[i]);
	schedule->n_batched = 0;
}

static void add_to_batch(struct tree *tree, struct cgroup *cgroup)
{
	tree->memory->batch[tree->memory->n_batched++] = cgroup;
	if (tree->memory->n_batched == MEMORY_BATCH)
		read_batch(tree);
}

void tree_follow_memory(struct tree *tree, struct memory_source source)
{
	struct memory_schedule *schedule = tree->memory = NEW(struct memory_schedule);

	schedule->source = source;
	schedule->saved_reads = MOST_SAVED_READS;
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		if (!cgroup->removed)
			add_to_batch(tree, cgroup);
	read_batch(tree);
	schedule->unexplained = 0;
	schedule->left_to_search = 0;
	schedule->started = true;
}

static void read_active(struct tree *tree, int rounds_passed)
{
	id_list *active = &tree->active;
	size_t count = MIN(active->count, ACTIVE_READS);

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		struct cgroup *cgroup = tree_find(tree, active->items[i]);

		if (!cgroup)
			continue;
		cgroup->active_rounds -= cgroup->removed ? cgroup->active_rounds : rounds_passed;
		if (cgroup->active_rounds)
			PUSH(*active, cgroup->id);
		if (!cgroup->removed)
			add_to_batch(tree, cgroup);
	}
	read_batch(tree);
	active->count -= count;
	memmove(active->items, active->items + count, active->count * sizeof(*active->items));
}

/* Goes on through the tree, past `most` cgroups at most, and reads those that are not active.
 * Returns how many it passed, and leaves the rest of the budget in `reads`. */
static size_t sweep(struct tree *tree, size_t most, size_t *reads)
{
	size_t passed = 0;

	for (; passed < most && *reads; passed++) {
		struct cgroup *cgroup = tree->next_to_sweep ?: tree->cgroups;

		tree->next_to_sweep = cgroup->hh.next;
		if (cgroup->removed || cgroup->active_rounds)
			continue;
		--*reads;
		add_to_batch(tree, cgroup);
	}
	return passed;
}

/* A search is a quick sweep of the whole tree. */
static void search(struct tree *tree)
{
	struct memory_schedule *schedule = tree->memory;
	size_t allowed = MIN(SWEEP_READS + schedule->saved_reads, SEARCH_READS), reads = allowed;
	size_t most = MIN(schedule->left_to_search, HASH_COUNT(tree->cgroups)), passed;

	/* A reading can begin the search again, which then keeps its full length. */
	schedule->left_to_search = 0;
	passed = sweep(tree, most, &reads);
	read_batch(tree);
	schedule->left_to_search = MAX(schedule->left_to_search, most - passed);
	schedule->saved_reads -= MAX(allowed - reads, SWEEP_READS) - SWEEP_READS;
	/* What is still missing is that of removed cgroups, or an inner cgroup's own. */
	if (!schedule->left_to_search &&
	    llabs(schedule->unexplained - schedule->unexplained_before_search) < UNEXPLAINED_BYTES)
		schedule->unexplained = 0;
}

void tree_memory_round(struct tree *tree)
{
	struct memory_schedule *schedule = tree->memory;
	size_t reads = SWEEP_READS;

	if (!schedule)
		return;
	read_active(tree, 1);
	schedule->saved_reads = MIN(schedule->saved_reads + SWEEP_READS, MOST_SAVED_READS);
	if (!schedule->left_to_search && llabs(schedule->unexplained) >= UNEXPLAINED_BYTES)
		begin_search(tree);
	if (schedule->left_to_search) {
		search(tree);
		return;
	}
	sweep(tree, HASH_COUNT(tree->cgroups), &reads);
	read_batch(tree);
}

void tree_read_active(struct tree *tree)
{
	if (tree->memory)
		read_active(tree, 0);
}

void tree_set_last_watermark(struct tree *tree, uint64_t id, uint64_t bytes)
{
	struct cgroup *cgroup = tree_find(tree, id);
	struct readings peak = {};

	if (!cgroup || !take_watermark(cgroup, bytes))
		return;
	readings_set(&peak, COLUMN_PEAK_BYTES, bytes);
	tree_update_readings(tree, cgroup, PEAK, &peak);
}
