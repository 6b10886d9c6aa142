/* /v1/snapshot and /metrics. Requests that arrive together share one snapshot, taken after the last
 * of them, so a crowd of readers costs the CPUs one flush. */
#pragma once

#include "daemon/collector.h"
#include "http/server.h"

struct scrapes {
	ARRAY(struct request *) waiting;
	uint64_t count, busy_ns;
};

/* Replies to all waiting requests. `mount` is the directory of the cgroup hierarchy. */
void scrapes_serve(struct scrapes *scrapes, struct snapshot *snapshot, const char *mount);
