/* A kill or a crash is felt by all who rely on its cgroup. They get quick errors, so none of them
 * loses time, and no chain leads there. This makes the changes of those kinds. */
#pragma once

#include "analysis/explain/search/lookback.h"

/* Adds a change for each selected cgroup that had a death, or that relies on one which a death put
 * out of service. Removes the changes that are effects of those, which must have their chains. */
void outages_add(const struct lookback *lookback, struct rates *rates, change_list *changes);
