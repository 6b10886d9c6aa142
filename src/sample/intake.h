/* The intake is the thread that turns raw samples into stacks. It drains the feed into the
 * symbolizer, and hands the finished samples to its owner about once a second. It touches no
 * tenant's file, renders nothing, and shares no lock with a query. */
#pragma once

#include "host/pause_hooks.h"
#include "sample/off_cpu_run.h"
#include "sample/sampler.h"

#define MAX_OFF_CPU_RUNS 4

struct intake;

struct intake_options {
	const struct sampler_options *sampler;
	_Atomic uint64_t *losses;
	struct mailbox *owner;
	/* Is called through `owner`, and takes over the reference. Cgroups have ids, but no paths
	 * yet. */
	void (*deliver)(void *context, struct samples *samples);
	void *context;
	const cpu_set_t *watched; /* NULL for all */
	const struct sampled_cpus *cpus;
	bool no_process_memory;
	const struct pause_hooks *pause_hooks; /* NULL if only running tasks are to be sampled */
};

/* What the options point to must outlive the intake. */
int intake_new(const struct intake_options *options, struct intake **intake, struct error *error);
/* Delivers what is left, and ends every request. */
void intake_free(struct intake *intake);

/* These post `done` to the owner, after the delivery of all samples up to their end. Those
 * of pauses that have not ended take a sweep, and come only if `origins` has theirs. */
void intake_flush(struct intake *intake, unsigned origins, callback *done, void *context);
/* At most MAX_OFF_CPU_RUNS at once. */
void intake_trace(struct intake *intake, struct off_cpu_order *order, callback *done,
		  void *context);

/* Opens the events anew, after a CPU has come online. */
void intake_follow_cpus(struct intake *intake);

/* For how long the thread has not finished a round. */
uint64_t intake_stalled_ns(const struct intake *intake);
/* Adds the losses that the kernel counts. They are up to date even while the thread is not. */
void intake_add_losses(const struct intake *intake, uint64_t losses[]);
/* Why some stacks are not being sampled or symbolized, as static text; or NULL. */
const char *intake_problem(const struct intake *intake);
/* Why pauses are not sampled although there are hooks; or NULL. */
const char *intake_pause_problem(const struct intake *intake);
/* Likewise for the growth of memory. */
const char *intake_growth_problem(const struct intake *intake);
/* For off_cpu_load(). */
int intake_recipes(const struct intake *intake);
void intake_helpers(const struct intake *intake, struct helper_process helpers[N_HELPERS]);
