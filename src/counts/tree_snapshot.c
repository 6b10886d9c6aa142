#include "counts/tree_private.h"

static void add_row(struct tree *tree, struct snapshot *snapshot, struct cgroup *cgroup)
{
	struct snapshot_row *row = snapshot_add(snapshot, cgroup->id, cgroup->listed->path,
						cgroup->parent ? cgroup->parent->row : NO_ROW);
	int width = tree->schema->width;

	cgroup->row = snapshot->n_rows - 1;
	row->removed = cgroup->removed;
	row->removed_at = cgroup->removed_at;
	row->shares_path = cgroup->listed->cgroups > 1;
	row->waits = waits_ref(cgroup->waits);
	row->departed_waits = waits_ref(cgroup->departed_waits);
	usage_add(row->self, cgroup->self, width);
	if (cgroup->departed)
		usage_add(snapshot_departed(snapshot, row), cgroup->departed, width);
	readings_add(&row->readings, cgroup->readings);
}

void tree_add_ownerless(const struct tree *tree, struct snapshot_header *header)
{
	header->taken_at = tree->settled_at;
	usage_add(header->idle, tree->idle->self, tree->schema->width);
	usage_add(header->unattributed, tree->unattributed->self, tree->schema->width);
}

struct snapshot *tree_snapshot(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot *snapshot = snapshot_new(header, (int)HASH_COUNT(tree->cgroups));

	tree_add_ownerless(tree, &snapshot->header);
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		add_row(tree, snapshot, cgroup);
	snapshot_add_up(snapshot);
	return snapshot;
}
