/* Holds a history's answers against what was recorded. Each check takes the window that is asked
 * for, and returns the ends that the answer reports. */
#pragma once

#include "random_past.h"

/* `paths` has a bit for each cgroup that `past` is to have. */
struct span check_snapshot(const struct random_past *truth, struct past *past, struct span asked,
			   unsigned paths);
/* These are of one subtree. `held` is as `paths` above. */
struct span check_timeline(const struct random_past *truth, struct past *past, struct span asked,
			   int path, unsigned held, uint64_t step_ns);
struct span check_profile(const struct random_past *truth, struct past *past, struct span asked,
			  int path);

/* That the cgroups which existed are listed and can be selected, and no others. */
void check_names(const struct random_past *truth, struct past *past, struct span asked,
		 unsigned paths);
/* A decided one, whether or not the cgroup existed. */
struct selector *random_past_selector(int path);
