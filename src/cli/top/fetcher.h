/* Fetches for top on a thread of its own, so that keys are answered while a large snapshot is read.
 */
#pragma once

#include "cli/client.h"

struct fetcher;

/* The taker owns all of it. */
struct fetched {
	struct snapshot *snapshot;	/* or NULL */
	struct error error;		/* why the latest attempt failed; empty if it did not */
	char *functions_of, *functions; /* a cgroup and its hottest functions, or NULL */
};

/* Readable whenever there is news. Lives as long as the process, which must end without waiting. */
struct fetcher *fetcher_start(const struct client *client, struct error *error);
int fetcher_fd(const struct fetcher *fetcher);
struct fetched fetcher_take(struct fetcher *fetcher);
/* Also fetches this cgroup's hottest functions from now on; NULL for none. */
void fetcher_watch(struct fetcher *fetcher, const char *path);
