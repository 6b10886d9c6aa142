/* Snapshots derived from snapshots. Each function returns a new reference. */
#pragma once

#include "cgroup/selector.h"
#include "counts/row_index.h"

/* What happened between two unfiltered snapshots of one tree. Removed cgroups that had no part in
 * it are left out, unless they were removed less than `linger_ns` before its start, or later.
 * Most peaks of memory are unknown until peaks_apply() gives them. */
struct snapshot *view_window(const struct snapshot *before, const struct snapshot *after,
			     uint64_t linger_ns);
/* The same between two snapshots with one row for each path, whose ids do not matter. A path whose
 * time has fallen is taken to have started again from zero. */
struct snapshot *view_window_by_path(const struct snapshot *before, const struct snapshot *after);

/* One row for each path. It has the id of the newest cgroup there. */
struct snapshot *view_by_path(struct snapshot *snapshot);
/* The same as a copy that the caller may still change. Rows that are `absorbed`, which may be NULL,
 * count as their parent's own. Fills `index`, which must have room for every row. */
struct snapshot *view_merge_rows(const struct snapshot *snapshot, const bool *absorbed,
				 struct path_index *index);

/* Offers every path in the snapshot to `selector` and decides. Returns as selector_decide(). */
int view_resolve(const struct snapshot *snapshot, struct selector *selector, struct error *error);

/* The rows that a decided `selector` includes (all, if it is NULL), down to `depth` levels below
 * the topmost of them. With `absorb`, rows that are too deep count as their ancestor's own; a
 * depth then needs the snapshot's `total_waits`. */
struct snapshot *view_select(struct snapshot *snapshot, const struct selector *selector, int depth,
			     bool absorb);

/* Whether `selector` includes a row, but not its parent. */
bool view_is_top(const struct snapshot *snapshot, const struct selector *selector, int row);

/* The same rows, with the `total_waits` that they lacked. Later views, but not windows, keep them.
 */
struct snapshot *view_total_waits(const struct snapshot *snapshot);
