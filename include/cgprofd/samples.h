/* The records of the stack samplers. Include the __u64 family first. */
#pragma once

#include "cgprofd/recipes.h"

#define MAX_KERNEL_FRAMES 127
#define MAX_REGISTER_WORDS 34
#define STACK_CHUNK 4096
/* With its header, a perf record has at most 64 KiB. */
#define MAX_STACK_COPY (15 * STACK_CHUNK)
/* A runtime's record takes its room from that. */
#define MAX_RECORD (8 * STACK_CHUNK)

/* A thread that stays on an unwatched CPU can swap code for as much other code, and leave no sign.
 * So if there are such CPUs, a process's maps are read anew in each slice of 2^30 ns (1.07 s). */
#define TRUST_SHIFT 30

enum sample_kind {
	SAMPLE_ON_CPU,
	SAMPLE_ASLEEP,
	SAMPLE_RESUMED,	 /* ends after `tid` */
	SAMPLE_RUNNABLE, /* off its CPU, and perhaps preempted at any instruction */
	/* It took new memory. Neither has kernel frames, and the second has no stack at all. */
	SAMPLE_GROWTH,
	SAMPLE_SMALL_GROWTH,
};

struct raw_sample {
	__u64 time_ns;
	__u32 kind;
	__u32 tid;
	__u32 pid, ns_pid;
	__u64 cgroup;
	/* The event's period, how many sleeps this one stands for, a pause's ticket, or bytes. */
	__u64 weight;
	/* The address space's start_stack and end_code, which an exec changes. 0 without user
	 * stack. */
	__u64 stack_start, code_end;
	__u64 started_ns; /* the process, since boot */
	/* For code that was mapped on a CPU whose records nobody reads: the pages of code, and when
	 * a thread, perhaps of this process, last left such a CPU. */
	__u64 code_pages, strayed_ns;
	char comm[16];
	__u64 registers[MAX_REGISTER_WORDS]; /* the architecture's struct pt_regs, of user space */
	__u64 stack_address;
	struct recipe_key program;
	__u64 code_start;
	/* The one that was followed, with its anchor as an address. It may be stale, or another
	 * tenant's. */
	struct recipe recipe;
	__u32 record_size, stack_size; /* the first is a multiple of 8 */
	__u32 n_kernel, unused;
	__u64 kernel[MAX_KERNEL_FRAMES]; /* innermost first */
	__u8 data[MAX_STACK_COPY];	 /* the runtime's record, then the stack, and no more */
};

#define SAMPLE_HEAD_SIZE __builtin_offsetof(struct raw_sample, data)
#define SAMPLE_SIZE(sample) (SAMPLE_HEAD_SIZE + (__u64)(sample)->record_size + (sample)->stack_size)
#define SAMPLE_RESUMED_SIZE __builtin_offsetof(struct raw_sample, pid)
