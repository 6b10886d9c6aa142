/* What /healthz judges. The daemon gathers it for each request. */
#pragma once

#include "base/log.h"
#include "counts/snapshot.h"

/* Each text is NULL or empty while all is well. */
struct health {
	const char *stalled_thread;
	const char *counting_problem, *profiling_problem, *recording_problem, *port_problem;
	const char *omission, *feature_problem; /* of the first optional feature that is missing */
	const struct snapshot_header *lately;	/* the sum of the last few seconds */
	uint64_t kept_samples, lost_samples;	/* in those */
	bool with_reasons;			/* or else the reply says no more than its status */
};

/* Fails if much of the CPU time or of the samples was lost. No restart mends that. */
int health_check_losses(const struct health *health, struct error *error);
