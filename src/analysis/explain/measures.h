/* The figures of a cgroup that `explain` follows through time. */
#pragma once

#include "counts/culprits.h"
#include "counts/peers.h"

enum measure {
	MEASURE_CPU,
	/* From here to MEASURE_OTHER are the losses: the ways in which threads lose time. */
	MEASURE_DELAY, /* the waiting for a CPU that no quota caused */
	MEASURE_THROTTLED,
	MEASURE_DISK,
	MEASURE_MEMORY,
	MEASURE_LOCK,
	MEASURE_PEER,
	MEASURE_STOPPED,
	MEASURE_OTHER,
	MEASURE_REPLY_TIME, /* of the replies that it gave */
	MEASURE_CALL_TIME,  /* of those that it got */
	/* Those above are in seconds, and these are counts. */
	MEASURE_REPLIES,
	MEASURE_CALLS,
	MEASURE_SLEEPS,
	MEASURE_IPC, /* a ratio, which is not among the amounts */
};

#define N_AMOUNTS MEASURE_IPC
#define FOR_EACH_LOSS(loss) for (enum measure loss = MEASURE_DELAY; loss <= MEASURE_OTHER; loss++)
#define FOR_EACH_BLOCK(loss) for (enum measure loss = MEASURE_DISK; loss <= MEASURE_OTHER; loss++)

struct measure_info {
	enum column column; /* so it was measured whenever this was */
	enum reason reason; /* of a loss, as that is shown */
	/* What it grows with when there is only more to do. For MEASURE_CPU, nothing is known. */
	enum measure work;
};

extern const struct measure_info measure_table[N_AMOUNTS];

/* Whether an amount is above the usual one. A long poll takes all of the time, however much else
 * there is to do, so a loss that has not risen is none, even if it has for each piece of work. */
static inline bool has_risen(double during, double usual)
{
	return during > 1.02 * usual;
}

/* Adds a usage (schema.h), and the sum of its cgroup's peers. */
void measures_add(double amounts[N_AMOUNTS], const uint64_t *usage,
		  const struct peer_figures *peers);
