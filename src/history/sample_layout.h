/* What the encoder and the decoder of samples share. docs/history-format.md describes it. */
#pragma once

#include "base/varint.h"
#include "history/sample_codec.h"

/* No set of version 1 begins so, since that would be two frames without any text. */
#define LAYOUT_MARK "\0\2"
#define LAYOUT_MARK_SIZE 2
#define KIND_BITS 2
/* Of the stack before. It bounds the work that a few bytes can ask for. */
#define MOST_SHARED 255

/* A frame is written as the fields in which it differs from the one before. */
enum frame_field {
	FIELD_FUNCTION,
	FIELD_FILE,
	FIELD_BUILD_ID,
	FIELD_SOURCE,
	TEXT_FIELDS,
	FIELD_LINE = TEXT_FIELDS,
	FIELD_TYPE,
	FIELD_OFFSET,
	FIELD_INTO,
	FIELD_BIAS,
	FIELD_PROCESS,
	FRAME_FIELDS,
};

/* Ids rise in the order of their first use, so most lie near `*next`, the one after the highest so
 * far. The others are mostly of what all programs use, and low. */
static inline uint64_t reference_to(uint64_t id, uint64_t *next)
{
	uint64_t near = 2 * zigzag(id - *next);

	*next = MAX(*next, id + 1);
	return MIN(near, 2 * id + 1);
}

static inline uint64_t referred_id(uint64_t reference, uint64_t *next)
{
	uint64_t near = *next + unzigzag(reference / 2);
	uint64_t id = reference % 2 ? reference / 2 : near;

	*next = MAX(*next, id + 1);
	return id;
}

/* A stack mostly comes from the task that it came from before, and a new one from the last task. */
struct task_guesser {
	uint32_t *by_stack; /* plus one */
	uint32_t last;
};

static inline uint64_t guess_task(const struct task_guesser *guesser, uint32_t stack)
{
	return guesser->by_stack[stack] ? guesser->by_stack[stack] - 1 : guesser->last;
}

static inline void learn_task(struct task_guesser *guesser, const struct sample *sample)
{
	guesser->by_stack[sample->stack] = sample->task + 1;
	guesser->last = sample->task;
}
