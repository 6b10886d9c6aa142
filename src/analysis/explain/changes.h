/* A change is a finding in the making: one episode of one cgroup, before they are grouped. */
#pragma once

#include "analysis/explain/findings.h"
#include "analysis/explain/search/rates.h"

/* A loss of less than this part of one thread's time is mild. */
#define NOTABLE_LOSS 0.1

struct change {
	uint32_t cgroup; /* an id in the rates, or WHOLE_SELECTION */
	struct finding finding;
	uint64_t distance_ns; /* from the time that the window is around; 0 if there is none */
	bool doubtful;	      /* lost counts may be all that it is */
	bool dropped;	      /* it is to be removed from its list */

	double cpus, usual_cpus; /* of the cgroup, once its chain has been followed */
	bool has_function;	 /* its stacks were read, to tell it from repeats */
	char *function;		 /* that they told, or NULL */
};

typedef ARRAY(struct change) change_list;

void change_list_release(change_list *changes);
DEFINE_CLEANUP_IN_PLACE(change_list, change_list_release)

/* For sorting, with the largest first. */
int change_compare(const void *a, const void *b);
/* Keeps the order of the rest, and returns how many it removed. */
size_t changes_remove_dropped(change_list *changes);
