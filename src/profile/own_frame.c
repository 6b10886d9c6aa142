#include "profile/own_frame.h"

#define IS_ALLOCATOR 0x80

struct own_frames own_frames_of(const struct profile *profile)
{
	return (struct own_frames){ &profile->sums->stacks, profile, profile_kind(profile)->asleep,
				    profile_kind(profile)->is_memory, profile->view.callers };
}

struct own_frames own_frames_of_sleepers(const struct stacks *stacks)
{
	return (struct own_frames){ stacks, NULL, true };
}

void own_frames_release(struct own_frames *own)
{
	free(TAKE(own->ranks));
}

static struct frame frame_of(const struct own_frames *own, uint32_t id)
{
	return own->profile ? profile_frame(own->profile, id) : stacks_frame(own->stacks, id);
}

static uint8_t look_up(struct own_frames *own, uint32_t id)
{
	if (!own->ranks)
		own->ranks = xcalloc(interner_count(&own->stacks->frames), sizeof(*own->ranks));
	if (!own->ranks[id]) {
		struct frame frame = frame_of(own, id);

		own->ranks[id] = 1 + frame_rank(&frame);
		if ((own->allocating || own->callers) && frame_is_allocator(&frame))
			own->ranks[id] |= IS_ALLOCATOR;
	}
	return own->ranks[id];
}

enum frame_rank own_frames_rank(struct own_frames *own, uint32_t id)
{
	return (look_up(own, id) & ~IS_ALLOCATOR) - 1;
}

/* The innermost of the frames with the highest rank, from `first` on. */
static size_t most_telling(struct own_frames *own, struct stack stack, size_t first)
{
	enum frame_rank most = RANK_CUT;
	size_t best = first;

	for (size_t i = first; i < stack.depth; i++) {
		if (own_frames_rank(own, stack.frames[i]) >= most) {
			most = own_frames_rank(own, stack.frames[i]);
			best = i;
		}
	}
	return best;
}

/* Code without a name tells less than what it called, such as `select`, unless it was only
 * preempted. Outside a profile, generated code may still get its name. */
static size_t sleeping_frame(struct own_frames *own, struct stack stack)
{
	size_t best = most_telling(own, stack, 0);

	for (size_t i = best; i < stack.depth; i++) {
		struct frame frame = frame_of(own, stack.frames[i]);

		if (frame.kind == FRAME_KERNEL) {
			size_t inner = most_telling(own, stack, i);

			return own_frames_rank(own, stack.frames[inner]) > RANK_SCHEDULER ? inner
											  : best;
		}
		if (frame.function || (frame.process && !own->profile))
			return i;
	}
	return best;
}

/* An allocator that is linked statically looks like the user's code, but for the way into it. */
static size_t allocating_frame(struct own_frames *own, struct stack stack)
{
	size_t depth = 1;

	while (depth < stack.depth && !(look_up(own, stack.frames[depth]) & IS_ALLOCATOR))
		depth++;
	return most_telling(own, (struct stack){ stack.frames, depth }, 0);
}

/* Code without a name is told by the function of its file that called it, or else by the library
 * that it called. Neither `main` nor the C library says what such code does. */
static size_t calling_frame(struct own_frames *own, struct stack stack)
{
	size_t best = allocating_frame(own, stack);
	const char *file = frame_of(own, stack.frames[best]).file;

	for (size_t i = best + 1; i-- > 0;) {
		struct frame frame = frame_of(own, stack.frames[i]);

		if (frame.file != file || (i < best && frame_is_entry(&frame)))
			break;
		if (frame.function)
			return i;
	}
	for (size_t i = best + 1; i < stack.depth; i++)
		if (own_frames_rank(own, stack.frames[i]) > RANK_C_LIBRARY &&
		    frame_of(own, stack.frames[i]).function)
			return i;
	return best;
}

size_t own_frame(struct own_frames *own, struct stack stack)
{
	if (own->callers)
		return calling_frame(own, stack);
	if (own->allocating)
		return allocating_frame(own, stack);
	return own->asleep ? sleeping_frame(own, stack) : stack.depth - 1;
}
