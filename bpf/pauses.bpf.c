/* Takes the stacks of paused threads: of those that stack_hooks.h draws as they leave the CPU, and
 * of those that the daemon chooses while they lie still. */
#include "capture.h"

#include "cgprofd/pauses.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct vm_area_struct___pauses {
	struct file *vm_file;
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
	/* A pause that is sure to be taken is either long, or mostly too brief to be kept. */
	if (!sample_current(context, reason == REASON_CPU ? SAMPLE_RUNNABLE : SAMPLE_ASLEEP, number,
			    board->tickets[number % TICKETS].chance != CERTAIN))
		count_lost_pause(board, reason);
	board->tickets[number % TICKETS].taken_ns = bpf_ktime_get_ns();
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

static long note_anonymous(struct task_struct *task, struct vm_area_struct___pauses *area,
			   bool *is_anonymous)
{
	*is_anonymous = !BPF_CORE_READ(area, vm_file);
	return 0;
}

/* A copy waits for the lock of the memory map, which may be just what the thread has long been
 * blocked on, and for the file system if the stack lies in a file. bpf_find_vma() only tries that
 * lock. */
static __always_inline bool may_hang(struct task_struct *task)
{
	bool is_anonymous = false;
	__u64 sp = 0;

	if (!task->mm || task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))
		return false;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	bpf_probe_read_kernel(&sp, sizeof(sp), (__u64 *)bpf_task_pt_regs(task) + sp_index);
	bpf_find_vma(task, sp, note_anonymous, &is_anonymous, 0);
	return !is_anonymous;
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
	fetch->refused = may_hang(task);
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
