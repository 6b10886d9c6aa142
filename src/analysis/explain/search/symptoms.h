/* One trouble shows in several of a cgroup's measures at once: its replies get slower, its threads
 * are blocked, and it uses less CPU time. This leaves one change for each trouble. */
#pragma once

#include "analysis/explain/search/search.h"

/* Works on the changes from `first` on, which are all those of the searched cgroup. It also gives
 * those that did harm a usual span in which nothing else was wrong. */
void symptoms_join(const struct search *search, size_t first);
