/* Samples stacks on the CPU, all the time, and off the CPU for one request. */
#pragma once

#include <sched.h>

#include "events/events.h"

struct feed;
struct sampler;
struct off_cpu;

struct sampler_options {
	uint64_t hz;
	uint64_t period; /* in events; if not 0, it replaces `hz` */
	bool on_event;	 /* otherwise on the CPU clock */
	struct event event;
	bool chosen_cpus;
	cpu_set_t cpus;
};

/* `options` must outlive the sampler, whose samples have it as their owner. */
int sampler_new(struct feed *feed, const struct sampler_options *options, struct sampler **sampler,
		struct error *error);
void sampler_free(struct sampler *sampler);
/* Opens the events anew, for the CPUs that are online now. */
int sampler_reopen(struct sampler *sampler);
/* The value of each sample, or 0 if the kernel varies it. */
uint64_t sampler_period(const struct sampler_options *options);
/* The samples that were dropped since the last call. */
uint64_t sampler_take_dropped(struct sampler *sampler);

struct off_cpu_options {
	const uint64_t *cgroups; /* with their descendants; NULL for all */
	size_t n_cgroups;
	void *owner; /* of its samples */
};

/* Tasks that are blocked already are passed on before this returns. */
int off_cpu_new(struct feed *feed, const struct off_cpu_options *options, struct off_cpu **off_cpu,
		struct error *error);
/* Returns the number of samples that were dropped. */
uint64_t off_cpu_free(struct off_cpu *off_cpu);
