/* Merges all CPUs' samples and process events into one sequence, in the order of their times. */
#pragma once

#include <linux/types.h>

#include "cgprofd/samples.h"
#include "sample/process_event.h"

struct feed;

struct feed_handlers {
	/* `owner` tells the samplers apart. The sample holds a copy of a stack, which must not be
	 * kept. */
	void (*sample)(void *context, void *owner, const struct sample *sample);
	void (*process)(void *context, const struct process_event *event);
	void *context;
};

/* After a failure too, `feed` is to be freed. */
int feed_new(const struct feed_handlers *handlers, struct feed **feed);
/* Its channels must be gone. */
void feed_free(struct feed *feed);
/* Readable when feed_read() should not wait for its next round. */
int feed_fd(const struct feed *feed);
/* Passes on everything up to the time of the call. */
void feed_read(struct feed *feed);
/* Opens all buffers anew, for the CPUs that are online now. Read the feed first. */
int feed_reopen(struct feed *feed);
