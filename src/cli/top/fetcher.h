/* Fetches for top on threads of its own, so that keys are answered while a window is measured. */
#pragma once

#include "cli/top/details.h"
#include "cli/top/trip.h"

struct fetcher;

/* The taker owns all of it. */
struct fetched {
	struct snapshot *window; /* or NULL */
	int result;		 /* of the latest fetch_window() */
	struct arrival *arrival; /* of the latest trip, or NULL */
	char *functions;	 /* the details of the latest watch, or NULL */
};

/* Waits for one window, in which cgroups that were removed lately still have a row. */
int fetch_window(const struct client *client, uint64_t ns, struct snapshot **window,
		 struct error *error);

/* Readable whenever there is news. Lives as long as the process, which must end without waiting. */
struct fetcher *fetcher_start(const struct client *client, struct error *error);
int fetcher_fd(const struct fetcher *fetcher);
struct fetched fetcher_take(struct fetcher *fetcher);
/* Each replaces the one before it, of which nothing is taken afterwards. `trip` may be NULL. */
void fetcher_watch(struct fetcher *fetcher, const struct watch *watch);
void fetcher_travel(struct fetcher *fetcher, const struct trip *trip);
