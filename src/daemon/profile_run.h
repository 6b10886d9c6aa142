/* One job's progress on the profiler's thread. */
#pragma once

#include "daemon/profiler.h"
#include "sample/symbolizer.h"

enum ticket_kind {
	TICKET_ON_CPU = SAMPLE_ON_CPU,
	TICKET_BLOCKED = SAMPLE_BLOCKED,
	TICKET_RESUMED = SAMPLE_RESUMED,
	TICKET_END, /* all of a run's samples have come back */
};

/* What runs share. */
struct profile_site {
	const struct profiler_options *options;
	struct collector *collector;
	struct feed *feed;
	struct profile_store *store;
	uint64_t started_at;
	uint64_t losses[LOSS_COUNT]; /* not passed on to the collector yet */
};

struct profile_run {
	struct profile_job *job;
	uint64_t from_ns, to_ns;
	bool ending;
	struct off_cpu *off_cpu;
	struct block *blocks; /* by thread */
	struct tally tally;
	uint64_t dropped;
	struct profile_run *prev, *next;
};

/* Checks the job's cgroup, and sets its window. A failure is left in the job. */
void profile_run_begin(struct profile_run *run, struct profile_site *site);
/* Takes an off-CPU ticket, and the reference to its trace. */
void profile_run_add(struct profile_run *run, struct profile_site *site,
		     const struct ticket *ticket, const struct trace *trace);
/* Stops the run's own sampling, if it has any. */
void profile_run_stop(struct profile_run *run);
/* Writes the job's profile, and releases all that the run holds. */
void profile_run_finish(struct profile_run *run, struct profile_site *site);
