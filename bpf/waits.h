/* Splits a wait for a CPU over the owners that held the CPU meanwhile.
 *
 * Each CPU keeps the running total of its most recent owners. A task copies those totals when it
 * begins to wait, and the differences at its end are the split. The cost is the same however many
 * switches lie between. The scheduler's tracepoints hold the lock of the CPU in question. */
#pragma once

#include "cells.h"
#include "holders.h"
#include "steal.h"
#include "throttling.h"

#define NO_COPY 1

/* The state of a task's present queue, when its wait was last charged. */
struct wait {
	struct throttling throttling;
	__u32 cpu;
	__u32 changes; /* the holders', as `held` was copied; odd if that cannot be built on */
	__u64 stolen;
	__u64 held[HOLDERS];
};

/* A reading of the queue that a task is in. */
struct queue {
	__u32 cpu;
	__u32 holders; /* the entry that has that CPU's */
	__u64 stolen;
	struct throttling throttling;
};

static __always_inline struct queue queue_of(struct task_struct *task, __u32 cpu, __u64 stolen)
{
	return (struct queue){ cpu, cpu, stolen, throttling_of(task, 0) };
}

/* A task often waits again on a CPU that has only passed to it and back. Then few totals differ
 * from its last copy. Returns whether that copy is now up to date. */
static __always_inline bool refresh_totals(struct wait *wait, const volatile struct holders *all,
					   __u32 changes)
{
	__u32 slots[] = { all->current, all->previous, all->before_previous };

	/* Each change counts twice. */
	if ((changes | wait->changes) % 2 || changes - wait->changes > 4)
		return false;
#pragma unroll
	for (__u32 i = 0; i < sizeof(slots) / sizeof(*slots); i++)
		wait->held[slots[i] % HOLDERS] = all->held[slots[i] % HOLDERS];
	return all->changes == changes;
}

/* `since` may lie a little in the past, even before the latest change of owner. `is_sole` says that
 * nothing else has written to `wait` since the last call, or does so now. */
static __always_inline void enter_queue(struct wait *wait, struct queue queue, __u64 since,
					bool is_sole)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &(__u32){ queue.holders });
	__u32 current, changes;
	__u64 open;

	if (!all)
		return;
	changes = *(volatile __u32 *)&all->changes;
	barrier();
	wait->throttling = queue.throttling;
	wait->stolen = queue.stolen;
	/* In this order, a change of owner on another CPU can only make a total too large, and then
	 * its owner gets too little of the blame. */
	open = open_turn(all, queue.stolen, since);
	current = all->current % HOLDERS;
	barrier();
	if (!is_sole || wait->cpu != queue.cpu || !refresh_totals(wait, all, changes))
		__builtin_memcpy(wait->held, all->held, sizeof(wait->held));
	wait->cpu = queue.cpu;
	wait->changes = is_sole ? changes : NO_COPY;
	wait->held[current] += open;
	if (RARELY(all->since > since)) {
		wait->held[all->previous % HOLDERS] -= lesser(all->since - since, all->last_turn);
		wait->changes = NO_COPY;
	}
}

/* A wait that is being split. */
struct split {
	struct sink sink;
	__u64 since, now;
	__u32 holders;
	__u64 open;  /* the turn of the present owner */
	__u64 scale; /* the part of each holder's time that it is blamed for, over 2^16 */
	__u64 left;  /* what has no culprit yet */
};

static __always_inline void blame(struct split *split, __u64 key, __u64 held)
{
	/* The totals of a migration's target were read without its lock, so `held` may be
	 * negative or too large. */
	held = (held & ~(__u64)((__s64)held >> 63)) * split->scale >> 16;
	held = lesser(held, split->left);
	split->left -= held;
	charge_lost(&split->sink, REASON_CPU, key, held);
}

/* Blames those who have held one slot during the wait. */
__noinline int blame_slot(struct split *split, const struct wait *wait, __u32 slot)
{
	const struct slot_past *past;
	const struct holders *all;
	__u64 before, held, key;

	if (!split || !wait || !(all = bpf_map_lookup_elem(&holders, &(__u32){ split->holders })))
		return 0;
	slot %= HOLDERS;
	past = &all->pasts[slot];
	before = wait->held[slot];
	held = all->held[slot] + (slot == all->current ? split->open : 0);
	key = all->owner[slot];
	if (past->former_left_at > split->since) {
		__u32 level = common_level(past, split->since);
		__u64 family = past->former.ancestors[level], arrival = all->held_on_arrival[slot];

		/* To name the last few of a crowd would cost much, and tell nothing. */
		if (family == past->present.ancestors[level] &&
		    (held - arrival) * HOLDERS < split->now - split->since) {
			key = family | KEY_DESCENDANTS;
		} else {
			blame(split, family | KEY_DESCENDANTS, arrival - before);
			before = arrival;
		}
	}
	blame(split, key, held - before);
	return 0;
}

/* Charges all of a wait that more than one culprit may have a part in. */
__noinline int split_wait(struct split *split, const struct wait *wait, __u64 throttled,
			  __u64 stolen)
{
	const struct holders *all;
	__u64 length;

	if (!split || !wait || !(all = bpf_map_lookup_elem(&holders, &(__u32){ split->holders })))
		return 0;
	length = split->now - split->since;
	split->open = open_turn(all, stolen, split->now);
	split->left = length - throttled;
	/* Rounded up, or a sliver would be left without a culprit. */
	split->scale = ((split->left << 16) + length - 1) / length;
	/* Clang may lay a loop out so that it falls through to its start, which Linux 6.1 refuses.
	 */
#pragma unroll
	for (__u32 i = 0; i < HOLDERS; i++)
		if (all->left_at[i] > split->since || i == all->current)
			blame_slot(split, wait, i);
	/* Last, since some of it may be late news of a time that has been charged already. */
	if (stolen != wait->stolen)
		blame(split, KEY_STOLEN, stolen - wait->stolen);
	charge_lost(&split->sink, REASON_CPU, KEY_THROTTLED, throttled);
	charge_lost(&split->sink, REASON_CPU, KEY_OTHER, split->left);
	return 0;
}

/* Charges the time that the task has spent in its present queue. */
static __always_inline void leave_queue(const struct here *here, struct sink sink,
					const struct wait *wait, struct queue queue, __u64 since,
					__u64 now)
{
	const struct holders *all = bpf_map_lookup_elem(&holders, &(__u32){ queue.holders });
	__s64 length = (__s64)(now - since);
	__u64 throttled;

	/* A CPU that is not counted has had no turn. */
	if (RARELY(!all || !all->since || length <= 0))
		return;
	throttled = throttled_between(&wait->throttling, queue.throttling, length);
	if (sink.is_sweep ||
	    RARELY(throttled || queue.stolen != wait->stolen || all->since > since))
		split_wait(&(struct split){ sink, since, now, queue.holders }, wait, throttled,
			   queue.stolen);
	else
		add_to_known_cell(here, sink.cgroup,
				  all->owner[all->current % HOLDERS] ?: KEY_OTHER, length);
}

static __always_inline __u32 bucket_of(__u64 ns)
{
	__u32 power = WAIT_FIRST_POWER;

	if (RARELY(ns >> WAIT_LAST_POWER))
		return WAIT_BUCKETS - 1;
	if (!(ns >> WAIT_FIRST_POWER))
		return 0;
	/* A binary search without branches, of which the verifier would follow each. Its last two
	 * steps are a table, with two bits for each number below 16. */
	for (__u32 step = 16; step >= 4; step /= 2)
		power += step & (__u32)(-(__s64)(ns >> power >> step) >> 63);
	power += 0xffffaa50U >> (ns >> power) % 16 * 2 & 3;
	return 1 + 2 * (power - WAIT_FIRST_POWER) + (ns >> (power - 1) & 1);
}
