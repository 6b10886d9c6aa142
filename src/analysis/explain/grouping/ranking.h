/* Which changes matter most: first those that did harm, and then the rest, each by their size.
 * Where the reader asked about a time, the nearest to that come before both. */
#pragma once

#include "analysis/explain/changes.h"

/* How a change came about. Of the changes of one incident, the highest tells it. */
enum standing {
	STANDING_OWN_DOING, /* it lost time to itself, or because it asked for more */
	STANDING_MILD,
	/* From here on, it is harm. */
	STANDING_HELD_UP, /* it lost a notable time to others, or to a limit */
	STANDING_SLOWER,  /* its replies were, or a peer on which it relies was out of service */
	STANDING_FATAL,
};

enum standing change_standing(const struct change *change);

static inline bool change_is_harm(const struct change *change)
{
	return change_standing(change) >= STANDING_HELD_UP;
}

/* Whether the cgroup lost time only as it began to ask for far more CPU time than usual. */
bool change_is_newcomer(const struct change *change);

/* For sorting changes whose findings have their `harmed`, with the one that matters most first. */
int change_compare_rank(const void *a, const void *b);

/* Once the list is too long, removes the half that matters less, and returns their number. */
size_t changes_limit(change_list *changes);
/* Leaves those that the answer lists, in its order, and counts the others in `findings`. */
void changes_choose(change_list *changes, struct findings *findings);
