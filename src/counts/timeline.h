/* A cgroup and its descendants, step by step. */
#pragma once

#include "counts/marks.h"
#include "counts/snapshot.h"

#define MAX_TIMELINE_STEPS 10000

struct timeline_step {
	struct span span;
	uint64_t elapsed_ns; /* as the monotonic clock measured it */
	uint64_t *total;
	struct waits *waits;
	uint32_t measured; /* a bit for each event that was on */
	column_set absent; /* the columns that were not measured */
	uint64_t stalled_ns;
	struct host_use *host_use; /* only if the timeline is `of_host`; it has no spare room */
	uint64_t host_busy_ns, host_unattributed_ns; /* of CPU time */
	/* The selected cgroup's, or NULL. A column that it lacks was not measured, or is a limit
	 * that was not set. Of several cgroups, it has only the columns that add up across them. */
	const struct readings *readings;
};

struct timeline {
	struct snapshot_header header; /* of the whole window */
	char *cgroup;		       /* a path, a glob, or the name of several */
	char *name;		       /* if that path has one; or NULL */
	uint64_t step_ns;	       /* stored steps may be longer, and a gap ends one early */
	ARRAY(struct timeline_step) steps;
	bool of_host; /* it is about the host's pressure, memory and disks */
	char *disk;   /* the only one that its steps then have; or NULL */
	struct window_marks marks;
};

void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline *, timeline_free)

/* Makes `schema`, a copy of the timeline's, say what was measured in one step. */
void timeline_step_schema(const struct timeline_step *step, struct schema *schema);

/* A walk over a timeline's steps and gaps, in the order of time. It begins as all zeros. */
struct timeline_walk {
	const struct timeline_step *step; /* NULL at a gap */
	struct span span;
	size_t next_step, next_gap;
};

/* Goes on to the next step or gap. Returns false at the end. */
bool timeline_walk_next(const struct timeline *timeline, struct timeline_walk *walk);
