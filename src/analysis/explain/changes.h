/* A change is a finding in the making: one episode of one cgroup, before they are grouped. */
#pragma once

#include "analysis/explain/findings.h"
#include "analysis/explain/rates.h"

struct change {
	uint32_t cgroup; /* an id in the rates, or WHOLE_SELECTION */
	struct finding finding;
	uint64_t distance_ns; /* from the time that the window is around; 0 if there is none */
	bool doubtful;	      /* lost counts may be all that it is */
	bool dropped;	      /* it is to be removed from its list */
};

typedef ARRAY(struct change) change_list;

void change_list_release(change_list *changes);
DEFINE_CLEANUP_IN_PLACE(change_list, change_list_release)

/* For sorting, with the largest first. */
int change_compare(const void *a, const void *b);
/* These two keep the order of the rest, and return how many they removed. */
size_t changes_remove_dropped(change_list *changes);
/* Once the list is too long, removes about the smaller half. */
size_t changes_limit(change_list *changes);
