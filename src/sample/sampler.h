/* Samples stacks on the CPU, all the time. */
#pragma once

#include <sched.h>

#include "events/events.h"

struct feed;
struct sampler;
struct raw_sample;

struct sampler_options {
	uint64_t hz;
	uint64_t period; /* in events; if not 0, it replaces `hz` */
	bool on_event;	 /* otherwise on the CPU clock */
	struct event event;
	bool chosen_cpus;
	cpu_set_t cpus;
};

/* `options` must outlive the sampler. */
int sampler_new(struct feed *feed, const struct sampler_options *options,
		void (*take)(void *context, const struct raw_sample *sample), void *context,
		struct sampler **sampler, struct error *error);
void sampler_free(struct sampler *sampler);
/* Opens the events anew, for the CPUs that are online now. */
int sampler_reopen(struct sampler *sampler);
/* The value of each sample, or 0 if the kernel varies it. */
uint64_t sampler_period(const struct sampler_options *options);
/* The samples that were dropped since the last call. */
uint64_t sampler_take_dropped(struct sampler *sampler);
