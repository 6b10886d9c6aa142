/* The memory that the accounting programs and user space share. Include the __u64 family first. */
#pragma once

#include "cgprofd/blocked.h"
#include "cgprofd/reasons.h"

#define MAX_EVENTS 32

/* Owners that are not cgroups. Real ids are inode numbers and never come near these. */
#define OWNER_NONE 0ULL
#define OWNER_IDLE (~0ULL)
/* The root cgroup of the whole host. */
#define OWNER_ROOT 1ULL

/* What each CPU measures. Every value only grows, and a charge is a difference of two readings. */
enum value {
	VALUE_NS,
	VALUE_SWITCHES,
	VALUE_VOLUNTARY,
	VALUE_INVOLUNTARY,
	VALUE_STOLEN,
	VALUE_COUNTERS, /* one value for each perf event that is read, from here on */
};

/* An event takes one counter, and each group of hardware events one more for its clock. */
#define MAX_COUNTERS (2 * MAX_EVENTS)
#define MAX_VALUES (VALUE_COUNTERS + MAX_COUNTERS)

/* A CPU has a perf event for each of those values, and then a heartbeat, which counts nothing. */
#define COUNTER_INDEX(cpu, n_values, value) \
	((cpu) * ((n_values) + 1 - VALUE_COUNTERS) + (value)-VALUE_COUNTERS)

/* What one owner used on one CPU. Maps and records hold only the values in use. */
struct row {
	__u64 owner;
	__u64 values[MAX_VALUES];
};

#define ROW_SIZE(n_values) (sizeof(__u64) * (1 + (n_values)))

/* A CPU charges one bank of rows while user space empties the other. */
#define BANK_ROW_BITS 7
#define BANK_ROWS (1U << BANK_ROW_BITS)
/* Further rows, which are never evicted. */
#define IDLE_ROW BANK_ROWS
#define OVERFLOW_ROW (BANK_ROWS + 1) /* what found no room anywhere */
/* No charge, but the sum of those that went to the reserve. */
#define RESERVED_ROW (BANK_ROWS + 2)
#define BANK_INDEX(cpu, epoch) (2 * (cpu) + ((epoch) % 2))
#define ROW_INDEX(bank, row) ((bank) * (RESERVED_ROW + 1) + (row))

struct bank_summary {
	__u64 spilled; /* records sent to the spill ring */
	__u64 dropped; /* charges that neither the ring nor the reserve had room for */
	__u64 late_moves;
	__u64 failed_reads;
	__u64 untimed_waits;
	__u64 has_cells;
	__u64 dropped_ns[N_REASONS], dropped_throttled_ns; /* lost time that is in no cell */
};

struct cpu_state {
	__u64 owner; /* of the open stretch */
	__u64 switches, voluntary, involuntary;
	__u32 row;	      /* the owner's, in the current bank */
	__u32 epoch;	      /* counts the flushes, and selects the bank */
	__u32 running;	      /* set by FLUSH_START; user space clears it for an offline CPU */
	__u32 busy;	      /* a program that can be interrupted is changing this state */
	__u32 task;	      /* the pid that the latest switch led to */
	__u32 process;	      /* that task's */
	__u32 spoke;	      /* one more than the descriptor on which it has woken someone, or 0 */
	__u32 sleeps_hastily; /* that task's, which saves looking its storage up */
	__u64 started_at;
	/* Another CPU writes these when it moves the running task: when, and from which owner. */
	__u64 moved_ns, moved_from;
	__u64 steal_jumps; /* the part of the steal clock that is never charged */
	struct bank_summary summary[2];
	__u64 last[MAX_VALUES];	      /* the readings at which the open stretch began */
	__u64 events[MAX_VALUES + 1]; /* the kernel's, by value; 0 if the CPU has none */
	/* At the latest flush: the readings, and what time_missed() gave. */
	__u64 flushed[MAX_VALUES], missed[MAX_VALUES];
	__u64 run_queue;	 /* the kernel's address of it */
	__u32 event_mask;	 /* user space sets a bit for each event that this CPU counts */
	__u64 open[OPEN_PLACES]; /* the list of open waits and blocks */
} __attribute__((aligned(64)));

enum flush_command {
	FLUSH_START,
	FLUSH_BANK,
	FLUSH_MOVE, /* only ends the stretch of a task that has left its cgroup */
};

enum flush_result {
	FLUSH_BUSY, /* it has interrupted another program, or was not run */
	FLUSH_DONE,
	FLUSH_DEAD, /* the counters are, and it has done nothing */
};

enum spill_kind {
	SPILL_ROW,
	SPILL_CELL,
};

/* Starts each record of the spill ring. The evicted entry follows. */
struct spill_header {
	__u16 kind;
	__u16 cpu;
	__u32 epoch;
};
