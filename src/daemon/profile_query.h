/* The part of a request for a profile that runs on a query worker. */
#pragma once

#include "daemon/recorder.h"
#include "model/snapshot.h"
#include "output/profile_formats.h"

/* While a worker has it, only `order.cancelled` may be touched. */
struct profile_query {
	const struct recorder *recorder;
	const struct profile_format *format;
	struct selector *selector; /* NULL for all cgroups */
	struct snapshot *cgroups;  /* to decide it by; NULL once that is done */
	bool off_cpu;
	struct off_cpu_order order;
	uint64_t from_ns, to_ns;
	uint64_t arrived_ns; /* a window of the past ends then */
	uint64_t asked_ns;   /* the length that was asked for */

	int result; /* 0 or a negative errno */
	struct error error;
	struct buffer notes;
	struct body *body;
};

/* Before a window that lies ahead: checks the cgroup, and loads the off-CPU programs. */
callback profile_query_prepare;
/* After the window: makes the body, unless there is an error already. */
callback profile_query_run;
/* Lets go of everything but the body. */
void profile_query_release(struct profile_query *query);
