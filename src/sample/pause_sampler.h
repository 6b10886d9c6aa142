/* Takes the stacks of blocked, waiting and sleeping threads all the time, on the intake thread. It
 * runs the BPF programs and the sweeps, and leaves the arithmetic to pauses.h. */
#pragma once

#include "host/pause_hooks.h"
#include "sample/feed.h"
#include "symbolize/symbolizer.h"

struct pause_sampler;

struct pause_sampler_options {
	const struct pause_hooks *hooks;
	uint64_t hz;
	int recipes; /* the sampler's map */
	struct feed *feed;
	struct symbolizer *symbolizer;
};

int pause_sampler_new(const struct pause_sampler_options *options, struct pause_sampler **sampler,
		      struct error *error);
/* Only loads the programs, and unloads them. */
int pause_sampler_try(struct error *error);
/* Free the symbolizer first. */
void pause_sampler_free(struct pause_sampler *sampler);

/* Sweeps if that is due, or if somebody is waiting for the time up to `wanted_ns`. `read_until` is
 * what feed_read() returned. Returns when the next sweep is due. */
uint64_t pause_sampler_sweep(struct pause_sampler *sampler, uint64_t read_until,
			     uint64_t wanted_ns);
/* Starts the fetches that have room. Call it after symbolizer_run(). */
void pause_sampler_run(struct pause_sampler *sampler);
/* Whether a sweep's stacks are still worth waiting for, to one who has waited since `asked_ns`. */
bool pause_sampler_is_busy(const struct pause_sampler *sampler, uint64_t asked_ns);
/* As pauses_collect(). */
uint64_t pause_sampler_collect(struct pause_sampler *sampler, struct samples *into, bool all);
