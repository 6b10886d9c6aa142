/* Talks to the daemon. Where there is none, the client starts a private one that ends with it. */
#pragma once

#include "cli/options.h"
#include "model/selector.h"
#include "model/snapshot.h"

struct client {
	char *socket;
	pid_t own_daemon; /* or 0 */
};

int client_open(struct client *client, const struct options *options, struct error *error);
void client_close(struct client *client);
DEFINE_CLEANUP_IN_PLACE(struct client, client_close)

struct reply {
	struct buffer body, notes;
};

void reply_release(struct reply *reply);
DEFINE_CLEANUP_IN_PLACE(struct reply, reply_release)

/* Adds "?name=value" or "&name=value" to a route. Does nothing if `value` is NULL. */
void route_add(struct buffer *route, const char *name, const char *value);
/* Any status but 200 is an error. If the reply is due only after `wait_ns`, shows progress. */
int client_get(const struct client *client, const char *route, uint64_t wait_ns,
	       struct reply *reply, struct error *error);
int client_snapshot(const struct client *client, struct snapshot **snapshot, struct error *error);

/* What the options ask for: everything so far, or the next --duration. A private daemon has no
 * past, so there the default is a window of `default_ns`. With a cgroup in the options, `selector`
 * is decided; a mistyped one fails before the wait. */
int client_measure(const struct client *client, const struct options *options, uint64_t default_ns,
		   struct snapshot **snapshot, struct selector **selector, struct error *error);
/* A selector that knows this host's cgroup mount. */
struct selector *client_selector(const char *typed);
