/* What was counted during a stretch of time, by path. Intervals add up exactly, also those of
 * daemons with different events. One that is shared does not change. */
#pragma once

#include "model/snapshot.h"
#include "model/wait_list.h"

struct tally {
	wait_list waits;
	uint64_t usage[];
};

struct interval_row {
	bool listed;  /* the cgroup existed; otherwise it may be only an ancestor, or a culprit */
	bool removed; /* at the end */
	struct tally *self, *departed; /* NULL if nothing was ever charged */
	struct quota *quota;	       /* its counters have their growth alone */
};

struct interval {
	atomic_uint references;
	struct snapshot_header header; /* `started_ns` and `time_ns` are the ends */
	struct cgroup_table cgroups;
	ARRAY(struct interval_row) rows; /* by the cgroups' ids; the last ones may have none */
	size_t rows_memory;
	bool too_many_events; /* so some were left out */
};

/* Without a schema, it gets its events from what is added. */
struct interval *interval_new(const struct schema *schema);
struct interval *interval_ref(struct interval *interval);
void interval_unref(struct interval *interval);
DEFINE_CLEANUP(struct interval *, interval_unref)
size_t interval_memory(const struct interval *interval);
/* Takes away the time and all figures, but keeps the cgroups' ids and the events' columns. */
void interval_clear(struct interval *interval);

static inline struct span interval_span(const struct interval *interval)
{
	return (struct span){ interval->header.started_ns, interval->header.time_ns };
}

/* These list the cgroup. A row is valid until the next is made. */
struct interval_row *interval_row(struct interval *interval, uint32_t cgroup);
struct tally *interval_tally(struct interval *interval, uint32_t cgroup, bool departed);
/* Takes the limit that `growth` has, and adds its counters. */
void interval_add_quota(struct interval *interval, uint32_t cgroup, const struct quota *growth);
void interval_add_wait(struct interval *interval, struct tally *tally, uint32_t key,
		       uint64_t amount);

/* Adds a later interval: all of it; all but its rows; or with its rows summed into the root's. */
void interval_add(struct interval *sum, const struct interval *part);
void interval_add_header(struct interval *sum, const struct interval *part);
void interval_add_flat(struct interval *sum, const struct interval *part);
/* Lists the cgroups of a later interval, or those that an earlier one left alive. Adds no figure.
 */
void interval_add_names(struct interval *sum, const struct interval *part, bool earlier);

/* If it takes more than `budget`, the smallest cgroups go to their ancestors' `departed`. */
void interval_shrink(struct interval *interval, size_t budget);

/* Gives the header of a sum the statuses that its events had over the whole. */
void interval_judge_events(struct interval *sum);
/* One row for each listed path and its ancestors. It folds the interval's culprits. */
struct snapshot *interval_snapshot(struct interval *sum);
