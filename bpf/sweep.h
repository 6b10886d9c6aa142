/* Iterators that run in the daemon's own system calls, with interrupts on: one for the tasks that
 * are there at the start, and one that charges the waits and blocks which have not ended. */
#pragma once

#include "blocked.h"

#define SWITCH_IN_FLIGHT_NS 2000000
#define COPY_ATTEMPTS 16

__u32 n_visited;

static struct timing first_timing;

/* The many waiters for one file have one holder. */
static struct {
	struct obstacle obstacle;
	__u64 found_at;
} last_lock;

static __always_inline bool lies_still(struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	return !BPF_CORE_READ_BITFIELD(task, on_cpu);
}

/* Returns whether the task is blocked. This stack leaves out the functions of the kernel's locks.
 */
static __always_inline bool was_blocked(struct timing *timing, struct task_struct *task, __u64 now)
{
	void *frames = bpf_map_lookup_elem(&site_frames, &(__u32){ FRAMES_OF_ITERATOR });
	struct obstacle *obstacle = &timing->obstacle;
	__u32 state = task_state(task);

	find_obstacle(obstacle, task, state, false, 0);
	if (obstacle->cause == CAUSE_UNDECIDED)
		obstacle->cause = cause_in_frames(
			FRAMES_OF_ITERATOR,
			frames ? bpf_get_task_stack(task, frames, SITE_FRAMES * sizeof(__u64), 0)
			       : 0,
			cause_without_site(state));
	return obstacle->cause != CAUSE_NONE &&
	       (!is_for_disks(obstacle->cause) ||
		disk_begin(task, &timing->disk, obstacle->cause, now));
}

/* The storage is filled in before the scheduler's programs can see it. A task that is woken before
 * that is running or waiting by then, and so has the wrong state. */
SEC("iter/task")
int on_old_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u64 now = bpf_ktime_get_ns();
	struct timing *timing;
	__u32 cpu, sleep;

	if (!task)
		return 0;
	n_visited++;
	cpu = task_cpu(task);
	sleep = task_state(task);
	if (timing_of(task))
		return 0;
	first_timing.since = 0;
	first_timing.wait.changes = NO_COPY;
	first_timing.switches = switches_of(task);
	first_timing.obstacle.cause = CAUSE_NONE;
	if (mask_has(&chosen_cpus, cpu) && lies_still(task) &&
	    (sleep == TASK_RUNNING || (time_blocks && was_blocked(&first_timing, task, now)))) {
		if (sleep == TASK_RUNNING)
			enter_queue(&first_timing.wait,
				    queue_of(task, cpu, stolen_on(cpu, steal_clock_of(task), now)),
				    now, false);
		first_timing.place = list_task(task->pid, cpu, now);
		first_timing.since = first_timing.start = now;
	}
	timing =
		bpf_task_storage_get(&timings, task, &first_timing, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (first_timing.since &&
	    (!timing || (task_state(task) != sleep &&
			 __sync_val_compare_and_swap(&timing->since, now, 0) == now)))
		unlist_task(task->pid, first_timing.place);
	return 0;
}

static __always_inline __u64 holder_of(const struct obstacle *lock, __u64 now)
{
	if (last_lock.obstacle.object != lock->object || last_lock.obstacle.cause != lock->cause ||
	    now - last_lock.found_at > SWEEP_AGE_NS) {
		last_lock.obstacle = *lock;
		last_lock.found_at = now;
		find_holder(&last_lock.obstacle.key, lock->object, lock->cause);
	}
	return last_lock.obstacle.key;
}

static __always_inline __u64 swept_culprit(const struct timing *timing, __u64 now)
{
	struct obstacle obstacle = timing->obstacle;

	if (obstacle.cause == CAUSE_FLOCK || obstacle.cause == CAUSE_RANGE_LOCK)
		return holder_of(&obstacle, now);
	if (obstacle.cause == CAUSE_ROOM || obstacle.cause == CAUSE_UNIX_REPLY)
		return other_end_of(obstacle.object, obstacle.key);
	return present_culprit(&obstacle);
}

/* Takes the time from `since` to `now` for the sweep, unless the task has got there first. */
static __always_inline bool claim(struct timing *timing, __u64 since, __u64 now)
{
	timing->being_swept = true;
	if (__sync_val_compare_and_swap(&timing->since, since, now) == since)
		return true;
	timing->being_swept = false;
	n_swept = 0;
	return false;
}

/* If the task has moved on since the claim, the sweep may have written over its next notes. */
static __always_inline void release(struct timing *timing, __u64 now)
{
	timing->spoiled = __sync_val_compare_and_swap(&timing->since, now, now) != now;
	barrier();
	timing->being_swept = false;
}

/* Ends what has been open from `since`, without a charge. */
static __always_inline void abandon(struct timing *timing, struct task_struct *task, __u64 since)
{
	__u32 place = timing->place;

	if (__sync_val_compare_and_swap(&timing->since, since, 0) == since)
		unlist_task(task->pid, place);
}

/* The task's CPU goes on switching, so this works on a copy of its holders. A switch whose time has
 * been read may have yet to show there, so the charge ends a little before the present. */
static __always_inline void sweep_wait(struct timing *timing, struct task_struct *task, __u64 since,
				       __u64 now)
{
	const struct holders *copy = bpf_map_lookup_elem(&holders, &(__u32){ n_cpus });
	struct queue queue = { timing->wait.cpu, n_cpus };
	const struct cpu_state *state = bpf_map_lookup_elem(&states, &(__u32){ queue.cpu });
	struct sink sink = { owner_of(task), .is_sweep = true };
	__u64 end = now - SWITCH_IN_FLIGHT_NS;

	/* The switch to a task may end a young wait without an atomic exchange; see
	 * close_at_switch(). */
	if (!copy || !state || !state->running || state->task == task->pid)
		return;
	queue.stolen = stolen_on(queue.cpu, steal_clock_of(task), end);
	for (__u32 attempt = 0; attempt < COPY_ATTEMPTS && !holders_copy(queue.cpu); attempt++)
		;
	if (copy->since >= end || copy->stolen > queue.stolen)
		queue.stolen = copy->stolen;
	end = copy->since > end ? copy->since : end;
	queue.throttling = throttling_of(task, timing->wait.throttling.clock + end - since);
	if (timing->spoiled)
		charge_lost(&sink, REASON_CPU, KEY_OTHER, end - since);
	else if (since >= state->started_at)
		leave_queue(NULL, sink, &timing->wait, queue, since, end);
	if (!claim(timing, since, end))
		return;
	enter_queue(&timing->wait, queue, end, false);
	release(timing, end);
}

static __always_inline void sweep_block(struct timing *timing, struct task_struct *task,
					__u64 since, __u64 now)
{
	struct sink sink = { owner_of(task), .is_sweep = true };
	enum cause cause = timing->obstacle.cause;
	__u64 key = 0;

	if (is_for_disks(cause)) {
		disk_charge(&sink, task, &timing->disk, timing->spoiled, since, now);
	} else {
		key = timing->spoiled ? KEY_UNKNOWN : swept_culprit(timing, now);
		charge_lost(&sink, reason_of(cause), key, now - since);
	}
	if (!claim(timing, since, now))
		return;
	if (key)
		timing->obstacle.key = key;
	else if (!disk_go_on(task, &timing->disk, cause, now))
		abandon(timing, task, now);
	release(timing, now);
}

/* Writes cells. The reader must ask for so little that they fit, or the kernel would discard them
 * and visit the task again. */
SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct timing *timing;
	__u64 since, now, size;

	if (!task)
		return 0;
	n_visited++;
	timing = timing_of(task);
	since = timing ? *(volatile __u64 *)&timing->since : 0;
	if (!since)
		return 0;
	now = bpf_ktime_get_ns();
	if ((__s64)(now - since) < SWEEP_AGE_NS || !lies_still(task))
		return 0;
	if (timing->switches != switches_of(task)) {
		abandon(timing, task, since);
		return 0;
	}
	n_swept = 0;
	if (timing->obstacle.cause == CAUSE_NONE)
		sweep_wait(timing, task, since, now);
	else if (time_blocks)
		sweep_block(timing, task, since, now);
	size = n_swept * sizeof(*swept);
	barrier_var(size);
	if (size <= sizeof(swept))
		bpf_seq_write(context->meta->seq, swept, size);
	return 0;
}
