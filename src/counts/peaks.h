/* The most memory that each cgroup has used since some moment. Two snapshots cannot tell that, as
 * the peak may have come and gone between them. tree_watch_peaks() makes them. */
#pragma once

#include "counts/snapshot.h"

struct peaks {
	atomic_uint references;
	bool stopped; /* set it on the tree's thread, before another reads them */
	struct interner ids;
	ARRAY(uint64_t) bytes; /* by those; only of the cgroups that have fallen from a peak */
};

struct peaks *peaks_new(void);
void peaks_unref(struct peaks *peaks);
DEFINE_CLEANUP(struct peaks *, peaks_unref)
size_t peaks_memory(const struct peaks *peaks);

void peaks_note(struct peaks *peaks, uint64_t id, uint64_t bytes);
/* Gives their peaks to the rows of a new view_window() of the time that was watched. */
void peaks_apply(const struct peaks *peaks, struct snapshot *window);
