/* /debug/pprof/profile, on the event loop: takes each request through its window to a worker. */
#pragma once

#include "daemon/recorder.h"

#define MAX_PROFILE_REQUESTS 64
#define QUERY_WORKERS 2

struct profiles {
	struct services *services;
	struct recorder *recorder;
	struct profile_request *requests; /* in the order of their arrival */
	int n_running;
};

void profiles_serve(struct profiles *profiles, struct request *request);
/* Starts the queries that there is room for. Call it whenever a reply may have ended. */
void profiles_dispatch(struct profiles *profiles);
/* Cancels the requests whose clients have gone, or all of them. */
void profiles_cancel(struct profiles *profiles, bool all);
