/* What the tree was charged since the last step ended. Only what changes costs anything. */
#include "counts/tree_private.h"

#define SPARE_ENTRIES 8

uint32_t tree_step_id(struct tree *tree, struct cgroup *cgroup)
{
	struct cgroup_table *table = &tree->step->cgroups;

	for (struct cgroup *each = cgroup; each && !tree_step_has(tree, each); each = each->parent)
		PUSH(tree->lineage, each);
	while (tree->lineage.count) {
		struct cgroup *each = tree->lineage.items[--tree->lineage.count];
		struct listed_path *listed = each->listed;
		const char *name = path_last_component(listed->path->text);

		listed->step = tree->n_intervals;
		listed->recent = NULL;
		listed->step_id = ROOT_CGROUP;
		if (each->parent)
			listed->step_id = cgroup_table_child(table, each->parent->listed->step_id,
							     name, strlen(name));
		cgroup_table_label(table, listed->step_id, listed->path);
	}
	return cgroup->listed->step_id;
}

uint32_t tree_step_list(struct tree *tree, struct cgroup *cgroup)
{
	uint32_t id = tree_step_id(tree, cgroup);

	step_row(tree->step, id)->removed = !cgroup->listed->alive;
	return id;
}

void tree_step_list_levels(struct tree *tree, struct cgroup *cgroup)
{
	struct readings same = readings_unchanged(cgroup->readings);
	uint32_t id = tree_step_list(tree, cgroup);

	if (same.present)
		step_add_readings(tree->step, id,
				  readings_equal(&same, cgroup->readings) ? cgroup->readings
									  : &same);
}

struct tally *tree_step_find_tally(struct tree *tree, struct cgroup *cgroup, bool departed)
{
	struct tally *tally = step_tally(tree->step, tree_step_list(tree, cgroup), departed);

	if (!departed)
		cgroup->listed->recent = tally;
	return tally;
}

static void sort_waits(struct tree *tree, struct tally *tally)
{
	if (!tally || !tally->culprits.count)
		return;
	culprits_sort(&tally->culprits, cgroup_table_count(&tree->step->cgroups), &tree->sorter);
	step_bound_waits(tree->step, tally);
}

/* A new list gets almost the room that the cgroup's last one had, so it seldom grows. */
void tree_step_make_room(struct tree *tree, struct cgroup *cgroup, struct tally *tally)
{
	sort_waits(tree, tally);
	if (tally->culprits.count)
		cgroup->n_entries = 2 * tally->culprits.count;
	else if (cgroup->n_entries)
		cgroup->n_entries--;
	step_reserve_waits(tree->step, tally, cgroup->n_entries + SPARE_ENTRIES);
}

void tree_list_all(struct tree *tree)
{
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		if (!cgroup->removed)
			tree_step_list_levels(tree, cgroup);
}

void tree_begin_step(struct tree *tree)
{
	tree->step = step_new(tree->schema);
	tree->n_intervals++;
}

/* Sorts the open step's lists, gives it its header, and leaves the totals that it ends at in
 * `totals`. */
static void measure(struct tree *tree, struct snapshot_header *totals)
{
	struct snapshot_header *header = &tree->step->header;

	FOR_EACH(row, tree->step->rows) {
		sort_waits(tree, row->self);
		sort_waits(tree, row->departed);
	}
	tree_add_ownerless(tree, totals);
	*header = *totals;
	snapshot_header_subtract(header, &tree->step_base);
}

struct step *tree_take_step(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot_header totals = *header;
	struct step *ended = tree->step;

	measure(tree, &totals);
	tree->step_base = totals;
	tree_begin_step(tree);
	return ended;
}

struct step *tree_peek_step(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot_header totals = *header;
	struct step *copy = step_new(NULL);

	measure(tree, &totals);
	step_add(copy, tree->step);
	return copy;
}
