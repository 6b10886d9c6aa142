/* Finds the frame whose own time a sample counts as. Where tasks run, that is the innermost frame.
 * Where they sleep or take memory, or in a view of callers, it is the function of the user's that
 * led there. */
#pragma once

#include "profile/frame_rank.h"
#include "profile/profile.h"

struct own_frames {
	const struct stacks *stacks;   /* it must not get more frames meanwhile */
	const struct profile *profile; /* for its late names; or NULL */
	bool asleep, allocating, callers;
	uint8_t *ranks; /* each plus one, by the frame; perhaps with a flag */
};

struct own_frames own_frames_of(const struct profile *profile);
struct own_frames own_frames_of_sleepers(const struct stacks *stacks);
void own_frames_release(struct own_frames *own);
DEFINE_CLEANUP_IN_PLACE(struct own_frames, own_frames_release)

enum frame_rank own_frames_rank(struct own_frames *own, uint32_t id);
/* Returns an index. The stack must not be empty. */
size_t own_frame(struct own_frames *own, struct stack stack);
