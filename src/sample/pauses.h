/* Turns the stacks of paused threads into samples whose values estimate the time of all pauses.
 *
 * A stack comes in one of two ways. BPF draws some threads as they leave the CPU, which suits short
 * pauses. And about once a second a sweep chooses among the pauses that are open, which finds every
 * long one. A pause counts only by the way that was the likelier to find one of its length, and is
 * weighed by the inverse of that likelihood. So no time is counted twice, and none is favoured. */
#pragma once

#include <linux/types.h>

#include "base/clock.h"
#include "cgprofd/pauses.h"
#include "cgprofd/samples.h"
#include "profile/samples.h"

/* A sweep passes over younger pauses, since most would end before their stacks were taken. */
#define SWEPT_AGE_NS (5 * MILLISECOND)
#define SWEPT_SLEEP_NS (20 * MILLISECOND)
/* From one sweep to the next, at most, as a rule. */
#define SWEEP_PERIOD_NS SECOND

struct pauses;
struct pause;

struct pauses_options {
	struct pause_board *board;
	uint64_t began_ns; /* no time before this is counted */
	/* For each class, how many stacks a second a sweep may ask for. */
	double fetch_rates[PAUSE_CLASSES];
	size_t usual_followed; /* with more than this, each cgroup gets fewer */
	uint64_t seed;
	/* Is to unwind the sample into `*into`, and to call pauses_take_stack(), perhaps at once.
	 */
	void (*unwind)(void *context, struct pause *pause, const struct raw_sample *sample,
		       struct samples **into);
	void *context;
	/* Whether a cgroup keeps others waiting now. Its threads may then wait within their
	 * program, so their sleeps get as many stacks as blocks do. It may be NULL. */
	bool (*is_slow)(void *context, uint64_t cgroup);
};

struct pauses *pauses_new(const struct pauses_options *options);
/* No unwinding and no fetch may be under way. */
void pauses_free(struct pauses *pauses);

/* Takes the sample of a thread that BPF has drawn. Its weight is its ticket. */
void pauses_take_drawn(struct pauses *pauses, const struct raw_sample *sample);
void pauses_take_stack(struct pause *pause, const struct sample *sample);

/* A sweep is a call of the first, one of the second for each open pause, and one of the third.
 * Every sample that was drawn before `now` must have been taken. */
void pauses_begin_sweep(struct pauses *pauses, uint64_t now);
void pauses_offer(struct pauses *pauses, const struct open_pause *open);
void pauses_end_sweep(struct pauses *pauses);

/* The next pause whose stack is wanted, other than in these cgroups; or NULL. If `open` has no
 * ticket, the thread is to be given one. */
struct pause *pauses_next_fetch(struct pauses *pauses, const uint64_t *cgroups, size_t n_cgroups,
				struct open_pause *open);
/* Each fetch ends with one of these. `sample` is NULL if the pause was over. */
void pauses_take_fetched(struct pause *pause, const struct raw_sample *sample, uint32_t ticket);
void pauses_fail_fetch(struct pause *pause);
/* Whether a pause that the last sweep chose still lacks its stack. */
bool pauses_await_stacks(const struct pauses *pauses);

void pauses_count_lost(struct pauses *pauses, uint32_t reason, uint64_t count);
/* Moves the finished samples and the losses to `into`, and returns the number of the latter. A
 * pause has a sample in each second of the wall clock, which is `offset_ns` ahead. Its part in the
 * present second is kept back, unless `all` is set. */
uint64_t pauses_collect(struct pauses *pauses, struct samples *into, uint64_t offset_ns, bool all);
