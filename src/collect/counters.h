/* The perf events of one CPU. They are never pinned, so other tools get their share of the PMU.
 *
 * Each group of hardware events also has a task-clock event as a member. That one advances only
 * while the group is on the PMU, so BPF learns a stretch's running time from one more plain read,
 * and does not need bpf_perf_event_read_value(), which some kernels refuse. */
#pragma once

#include <sched.h>

#include "collect/features.h"
#include "perf/events.h"

#define NO_VALUE (-1)

/* Which of a row's values holds what. */
struct counter_plan {
	const struct event_list *list;
	struct schema *schema;
	feature_set features; /* whose programs are to be loaded */
	int event_value[MAX_EVENTS];
	int clock_value[MAX_EVENTS]; /* by group */
	int n_values;
	uint64_t plain_counters; /* as in bpf/counters.h */
	bool counts_in_idle;	 /* some counter may advance while no task runs */
	/* By event and encoding: it has opened on a CPU of that type, so it must on the others. */
	bool proven[MAX_EVENTS][MAX_CORE_PMUS];
};

struct counters {
	int fds[MAX_VALUES];	 /* by value; -1 where this CPU has no such counter */
	int leaders[MAX_EVENTS]; /* by group, borrowed from `fds` */
	int heartbeat;		 /* an event that is only there to show whether events still run */
	struct error problem;	 /* empty unless an event is missing that this type of core has */
};

/* Tries the events on `cpus`. Fills in the schema, where those that no CPU accepts are marked as
 * not supported, and gives the rest their values. */
int counter_plan_make(struct counter_plan *plan, const struct event_list *list,
		      struct schema *schema, const cpu_set_t *cpus, struct error *error);

/* Opens and starts the counters, with every event that this CPU accepts. Returns -ENODEV if it is
 * offline. After a failure nothing is open. */
int counters_open(struct counters *counters, const struct counter_plan *plan, int cpu);
void counters_close(struct counters *counters);
