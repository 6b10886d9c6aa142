/* A profile is asked for by a set of origins, and that set makes it one of a few kinds. A kind has
 * all that an output needs to know. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "profile/origin.h"

struct profile_kind {
	const char *name;	 /* beside the CPU's, it is also the parameter that asks for it */
	const char *type, *unit; /* pprof's; the type is NULL if it is the name */
	unsigned origins;	 /* all that it can have */
	bool is_time;		 /* so the unit is nanoseconds */
	bool is_memory;		 /* so it is bytes, and tables rank the caller of the allocator */
	/* Folded stacks and tables weigh a stack by its value in these units, or with 0 by its
	 * number of samples. */
	uint64_t weight_unit;
	bool asleep;	   /* stacks end in the scheduler, so tables rank another frame */
	bool traced;	   /* it is sampled only while a request lasts, and never recorded */
	bool marks_states; /* each stack begins with a frame that tells its origin */

	/* The wording. */
	const char *title;			/* of the page */
	const char *sample;			/* what one is called */
	const char *amount, *total;		/* follow a sum of values; NULL if none is shown */
	const char *rate_unit, *rate_title;	/* of values for each second */
	const char *function_title, *top_title; /* of the columns of functions */
	const char *origin_title;		/* of the column of origins, if there are several */
	const char *share_is;			/* follows "12% of the" */
	const char *caveat;			/* a note under every answer; or NULL */
	const char *when_empty;
	const char *when_missing; /* of a gap */
};

/* The only frame of a process that has not grown enough for its stacks to be taken. */
#define SMALL_GROWTH_MARK "[small growth]"

/* Whether tables rank another frame than the innermost. */
static inline bool kind_ranks_callers(const struct profile_kind *kind)
{
	return kind->asleep || kind->is_memory;
}

/* No origins stand for the CPU's, as in a query. NULL if no profile has those together. */
const struct profile_kind *kind_of_origins(unsigned origins);
const struct profile_kind *kind_named(const char *name);
/* Stands in for the CPU's kind if an event is sampled, and not the clock. */
extern const struct profile_kind event_kind;

/* Reads reasons of blocked time, with commas between them. */
int origins_parse_reasons(const char *text, unsigned *origins, struct error *error);
void origins_add_names(struct buffer *out, unsigned origins, const char *separator);
