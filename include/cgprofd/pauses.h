/* What BPF and the daemon share to sample pauses. A pause is one block, one sleep, or one wait for
 * a CPU. Include the __u64 family first. */
#pragma once

#include "cgprofd/cpu_mask.h"
#include "cgprofd/reasons.h"

/* Beside the reasons for which a thread loses time, a pause can have these. */
enum {
	PAUSE_SLEEP = N_REASONS, /* by choice, of a thread that has been active */
	PAUSE_IDLE,		 /* any other sleep, which is never sampled */
};

/* A power of two above those, which lets the verifier see that an index is in bounds. */
#define PAUSE_REASONS 16

/* Each has its own rate and its own budgets. */
enum pause_class {
	CLASS_BLOCK,
	CLASS_WAIT,
	CLASS_SLEEP,
	PAUSE_CLASSES,
};

static inline __attribute__((always_inline)) enum pause_class pause_class_of(__u32 reason)
{
	if (reason >= PAUSE_SLEEP)
		return CLASS_SLEEP;
	return reason == REASON_CPU ? CLASS_WAIT : CLASS_BLOCK;
}

/* A chance is a part of this. A pause of N ns has the chance N * hz >> shift, so without a shift
 * time is sampled about as often as on a CPU. */
#define CERTAIN (1U << 30)
#define LARGEST_SHIFT 24
/* A thread that has slept for this long is idle. */
#define LONGEST_SLEEP_NS 10000000000ULL

/* Cgroups that hash alike share their budgets. The last budgets are the host's. */
#define BUDGET_BITS 10
#define HOST_BUDGET (1 << BUDGET_BITS)
/* What one sample adds to a budget's level. */
#define SAMPLE_LEVEL 1024

#define TICKETS 4096
#define SLEEPER_BITS 11
#define FETCHES 8

/* Follows a thread whose stack has been taken, until it runs again. A block or a sleep lasts from
 * `began_ns` to `woken_ns`, and the wait from then to `ran_ns`. Each is 0 until it has come. */
struct pause_ticket {
	__u64 began_ns, woken_ns, ran_ns;
	/* If it was drawn: when its stack had been taken, and the lengths of its last block or
	 * sleep and of its last wait. */
	__u64 taken_ns;
	__u32 last_ns[2];
	__u32 number; /* modulo TICKETS, its place; never 0 */
	__u32 chance; /* with which the thread was to be drawn as it left the CPU */
	__u8 hits;    /* for how many pauses with that chance it stands */
	__u8 reason;  /* of the block or sleep */
	__u8 held;    /* by the daemon, so that its place is not given out again */
	__u8 lost;    /* the thread has run unseen */
};

/* A pause that has not ended. */
struct open_pause {
	__u64 since_ns; /* 0 for none */
	__u64 cgroup;
	__u32 tid, reason;
	__u32 ticket, unused; /* only in the answer about `followed_tid` */
};

/* The daemon's request for the stack of a thread whose pause has not ended. */
struct pause_fetch {
	__u32 tid;
	__u8 busy, done; /* the iterator is writing the sample, or has done so */
	__u8 refused;	 /* it has found that a copy might hang */
};

struct pause_board {
	__u32 hz;	    /* 0 while nothing is sampled */
	__u32 followed_tid; /* the thread to which the listing iterator is to give a ticket */
	struct cpu_mask traced;
	__s32 depths[2][PAUSE_CLASSES + 1]; /* of a cgroup's budgets, and of the host's */
	__u8 shifts[HOST_BUDGET + 1][PAUSE_CLASSES + 1];
	/* Leaky buckets: BPF fills them, and adds to the shift of one that is full. */
	__s32 levels[HOST_BUDGET + 1][PAUSE_CLASSES + 1];
	__u32 last_ticket;
	__u32 lost[PAUSE_REASONS];    /* drawn samples, by reason */
	__u32 drawn[MASK_WORDS * 64]; /* by CPU: the ticket of the thread that is leaving it */
	struct pause_ticket tickets[TICKETS];
	/* By a hash of the tid. The accounting lists blocks and waits, but not sleeps. */
	struct open_pause sleepers[1 << SLEEPER_BITS];
};

/* The stack of an idle thread was taken for the sake of its wait. */
static inline __attribute__((always_inline)) void count_lost_pause(struct pause_board *board,
								   __u32 reason)
{
	__sync_fetch_and_add(
		&board->lost[reason < PAUSE_IDLE ? reason % PAUSE_REASONS : REASON_CPU], 1);
}
