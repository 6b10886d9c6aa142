/* Says what changed in a window of the past, and why. Each kind of finding searches each cgroup's
 * rates for changes, and finds their causes. The changes are then grouped into findings, and the
 * stacks are read for the largest. */
#pragma once

#include "analysis/explain/findings.h"
#include "cgroup/selector.h"
#include "history/past.h"

/* With `against` it compares two windows, and otherwise it finds the episodes that reach into one.
 * `selector` must be resolved, or NULL for the whole host. Returns 0, or -ENOENT if nothing was
 * recorded. */
int explain(struct past *past, const struct window *window, const struct window *against,
	    const struct selector *selector, struct findings **findings, struct error *error);
/* The same for a report or an export, which holds only the window. A trouble that began earlier is
 * told from the window's start. */
int explain_for_file(struct past *past, const struct window *window, const struct window *against,
		     const struct selector *selector, struct findings **findings,
		     struct error *error);
