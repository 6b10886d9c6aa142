/* What was counted during a stretch of time, by path. Steps add up exactly, also those of
 * daemons with different events. One that is shared does not change. */
#pragma once

#include "counts/snapshot.h"

struct tally {
	culprit_list culprits;
	peer_list peers;
	uint64_t usage[];
};

struct step_row {
	bool listed;  /* the cgroup existed; otherwise it may be only an ancestor, or a culprit */
	bool removed; /* at the end */
	struct tally *self, *departed; /* NULL if nothing was ever charged */
	/* NULL if they are as they were before the step. The sums have their growth alone. */
	const struct readings *readings;
};

struct step {
	atomic_uint references;
	struct snapshot_header header; /* `started_ns` and `time_ns` are the ends */
	struct cgroup_table cgroups;
	ARRAY(struct step_row) rows; /* by the cgroups' ids; the last ones may have none */
	size_t rows_memory, readings_memory;
	bool too_many_events; /* so some were left out */
};

/* Without a schema, it gets its events from what is added. */
struct step *step_new(const struct schema *schema);
struct step *step_ref(struct step *step);
void step_unref(struct step *step);
DEFINE_CLEANUP(struct step *, step_unref)
size_t step_memory(const struct step *step);
/* Takes away the time and all figures, but keeps the cgroups' ids and the events' columns. */
void step_clear(struct step *step);

static inline struct span step_span(const struct step *step)
{
	return (struct span){ step->header.started_ns, step->header.time_ns };
}

/* These list the cgroup. A row is valid until the next is made. */
struct step_row *step_row(struct step *step, uint32_t cgroup);
struct tally *step_tally(struct step *step, uint32_t cgroup, bool departed);
/* Makes room for `count` entries in all, and counts that memory as the step's. */
void step_reserve_waits(struct step *step, struct tally *tally, size_t count);
/* Folds the smallest culprits of a tally that has too many. step_add_wait() does so by itself. */
void step_bound_waits(const struct step *step, struct tally *tally);
void step_add_wait(struct step *step, struct tally *tally, uint32_t key, uint64_t amount);
/* `most` is as for peers_add(). */
void step_add_peer(struct step *step, struct tally *tally, const struct peer *peer, size_t most);
/* Adds to a row the readings of a later time. */
void step_add_readings(struct step *step, uint32_t cgroup, const struct readings *later);
/* For a sum that is followed by a time of which not all changes are known. */
void step_end_levels(struct step *sum);

/* Whether step_shrink() took rows away, and with them what became of those cgroups' levels. */
static inline bool step_was_shrunk(const struct step *step)
{
	return step->header.losses[LOSS_HISTORY_FOLDED];
}

/* Adds a later step: all of it; all but its rows; or with its rows summed into the root's. */
void step_add(struct step *sum, const struct step *part);
void step_add_header(struct step *sum, const struct step *part);
void step_add_flat(struct step *sum, const struct step *part);
/* Lists the cgroups of a later step, or those that an earlier one left alive. Of figures it takes
 * only levels: a later step's replace those of `sum`, and an earlier one's hold where it has none.
 */
void step_add_names(struct step *sum, const struct step *part, bool earlier);

/* If it takes more than `budget`, the smallest cgroups go to their ancestors' `departed`. */
void step_shrink(struct step *step, size_t budget);

/* Gives the header of a sum the statuses that its events had over the whole. */
void step_judge_events(struct step *sum);
/* One row for each listed path and its ancestors. It folds the step's culprits. */
struct snapshot *step_snapshot(struct step *sum);
