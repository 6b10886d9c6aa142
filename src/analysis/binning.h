/* Cuts a window's counts into bins of time. The timeline, the page and `explain` all read the
 * history through this pass. A bin is the sum of some stored steps, in which each column follows
 * its rule over time. Only one bin is in memory at once. */
#pragma once

#include "analysis/selected_readings.h"

/* In place of the id of a cgroup for whose name there was no room. */
#define NO_ROOM_FOR_NAME UINT32_MAX

/* Columns of a usage. */
struct column_list {
	int count;
	enum column items[COLUMN_EVENTS];
};

/* What one cgroup did in a bin, with its departed descendants but without the living ones. */
struct bin_row {
	uint32_t cgroup;		/* an id in the binning's `cgroups` */
	bool removed;			/* at the end of the bin */
	uint64_t values[COLUMN_EVENTS]; /* in the order of the binning's `columns` */
	uint64_t cycles, instructions;	/* both are 0 unless both were measured */
	struct peer_figures peers;	/* of all of them; zeros unless they were asked for */
};

/* The caller sets the first group of fields, and then calls binning_begin(). */
struct binning {
	const struct selector *selector; /* decided; NULL for all cgroups */
	struct column_list columns;
	struct cgroup_table *cgroups; /* receives the names of rows and of culprits */
	size_t names_memory;	      /* `cgroups` takes no more rows beyond this; 0 for no limit */
	size_t bin_memory;    /* beyond this, a bin's smallest cgroups go to their ancestors */
	size_t most_culprits; /* of a row; with 0, culprits are not read */
	bool cpu_only;	    /* the culprits of blocked time are left out, and so are their names */
	bool flat;	    /* all cgroups are added up into the root's row */
	bool with_removals; /* a cgroup that was idle has a row if it was removed */
	bool with_peers;
	bool with_readings; /* for a flat one; otherwise no readings are read */
	/* A bin ends where the time plus `offset_ns` reaches a multiple of `bin_ns`, at each of the
	 * `cuts`, and at a gap. With a `bin_ns` of 0, the whole window is one bin. */
	uint64_t bin_ns, offset_ns;
	const uint64_t *cuts;
	size_t n_cuts;
	bool spans_gaps;

	struct window window;
	struct steps steps;
	const struct step *pending; /* has been read, and begins the next bin */
	struct step *sum, *whole;   /* of this bin; and of the window, without rows */
	const struct step *rows;    /* `sum`, or a stored step that fills the bin alone */
	const struct event_info *ipc;
	uint32_t next_row;
	struct cgroup_copier copier;	      /* from the table of `rows` */
	const struct past_block *copied_from; /* the block of that table, if it is a stored one */
	culprit_list culprits;
	peer_list peers;
	struct selected_readings *selected;
	const struct readings *readings; /* of the selection in this bin, or NULL */
	bool folded;			 /* some bin took more than `bin_memory` */
};

/* `stored_step_ns` says which stored steps to read, as for a walk. */
void binning_begin(struct binning *binning, struct past *past, const struct window *window,
		   uint64_t stored_step_ns);
void binning_release(struct binning *binning);
DEFINE_CLEANUP_IN_PLACE(struct binning, binning_release)

/* Adds up the next bin and returns its header, or NULL after the last. */
const struct snapshot_header *binning_next(struct binning *binning);
/* Goes through the cgroups that have some figure in that bin. Returns false after the last. */
bool binning_next_row(struct binning *binning, struct bin_row *row);
/* The culprits of the row just returned, in no order. The list lasts until the next call. */
const culprit_list *binning_culprits(struct binning *binning);
/* For a flat binning, which needs no list: every column of the bin, as its header lays them out. */
const uint64_t *binning_total(struct binning *binning);
/* Likewise, the peers of the bin, in no order. The list lasts until the next call. */
const peer_list *binning_peers(struct binning *binning);
/* After the last bin, lends a step without rows whose header is that of the whole window. */
struct step *binning_finish(struct binning *binning);

/* Whether what begins at `start_ns` belongs in the bin that covers `span` so far. */
bool binning_continues(const struct binning *binning, struct span span, uint64_t start_ns);
/* The shortest round length of which at most about `bins` cover `length_ns`. */
uint64_t binning_round_length(uint64_t length_ns, unsigned bins);
