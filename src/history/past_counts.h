/* The counts and waits of a window. */
#pragma once

#include "history/counts_codec.h"
#include "history/past.h"
#include "history/scope.h"

/* Beyond this, a window's smallest cgroups go to their ancestors' `departed`. */
#define WINDOW_MEMORY (48 << 20)

/* Goes through a window's steps, run by run. Set the options, and the rest by steps_begin(). */
struct steps {
	const struct selector *selector;			 /* decided; NULL for all cgroups */
	bool names_only, usage_only, no_readings, readings_only; /* as for a decoder */
	/* The first step also lists the cgroups that were there and idle, and gives all their
	 * levels. */
	bool with_idle;

	struct walk walk;
	const struct past_block *block;
	struct counts_decoder decoder;
	struct block_scope in_scope;
	bool needs_idle;
	int replays;
	span_list measured;
	uint64_t run, reached_ns; /* of the latest step */
	/* It began where the one before ended, in one run. Otherwise no earlier level holds. */
	bool follows_on;
};

/* `step_ns` is as for a walk. */
void steps_begin(struct steps *steps, struct past *past, const struct window *window,
		 uint64_t step_ns);
void steps_release(struct steps *steps);
DEFINE_CLEANUP_IN_PLACE(struct steps, steps_release)
/* It lasts until the next. NULL at the end. */
const struct step *steps_next(struct steps *steps);
/* The same in two loops. */
bool steps_next_block(struct steps *steps);
const struct step *steps_next_in_block(struct steps *steps);
/* Those of the present block, before its first step. A scope may add to them with each step. */
const struct cgroup_table *steps_block_cgroups(struct steps *steps);
/* Whether a listed cgroup of the latest step is one whose readings no selected ancestor's include.
 */
bool steps_is_top(const struct steps *steps, uint32_t cgroup);

/* Gives the sum of all steps its ends, its gaps and its events' statuses. */
void steps_finish(struct steps *steps, const struct window *window, struct step *sum);

/* The error for a window in which nothing was recorded. */
int past_fail_as_empty(const struct past *past, struct span asked, struct error *error);
struct snapshot *past_snapshot(struct past *past, const struct window *window);
