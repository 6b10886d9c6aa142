/* Tells a service's restart from the other ways in which a cgroup is emptied and filled again. A
 * "run" is the time between the two. */
#pragma once

#include "collect/service.h"
#include "counts/marks.h"

/* A run that is shorter and ends well is a step of something else, such as an ExecStartPre. */
#define SHORTEST_RUN_NS SECOND
#define LONGEST_PAUSE_NS (30 * SECOND)
/* The kubelet waits up to 5 minutes. */
#define LONGEST_POD_PAUSE_NS (6 * MINUTE)
/* After a run that ended well, the pause is at most this part of it. A periodic job's is longer. */
#define PAUSE_DIVISOR 10
#define MAX_ENDED_RUNS 4096

/* All zeros is an empty one. */
struct restarts {
	struct ended_run *runs; /* by service, oldest first */
	uint64_t forgotten;	/* for lack of room */
};

void restarts_release(struct restarts *restarts);
DEFINE_CLEANUP_IN_PLACE(struct restarts, restarts_release)

/* These take a RECORD_POPULATED and a RECORD_EMPTIED of `cgroup`. The marks that are pushed to
 * `found` have monotonic times. */
void restarts_note_start(struct restarts *restarts, struct path *cgroup,
			 const struct mark_record *record, uint64_t now);
void restarts_note_end(struct restarts *restarts, struct path *cgroup,
		       const struct mark_record *record, mark_list *found);
/* Judges the runs that have lasted long enough. Every record up to `now` must have been noted. */
void restarts_settle(struct restarts *restarts, uint64_t now, mark_list *found);
