/* Chooses a few of the open pauses of each cgroup and reason, to stand for all of them. The choice
 * is uniform, but the same pauses stay chosen for as long as the salt does, so that their stacks
 * need not be taken again. A struct of all zeros is an empty one. */
#pragma once

#include <linux/types.h>
#include <stddef.h>
#include <stdint.h>

#include "cgprofd/pauses.h"

#define MOST_GROUPS 1024

struct pause_choice {
	uint64_t salt;
	struct pause_group *groups, *latest;
};

/* Its group gets as many as one of `class`. Returns 0, or -1 if there are too many groups to begin
 * another. */
int pause_choice_offer(struct pause_choice *choice, const struct open_pause *open,
		       enum pause_class class);
/* Visits those that are chosen, each with the number that it stands for, and empties the choice.
 * They are at most `most`, or one of each group. */
void pause_choice_end(struct pause_choice *choice, size_t most,
		      void (*visit)(void *context, const struct open_pause *open, double weight),
		      void *context);

/* Mixes all the bits of a number, as in SplitMix64. */
static inline uint64_t scramble(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}
