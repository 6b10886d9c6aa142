/* Keeps the stacks of pauses for as long as those last, and makes samples of their time. */
#pragma once

#include "profile/samples.h"

/* Time that one stack stands for, spread evenly from `from_ns` to `to_ns`. */
struct pause_share {
	uint64_t from_ns, to_ns;
	double value_ns;
	double quantum_ns; /* the value of one sampling point */
	uint64_t cgroup;
	uint32_t reason;
};

/* A stack and a task, as ids in a set. */
struct kept_stack {
	uint32_t stack, task;
};

enum origin origin_of_pause(uint32_t reason);
/* Whether the stack lacks its script's frames only because the runtime was not known yet. */
bool stack_is_too_early(const struct stacks *stacks, uint32_t stack);
bool stack_is_cut(const struct stacks *stacks, uint32_t stack);

/* Copies kept stacks from one set to another. */
struct stack_mover {
	const struct samples *from;
	struct samples *to;
	struct stack_copier copier;
};

struct stack_mover stack_mover_make(const struct samples *from, struct samples *to);
void stack_mover_release(struct stack_mover *mover);
DEFINE_CLEANUP_IN_PLACE(struct stack_mover, stack_mover_release)
struct kept_stack stack_mover_copy(struct stack_mover *mover, struct kept_stack kept);
/* Adds a sample for each second that the share reaches into, by a clock `offset_ns` ahead. */
void stack_mover_add_share(struct stack_mover *mover, struct kept_stack kept,
			   const struct pause_share *share, uint64_t offset_ns);
