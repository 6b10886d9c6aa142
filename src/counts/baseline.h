/* Where each cgroup stood at the last scrape. It serves as view_window() would, with a small part
 * of a snapshot's memory and little work for cgroups that have not run. */
#pragma once

#include "counts/snapshot.h"

/* All zeros is an empty one. */
struct baseline {
	struct baseline_row {
		uint64_t id;
		int parent;
		uint32_t total; /* where that begins in `totals` */
		struct waits *waits, *departed_waits;
		const struct readings *readings;
	} * items;
	struct buffer totals; /* as varints, since most figures of most cgroups are 0 */
	int count;
};

void baseline_release(struct baseline *baseline);
DEFINE_CLEANUP_IN_PLACE(struct baseline, baseline_release)
/* Takes an unfiltered snapshot, each time of the same tree. */
void baseline_set(struct baseline *baseline, const struct snapshot *snapshot);
/* A cgroup that departs brings the waits of its whole life to its parent. So that only their growth
 * counts, this adds what such cgroups had in the baseline to their parents' `departed_waits` there.
 * `earlier` gives the place in the baseline of each of `n_rows` later rows, or NO_ROW. */
void baseline_add_departures(struct baseline *baseline, const int *earlier, int n_rows);
/* The rows that have grown since, with their growth. What departed cgroups used in between is in
 * their parents' `self` and `waits`. The header is the snapshot's. The baseline must then be set
 * again. */
struct snapshot *baseline_growth(struct baseline *baseline, const struct snapshot *snapshot);
