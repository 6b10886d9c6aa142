/* The paths that cgroups have or had. A path outlives its cgroup for a while, so that its series
 * continues if it is made again. */
#pragma once

#include "base/hash.h"
#include "model/snapshot.h"

/* The most paths without a listed cgroup whose counts are remembered. */
#define MAX_DORMANT_PATHS 10000

struct path {
	struct name *name;
	struct legacy *legacy;
	int cgroups; /* listed ones that have this path */
	uint64_t last_snapshot;
	struct path *prev, *next; /* while dormant */
	UT_hash_handle hh;
};

struct paths {
	struct path *table, *dormant;
	size_t n_dormant, bytes;
};

void paths_release(struct paths *paths);
/* Registers one more cgroup at `text`. */
struct path *paths_get(struct paths *paths, const char *text);
/* Takes one away. `path` may be gone afterwards. */
void paths_put(struct paths *paths, struct path *path);
/* Adds to a path's legacy. `total` may be NULL. */
void path_bequeath(struct path *path, const uint64_t *self, const uint64_t *total,
		   struct delays *delays, int width);
