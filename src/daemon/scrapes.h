/* /v1/snapshot and /metrics. Requests that arrive together share one snapshot, taken after the last
 * of them, so a crowd of readers costs the CPUs one flush. */
#pragma once

#include "daemon/collector.h"
#include "http/server.h"

struct scrapes {
	sd_event *loop;
	struct collector *collector;
	/* Returns the collector's snapshot, with the daemon's own figures. */
	struct snapshot *(*take_snapshot)(void *context);
	void *context;

	ARRAY(struct request *) waiting;
	struct window_request *windows; /* those that wait for their end, oldest first */
	uint64_t count, busy_ns;
};

/* Replies to all waiting requests, or starts their windows. */
void scrapes_serve(struct scrapes *scrapes);
/* Ends the windows whose clients have gone. */
void scrapes_sweep(struct scrapes *scrapes);
/* Refuses all that is pending. */
void scrapes_stop(struct scrapes *scrapes);
