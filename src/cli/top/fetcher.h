/* Fetches for top on threads of its own, so that keys are answered while a window is measured. */
#pragma once

#include "cli/client.h"

struct fetcher;

/* The taker owns all of it. */
struct fetched {
	struct snapshot *window;	/* or NULL */
	int result;			/* of the latest fetch_window() */
	char *functions_of, *functions; /* a cgroup and its hottest functions, or NULL */
};

/* Waits for one window, in which cgroups that were removed lately still have a row. */
int fetch_window(const struct client *client, uint64_t ns, struct snapshot **window,
		 struct error *error);

/* Readable whenever there is news. Lives as long as the process, which must end without waiting. */
struct fetcher *fetcher_start(const struct client *client, struct error *error);
int fetcher_fd(const struct fetcher *fetcher);
struct fetched fetcher_take(struct fetcher *fetcher);
/* Also fetches this cgroup's hottest functions from now on; NULL for none. */
void fetcher_watch(struct fetcher *fetcher, const char *path);
