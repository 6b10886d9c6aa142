/* A few seconds of steps, samples and marks as they came, on their way into blocks. */
#pragma once

#include "counts/step.h"
#include "history/marks_block.h"
#include "history/run_clock.h"
#include "history/stacks_block.h"

struct batch {
	struct run run;
	struct span span;
	bool sampled; /* otherwise it has no stacks, which is not the same as none being taken */
	struct sampling sampling;
	uint64_t sampled_from_ns; /* in the batch in which sampling began */
	ARRAY(struct step *) steps;
	ARRAY(struct samples *) sets; /* with monotonic times */
	size_t steps_memory, sets_memory;
	struct marks_content marks;
};

/* With references of its own. */
struct batch batch_copy(const struct batch *batch);
void batch_release(struct batch *batch);

/* These take over the reference. A step must begin where the batch ends. */
void batch_add_step(struct batch *batch, struct step *step);
void batch_add_samples(struct batch *batch, struct samples *samples);

/* These append the blocks that there is anything for. */
void batch_pack_counts(const struct batch *batch, block_list *blocks);
void batch_pack_stacks(const struct batch *batch, struct dictionary *dictionary,
		       block_list *blocks);
/* Returns how many marks lost their details, to fit in `room` bytes. */
uint64_t batch_pack_marks(const struct batch *batch, size_t room, block_list *blocks);
