/* Takes the stacks of paused threads: of those that stack_hooks.h draws as they leave the CPU, and
 * of those that the daemon chooses while they lie still. */
#include "capture.h"

#include "cgprofd/pauses.h"

/* In a lock's count: a writer holds it, or somebody waits for it. */
#define RWSEM_CONTENDED 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct rw_semaphore___pauses {
	struct {
		__s64 counter;
	} count;
};

struct mm_struct___pauses {
	struct rw_semaphore___pauses mmap_lock;
};
#pragma clang attribute pop

const volatile __u32 n_cpus;

/* The accounting's. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct pause_board);
} pause_boards SEC(".maps");

/* Each has a scratch of its own, after those of the CPUs. */
struct pause_fetch fetches[FETCHES];

/* Never attached: the accounting's program for this tracepoint ends with a tail call of it. */
SEC("tp_btf/sched_switch")
int on_drawn_pause(void *context)
{
	struct pause_board *board = bpf_map_lookup_elem(&pause_boards, &(__u32){ 0 });
	__u32 number, reason;

	if (!board)
		return 0;
	number = board->drawn[bpf_get_smp_processor_id() % (MASK_WORDS * 64)];
	reason = board->tickets[number % TICKETS].reason;
	if (!sample_current(context, reason == REASON_CPU ? SAMPLE_RUNNABLE : SAMPLE_ASLEEP,
			    number))
		count_lost_pause(board, reason);
	return 0;
}

/* Returns FETCHES if nobody has asked for this thread. */
__noinline __u32 find_fetch(__u32 tid)
{
	for (__u32 i = 0; i < FETCHES; i++)
		if (fetches[i].tid == tid)
			return i;
	return FETCHES;
}

/* A copy would queue for the lock, which may be just what the thread has long been blocked on. */
static __always_inline bool is_memory_locked(struct task_struct *task)
{
	struct mm_struct___pauses *mm = (void *)BPF_CORE_READ(task, mm);

	return bpf_core_field_exists(mm->mmap_lock.count.counter) &&
	       BPF_CORE_READ(mm, mmap_lock.count.counter) & RWSEM_CONTENDED;
}

/* Runs in the opener's system call, for one thread. The daemon reads the scratch afterwards. */
SEC("iter.s/task")
int fetch_stack(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct pause_fetch *fetch;
	struct scratch *scratch;
	__u64 index;

	if (!task)
		return 0;
	index = find_fetch(task->pid);
	barrier_var(index);
	if (index >= FETCHES)
		return 0;
	fetch = &fetches[index];
	scratch = bpf_map_lookup_elem(&scratches, &(__u32){ n_cpus + index });
	fetch->refused = is_memory_locked(task);
	if (!scratch || fetch->refused)
		return 0;
	fetch->busy = true;
	scratch->sample.kind = SAMPLE_RUNNABLE;
	scratch->sample.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	capture(scratch, task, task, MAX_STACK_COPY / STACK_CHUNK,
		bpf_get_task_stack(task, scratch->sample.kernel, sizeof(scratch->sample.kernel),
				   0));
	fetch->done = true;
	fetch->busy = false;
	return 0;
}
