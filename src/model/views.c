#include "model/views.h"

#include "base/hash.h"

/* Stops at 0: an event's times are approximate in a snapshot from before it was multiplexed. */
static void usage_subtract(uint64_t *usage, const uint64_t *part, int width)
{
	for (int i = 0; i < width; i++)
		usage[i] -= MIN(usage[i], part[i]);
}

/* Copies all but the usages, the delays and the legacy. */
static struct snapshot_row *add_like(struct snapshot *view, const struct snapshot_row *row,
				     int parent)
{
	struct snapshot_row *copy = snapshot_add(view, row->id, row->path, parent);

	copy->parent_id = row->parent_id;
	copy->depth = row->depth;
	copy->removed = row->removed;
	copy->shares_path = row->shares_path;
	copy->quota = row->quota;
	return copy;
}

static void add_usages(struct snapshot_row *sum, const struct snapshot_row *row, int width)
{
	usage_add(sum->self, row->self, width);
	usage_add(sum->departed, row->departed, width);
	usage_add(sum->total, row->total, width);
}

/* Where a row's parent went in a view. */
static int moved_parent(const int *moved, const struct snapshot_row *row)
{
	return row->parent == NO_ROW ? NO_ROW : moved[row->parent];
}

static void window_header(struct snapshot_header *header, const struct snapshot_header *before)
{
	int width = header->schema.width;

	header->elapsed_ns -= before->elapsed_ns;
	usage_subtract(header->system, before->system, width);
	usage_subtract(header->idle, before->idle, width);
	usage_subtract(header->unattributed, before->unattributed, width);
	usage_subtract(header->losses, before->losses, LOSS_COUNT);
}

struct snapshot *view_window(const struct snapshot *before, const struct snapshot *after,
			     const struct snapshot *elder)
{
	AUTO(row_index_free)
	struct row_index *index = row_index_new(before), *elder_index = row_index_new(elder);
	AUTO_FREE int *moved = xcalloc(after->n_rows, sizeof(*moved));
	struct snapshot *view = snapshot_new(&after->header, after->n_rows);
	int width = after->header.schema.width;

	window_header(&view->header, &before->header);
	for (int i = 0; i < after->n_rows; i++) {
		const struct snapshot_row *row = &after->rows[i];
		int found = row_index_find(index, row->id), parent = moved_parent(moved, row);
		const struct snapshot_row *old = found == NO_ROW ? NULL : &before->rows[found];
		struct snapshot_row *copy;

		moved[i] = NO_ROW;
		found = row_index_find(elder_index, row->id);
		if (old && found != NO_ROW && elder->rows[found].removed &&
		    memcmp(old->total, row->total, width * sizeof(uint64_t)) == 0)
			continue;
		moved[i] = view->n_rows;
		copy = add_like(view, row, parent);
		usage_add(copy->self, row->self, width);
		usage_add(copy->total, row->total, width);
		if (old) {
			usage_subtract(copy->self, old->self, width);
			usage_subtract(copy->total, old->total, width);
		}
		copy->delays = delays_since(row->delays, old ? old->delays : NULL);
		/* A child that departs brings its whole life along, so derive the window's share.
		 */
		usage_add(copy->departed, copy->total, width);
		usage_subtract(copy->departed, copy->self, width);
		if (parent != NO_ROW)
			usage_subtract(view->rows[parent].departed, copy->total, width);
	}
	return view;
}

struct path_entry {
	int row;
	UT_hash_handle hh;
};

/* Two live cgroups share a path while the record of a removal is lost. */
static bool has_one_row_per_path(const struct snapshot *snapshot)
{
	for (int i = 0; i < snapshot->n_rows; i++)
		if (snapshot->rows[i].removed || snapshot->rows[i].hidden ||
		    snapshot->rows[i].legacy || snapshot->rows[i].shares_path)
			return false;
	return true;
}

static void absorb_row(struct snapshot_row *ancestor, const struct snapshot_row *row, int width)
{
	usage_add(ancestor->self, row->self, width);
	usage_add(ancestor->self, row->departed, width);
	delays_merge(&ancestor->delays, row->delays);
}

struct snapshot *view_by_path(struct snapshot *snapshot, enum path_view kind)
{
	AUTO_FREE struct path_entry *entries = NULL;
	AUTO_FREE int *moved = NULL;
	struct path_entry *paths = NULL, *entry;
	int width = snapshot->header.schema.width;
	struct snapshot *view;

	if (has_one_row_per_path(snapshot))
		return snapshot_ref(snapshot);
	entries = xcalloc(snapshot->n_rows, sizeof(*entries));
	moved = xcalloc(snapshot->n_rows, sizeof(*moved));
	view = snapshot_new(&snapshot->header, snapshot->n_rows);
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		struct snapshot_row *merged;

		if (kind == PATHS_SERIES && row->hidden) {
			moved[i] = moved[row->parent];
			absorb_row(&view->rows[moved[i]], row, width);
			continue;
		}
		HASH_FIND(hh, paths, row->path->text, row->path->length, entry);
		if (!entry) {
			entry = &entries[i];
			entry->row = view->n_rows;
			HASH_ADD_KEYPTR(hh, paths, row->path->text, row->path->length, entry);
			add_like(view, row, moved_parent(moved, row));
		}
		moved[i] = entry->row;
		merged = &view->rows[entry->row];
		merged->id = row->id;
		merged->removed = row->removed;
		merged->quota = row->quota;
		add_usages(merged, row, width);
		delays_merge(&merged->delays, row->delays);
		if (kind == PATHS_SERIES && row->legacy) {
			usage_add(merged->self, row->legacy->usage, width);
			usage_add(merged->total, row->legacy->usage + width, width);
			delays_merge(&merged->delays, row->legacy->delays);
		}
	}
	HASH_CLEAR(hh, paths);
	return view;
}

int view_resolve(const struct snapshot *snapshot, struct selector *selector, struct error *error)
{
	do
		for (int i = 0; i < snapshot->n_rows; i++)
			selector_offer(selector, snapshot->rows[i].path->text);
	while (selector_needs_another_pass(selector));
	return selector_decide(selector, error);
}

struct snapshot *view_select(struct snapshot *snapshot, const struct selector *selector, int depth,
			     bool absorb)
{
	AUTO_FREE int *moved = NULL, *level = NULL;
	int width = snapshot->header.schema.width;
	struct snapshot *view;

	if (!selector && depth == ANY_DEPTH)
		return snapshot_ref(snapshot);
	moved = xcalloc(snapshot->n_rows, sizeof(*moved));
	level = xcalloc(snapshot->n_rows, sizeof(*level));
	view = snapshot_new(&snapshot->header, snapshot->n_rows);
	view->header.filtered = selector || !absorb;
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		int parent = moved_parent(moved, row);
		struct snapshot_row *copy;

		moved[i] = parent;
		level[i] = parent == NO_ROW ? 0 : level[row->parent] + 1;
		if (level[i] > depth ||
		    (parent == NO_ROW && selector && !selector_includes(selector, row->path->text)))
			continue;
		moved[i] = view->n_rows;
		copy = add_like(view, row, parent);
		add_usages(copy, row, width);
		copy->delays = delays_ref(row->delays);
		if (absorb && level[i] == depth)
			memcpy(copy->self, copy->total, width * sizeof(uint64_t));
	}
	return view;
}

bool view_is_top(const struct snapshot *snapshot, const struct selector *selector, int row)
{
	int parent = snapshot->rows[row].parent;

	return selector_includes(selector, snapshot->rows[row].path->text) &&
	       (parent == NO_ROW ||
		!selector_includes(selector, snapshot->rows[parent].path->text));
}

struct delays *view_total_delays(const struct snapshot *snapshot, int row)
{
	AUTO_FREE bool *inside = xcalloc(snapshot->n_rows, sizeof(*inside));
	struct delays *sum = NULL;

	for (int i = row; i < snapshot->n_rows; i++) {
		const struct snapshot_row *part = &snapshot->rows[i];
		uint64_t throttled_ns = part->departed[COLUMN_THROTTLED_NS];

		inside[i] = i == row || (part->parent != NO_ROW && inside[part->parent]);
		if (!inside[i])
			continue;
		delays_merge(&sum, part->delays);
		delays_blame(&sum, CULPRIT_THROTTLED, NULL, throttled_ns);
		delays_blame(&sum, CULPRIT_OTHER, NULL,
			     part->departed[COLUMN_WAIT_NS] - throttled_ns);
	}
	return sum;
}
