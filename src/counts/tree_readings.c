/* What the kernel says of the tree's cgroups. A step gets a cgroup's readings only if they have
 * changed, or in a census. Its peak then includes the level at which the step began. */
#include "counts/tree_private.h"

/* Readings with a place for every column, which are quicker to change. Absent ones are 0. */
struct draft {
	column_set present;
	uint64_t values[N_READINGS];
};

/* One call of tree_set_readings(). */
struct update {
	struct draft total, sums_before; /* as in struct cgroup */
	struct draft change;		 /* of the time since the last call */
};

static bool draft_has(const struct draft *draft, int column)
{
	return draft->present & COLUMN_BIT(column);
}

static uint64_t draft_get(const struct draft *draft, int column)
{
	return draft->values[column - COLUMN_READINGS];
}

static void draft_set(struct draft *draft, int column, uint64_t value)
{
	draft->present |= COLUMN_BIT(column);
	draft->values[column - COLUMN_READINGS] = value;
}

static void draft_forget(struct draft *draft, int column)
{
	draft->present &= ~COLUMN_BIT(column);
	draft->values[column - COLUMN_READINGS] = 0;
}

static void draft_add(struct draft *draft, const struct readings *readings)
{
	int from = 0;

	for (column_set left = readings ? readings->present : 0; left; left &= left - 1)
		draft_set(draft, __builtin_ctzll(left), readings->values[from++]);
}

static void draft_keep(const struct readings **place, const struct draft *draft)
{
	if (*place || draft->present) {
		struct readings readings = readings_from(draft->present, draft->values);

		readings_keep_any(place, &readings);
	}
}

struct peaks *tree_watch_peaks(struct tree *tree)
{
	struct peaks *peaks = peaks_new();
	size_t count = 0;

	FOR_EACH(each, tree->watches)
		if (reference_is_only(&(*each)->references))
			peaks_unref(*each);
		else
			tree->watches.items[count++] = *each;
	tree->watches.count = count;
	reference_take(&peaks->references);
	return *PUSH(tree->watches, peaks);
}

static void tell_watches(struct tree *tree, uint64_t id, const struct readings *change)
{
	uint64_t peak = readings_get(change, COLUMN_PEAK_BYTES);

	if (!readings_have(change, COLUMN_PEAK_BYTES) ||
	    (readings_have(change, COLUMN_MEMORY_BYTES) &&
	     peak <= readings_get(change, COLUMN_MEMORY_BYTES)))
		return;
	for (size_t i = tree->watches.count; i--;) {
		struct peaks *peaks = tree->watches.items[i];

		if (!peaks->stopped && !reference_is_only(&peaks->references)) {
			peaks_note(peaks, id, peak);
			continue;
		}
		tree->watches.items[i] = tree->watches.items[--tree->watches.count];
		peaks_unref(peaks);
	}
}

/* A step has one row for a path, whose levels are those of the newest cgroup there. */
static void record(struct tree *tree, struct cgroup *cgroup, const struct readings *change)
{
	struct cgroup *newest = cgroup->listed->newest;

	tell_watches(tree, cgroup->id, change);
	if (!tree->step)
		return;
	step_add_readings(tree->step, tree_step_list(tree, cgroup), change);
	if (newest && newest != cgroup)
		tree_step_list_levels(tree, newest);
}

/* What the kernel had summed before the first reading belongs to no time that is known, unless the
 * sum began `from_zero` since the last collection. A sum that has fallen was reset. */
static void take_sum(struct update *update, int column, uint64_t value, bool from_zero)
{
	uint64_t total = draft_get(&update->total, column);
	uint64_t last = total + draft_get(&update->sums_before, column);
	bool known = from_zero || draft_has(&update->total, column);
	uint64_t growth = known ? value - MIN(value, last) : 0;

	total += growth;
	draft_set(&update->change, column, growth);
	draft_set(&update->total, column, total);
	if (value != total)
		draft_set(&update->sums_before, column, value - total);
	else
		draft_forget(&update->sums_before, column);
}

static void take_column(struct update *update, int column, uint64_t value, bool is_new)
{
	switch (column_table[column].over_time) {
	case TIME_SUM:
		/* A quota is first read when it throttles, which may be days after the birth. */
		take_sum(update, column, value, is_new && !(QUOTA_COLUMNS & COLUMN_BIT(column)));
		break;
	case TIME_LAST:
		draft_set(&update->change, column, value);
		draft_set(&update->total, column, value);
		break;
	case TIME_MOST:
		draft_set(&update->change, column, MAX(value, draft_get(&update->change, column)));
		draft_set(&update->total, column, MAX(value, draft_get(&update->total, column)));
		break;
	}
}

/* A memory controller that comes back counts from zero, so what the last one summed can stay. */
static void end_column(struct update *update, int column)
{
	uint64_t total = draft_get(&update->total, column);

	if (column_table[column].over_time == TIME_MOST || !draft_has(&update->total, column))
		return;
	draft_forget(&update->change, column);
	if (!column_is_level(column) && MEMORY_COLUMNS & COLUMN_BIT(column)) {
		draft_set(&update->sums_before, column, -total);
		return;
	}
	draft_forget(&update->total, column);
	draft_forget(&update->sums_before, column);
}

static bool quota_differs(const struct readings *old, const struct draft *total)
{
	if (((old ? old->present : 0) ^ total->present) & QUOTA_COLUMNS)
		return true;
	for (column_set left = total->present & QUOTA_COLUMNS; left; left &= left - 1)
		if (readings_get(old, __builtin_ctzll(left)) !=
		    draft_get(total, __builtin_ctzll(left)))
			return true;
	return false;
}

void tree_update_readings(struct tree *tree, struct cgroup *cgroup, column_set asked,
			  const struct readings *now)
{
	const struct readings same = readings_unchanged(cgroup->readings);
	column_set given = now ? now->present : 0;
	bool is_new = tree_is_new(tree, cgroup);
	struct update update = {};
	struct readings change;
	int from = 0;

	draft_add(&update.total, cgroup->readings);
	draft_add(&update.sums_before, cgroup->sums_before);
	draft_add(&update.change, &same);
	for (column_set left = given | update.total.present; left; left &= left - 1) {
		int column = __builtin_ctzll(left);
		bool is_over = cgroup->removed && column_is_level(column);
		bool is_given = given & COLUMN_BIT(column);

		if (is_given && !is_over)
			take_column(&update, column, now->values[from], is_new);
		else if (asked & COLUMN_BIT(column) || is_over)
			end_column(&update, column);
		from += is_given;
	}
	if (asked & COLUMN_BIT(COLUMN_PEAK_BYTES) && readings_have(now, COLUMN_MEMORY_BYTES))
		take_column(&update, COLUMN_PEAK_BYTES, readings_get(now, COLUMN_MEMORY_BYTES),
			    is_new);
	if (!quota_differs(cgroup->readings, &update.total))
		update.change.present &= ~QUOTA_COLUMNS;
	change = readings_from(update.change.present, update.change.values);
	draft_keep(&cgroup->readings, &update.total);
	draft_keep(&cgroup->sums_before, &update.sums_before);
	if (!readings_equal(&change, &same))
		record(tree, cgroup,
		       readings_equal(&change, cgroup->readings) && cgroup->readings
			       ? cgroup->readings
			       : &change);
}

void tree_end_levels(struct tree *tree, struct cgroup *cgroup)
{
	if (cgroup->readings)
		tree_update_readings(tree, cgroup, 0, NULL);
}
