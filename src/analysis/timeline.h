/* Makes the timeline of a window. */
#pragma once

#include "cgroup/selector.h"
#include "counts/timeline.h"
#include "history/past.h"

/* `selector` is decided, or NULL for all cgroups. With a `step_ns` of 0, it chooses one that gives
 * at most 60 steps. Returns 0, or -EINVAL if the timeline would be too large. */
int timeline_make(struct past *past, const struct window *window, const struct selector *selector,
		  uint64_t step_ns, struct timeline **timeline, struct error *error);
/* The same for all cgroups, with the host's figures in each step. If `disk` is not NULL, the steps
 * have only the disk that was typed so, and it returns -ENOENT if that did nothing. */
int timeline_make_of_host(struct past *past, const struct window *window, const char *disk,
			  uint64_t step_ns, struct timeline **timeline, struct error *error);
