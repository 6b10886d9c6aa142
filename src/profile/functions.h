/* Adds a profile up by function, for each window of a comparison. A function is known by its name,
 * so it stays the same through versions of its program. Offsets do not, so all nameless code of a
 * file counts as one function. */
#pragma once

#include "profile/groups.h"

struct function_sum {
	struct frame frame;		    /* its texts are the profile's */
	uint64_t self[SIDES], total[SIDES]; /* samples */
	struct weight own[SIDES];	    /* the samples in `self`, with their values */
	enum origin origin;		    /* a function has a sum for each */
	const struct sample *counted;	    /* the last one in `total`; recursion counts once */
};

struct functions {
	ARRAY(struct function_sum) all;
	uint64_t samples[SIDES];
};

/* A sample in nameless code is the own time of the named function of that file that called it. */
struct functions functions_of(const struct profile *profile);
struct functions functions_of_group(const struct profile *profile, const struct groups *groups,
				    uint32_t group);
/* The one with the most own time now; NULL if there is none. */
const struct function_sum *functions_hottest(const struct functions *functions);
void functions_release(struct functions *functions);
DEFINE_CLEANUP_IN_PLACE(struct functions, functions_release)

/* By how many standard deviations of sampling noise `counts[SIDE_NOW] * weights[SIDE_NOW]` exceeds
 * the same before. */
double change_over_noise(const uint64_t counts[SIDES], const double weights[SIDES]);
/* The same for samples whose values differ. `part` is a part of `whole`; each has both sides. */
double weighted_change_over_noise(const struct weight *part, const struct weight *whole,
				  const uint64_t durations_ns[SIDES]);

/* A change counts from this many. Of some hundred functions, none gets there by chance. */
#define CERTAIN_CHANGE 3.5
