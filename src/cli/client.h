/* Talks to the daemon. Where there is none, the client starts a private one that ends with it. */
#pragma once

#include "cli/options.h"
#include "http/client.h"
#include "model/selector.h"
#include "model/snapshot.h"

struct client {
	char *socket;
	pid_t own_daemon; /* or 0 */
	bool quiet;	  /* shows no progress */
};

int client_open(struct client *client, const struct options *options, struct error *error);
void client_close(struct client *client);
DEFINE_CLEANUP_IN_PLACE(struct client, client_close)

/* Any status but 200 is an error. If the reply is due only after `wait_ns`, shows progress. */
int client_get(const struct client *client, const char *route, uint64_t wait_ns,
	       struct reply *reply, struct error *error);
/* What happens in the next `ns`; `linger_ns` is as for view_window(). Returns -EPROTONOSUPPORT if
 * the daemon is too old for that. */
int client_window(const struct client *client, uint64_t ns, uint64_t linger_ns,
		  struct snapshot **window, struct error *error);
/* Decides a selector among the daemon's cgroups. Does nothing if `typed` is NULL. */
int client_resolve(const struct client *client, const char *typed, struct selector **selector,
		   struct error *error);

/* What the options ask for: everything so far, or the next --duration. A private daemon has no
 * past, so there the default is a window of `default_ns`. With a cgroup in the options, `selector`
 * is decided; a mistyped one fails before the wait. */
int client_measure(const struct client *client, const struct options *options, uint64_t default_ns,
		   struct snapshot **snapshot, struct selector **selector, struct error *error);
