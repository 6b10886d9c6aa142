/* The accounting's part in sampling pauses: it draws threads as they leave the CPU, has
 * pauses.bpf.c take their stacks, and writes on their tickets when they are woken and run.
 *
 * A thread's chance is in proportion to how long its pauses usually are. Its chances are laid end
 * to end, and each whole unit of them has one random point. So the number of samples hardly varies,
 * and yet no rhythm of the thread's can keep in step with them. */
#pragma once

#include "common.h"

#include "cgprofd/pauses.h"

#define LONGEST_USUAL_NS 1000000000
#define SHORTEST_USUAL_NS 2000
/* A block counts as at least this part of the time since the last, so that rare ones are taken. */
#define RARITY_SHIFT 4
#define COARSE_TIME_SHIFT 20
/* A thread is active while its short sleeps outnumber its long ones by enough. */
#define SHORT_SLEEP_NS 100000000
#define LONG_SLEEP_NS 500000000
#define ENOUGH_ACTIVITY 8
#define MOST_ACTIVITY 32
#define TICKET_PROBES 8
/* While a cgroup has had fewer samples than this lately, each of its blocks is taken. */
#define FREE_SAMPLES 3

/* A thread is hasty if its pauses are this brief. Only one in a stride of them is then looked at,
 * with a chance and a weight that make up for the others. */
#define BRIEF_NS 16000
#define STRIDE_BITS 5

/* Beside the classes: waits after a preemption are far longer than those after a wake-up. */
#define USUAL_PREEMPTION PAUSE_CLASSES

/* In each task's storage. */
struct pause_timing {
	__u64 since; /* 0 while it runs, and in a pause that is not looked at */
	__u32 usual_ns[PAUSE_CLASSES + 1];
	__u32 last_ns[2];  /* as on a ticket */
	__u32 ahead, rest; /* the chances up to the next point, and from there to its unit's end */
	__u32 chance, ticket;
	__u32 blocked_at; /* coarsely, when its last block began */
	__u8 reason, usual, activity;
	bool sleeps_hastily;
};

/* Without it the verifier removes all of this. */
const volatile bool sample_pauses;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct pause_board);
} pause_boards SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} stack_takers SEC(".maps");

/* NULL while pauses are not sampled. */
static __always_inline struct pause_board *find_board(void)
{
	struct pause_board *board =
		sample_pauses ? bpf_map_lookup_elem(&pause_boards, &(__u32){ 0 }) : NULL;

	return board && board->hz ? board : NULL;
}

static __always_inline struct pause_ticket *ticket_of(struct pause_board *board, __u32 number)
{
	struct pause_ticket *ticket = &board->tickets[number % TICKETS];

	return number && ticket->number == number ? ticket : NULL;
}

static __always_inline struct open_pause *sleeper_of(struct pause_board *board, __u32 tid)
{
	return &board->sleepers[hash_bits(tid, SLEEPER_BITS) % (1 << SLEEPER_BITS)];
}

/* Returns its number, or 0 if there is no room. */
__noinline __u32 issue_ticket(__u64 since, __u32 reason, __u32 chance, __u32 hits)
{
	struct pause_board *board = find_board();

	for (__u32 probe = 0; board && probe < TICKET_PROBES; probe++) {
		__u32 number = __sync_fetch_and_add(&board->last_ticket, 1) + 1;
		struct pause_ticket *ticket = &board->tickets[number % TICKETS];

		if (!number || ticket->held)
			continue;
		*ticket = (struct pause_ticket){ since, reason == REASON_CPU ? since : 0,
						 .chance = chance, .hits = hits, .reason = reason };
		__sync_lock_test_and_set(&ticket->number, number);
		return number;
	}
	return 0;
}

__noinline int spend_budget(__u32 budget, __u32 class)
{
	struct pause_board *board = find_board();
	__u64 index = budget;
	__s32 depth;

	barrier_var(index);
	if (!board || index > HOST_BUDGET)
		return 0;
	class %= PAUSE_CLASSES + 1;
	depth = index == HOST_BUDGET ? board->depths[true][class] : board->depths[false][class];
	if (__sync_fetch_and_add(&board->levels[index][class], SAMPLE_LEVEL) < depth)
		return 0;
	board->levels[index][class] = depth >> 1;
	if (board->shifts[index][class] < LARGEST_SHIFT)
		board->shifts[index][class]++;
	return 0;
}

/* The thread's chance has reached its next point. Returns whether it has got a ticket. */
__noinline int draw_pause(struct pause_timing *pause, __u32 budget, __u32 class, __u32 stride_bits)
{
	struct pause_board *board = find_board();
	__u32 cpu = bpf_get_smp_processor_id(), hits = 0;
	struct pause_ticket *ticket;

	if (!board || !pause)
		return false;
	if (pause->chance == CERTAIN) {
		hits = 1;
	} else {
		/* A new thread has no point yet, which is all that a `rest` of 0 can mean. */
#pragma unroll
		for (__u32 turn = 0; turn < 3; turn++) {
			__u32 point = bpf_get_prandom_u32() % CERTAIN;

			if (pause->ahead >= pause->chance)
				break;
			hits += pause->rest != 0;
			pause->ahead += pause->rest + point;
			pause->rest = CERTAIN - point;
		}
		pause->ahead -= pause->chance;
	}
	if (!hits || !mask_has(&board->traced, cpu))
		return false;
	spend_budget(budget, class);
	spend_budget(HOST_BUDGET, class);
	pause->ticket =
		issue_ticket(pause->since, pause->reason, pause->chance, hits << stride_bits);
	board->drawn[cpu % (MASK_WORDS * 64)] = pause->ticket;
	ticket = ticket_of(board, pause->ticket);
	if (!ticket) {
		count_lost_pause(board, pause->reason);
		return false;
	}
	__builtin_memcpy(ticket->last_ns, pause->last_ns, sizeof(pause->last_ns));
	return true;
}

static __always_inline __u64 chance_of(const struct pause_board *board, __u32 budget,
				       enum pause_class class, __u64 usual_ns)
{
	return (usual_ns + SHORTEST_USUAL_NS) * board->hz >>
	       (board->shifts[budget][class] + board->shifts[HOST_BUDGET][class]);
}

static __always_inline __u64 expected_block_ns(struct pause_timing *pause,
					       const struct task_struct *task, __u64 now)
{
	__u32 last = pause->blocked_at ?: task->start_time >> COARSE_TIME_SHIFT;
	__u64 rarity_ns;

	pause->blocked_at = now >> COARSE_TIME_SHIFT;
	rarity_ns = (__u64)(pause->blocked_at - last) << (COARSE_TIME_SHIFT - RARITY_SHIFT);
	return pause->usual_ns[CLASS_BLOCK] > rarity_ns ? pause->usual_ns[CLASS_BLOCK]
							: lesser(rarity_ns, LONGEST_USUAL_NS);
}

static __always_inline bool has_spare_budget(const struct pause_board *board, __u32 budget)
{
	return !board->shifts[budget][CLASS_BLOCK] && !board->shifts[HOST_BUDGET][CLASS_BLOCK] &&
	       board->levels[budget][CLASS_BLOCK] < FREE_SAMPLES * SAMPLE_LEVEL &&
	       board->levels[HOST_BUDGET][CLASS_BLOCK] < board->depths[true][CLASS_BLOCK] >> 2;
}

/* The clock's last digits are as good as dice. */
static __always_inline bool is_passed_over(bool is_hasty, __u64 now)
{
	return is_hasty && hash_bits(now, STRIDE_BITS);
}

static __always_inline bool is_preempted_hastily(const struct pause_timing *pause)
{
	return pause->activity >= ENOUGH_ACTIVITY &&
	       pause->usual_ns[USUAL_PREEMPTION] - 1 < BRIEF_NS;
}

static __always_inline bool is_looked_at(const struct pause_timing *pause)
{
	return sample_pauses && pause->since | pause->ticket;
}

/* The current task is leaving the CPU, with `reason` REASON_CPU if it stays runnable. Returns
 * whether take_stack() is to be called. One stack serves the block or sleep and the wait after it.
 */
__noinline int pause_begins(struct pause_timing *pause, __u32 reason, __u64 cgroup, __u64 now,
			    bool is_hasty)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pause_board *board = find_board();
	__u32 budget = hash_bits(cgroup, BUDGET_BITS) % HOST_BUDGET;
	__u32 stride_bits = is_hasty ? STRIDE_BITS : 0;
	__u64 first = 0, waiting, chance;

	if (!board || !pause)
		return false;
	if (pause->ticket) {
		struct pause_ticket *ticket = ticket_of(board, pause->ticket);

		if (ticket)
			ticket->lost = true;
		pause->ticket = 0;
	}
	if (reason == PAUSE_SLEEP &&
	    (pause->activity < ENOUGH_ACTIVITY || task->flags & (PF_KTHREAD | PF_EXITING)))
		reason = PAUSE_IDLE;
	pause->since = now;
	pause->reason = reason;
	if (reason == REASON_CPU) {
		pause->usual = USUAL_PREEMPTION;
		waiting = chance_of(board, budget, CLASS_WAIT, pause->usual_ns[USUAL_PREEMPTION]);
	} else {
		pause->usual = pause_class_of(reason);
		waiting = chance_of(board, budget, CLASS_WAIT, pause->usual_ns[CLASS_WAIT]);
	}
	if (reason == PAUSE_SLEEP) {
		*sleeper_of(board, task->pid) =
			(struct open_pause){ now, cgroup, task->pid, reason };
		first = chance_of(board, budget, CLASS_SLEEP, pause->usual_ns[CLASS_SLEEP]);
	} else if (reason == PAUSE_IDLE) {
		waiting = task_state(task) & TASK_DEAD ? 0 : waiting;
	} else if (reason != REASON_CPU) {
		first = chance_of(board, budget, CLASS_BLOCK, expected_block_ns(pause, task, now));
		first = has_spare_budget(board, budget) ? CERTAIN : first;
	}
	pause->sleeps_hastily =
		pause->activity >= ENOUGH_ACTIVITY &&
		pause->usual_ns[CLASS_SLEEP] + pause->usual_ns[CLASS_WAIT] < BRIEF_NS;
	chance = (first + waiting) << stride_bits;
	pause->chance = chance < CERTAIN / 2 ? chance : CERTAIN;
	if (pause->chance == CERTAIN || pause->ahead < pause->chance)
		return draw_pause(pause, budget,
				  first > waiting ? pause_class_of(reason) : CLASS_WAIT,
				  stride_bits);
	pause->ahead -= pause->chance;
	return false;
}

/* Does not return if pauses.bpf.c is loaded. */
static __always_inline void take_stack(void *context)
{
	bpf_tail_call(context, &stack_takers, 0);
}

/* The usual length rises faster than it falls, since the long pauses matter most. */
static __always_inline void note_length(struct pause_timing *pause, __u64 length_ns)
{
	__u32 *usual_ns = &pause->usual_ns[pause->usual % (PAUSE_CLASSES + 1)];
	__u32 ns = lesser(length_ns, LONGEST_USUAL_NS);

	if (pause->reason == REASON_CPU)
		pause->last_ns[true] = ns;
	else
		pause->last_ns[false] = ns;
	if (ns > *usual_ns)
		*usual_ns += *usual_ns ? (ns - *usual_ns) / 4 : ns;
	else
		*usual_ns -= (*usual_ns - ns) / 16;
}

static __always_inline void end_sleep(struct pause_board *board, struct pause_timing *pause,
				      __u32 tid, __u64 length_ns)
{
	struct open_pause *sleeper = sleeper_of(board, tid);

	if (pause->reason == PAUSE_SLEEP && sleeper->tid == tid)
		sleeper->since_ns = 0;
	if (length_ns < SHORT_SLEEP_NS)
		pause->activity += pause->activity < MOST_ACTIVITY;
	else if (length_ns > LONGEST_SLEEP_NS)
		pause->activity = 0;
	else if (length_ns > LONG_SLEEP_NS)
		pause->activity -= pause->activity > 0;
}

/* The task has been woken at `now`, or is new. */
__noinline int pause_turns_to_wait(struct pause_timing *pause, __u32 tid, __u64 now)
{
	struct pause_board *board = find_board();
	struct pause_ticket *ticket;
	__u64 since;

	if (!board || !pause)
		return 0;
	since = pause->since;
	now = now > since ? now : since;
	if (since)
		note_length(pause, now - since);
	if (pause->reason >= PAUSE_SLEEP)
		end_sleep(board, pause, tid, now - since);
	pause->since = now;
	pause->reason = REASON_CPU;
	pause->usual = CLASS_WAIT;
	barrier();
	ticket = ticket_of(board, pause->ticket);
	if (ticket && !ticket->woken_ns)
		ticket->woken_ns = now;
	return 0;
}

/* The task runs. `now` is 0 if the clock has not been read. */
__noinline int pause_ends(struct pause_timing *pause, __u32 tid, __u64 now)
{
	struct pause_board *board = find_board();
	struct pause_ticket *ticket;

	if (!board || !pause)
		return 0;
	now = now ?: bpf_ktime_get_ns();
	if (pause->reason != REASON_CPU)
		pause_turns_to_wait(pause, tid, now);
	else if (pause->since && now > pause->since)
		note_length(pause, now - pause->since);
	pause->since = 0;
	barrier();
	if (!pause->ticket)
		return 0;
	ticket = ticket_of(board, pause->ticket);
	if (ticket)
		ticket->ran_ns = now;
	pause->ticket = 0;
	return 0;
}
