/* The times of replies on TCP: those that each cgroup gives, and those that it waits for. */
#pragma once

#include "base/log.h"
#include "counts/tree.h"
#include "host/slow_servers.h"

struct replies;

/* It adds to `losses`, which must outlive it. */
int replies_new(uint64_t losses[LOSS_COUNT], struct replies **replies, struct error *error);
void replies_free(struct replies *replies);

/* The map of connections, for the programs that ask whom a blocked task waits for. */
int replies_connections_fd(const struct replies *replies);

/* Charges the overdue requests up to now, and takes all that BPF has added up. Unless `in_full`, it
 * does nothing if it has just done so. */
void replies_flush(struct replies *replies, bool in_full);
/* Adds what was taken to the tree, to the `system` usage, and to `slow_servers`. */
void replies_collect(struct replies *replies, struct tree *tree, uint64_t *system,
		     struct slow_servers *slow_servers);

struct endpoint;
struct address endpoint_address(const struct endpoint *endpoint);
