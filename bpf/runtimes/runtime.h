/* What the code of each runtime shares: a sample in the making, and the way to a task's memory. */
#pragma once

#include "../common.h"

#include "cgprofd/samples.h"

#define WORKSPACE_WORDS 256

/* None of it fits on the BPF stack. */
struct scratch {
	struct raw_sample sample;
	/* For a runtime's loops. The verifier does not follow values here, so it needs no more than
	 * one turn of them. */
	__u64 workspace[WORKSPACE_WORDS];
};

/* A runtime follows the sample's recipe, writes its record at the start of the sample's data, and
 * sets `record_size`. */
struct capture {
	struct scratch *scratch;
	struct task_struct *sleeper; /* NULL for the current task */
	__u64 thread_pointer;
	__u32 room;	 /* for the record; at most MAX_RECORD */
	__u64 stack_top; /* where the copy of the stack may end, if the runtime knows; otherwise 0
			  */
};

static __always_inline long read_user(struct task_struct *sleeper, void *to, __u32 size, __u64 from)
{
	if (sleeper)
		return bpf_copy_from_user_task(to, size, (void *)from, sleeper, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}
