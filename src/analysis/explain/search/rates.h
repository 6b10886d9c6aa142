/* Each cgroup's own measures in each bin of a window, kept by cgroup so that `explain` can
 * follow one through time. Memory is bounded: the bins get longer when there are too many. */
#pragma once

#include "analysis/explain/measures.h"
#include "analysis/explain/search/curve.h"
#include "counts/marks.h"
#include "history/past_counts.h"

/* In place of a cgroup's id: the sum of all that were selected. */
#define WHOLE_SELECTION UINT32_MAX

struct bin {
	struct span span;
	double seconds;
	unsigned unmeasured; /* a bit for each measure that was not taken throughout */
	double unattributed; /* seconds of CPU time that have no cgroup */
};

struct amounts {
	float of[N_AMOUNTS];
	float cycles, instructions;
	bool removed; /* at the end of the bin */
};

/* A cgroup has a cell for each bin, from the first in which it did anything to the last. */
struct track {
	uint32_t first;
	unsigned measures; /* a bit for each of which it has some */
	ARRAY(struct amounts) cells;
};

struct rates {
	struct past *past;
	const struct selector *selector; /* NULL for all */
	struct window window;
	uint64_t stored_step_ns, bin_ns;
	struct step *sum; /* has no rows; its header is that of the whole window */
	ARRAY(struct bin) bins;
	struct cgroup_table cgroups;
	ARRAY(struct track) tracks; /* by the cgroups' ids */
	struct track whole;
	size_t n_cells;
	bool crowded;	 /* so some cgroups have no track */
	mark_list marks; /* of the whole host; only the searched rates are given them */
};

/* Reads the finest stored steps that can be read quickly. */
struct rates *rates_read(struct past *past, const struct window *window,
			 const struct selector *selector);
/* The same in bins that are at least this long, which is quicker. */
struct rates *rates_read_coarsely(struct past *past, const struct window *window,
				  const struct selector *selector, uint64_t bin_ns);
/* The stored steps that it takes for bins of `wanted_ns`. */
uint64_t rates_step_ns(struct past *past, struct span span, uint64_t wanted_ns);
void rates_free(struct rates *rates);
DEFINE_CLEANUP(struct rates *, rates_free)

/* The path of a cgroup, or of the whole selection. The caller frees it. */
char *rates_path(const struct rates *rates, uint32_t cgroup);
/* The id that another table's cgroup has here. */
uint32_t rates_same_cgroup(struct rates *rates, const struct cgroup_table *other, uint32_t id);
/* The first bin in which a cgroup did anything, and the one after the last. */
uint32_t rates_first_bin(const struct rates *rates, uint32_t cgroup);
uint32_t rates_end_bin(const struct rates *rates, uint32_t cgroup);
bool rates_was_removed(const struct rates *rates, uint32_t cgroup);
/* Whether it is all that was selected and did anything. The whole host is no selection. */
bool rates_is_whole(const struct rates *rates, uint32_t cgroup);
/* Leaves out the bins in which the cgroup was not there, or was there only in part. */
curve rates_curve(const struct rates *rates, uint32_t cgroup, enum measure measure);
/* The mean for each second, over the bins that begin within `span`. */
double rates_mean(const struct rates *rates, uint32_t cgroup, enum measure measure,
		  struct span span);
/* The same in one bin. */
double rates_in(const struct rates *rates, uint32_t cgroup, enum measure measure, uint32_t bin);
/* Whether the cgroup has had any amount of a measure. */
bool rates_has(const struct rates *rates, uint32_t cgroup, enum measure measure);

/* The mean of all losses together, with the time of calls in place of blocks if that is more. */
double rates_lost(const struct rates *rates, uint32_t cgroup, struct span span);

static inline struct span rates_span(const struct rates *rates, const curve *points,
				     const struct stretch *stretch)
{
	return (struct span){ rates->bins.items[points->items[stretch->first].bin].span.from_ns,
			      rates->bins.items[points->items[stretch->end - 1].bin].span.to_ns };
}
