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
	const struct sample *heaviest;	    /* of its own samples now; may be NULL */
	uint64_t programs;		    /* a bit for each whose stacks it is in */
	uint32_t depth;			    /* the least at which it stands in a stack */
};

/* A program is one executable in one cgroup. The last of these stands for all further ones. */
#define MOST_PROGRAMS 64

struct functions {
	ARRAY(struct function_sum) all;
	struct weight whole[SIDES];
	struct weight programs[MOST_PROGRAMS][SIDES];
	size_t n_programs;
};

/* A sample in nameless code is the own time of the named function of that file that called it. */
struct functions functions_of(const struct profile *profile);
struct functions functions_of_group(const struct profile *profile, const struct groups *groups,
				    uint32_t group);
/* The one with the most own time now; NULL if there is none. */
const struct function_sum *functions_hottest(const struct functions *functions);
/* `programs` has a bit for each. */
void functions_add_up_programs(const struct functions *functions, uint64_t programs,
			       struct weight whole[SIDES]);
void functions_release(struct functions *functions);
DEFINE_CLEANUP_IN_PLACE(struct functions, functions_release)

/* Whether a sum's stack has a function of the kernel's or the C library's with one of the words,
 * each of which has a space after it. */
bool stack_calls_system(const struct profile *profile, const struct sample *sum, const char *words);

/* By how many standard deviations of sampling noise `counts[SIDE_NOW] * weights[SIDE_NOW]` exceeds
 * the same before. */
double change_over_noise(const uint64_t counts[SIDES], const double weights[SIDES]);
/* The same for samples whose values differ. `part` is a part of `whole`; each has both sides. */
double weighted_change_over_noise(const struct weight *part, const struct weight *whole,
				  const uint64_t durations_ns[SIDES]);

/* A change counts from this many. Of some hundred functions, none gets there by chance. */
#define CERTAIN_CHANGE 3.5
