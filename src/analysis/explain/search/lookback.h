/* A window may hold nothing but the trouble, so `explain` also searches some time before it. Of the
 * changes that it finds there, it keeps those that reach into the window. */
#pragma once

#include "analysis/explain/changes.h"

struct lookback {
	struct window asked, searched;
	/* Steps without rows, whose headers are those of the window and of the time before it. Both
	 * are NULL if the search does not go back. */
	struct step *of_window, *of_earlier;
	struct rates *survey; /* of the last hours, in long bins; may be NULL */
	bool confined;	      /* no finding may tell of a time before the window */
};

/* Moves the start of `searched` back, which is at first the window that was asked about. */
void lookback_begin(struct lookback *lookback, struct past *past, const struct selector *selector);
void lookback_release(struct lookback *lookback);
DEFINE_CLEANUP_IN_PLACE(struct lookback, lookback_release)

/* The time in which a cgroup that the window lacks may still have been seen. */
struct window lookback_horizon(const struct window *window);
/* The bins of the searched rates that make up the window. */
struct span lookback_span(const struct lookback *lookback, const struct rates *rates);
/* Removes the changes, from `first` on, that are not about the window. */
void lookback_select(const struct lookback *lookback, const struct rates *rates,
		     change_list *changes, size_t first);
/* Puts last the ranked changes that hardly reach into the window. */
void lookback_order(const struct lookback *lookback, const struct rates *rates,
		    change_list *changes);
/* For a finding whose stacks have been read, so that its evidence lies within a confined window. */
void lookback_confine(const struct lookback *lookback, const struct rates *rates,
		      struct finding *finding);
