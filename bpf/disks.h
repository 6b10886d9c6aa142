/* Divides the wait for a disk. */
#pragma once

#include "cells.h"
#include "obstacle.h"

struct disk_wait {
	__u64 unused;
};

/* Returns whether the task is blocked. It is going to sleep, or was asleep when the daemon began.
 */
static __always_inline bool disk_begin(struct task_struct *task, struct disk_wait *wait,
				       enum cause cause, __u64 now)
{
	return cause != CAUSE_AWAITED_IO;
}

/* Charges all the time from `since` to `now`, and changes nothing: a sweep may discard the result.
 * If `is_unsure`, a sweep may have overwritten `wait`. */
static __always_inline void disk_charge(const struct sink *sink, struct task_struct *task,
					const struct disk_wait *wait, bool is_unsure, __u64 since,
					__u64 now)
{
	charge_lost(sink, REASON_DISK, KEY_UNKNOWN, now - since);
}

/* A sweep has charged the time until `now`. */
static __always_inline void disk_go_on(struct task_struct *task, struct disk_wait *wait, __u64 now)
{
}
