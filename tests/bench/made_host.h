/* A made-up host of services that all delay each other, for the history's benchmark. */
#pragma once

#include "counts/tree.h"
#include "profile/samples.h"

#define MADE_HZ 19
#define FIRST_SERVICE 3 /* the id of its cgroup */

struct made_host;

/* A random number below `limit`, and one within half of `mean`. */
uint64_t made_draw(uint64_t limit);
uint64_t made_about(uint64_t mean);

struct made_host *made_host_new(int n_cgroups);
/* Charges some seconds to a tree that made_host_tree() gave, and to its header. */
void made_host_charge(struct tree *tree, struct snapshot_header *header, int n_cgroups,
		      uint64_t seconds);
/* Adds an incident to the next charge: service 8 delays service 7, and runs for as long. */
void made_host_trouble(struct tree *tree, struct snapshot_header *header, uint64_t seconds);
struct tree *made_host_tree(int n_cgroups, struct snapshot_header *header, bool intervals);
/* The set is the host's own, with all its stacks, and has these samples until the next call. */
const struct samples *made_host_sample(struct made_host *host, struct span span);
/* Adds to those a sample of a task that is not running. A stack of a lower `rank` is hotter. */
void made_host_pause(struct made_host *host, int service, enum origin origin, int rank,
		     uint64_t time_ns, uint64_t length_ns);
