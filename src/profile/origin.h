/* The origin of a sample says why it was taken, and so what its value measures. Samples of all
 * origins share sets and blocks. A profile takes those of some origins (kind.h). */
#pragma once

#include "cgprofd/reasons.h"

/* The history stores these numbers, so a new origin goes last. */
enum origin {
	ORIGIN_CPU,	/* the task was running */
	ORIGIN_OFF_CPU, /* the task went to sleep, for any reason, while it was traced */
	/* The value of each of these is the nanoseconds that the sample stands for. */
	ORIGIN_WAITING, /* the task waited for a CPU */
	ORIGIN_SLEEP,	/* it slept by choice, which is only thinly sampled */
	ORIGIN_DISK,	/* it was blocked for this reason, as in the rest */
	ORIGIN_MEMORY,
	ORIGIN_LOCK,
	ORIGIN_PEER,
	ORIGIN_STOPPED,
	ORIGIN_OTHER,
	ORIGIN_GROWTH, /* it took new memory, and the value is in bytes */
	ORIGINS,
};

/* A file that a later version wrote may have any origin below this, and no profile takes those. */
#define MAX_ORIGINS 32
#define ORIGIN_BIT(origin) (1U << (origin))
#define BLOCKED_ORIGINS (ORIGIN_BIT(ORIGIN_OTHER + 1) - ORIGIN_BIT(ORIGIN_DISK))
#define WALL_ORIGINS (ORIGIN_BIT(ORIGIN_CPU) | ORIGIN_BIT(ORIGIN_WAITING) | BLOCKED_ORIGINS)
/* Those that the daemon records, beside the CPU's, while it counts blocked time. */
#define NOT_RUNNING_ORIGINS \
	(ORIGIN_BIT(ORIGIN_WAITING) | ORIGIN_BIT(ORIGIN_SLEEP) | BLOCKED_ORIGINS)

/* What the task was doing: "running", "waiting", or a reason such as "disk". */
extern const char *const origin_names[ORIGINS];

/* A limit has the origin of the reason that it is shown as a part of. */
enum origin origin_of_reason(enum reason reason);
