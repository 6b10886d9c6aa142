/* Carries samples from the intake to the history. They pass through the event loop, since only that
 * knows the cgroups' names. */
#pragma once

#include "daemon/services.h"
#include "history/history.h"
#include "sample/intake.h"

struct recorder_options {
	struct sampler_options sampler;
	uint64_t budget;
};

struct recorder {
	struct services *services;
	const struct recorder_options *options;
	struct intake *intake; /* NULL if there is none, for the reason in `problem` */
	struct error problem;
	struct history *history;
	struct sampled_cpus cpus;
	uint64_t started_at, cpu_starts;
};

/* A failure only sets `problem`: counting goes on without profiles. `usable` is NULL for all CPUs.
 */
void recorder_start(struct recorder *recorder, const struct recorder_options *options,
		    const cpu_set_t *usable, struct services *services);
/* The last samples, and the ends of all orders, are in the mailbox afterwards. */
void recorder_stop(struct recorder *recorder);
void recorder_release(struct recorder *recorder);

/* Call it after each timed collection. */
void recorder_tick(struct recorder *recorder);
void recorder_name_cgroups(struct recorder *recorder, struct samples *samples);
/* Why stacks are not being sampled and named as they should, or NULL. */
const char *recorder_problem(const struct recorder *recorder);
