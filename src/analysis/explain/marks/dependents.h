/* Finds who relies on a cgroup: those that usually call it for their own work, and their callers.
 */
#pragma once

#include "analysis/explain/chains/probes.h"

struct dependent {
	struct probe usual; /* which has its cgroup */
	size_t relies_on;   /* the index of its peer */
	int hops;
	double calls; /* to that peer in the usual time; 0 if only its blocked time shows them */
	bool relies;  /* otherwise it called too seldom */
};

/* The first is the cgroup that the others rely on, and the nearer come before the further. */
typedef ARRAY(struct dependent) dependent_list;

void dependents_release(dependent_list *dependents);
/* A list of the cgroup alone. `usual` is a time at which it was working. */
dependent_list dependents_begin(uint32_t cgroup, struct span usual);
/* Fills the lists, and their probes. */
void dependents_find(struct rates *rates, dependent_list *lists, size_t n_lists);
