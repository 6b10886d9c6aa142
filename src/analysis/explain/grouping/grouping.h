/* Makes one finding of each incident, however many cgroups felt it, and of its repeats. */
#pragma once

#include "analysis/explain/changes.h"

/* Leaves a change for each finding, with its cgroups' paths, its times and whether it did harm.
 * `before` is the window to compare with, or NULL. */
void changes_group(struct rates *rates, const struct rates *before, change_list *changes);
