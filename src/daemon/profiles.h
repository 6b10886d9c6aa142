/* /debug/pprof/profile: the main thread's side of the profiler. */
#pragma once

#include "daemon/profiler.h"
#include "http/server.h"

#define MAX_PROFILE_REQUESTS 64
#define MAX_OFF_CPU_JOBS 4

struct profiles {
	struct profiler *profiler; /* NULL if there is none, for the reason in `problem` */
	struct error problem;
	const char *mount;
	sd_event_source *done;
	struct profile_request *requests;
};

/* A failure only sets `problem`: counting goes on without profiles. */
void profiles_start(struct profiles *profiles, const struct profiler_options *options,
		    sd_event *loop, struct collector *collector);
/* Replies to every request that is left. */
void profiles_stop(struct profiles *profiles);
void profiles_serve(struct profiles *profiles, struct request *request);
/* Cancels the jobs whose clients have gone. */
void profiles_sweep(struct profiles *profiles);
