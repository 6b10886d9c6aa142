/* What the tree was charged since the last interval ended. Only what changes costs anything. */
#include "model/tree_private.h"

uint32_t tree_interval_id(struct tree *tree, struct cgroup *cgroup)
{
	struct cgroup_table *table = &tree->interval->cgroups;

	for (struct cgroup *each = cgroup; each && !tree_interval_has(tree, each);
	     each = each->parent)
		PUSH(tree->lineage, each);
	while (tree->lineage.count) {
		struct cgroup *each = tree->lineage.items[--tree->lineage.count];
		struct listed_path *listed = each->listed;
		const char *name = path_last_component(listed->path->text);

		listed->interval = tree->n_intervals;
		listed->recent = NULL;
		listed->interval_id = ROOT_CGROUP;
		if (each->parent)
			listed->interval_id = cgroup_table_child(
				table, each->parent->listed->interval_id, name, strlen(name));
		cgroup_table_label(table, listed->interval_id, listed->path);
	}
	return cgroup->listed->interval_id;
}

uint32_t tree_interval_list(struct tree *tree, struct cgroup *cgroup)
{
	uint32_t id = tree_interval_id(tree, cgroup);

	interval_row(tree->interval, id)->removed = !cgroup->listed->alive;
	return id;
}

struct tally *tree_interval_find_tally(struct tree *tree, struct cgroup *cgroup, bool departed)
{
	struct tally *tally =
		interval_tally(tree->interval, tree_interval_list(tree, cgroup), departed);

	if (!departed)
		cgroup->listed->recent = tally;
	return tally;
}

void tree_list_all(struct tree *tree)
{
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		if (!cgroup->removed)
			tree_interval_list(tree, cgroup);
}

void tree_begin_interval(struct tree *tree)
{
	tree->interval = interval_new(tree->schema);
	tree->n_intervals++;
}

/* Gives the open interval its header, and leaves the totals that it ends at in `totals`. */
static void measure(struct tree *tree, struct snapshot_header *totals)
{
	struct snapshot_header *header = &tree->interval->header;

	tree_add_ownerless(tree, totals);
	*header = *totals;
	snapshot_header_subtract(header, &tree->interval_base);
}

struct interval *tree_take_interval(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot_header totals = *header;
	struct interval *ended = tree->interval;

	measure(tree, &totals);
	tree->interval_base = totals;
	tree_begin_interval(tree);
	return ended;
}

struct interval *tree_peek_interval(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot_header totals = *header;
	struct interval *copy = interval_new(NULL);

	measure(tree, &totals);
	interval_add(copy, tree->interval);
	return copy;
}
