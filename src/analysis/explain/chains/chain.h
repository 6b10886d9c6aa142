/* Follows the largest loss from cgroup to cgroup, until it ends in what some cgroup did, a limit,
 * or an address. */
#pragma once

#include "analysis/explain/changes.h"

/* Gives a chain to each change that is a loss, and the kind that its first link calls for. It marks
 * a change as dropped if a closer look finds no loss. `before` is the window to compare with, or
 * NULL. The changes' own times are read in steps of `step_ns`, as for a walk. */
void chains_follow(struct rates *rates, const struct rates *before, uint64_t step_ns,
		   change_list *changes);
