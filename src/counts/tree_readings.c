/* What the kernel says of the tree's cgroups. A step gets a cgroup's readings only if they have
 * changed, or in a census. Its peak then includes the level at which the step began. */
#include "counts/tree_private.h"

/* One call of tree_set_readings(). */
struct update {
	struct readings total, sums_before; /* as in struct cgroup */
	struct readings change;		    /* of the time since the last call */
};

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
	uint64_t total = readings_get(&update->total, column);
	uint64_t last = total + readings_get(&update->sums_before, column);
	bool known = from_zero || readings_have(&update->total, column);
	uint64_t growth = known ? value - MIN(value, last) : 0;

	total += growth;
	readings_set(&update->change, column, growth);
	readings_set(&update->total, column, total);
	if (value != total)
		readings_set(&update->sums_before, column, value - total);
	else
		readings_forget(&update->sums_before, COLUMN_BIT(column));
}

static void take_column(struct update *update, int column, uint64_t value, bool is_new)
{
	switch (column_table[column].over_time) {
	case TIME_SUM:
		/* A quota is first read when it throttles, which may be days after the birth. */
		take_sum(update, column, value, is_new && !(QUOTA_COLUMNS & COLUMN_BIT(column)));
		break;
	case TIME_LAST:
		readings_set(&update->change, column, value);
		readings_set(&update->total, column, value);
		break;
	case TIME_MOST:
		readings_set(&update->change, column,
			     MAX(value, readings_get(&update->change, column)));
		readings_set(&update->total, column,
			     MAX(value, readings_get(&update->total, column)));
		break;
	}
}

/* A memory controller that comes back counts from zero, so what the last one summed can stay. */
static void end_column(struct update *update, int column)
{
	uint64_t total = readings_get(&update->total, column);

	if (column_table[column].over_time == TIME_MOST || !readings_have(&update->total, column))
		return;
	readings_forget(&update->change, COLUMN_BIT(column));
	if (!column_is_level(column) && MEMORY_COLUMNS & COLUMN_BIT(column)) {
		readings_set(&update->sums_before, column, -total);
		return;
	}
	readings_forget(&update->total, COLUMN_BIT(column));
	readings_forget(&update->sums_before, COLUMN_BIT(column));
}

void tree_update_readings(struct tree *tree, struct cgroup *cgroup, column_set asked,
			  const struct readings *now)
{
	const struct readings same = readings_unchanged(cgroup->readings);
	const struct readings quota = readings_select(cgroup->readings, QUOTA_COLUMNS);
	struct update update = { readings_select(cgroup->readings, ~(column_set)0),
				 readings_select(cgroup->sums_before, ~(column_set)0), same };
	bool is_new = tree_is_new(tree, cgroup);
	struct readings new_quota;

	for (int column = COLUMN_READINGS; column < N_COLUMNS; column++) {
		bool is_over = cgroup->removed && column_is_level(column);

		if (readings_have(now, column) && !is_over)
			take_column(&update, column, readings_get(now, column), is_new);
		else if (asked & COLUMN_BIT(column) || is_over)
			end_column(&update, column);
	}
	if (asked & COLUMN_BIT(COLUMN_PEAK_BYTES) && readings_have(now, COLUMN_MEMORY_BYTES))
		take_column(&update, COLUMN_PEAK_BYTES, readings_get(now, COLUMN_MEMORY_BYTES),
			    is_new);
	new_quota = readings_select(&update.total, QUOTA_COLUMNS);
	if (readings_equal(&quota, &new_quota))
		readings_forget(&update.change, QUOTA_COLUMNS);
	readings_keep_any(&cgroup->readings, &update.total);
	readings_keep_any(&cgroup->sums_before, &update.sums_before);
	if (!readings_equal(&update.change, &same))
		record(tree, cgroup,
		       readings_equal(&update.change, cgroup->readings) && cgroup->readings
			       ? cgroup->readings
			       : &update.change);
}

void tree_end_levels(struct tree *tree, struct cgroup *cgroup)
{
	if (cgroup->readings)
		tree_update_readings(tree, cgroup, 0, NULL);
}
