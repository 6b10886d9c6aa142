/* The feed as its BPF objects see it. Each one includes bpf/capture.h, and has a channel of
 * buffers. */
#pragma once

#include <sched.h>

#include "host/loader.h"
#include "sample/feed.h"

struct channel;

int feed_cpus(const struct feed *feed);
/* Passes on a sample that did not come through a buffer. */
void feed_inject(struct feed *feed, void *owner, const struct sample *sample);

/* Sets an opened skeleton's sizes and constants. */
#define FEED_PREPARE(feed, bpf)                                                     \
	do {                                                                        \
		(bpf)->rodata->registers_size = feed_registers_size;                \
		(bpf)->rodata->sp_index = feed_sp_index;                            \
		bpf_map__set_max_entries((bpf)->maps.scratch, feed_cpus(feed) + 1); \
	} while (0)

extern const __u32 feed_registers_size, feed_sp_index;

struct channel_options {
	const struct bpf_map *samples, *alarms;
	size_t ring_size;
	const cpu_set_t *cpus; /* NULL for all; must outlive the channel */
	void *owner;
};

/* A channel that fails to open must be closed all the same. */
int feed_open_channel(struct feed *feed, const struct channel_options *options,
		      struct channel **channel);
void feed_close_channel(struct feed *feed, struct channel *channel);
