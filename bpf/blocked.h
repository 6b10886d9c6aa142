/* Decides whether a task that goes to sleep is blocked, and charges the time for which it was.
 * The cheapest signs come first: its state and flags, then its system call, and last the kernel's
 * functions. Sleep by choice leaves no trace. In doubt, it is such sleep. */
#pragma once

#include "calls.h"
#include "descriptors.h"
#include "kernel_sites.h"
#include "locks.h"
#include "timing.h"

#define TASK_WAKING 0x200
#define TASK_FREEZABLE 0x2000

static __always_inline bool is_kernel_worker(const struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER);
}

static __always_inline void look_at_lock(struct obstacle *obstacle, struct task_struct *task,
					 __u32 fd, enum cause cause)
{
	struct file *file = file_of(task, fd);

	obstacle->cause = cause;
	obstacle->object = (__u64)BPF_CORE_READ(file, f_inode);
}

/* For a task that sleeps interruptibly. */
static __always_inline void look_at_call(struct obstacle *obstacle, struct task_struct *task,
					 bool is_current, __u32 spoke)
{
	const struct pt_regs *registers = registers_of(task);
	enum call_kind call = call_of(task, registers);
	__u64 first, second;

	if (call == CALL_SLEEP)
		return;
	first = argument(task, registers, 0);
	if (call >= CALL_READ && call <= CALL_CONNECT) {
		obstacle->fd = first;
		look_at_file(obstacle, (__u64)file_of(task, first), call != CALL_READ,
			     spoke == (__u32)first + 1);
		return;
	}
	second = (__u32)argument(task, registers, 1);
	if (call == CALL_FUTEX) {
		if (!is_mutex(first, second, argument(task, registers, 2), is_current))
			return;
		obstacle->cause = CAUSE_USER_LOCK;
		if (second & FUTEX_PRIVATE_FLAG)
			obstacle->key = cgroup_of_process(task);
	} else if (call == CALL_POLL) {
		if (is_current)
			look_at_polled(obstacle, first, second, spoke);
	} else if (call == CALL_FLOCK) {
		look_at_lock(obstacle, task, first, CAUSE_FLOCK);
	} else if (call == CALL_FCNTL) {
		if (second == F_SETLKW || second == F_SETLKW64 || second == F_OFD_SETLKW)
			look_at_lock(obstacle, task, first, CAUSE_RANGE_LOCK);
	} else if (call == CALL_SEMOP) {
		obstacle->cause = CAUSE_USER_LOCK;
	} else {
		obstacle->cause = call == CALL_AWAIT_IO ? CAUSE_AWAITED_IO : CAUSE_UNDECIDED;
	}
}

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
static __always_inline bool is_short_of_memory(struct task_struct *task)
{
	return task->flags & PF_MEMALLOC || (bpf_core_field_exists(task->in_memstall) &&
					     BPF_CORE_READ_BITFIELD(task, in_memstall));
}

/* The kernel's own threads have no work of a service's, and many sleep uninterruptibly. */
static __always_inline void find_obstacle(struct obstacle *obstacle, struct task_struct *task,
					  __u32 state, bool is_current, __u32 spoke)
{
	*obstacle = (struct obstacle){ KEY_UNKNOWN };
	if (state & (TASK_NOLOAD | TASK_DEAD) || task->flags & PF_KTHREAD)
		return;
	/* A parent in vfork() counts as frozen too, but sleeps uninterruptibly. */
	if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN) ||
	    (state & TASK_INTERRUPTIBLE && BPF_CORE_READ_BITFIELD(task, frozen))) {
		obstacle->cause = CAUSE_STOPPED;
		obstacle->key = state & TASK_TRACED    ? cgroup_at(BPF_CORE_READ(task, parent))
				: state & TASK_STOPPED ? KEY_SIGNAL
						       : KEY_FREEZER;
	} else if (is_short_of_memory(task)) {
		obstacle->cause = CAUSE_MEMORY;
	} else if (state & TASK_UNINTERRUPTIBLE) {
		obstacle->cause =
			BPF_CORE_READ_BITFIELD(task, in_iowait) ? CAUSE_IOWAIT : CAUSE_UNDECIDED;
	} else if (state & TASK_INTERRUPTIBLE && !is_kernel_worker(task)) {
		look_at_call(obstacle, task, is_current, spoke);
	}
}
/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

static __always_inline enum cause cause_without_site(__u32 state)
{
	return state & TASK_UNINTERRUPTIBLE ? CAUSE_OTHER : CAUSE_NONE;
}

__noinline int find_current_obstacle(struct obstacle *obstacle, __u32 state, __u32 spoke)
{
	if (obstacle && time_blocks)
		find_obstacle(obstacle, bpf_get_current_task_btf(), state, true, spoke);
	return 0;
}

__noinline int begin_block(const struct obstacle *obstacle, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct timing *timing = time_blocks ? timing_of(task) : NULL;
	struct here here;

	if (!obstacle || !find_here(&here))
		return 0;
	if (!timing) {
		bank_summary(&here)->untimed_waits += here.state->running;
		return 0;
	}
	close_timing(timing, task);
	timing->obstacle = *obstacle;
	if (is_for_disks(obstacle->cause) && !disk_begin(task, &timing->disk, obstacle->cause, now))
		return 0;
	/* A server that reads a request wakes its client, which goes back to sleep. */
	if (obstacle->cause == CAUSE_UNIX_REPLY)
		timing->spoke = obstacle->fd + 1;
	open_timing(&here, timing, task, now);
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
/* The most frequent kinds of sleep are told without a call. */
static __always_inline bool is_plainly_asleep(struct task_struct *task)
{
	__u32 state = task_state(task);
	const struct pt_regs *registers;
	enum call_kind call;

	if (RARELY((state & ~TASK_FREEZABLE) != TASK_INTERRUPTIBLE || is_kernel_worker(task) ||
		   BPF_CORE_READ_BITFIELD(task, frozen) || is_short_of_memory(task)))
		return false;
	registers = registers_of(task);
	call = call_of(task, registers);
	return call == CALL_SLEEP ||
	       (call == CALL_READ &&
		type_of(file_of(task, argument(task, registers, 0))) == S_IFIFO);
}
/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

/* The current task is going to sleep. If another CPU is waking it already, its state says no more.
 * Returns whether it may be blocked.
 */
static __noinline bool begin_sleep(void *context, struct task_struct *task, __u32 spoke, __u64 now)
{
	__u32 state = task_state(task);
	struct obstacle obstacle = {};

	if (RARELY(state == TASK_WAKING && spoke)) {
		struct timing *timing = timing_of(task);

		if (timing)
			timing->spoke = spoke;
	}
	find_current_obstacle(&obstacle, state, spoke);
	if (RARELY(obstacle.cause == CAUSE_UNDECIDED)) {
		void *frames = bpf_map_lookup_elem(&site_frames, &(__u32){ FRAMES_OF_SWITCH });
		long size =
			frames ? bpf_get_stack(context, frames, SITE_FRAMES * sizeof(__u64), 0) : 0;

		obstacle.cause = cause_in_frames(FRAMES_OF_SWITCH, size, cause_without_site(state));
	}
	if (obstacle.cause == CAUSE_NONE)
		return false;
	begin_block(&obstacle, now);
	return true;
}

/* Who is to blame for a block that has not ended, or that its culprit did not end. If another
 * thread changed the descriptor as the task went to sleep, nothing keeps the socket alive, and its
 * memory may be another tenant's by now. */
static __always_inline __u64 present_culprit(const struct obstacle *obstacle)
{
	struct sock *sock = (void *)obstacle->object; /* NOLINT(performance-no-int-to-ptr) */

	if (obstacle->cause == CAUSE_TCP && (__u32)inode_number(file_with(sock)) == obstacle->inode)
		return tcp_other_end(sock);
	return obstacle->key;
}

/* Interrupts must be off. `end` is when the task was woken. */
static __noinline void end_block(struct timing *timing, struct task_struct *task, __u64 since,
				 __u64 end)
{
	struct sink sink = { owner_of(task) };
	enum cause cause = timing->obstacle.cause;
	__u64 key = timing->woken_at ? timing->waker : 0;

	if (end <= since)
		return;
	if (is_for_disks(cause)) {
		disk_charge(&sink, task, &timing->disk, is_unsure(timing), since, end);
		return;
	}
	if (!key)
		key = timing->spoiled ? KEY_UNKNOWN : present_culprit(&timing->obstacle);
	add_to_cell(VICTIM_OF(sink.cgroup, reason_of(cause)), key, end - since);
}
