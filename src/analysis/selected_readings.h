/* The readings of a selection of cgroups, bin by bin. Steps have a cgroup's readings only when they
 * change, so this remembers the levels. The kernel's figures include descendants, so only the
 * topmost selected cgroups count. */
#pragma once

#include "history/past_counts.h"

struct selected_readings;

struct selected_readings *selected_readings_new(void);
void selected_readings_free(struct selected_readings *selected);

/* Adds the latest step of `steps`, which are `with_idle`, to the open bin. Every step must come. */
void selected_readings_add(struct selected_readings *selected, const struct steps *steps,
			   const struct step *step);
/* Ends the bin, and returns a reference to its readings, or NULL. If several cgroups existed in it,
 * they have only those ADDITIVE_READINGS that all the cgroups which are left have. */
const struct readings *selected_readings_take(struct selected_readings *selected);
