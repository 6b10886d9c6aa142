/* What a cgroup has in common with its earlier selves. */
#pragma once

#include <linux/types.h>

#include "cgprofd/mark_records.h"
#include "cgroup/path.h"

/* A hash of its path, or for a container, whose id may change, of its names. */
uint64_t service_key(const struct path *cgroup);
/* Whether it lies in a container that has no name yet, so that its key may still change. */
bool service_lacks_name(const struct path *cgroup);
/* A hash of any text, within a service. */
uint64_t service_hash(uint64_t key, const char *text);
