/* Carries counts and samples to the history. Samples pass through the event loop, since only that
 * knows the cgroups' names. */
#pragma once

#include <pthread.h>

#include "collect/host_reader.h"
#include "daemon/options.h"
#include "daemon/services.h"
#include "history/history.h"
#include "sample/intake.h"

#define GROWTH_OMISSION "not sampling memory"

/* What was recorded, and lost, in some seconds. */
struct lately {
	struct step *counts; /* only its header counts */
	uint64_t kept_samples, lost_samples;
};

struct recorder {
	struct services *services;
	const struct recorder_options *options;
	struct intake *intake; /* NULL if there is none, for the reason in `problem` */
	struct error problem;
	struct pause_hooks pause_hooks;
	bool has_pause_hooks;
	struct history *history;
	pthread_rwlock_t closing; /* keeps the history from being freed under a reader */
	struct sampled_cpus cpus;
	struct run_clock clock;
	uint64_t step_began_at, cpu_starts, kept_samples;
	uint64_t kept_pauses; /* samples of threads that were not running */
	struct lately earlier, latest;
	struct host_reader *host_reader;
	struct host_use host_use; /* since the start */
	bool disk_was_stuck, flushed;
};

/* A failure to sample only sets `problem`: counting goes on without profiles. `usable` is NULL for
 * all CPUs. */
int recorder_start(struct recorder *recorder, const struct recorder_options *options,
		   const cpu_set_t *usable, struct services *services, struct error *error);
/* The last samples, and the ends of all orders, are in the mailbox afterwards. */
void recorder_stop(struct recorder *recorder);
/* Records the last step, and closes the history. */
void recorder_release(struct recorder *recorder);

/* For any thread. NULL once the history is closed. */
struct past *recorder_past(struct recorder *recorder, const struct present *present);

/* Call it after each timed collection. */
void recorder_tick(struct recorder *recorder);
/* Begins a new run if the clock has been set. */
void recorder_follow_clock(struct recorder *recorder);
/* Collects, and returns a copy of the step that is still open. */
struct step *recorder_peek(struct recorder *recorder);
/* Reads the host's pressure, memory and disks. Call it before the next, as it may count a loss. */
void recorder_add_host_use(struct recorder *recorder, struct snapshot_header *header);
/* Adds the losses other than those of counting, and the problems. */
void recorder_add_status(const struct recorder *recorder, struct snapshot_header *header);
/* The sum of the last 10 to 20 seconds. Its counts are the caller's. */
struct lately recorder_lately(const struct recorder *recorder);
void recorder_name_cgroups(struct recorder *recorder, struct samples *samples);
/* Why blocked stacks are not being sampled although the monitor has hooks for them, or NULL. */
const char *recorder_pause_problem(const struct recorder *recorder);
/* Likewise for the growth of memory, unless that is switched off. */
const char *recorder_growth_problem(const struct recorder *recorder);
/* Why stacks are not being sampled and named as they should, or NULL. */
const char *recorder_problem(const struct recorder *recorder);
