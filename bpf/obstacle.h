/* What keeps a sleeping task from its work. */
#pragma once

#include "common.h"

#include "cgprofd/reasons.h"
#include "cgprofd/waits.h"

/* Without it the verifier removes all that concerns blocked time. */
const volatile bool time_blocks;

enum cause {
	CAUSE_NONE,	  /* it sleeps by choice */
	CAUSE_UNDECIDED,  /* the kernel's functions have yet to be looked at */
	CAUSE_IOWAIT,	  /* these three go to disks.h, which decides on the reason */
	CAUSE_JOURNAL,	  /* or the like: a file system waits for its disk without iowait */
	CAUSE_AWAITED_IO, /* asynchronous IO, of which there may be none */
	CAUSE_MEMORY,
	CAUSE_KERNEL_LOCK,
	CAUSE_USER_LOCK, /* a mutex or a semaphore */
	CAUSE_FLOCK,	 /* these two have the inode as their object */
	CAUSE_RANGE_LOCK,
	CAUSE_ROOM, /* in a pipe or a unix socket; these two have its id as their object */
	CAUSE_UNIX_REPLY,
	CAUSE_TCP, /* has the struct sock as its object */
	CAUSE_STOPPED,
	CAUSE_OTHER,
};

struct obstacle {
	__u64 key; /* the culprit, as far as it is known */
	__u64 object;
	enum cause cause;
	union {
		__u32 fd;    /* of a unix socket or a pipe */
		__u32 inode; /* the number of a TCP socket */
	};
};

static __always_inline bool is_for_disks(enum cause cause)
{
	return cause >= CAUSE_IOWAIT && cause <= CAUSE_AWAITED_IO;
}

/* For a cause that is not for disks.h. */
static __always_inline enum reason reason_of(enum cause cause)
{
	if (cause == CAUSE_MEMORY)
		return REASON_MEMORY;
	if (cause <= CAUSE_RANGE_LOCK)
		return REASON_LOCK;
	if (cause <= CAUSE_TCP)
		return REASON_PEER;
	return cause == CAUSE_STOPPED ? REASON_STOPPED : REASON_OTHER;
}

/* For a task that the program has only the address of. */
static __always_inline __u64 cgroup_at(const struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id) ?: KEY_UNKNOWN;
}
