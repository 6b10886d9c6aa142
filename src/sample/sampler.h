/* The sampler takes the stacks of running tasks all the time, by a perf event on each CPU that runs
 * a BPF program. Another program takes those of tasks that make memory grow, into the same buffers.
 */
#pragma once

#include <sched.h>

#include "perf/events.h"

struct feed;
struct sampler;
struct samples;
struct raw_sample;
struct recipe;
struct recipe_key;

struct sampler_options {
	uint64_t hz;
	uint64_t period; /* in events; if not 0, it replaces `hz` */
	bool on_event;	 /* otherwise on the CPU clock */
	struct event event;
	bool chosen_cpus; /* otherwise all that may be used, but for the isolated ones */
	cpu_set_t cpus;
	bool forced; /* even on a kernel that it can deadlock */
	bool growth; /* also samples the growth of memory */
};

/* The CPUs on which each kind of sampling runs. */
struct sampled_cpus {
	cpu_set_t sampled;
	cpu_set_t traced; /* for sleeping tasks */
	cpu_set_t spared; /* isolated, and so neither */
};

/* `usable` is NULL for all. */
int sampler_choose_cpus(const struct sampler_options *options, const cpu_set_t *usable,
			struct sampled_cpus *cpus, struct error *error);

/* `options` and `cpus` must outlive the sampler. It is enough that one CPU can be sampled. */
int sampler_new(struct feed *feed, const struct sampler_options *options, const cpu_set_t *cpus,
		void (*take)(void *context, const struct raw_sample *sample), void *context,
		struct sampler **sampler, struct error *error);
void sampler_free(struct sampler *sampler);
/* Call it only once the buffers are being read. To load a BPF program takes so much new memory that
 * its samples would fill them. */
void sampler_begin_growth(struct sampler *sampler);
/* Opens the events anew, for the CPUs that are online now. */
void sampler_reopen(struct sampler *sampler);
/* Tries again on the CPUs where that has failed. */
void sampler_retry(struct sampler *sampler);
/* Why some CPU that could be sampled is not, as static text; or NULL. */
const char *sampler_problem(const struct sampler *sampler);
/* Why growth is not sampled although that was asked for; or NULL. */
const char *sampler_growth_problem(const struct sampler *sampler);
void sampler_set_recipe(struct sampler *sampler, const struct recipe_key *key,
			const struct recipe *recipe);
/* The map of recipes, for other BPF objects to share. */
int sampler_recipes(const struct sampler *sampler);
/* The value of each sample, or 0 if the kernel varies it. */
uint64_t sampler_period(const struct sampler_options *options);
/* Adds the samples that were lost since the last call, each at its time. */
void sampler_take_lost(struct sampler *sampler, struct samples *samples);
/* Adds how many were lost in all. For any thread. */
void sampler_add_losses(const struct sampler *sampler, uint64_t losses[]);
