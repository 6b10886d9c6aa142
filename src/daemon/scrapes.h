/* Scrapes are queries of the live counters. Those that arrive together share one snapshot, taken
 * after the last of them, so a crowd of readers costs the CPUs one flush. A worker answers them. */
#pragma once

#include "counts/ledgers.h"
#include "daemon/services.h"
#include "query/route.h"

struct scrapes {
	struct services *services;
	struct snapshot *(*take_snapshot)(void *context);
	void *context;
	struct scrape *due;	/* for the next snapshot */
	struct scrape *windows; /* that have begun */
	ledger_list ledgers;	/* the worker's while it has a batch */
	mark_list marks;	/* likewise: all since the start, folded */
	bool busy;		/* a worker has a batch */
	bool stopping;
	uint64_t count;
	_Atomic uint64_t busy_ns;
};

/* The metrics name peers' `addresses` only to a client that could read them in a snapshot. */
void scrapes_add(struct scrapes *scrapes, const struct route *route, struct request *request,
		 bool addresses);
/* Takes a snapshot for those that are due, unless a worker is still busy with the last ones. */
void scrapes_dispatch(struct scrapes *scrapes);
/* Ends the windows whose clients have gone; or with `all`, every request, for good. */
void scrapes_cancel(struct scrapes *scrapes, bool all);
