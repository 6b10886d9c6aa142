/* Pairs the start of each thread's block with its end, and adds the time between to a profile. A
 * block's stack may come before or after its end. */
#pragma once

#include "model/profile.h"
#include "sample/symbolizer.h"

struct blocks {
	struct symbolizer *symbolizer;
	struct profile *profile;
	uint64_t from_ns, to_ns; /* UINT64_MAX until the window has begun */
	struct thread *threads;
	uint64_t dropped;
	size_t unnamed_bytes; /* of the samples that the symbolizer still has */
};

/* Takes a SAMPLE_BLOCKED or a SAMPLE_RESUMED. Each thread's come in order, except that the sample
 * of a task that was blocked already may come at any time before the window. */
void blocks_add(struct blocks *blocks, const struct raw_sample *sample);
/* Ends the blocks that are still open, at the window's end. */
void blocks_close(struct blocks *blocks);
