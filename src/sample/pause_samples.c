#include "sample/pause_samples.h"

#include <linux/types.h>
#include <math.h>

#include "base/clock.h"
#include "cgprofd/pauses.h"

/* After a stall of the daemon, a sample stands for several seconds. */
#define MOST_PIECES 32

enum origin origin_of_pause(uint32_t reason)
{
	if (reason >= PAUSE_SLEEP)
		return ORIGIN_SLEEP;
	return reason == REASON_CPU ? ORIGIN_WAITING : origin_of_reason(reason);
}

bool stack_is_too_early(const struct stacks *stacks, uint32_t id)
{
	struct stack stack = stacks_get(stacks, id);

	for (size_t i = 0; i < stack.depth; i++)
		if ((stacks_frame(stacks, stack.frames[i]).flags & FRAME_PROBLEM) ==
		    FRAME_TOO_EARLY)
			return true;
	return false;
}

bool stack_is_cut(const struct stacks *stacks, uint32_t id)
{
	struct stack stack = stacks_get(stacks, id);

	return stack.depth && stacks_frame(stacks, stack.frames[0]).kind == FRAME_CUT;
}

struct stack_mover stack_mover_make(const struct samples *from, struct samples *to)
{
	return (struct stack_mover){ from, to, stack_copier_make(&from->stacks, &to->stacks) };
}

void stack_mover_release(struct stack_mover *mover)
{
	stack_copier_release(&mover->copier);
}

static struct sample copy(struct stack_mover *mover, uint32_t stack,
			  const struct task_labels *labels)
{
	struct sample sample = { .stack = stack, .task = samples_add_task(mover->to, labels) };

	stack_copier_samples(&mover->copier, &sample, 1);
	return sample;
}

struct kept_stack stack_mover_copy(struct stack_mover *mover, struct kept_stack kept)
{
	struct task_labels labels = samples_task(mover->from, kept.task);
	struct sample sample = copy(mover, kept.stack, &labels);

	return (struct kept_stack){ sample.stack, sample.task };
}

/* Finer times and values would only take up room. */
void stack_mover_add_share(struct stack_mover *mover, struct kept_stack kept,
			   const struct pause_share *share, uint64_t offset_ns)
{
	struct task_labels labels = samples_task(mover->from, kept.task);
	uint64_t length_ns = share->to_ns - share->from_ns;
	uint64_t piece_ns = (length_ns / SECOND / MOST_PIECES + 1) * SECOND;
	struct sample sample;

	labels.cgroup_id = share->cgroup;
	labels.origin = origin_of_pause(share->reason);
	sample = copy(mover, kept.stack, &labels);
	for (uint64_t from_ns = share->from_ns, to_ns; from_ns < share->to_ns; from_ns = to_ns) {
		double value_ns;

		to_ns = MIN(from_ns + piece_ns - (from_ns + offset_ns) % SECOND, share->to_ns);
		value_ns = share->value_ns * (double)(to_ns - from_ns) / (double)length_ns;
		sample.time_ns = (from_ns + to_ns) / 2 / MILLISECOND * MILLISECOND;
		sample.value = llround(value_ns / MICROSECOND) * MICROSECOND;
		sample.count = MAX(llround(value_ns / share->quantum_ns), 1);
		if (sample.value)
			PUSH(mover->to->all, sample);
	}
}
