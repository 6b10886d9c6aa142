#include "counts/views.h"

#include <errno.h>

#include "cgroup/left_out.h"
#include "counts/baseline.h"

/* Copies all but the figures. */
static struct snapshot_row *add_like(struct snapshot *view, const struct snapshot_row *row,
				     int parent)
{
	struct snapshot_row *copy = snapshot_add(view, row->id, row->path, parent);

	copy->parent_id = row->parent_id;
	copy->depth = row->depth;
	copy->removed = row->removed;
	copy->removed_at = row->removed_at;
	copy->shares_path = row->shares_path;
	return copy;
}

static void add_figures(const struct snapshot *view, struct snapshot_row *sum,
			const struct snapshot_row *row)
{
	int width = view->header.schema.width;

	usage_add(sum->self, row->self, width);
	if (row->departed != no_usage)
		usage_add(snapshot_departed(view, sum), row->departed, width);
	usage_add(sum->total, row->total, width);
	waits_merge(&sum->waits, row->waits);
	waits_merge(&sum->departed_waits, row->departed_waits);
	waits_merge(&sum->total_waits, row->total_waits);
	readings_add(&sum->readings, row->readings);
}

/* Where a row's parent went in a view. */
static int moved_parent(const int *moved, const struct snapshot_row *row)
{
	return row->parent == NO_ROW ? NO_ROW : moved[row->parent];
}

static bool is_long_gone(const struct snapshot *before, const struct snapshot_row *old,
			 const struct snapshot_row *row, uint64_t linger_ns)
{
	size_t size = before->header.schema.width * sizeof(uint64_t);

	return old && old->removed && row->removed &&
	       before->header.taken_at - old->removed_at >= linger_ns &&
	       memcmp(old->total, row->total, size) == 0;
}

/* `earlier` gives each row's place in `before`, or NO_ROW. */
static struct snapshot *subtract(const struct snapshot *before, const struct snapshot *after,
				 const int *earlier, uint64_t linger_ns)
{
	AUTO_FREE int *moved = xcalloc(after->n_rows, sizeof(*moved));
	AUTO(baseline_release) struct baseline baseline = {};
	struct snapshot *view = snapshot_new(&after->header, after->n_rows);
	int width = after->header.schema.width;

	baseline_set(&baseline, before);
	baseline_add_departures(&baseline, earlier, after->n_rows);
	snapshot_header_subtract(&view->header, &before->header);
	for (int i = 0; i < after->n_rows; i++) {
		const struct snapshot_row *row = &after->rows[i];
		const struct snapshot_row *old =
			earlier[i] == NO_ROW ? NULL : &before->rows[earlier[i]];
		int parent = moved_parent(moved, row);
		struct snapshot_row *copy;

		moved[i] = NO_ROW;
		if (is_long_gone(before, old, row, linger_ns))
			continue;
		moved[i] = view->n_rows;
		copy = add_like(view, row, parent);
		usage_add(copy->self, row->self, width);
		usage_add(copy->total, row->total, width);
		readings_keep(&copy->readings, row->readings);
		if (old) {
			const struct readings since = readings_since(row->readings, old->readings);

			usage_subtract(copy->self, old->self, width);
			usage_subtract(copy->total, old->total, width);
			readings_keep_any(&copy->readings, &since);
		}
		copy->waits = waits_since(row->waits, old ? old->waits : NULL);
		copy->departed_waits =
			waits_since(row->departed_waits,
				    old ? baseline.items[earlier[i]].departed_waits : NULL);
		/* A departing child brings its whole life along, so derive the window's share. */
		if (memcmp(copy->total, copy->self, width * sizeof(uint64_t)) != 0) {
			usage_add(snapshot_departed(view, copy), copy->total, width);
			usage_subtract(snapshot_departed(view, copy), copy->self, width);
		}
		if (parent != NO_ROW)
			usage_subtract(snapshot_departed(view, &view->rows[parent]), copy->total,
				       width);
	}
	return view;
}

struct snapshot *view_window(const struct snapshot *before, const struct snapshot *after,
			     uint64_t linger_ns)
{
	AUTO(row_index_free) struct row_index *index = row_index_new(before);
	AUTO_FREE int *earlier = xcalloc(after->n_rows, sizeof(*earlier));

	for (int i = 0; i < after->n_rows; i++)
		earlier[i] = row_index_find(index, after->rows[i].id);
	return subtract(before, after, earlier, linger_ns);
}

struct snapshot *view_window_by_path(const struct snapshot *before, const struct snapshot *after)
{
	AUTO(path_index_free) struct path_index *index = path_index_of(before);
	AUTO_FREE int *earlier = xcalloc(after->n_rows, sizeof(*earlier));

	for (int i = 0; i < after->n_rows; i++) {
		const struct snapshot_row *row = &after->rows[i];
		int old = path_index_find(index, row->path);
		bool continues = old != NO_ROW && before->rows[old].total[COLUMN_CPU_NS] <=
							  row->total[COLUMN_CPU_NS];

		earlier[i] = continues ? old : NO_ROW;
	}
	return subtract(before, after, earlier, 0);
}

static bool has_one_row_per_path(const struct snapshot *snapshot)
{
	for (int i = 0; i < snapshot->n_rows; i++)
		if (snapshot->rows[i].shares_path)
			return false;
	return true;
}

static void absorb_row(struct snapshot_row *ancestor, const struct snapshot_row *row, int width)
{
	usage_add(ancestor->self, row->self, width);
	usage_add(ancestor->self, row->departed, width);
	waits_merge(&ancestor->waits, row->waits);
}

struct snapshot *view_merge_rows(const struct snapshot *snapshot, const bool *absorbed,
				 struct path_index *index)
{
	AUTO_FREE int *moved = xcalloc(snapshot->n_rows, sizeof(*moved));
	struct snapshot *view = snapshot_new(&snapshot->header, snapshot->n_rows);
	int width = snapshot->header.schema.width;

	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		struct snapshot_row *merged;

		if (absorbed && absorbed[i]) {
			moved[i] = moved[row->parent];
			absorb_row(&view->rows[moved[i]], row, width);
			continue;
		}
		moved[i] = path_index_find(index, row->path);
		if (moved[i] == NO_ROW) {
			moved[i] = view->n_rows;
			path_index_add(index, row->path, moved[i]);
			merged = add_like(view, row, moved_parent(moved, row));
			merged->shares_path = false;
		}
		merged = &view->rows[moved[i]];
		merged->id = row->id;
		merged->removed = row->removed;
		merged->removed_at = row->removed_at;
		add_figures(view, merged, row);
	}
	return view;
}

struct snapshot *view_by_path(struct snapshot *snapshot)
{
	AUTO(path_index_free) struct path_index *index = NULL;

	if (has_one_row_per_path(snapshot))
		return snapshot_ref(snapshot);
	index = path_index_new(snapshot->n_rows);
	return view_merge_rows(snapshot, NULL, index);
}

int view_resolve(const struct snapshot *snapshot, struct selector *selector, struct error *error)
{
	int r;

	do
		for (int i = 0; i < snapshot->n_rows; i++)
			selector_offer(selector, snapshot->rows[i].path);
	while (selector_needs_another_pass(selector));
	r = selector_decide(selector, error);
	return r == -ENOENT && snapshot->header.filtered
		       ? fail(error, ENOENT, LEFT_OUT_ERROR, selector_typed(selector))
		       : r;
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
		add_figures(view, copy, row);
		if (absorb && level[i] == depth) {
			memcpy(copy->self, copy->total, width * sizeof(uint64_t));
			waits_unref(copy->waits);
			copy->waits = waits_ref(copy->total_waits);
		}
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

/* Descendants that a snapshot leaves out are in the totals, but their culprits are not known. */
static void blame_the_rest(struct snapshot_row *row)
{
	struct waits **known = &row->total_waits;
	uint64_t rest = row->total[COLUMN_WAIT_NS], throttled = row->total[COLUMN_THROTTLED_NS];

	rest -= MIN(rest, *known ? (*known)->total_ns[REASON_CPU] : 0);
	throttled = MIN(rest, throttled - MIN(throttled, waits_amount(*known, CULPRIT_THROTTLED)));
	waits_add(known, &(struct culprit){ NULL, throttled, CULPRIT_THROTTLED });
	waits_add(known, &(struct culprit){ NULL, rest - throttled, CULPRIT_OTHER });
	for (enum reason reason = REASON_CPU + 1; reason < N_REASONS; reason++) {
		if (reason_shown(reason) != reason)
			continue;
		rest = row->total[reason_table[reason].column];
		for (enum reason part = reason; *known && part < N_REASONS; part++)
			if (reason_shown(part) == reason)
				rest -= MIN(rest, (*known)->total_ns[part]);
		waits_add(known, &(struct culprit){ NULL, rest, CULPRIT_OTHER, .reason = reason });
	}
}

struct snapshot *view_total_waits(const struct snapshot *snapshot)
{
	struct snapshot *view = snapshot_new(&snapshot->header, snapshot->n_rows);

	view->header.total_waits = true;
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];

		add_figures(view, add_like(view, row, row->parent), row);
	}
	for (int i = view->n_rows - 1; i >= 0; i--) {
		struct snapshot_row *row = &view->rows[i];

		waits_merge(&row->total_waits, row->waits);
		waits_merge(&row->total_waits, row->departed_waits);
		blame_the_rest(row);
		if (row->parent != NO_ROW)
			waits_merge(&view->rows[row->parent].total_waits, row->total_waits);
	}
	return view;
}
