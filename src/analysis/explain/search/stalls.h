/* A stall that fills all of the searched time is no change, so no search finds it. This tells it
 * from the mean figures alone. */
#pragma once

#include "analysis/explain/search/rates.h"

/* Returns the path of the cgroup that was stalled with the most threads or requests throughout
 * `span`, or NULL. The caller frees it. */
char *stalled_cgroup(const struct rates *rates, struct span span);
