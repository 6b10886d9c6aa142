/* What the programs for blocked time and user space share. Include the __u64 family first. */
#pragma once

/* What it means if a task sleeps, interruptibly, in a system call. */
enum call_kind {
	CALL_ANY,   /* only the kernel's function tells */
	CALL_SLEEP, /* always by choice */
	CALL_READ,  /* these three have the descriptor first */
	CALL_WRITE,
	CALL_CONNECT,
	CALL_POLL,
	CALL_FLOCK,
	CALL_FCNTL,
	CALL_SEMOP,
	CALL_FUTEX,
	CALL_AWAIT_IO, /* io_uring_enter() and io_getevents() */
};

#define MAX_CALLS 512

/* By the call's number. */
struct call_kinds {
	__u8 native[MAX_CALLS], compat[MAX_CALLS];
};

/* Where x86-64 keeps the count that tells an interrupt from a task, and which of its bits do. */
struct preempt_layout {
	__s64 from_run_queue; /* in a CPU's own data; 0 if that is not known */
	__u32 interrupt_bits;
};

/* Each CPU lists the tasks that began a wait or a block there, until that ends. An entry is 0, or
 * has the thread's id and the time. The list only says whom a sweep should visit. */
#define OPEN_PLACES 512
#define OPEN_PROBES 8
#define OPEN_TIME_SHIFT 20

#define OPEN_ENTRY(tid, now) ((now) >> OPEN_TIME_SHIFT << 32 | (__u32)(tid))
#define OPEN_TID(entry) ((__u32)(entry))
/* It is off by up to a millisecond, and wraps around after 52 days. */
#define OPEN_AGE_NS(entry, now) \
	((__u64)(__u32)(((now) >> OPEN_TIME_SHIFT) + 1 - ((entry) >> 32)) << OPEN_TIME_SHIFT)

/* A sweep charges the waits and blocks that have gone uncharged for this long. */
#define SWEEP_AGE_NS 20000000
/* The most cells that it gives for one task. */
#define SWEPT_CELLS 128
