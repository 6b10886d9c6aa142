/* The origin of a sample says why it was taken, and so what its value measures. Samples of all
 * origins share sets and blocks, but a profile takes those of one origin alone. The table here has
 * all that an output needs to know about an origin. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
	ORIGINS,
};

/* A file that a later version wrote may have any origin below this, and no profile takes those. */
#define MAX_ORIGINS 32
#define ORIGIN_BIT(origin) (1U << (origin))
#define BLOCKED_ORIGINS (ORIGIN_BIT(ORIGIN_OTHER + 1) - ORIGIN_BIT(ORIGIN_DISK))
/* Those that the daemon records, beside the CPU's, while it counts blocked time. */
#define NOT_RUNNING_ORIGINS \
	(ORIGIN_BIT(ORIGIN_WAITING) | ORIGIN_BIT(ORIGIN_SLEEP) | BLOCKED_ORIGINS)

/* A limit has the origin of the reason that it is shown as a part of. */
enum origin origin_of_reason(enum reason reason);

struct origin_spec {
	/* pprof's type and unit. Beside the CPU's, a name is also the parameter that asks for it.
	 */
	const char *name, *unit;
	bool is_time; /* so the unit is nanoseconds */
	/* Folded stacks and tables weigh a stack by its value in these units, or with 0 by its
	 * number of samples. */
	uint64_t weight_unit;
	bool asleep; /* every stack ends in the scheduler */
	bool traced; /* it is sampled only while a request lasts, and never recorded */

	/* The wording. */
	const char *title;			/* of the page */
	const char *sample;			/* what one is called */
	const char *amount, *total;		/* follow a sum of values; NULL if none is shown */
	const char *rate_unit, *rate_title;	/* of values for each second */
	const char *function_title, *top_title; /* of the columns of functions */
	const char *share_is;			/* follows "12% of the" */
	const char *when_empty;
};

extern const struct origin_spec origin_specs[ORIGINS];
/* Stands in for the row of ORIGIN_CPU if an event is sampled, and not the clock. */
extern const struct origin_spec event_origin_spec;
