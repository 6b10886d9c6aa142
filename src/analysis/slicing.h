/* The page's counts: what each cgroup did in each slice of a window, for the page to add up. A
 * slice is a bin that is kept, and there are as many as a budget allows. */
#pragma once

#include "analysis/binning.h"

struct slicing {
	unsigned most; /* slices of equal length */
	size_t budget; /* of numbers in all; one slice may take more */
	bool culprits;
	const uint64_t *cuts; /* more times at which a slice should end, the most wanted first */
	size_t n_cuts;
};

struct slice_row {
	uint32_t cgroup, n_culprits;
	bool removed;
};

struct slice {
	struct span span;
	uint64_t elapsed_ns;
	uint64_t
		measured_ns[COLUMN_EVENTS]; /* for how long each column of the table was measured */
	uint64_t all_cpus_ns, unattributed_ns, switches;
	uint64_t left_out_ns; /* the CPU time of the cgroups that a file leaves out */
	uint64_t losses[LOSS_COUNT];
	struct host_use *host_use;    /* it has no spare room */
	ARRAY(struct slice_row) rows; /* of the cgroups that did anything */
	ARRAY(uint64_t) values;	      /* for each row: the columns, cycles and instructions */
	culprit_list culprits;	      /* of each row in turn */
};

struct slices {
	struct snapshot_header header; /* of the whole window */
	struct column_list columns;    /* those that have a title for the page; CPU time is first */
	struct cgroup_table cgroups;
	ARRAY(struct slice) all;
	uint64_t step_ns;
	bool has_culprits;
};

/* How many of a slice's values belong to each row. */
static inline int slices_width(const struct slices *slices)
{
	return slices->columns.count + 2;
}

struct slices *slices_make(struct past *past, const struct window *window, struct slicing slicing);
void slices_free(struct slices *slices);
DEFINE_CLEANUP(struct slices *, slices_free)

/* The CPU time of the selected cgroups, or of all. */
uint64_t window_cpu_ns(struct past *past, const struct window *window,
		       const struct selector *selector);
