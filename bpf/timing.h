/* What is kept for each task: its open wait or block, and its place in the list of those.
 *
 * The scheduler's programs begin and end them under a run queue's lock. A sweep holds no lock, so
 * it claims the time that it charges by moving `since` atomically. */
#pragma once

#include "disks.h"
#include "obstacle.h"
#include "stack_hooks.h"
#include "waits.h"

#define NOT_LISTED (~0U)

struct timing {
	__u64 since;	  /* up to which it has been charged; 0 while nothing is open */
	__u64 start;	  /* of a wait */
	__u64 woken_at;	  /* 0 but between the two tracepoints of a wake-up */
	__u64 waker;	  /* then the culprit, if that is the waker; otherwise 0 */
	__u32 switches;	  /* the task's, at the beginning; with more, the end has been missed */
	__u32 place;	  /* in the list, or NOT_LISTED */
	__u32 spoke;	  /* the CPU's, while the task is preempted or waits for the answer */
	__u32 learned_at; /* the latest slice in which it was woken by a write */
	/* While either is set, what tells the culprits may not be of this wait or block. */
	bool being_swept, spoiled;
	bool reads_unix; /* a write to a unix socket has woken it at some time */
	struct pause_timing pause;
	struct obstacle obstacle; /* whose cause is CAUSE_NONE in a wait */
	union {
		struct wait wait;
		struct disk_wait disk;
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct timing);
} timings SEC(".maps");

/* The CPUs that are counted, or will be. */
struct cpu_mask chosen_cpus;

/* The open ones that found no place. While there are some, a sweep visits every task. */
__s64 n_unlisted;

static __always_inline struct timing *timing_of(struct task_struct *task)
{
	return bpf_task_storage_get(&timings, task, NULL, 0);
}

static __always_inline __u32 switches_of(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline bool is_unsure(const struct timing *timing)
{
	return timing->being_swept | timing->spoiled;
}

/* Of the wait or block that is open. */
static __always_inline enum reason open_reason(const struct timing *timing)
{
	enum cause cause = timing->obstacle.cause;

	if (is_for_disks(cause))
		return disk_reason(&timing->disk);
	return cause == CAUSE_NONE ? REASON_CPU : reason_of(cause);
}

/* Takes the first free place from the thread's own on, and returns it. */
__noinline __u32 list_task(__u32 tid, __u32 cpu, __u64 now)
{
	struct cpu_state *state = bpf_map_lookup_elem(&states, &(__u32){ cpu });

	for (__u32 probe = 0; state && probe < OPEN_PROBES; probe++) {
		__u32 at = (tid * OPEN_PROBES + probe) % OPEN_PLACES;

		if (!state->open[at]) {
			state->open[at] = OPEN_ENTRY(tid, now);
			return cpu * OPEN_PLACES + at;
		}
	}
	__sync_fetch_and_add(&n_unlisted, 1);
	return NOT_LISTED;
}

/* The same, without a call if that place is free. */
static __always_inline __u32 list_here(const struct here *here, __u32 tid, __u64 now)
{
	__u32 at = tid * OPEN_PROBES % OPEN_PLACES;

	if (RARELY(here->state->open[at]))
		return list_task(tid, here->cpu, now);
	here->state->open[at] = OPEN_ENTRY(tid, now);
	return here->cpu * OPEN_PLACES + at;
}

static __always_inline void clear_place(struct cpu_state *state, __u32 tid, __u32 place)
{
	__u64 *entry = &state->open[place % OPEN_PLACES];

	if (OPEN_TID(*entry) == tid)
		*entry = 0;
}

__noinline int unlist_task(__u32 tid, __u32 place)
{
	struct cpu_state *state = bpf_map_lookup_elem(&states, &(__u32){ place / OPEN_PLACES });

	if (state)
		clear_place(state, tid, place);
	else
		__sync_fetch_and_add(&n_unlisted, -1);
	return 0;
}

/* Ends what is open, and returns since when it has yet to be charged, or 0. */
static __always_inline __u64 close_timing(struct timing *timing, const struct task_struct *task)
{
	__u64 since = RARELY(timing->since) ? __sync_lock_test_and_set(&timing->since, 0) : 0;

	if (since)
		unlist_task(task->pid, timing->place);
	return since;
}

/* The same, as the task is about to run. A sweep that found the wait old enough has either done so
 * earlier than this, or sees that the CPU is switching to the task. */
static __always_inline __u64 close_at_switch(const struct here *here, struct timing *timing,
					     const struct task_struct *task, __u64 now)
{
	__u64 since = timing->since;

	if (RARELY(since != timing->start || now - since >= SWEEP_AGE_NS / 2 ||
		   timing->place / OPEN_PLACES != here->cpu))
		return close_timing(timing, task);
	timing->since = 0;
	clear_place(here->state, task->pid, timing->place);
	return since;
}

/* Nothing may be open, and the rest of `timing` must have been filled in. `here` is the task's CPU.
 */
static __always_inline void open_timing(const struct here *here, struct timing *timing,
					const struct task_struct *task, __u64 since)
{
	timing->switches = switches_of(task);
	timing->place = list_here(here, task->pid, since);
	timing->spoiled = false;
	barrier();
	timing->since = since;
}

/* For one whose end was not seen: it must not seem to go on through the task's next sleep. */
static __always_inline void forget_timing(struct timing *timing, const struct task_struct *task)
{
	if (!timing)
		return;
	close_timing(timing, task);
	timing->woken_at = 0;
	if (is_looked_at(&timing->pause))
		pause_ends(&timing->pause, task->pid, 0);
}

/* Storage is made here and for the tasks that exist already, since allocating under a run-queue
 * lock can deadlock. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task)
{
	bpf_task_storage_get(&timings, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}
