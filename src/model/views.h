/* Snapshots derived from snapshots. Each function returns a new reference. */
#pragma once

#include "model/selector.h"
#include "model/snapshot.h"

#define ANY_DEPTH INT32_MAX

/* What happened between two unfiltered snapshots of one daemon. Removed cgroups that had no part
 * in it are left out, if they are removed in `elder` too, which may be `before` or an earlier one.
 */
struct snapshot *view_window(const struct snapshot *before, const struct snapshot *after,
			     const struct snapshot *elder);

enum path_view {
	PATHS_LISTED, /* the listed cgroups alone, so that the sums still hold */
	PATHS_SERIES, /* continued across re-creation, with hidden rows counted in their parents */
};

/* One row for each path. It has the id of the newest cgroup there. */
struct snapshot *view_by_path(struct snapshot *snapshot, enum path_view view);

/* Offers every path in the snapshot to `selector` and decides. Returns as selector_decide(). */
int view_resolve(const struct snapshot *snapshot, struct selector *selector, struct error *error);

/* The rows that a decided `selector` includes (all, if it is NULL), down to `depth` levels below
 * the topmost of them. With `absorb`, rows that are too deep count as their ancestor's own. */
struct snapshot *view_select(struct snapshot *snapshot, const struct selector *selector, int depth,
			     bool absorb);

/* Whether `selector` includes a row, but not its parent. */
bool view_is_top(const struct snapshot *snapshot, const struct selector *selector, int row);

/* The waits of a row and of all its descendants. They add up to the row's total. */
struct delays *view_total_delays(const struct snapshot *snapshot, int row);
