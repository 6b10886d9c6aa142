/* What pauses.c, which follows the threads, shares with pauses_weigh.c, which weighs their time. */
#pragma once

#include "base/hash.h"
#include "sample/pause_choice.h"
#include "sample/pause_samples.h"
#include "sample/pauses.h"

enum stack_state {
	STACK_WANTED,
	STACK_FETCHING,
	STACK_UNWINDING,
	STACK_SETTLED,
};

/* What sweeps have made of a block, a sleep or a wait. Each sweep gives it a weight, which holds
 * until the next; the first one's also holds for the time before. */
struct swept {
	double weight;
	uint64_t from_ns, to_ns; /* the time that has been weighed, and is in no share yet */
	double owed_ns;
	/* If the first sweep that could find it chose it: */
	double first_weight;
	uint64_t gap_ns;   /* since the sweep before that */
	uint64_t delay_ns; /* from that sweep until the stack was taken */
};

/* A thread, from the taking of its stack until it runs. */
struct pause {
	struct pauses *pauses;
	struct open_pause open; /* the block or sleep, and then the wait */
	bool is_wait, ended;
	double chance;
	uint32_t hits;
	uint64_t margin_ns; /* for the delay of fetches, as it was at the beginning */
	struct swept swept;
	ARRAY(struct pause_share) shares;

	enum stack_state state;
	int fetches;
	uint64_t retake_at;
	bool has_stack, is_too_early;
	struct kept_stack kept;
	struct pause *prev, *next;
	UT_hash_handle hh; /* until it has ended */
};

struct candidate {
	struct open_pause open;
	double weight;
};

/* Each class waits for its stacks apart, and so do the sleeps of slow servers. */
enum {
	QUEUE_OF_SLOW = PAUSE_CLASSES,
	QUEUES,
};

struct pauses {
	struct pauses_options options;
	struct pause *all, *by_tid;
	struct samples *stacks;
	size_t compact_at;
	struct pause_choice choice;
	ARRAY(struct candidate) unknown[QUEUES]; /* chosen, and without a stack */
	double fetches_left[QUEUES];
	uint64_t swept_at, swept_before, random;
	uint64_t usual_delay_ns;
	uint64_t lost[PAUSE_IDLE];
};

/* In [0, 1). */
static inline double draw(struct pauses *pauses)
{
	return (double)(scramble(pauses->random += 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
}

static inline enum pause_class class_of(const struct pause *pause)
{
	return pause_class_of(pause->open.reason);
}

static inline uint64_t least_age_ns(uint32_t reason)
{
	return reason >= PAUSE_SLEEP ? SWEPT_SLEEP_NS : SWEPT_AGE_NS;
}

/* Whether a sweep was likelier than the draw to find a pause that lasted until then. */
bool pause_is_for_sweeps(const struct pause *pause, uint64_t until_ns);
/* For a pause that the latest sweep has chosen. */
void pause_set_weight(struct pause *pause, const struct open_pause *open, double weight);
void swept_weigh_until(struct swept *swept, uint64_t time_ns);
/* Turns the weighed time up to then into a share. */
void pause_share_until(struct pause *pause, uint64_t time_ns);
/* Makes the last shares of a block, a sleep or a wait that has ended. */
void pause_share_part(struct pause *pause, const struct pause_ticket *ticket, uint64_t end_ns);
