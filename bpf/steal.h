/* How much of a CPU's time a hypervisor has taken.
 *
 * The kernel hears of it afterwards, so a stretch can bring news of more than its own length. The
 * rest then goes to the following stretches. */
#pragma once

#include "banks.h"

/* News of more than this, beyond the time that has passed, is a jump of the clock. */
#define STEAL_JUMP_NS 1000000000

/* Without it the verifier removes all that concerns steal time. */
const volatile bool count_steal;

/* The kernel keeps two copies of the hypervisor's clock. It updates one at each tick, and the
 * other, which it may lack or leave at 0, whenever it schedules. */
static __always_inline __u64 fresher(__u64 at_tick, __u64 at_switch)
{
	return at_tick > at_switch ? at_tick : at_switch;
}

/* Of the CPU that the task runs or waits on. */
static __always_inline __u64 steal_clock_of(const struct task_struct *task)
{
	const struct rq *rq;

	if (!count_steal)
		return 0;
	rq = task->se.cfs_rq->rq;
	if (!bpf_core_field_exists(rq->prev_steal_time_rq))
		return rq->prev_steal_time;
	return fresher(rq->prev_steal_time, rq->prev_steal_time_rq);
}

/* The same for any CPU, and slower. */
static __always_inline __u64 steal_clock_on(__u32 cpu)
{
	const struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);
	const struct rq *rq;

	if (!count_steal || !state)
		return 0;
	rq = (void *)state->run_queue; /* NOLINT(performance-no-int-to-ptr) */
	if (!bpf_core_field_exists(rq->prev_steal_time_rq))
		return BPF_CORE_READ(rq, prev_steal_time);
	return fresher(BPF_CORE_READ(rq, prev_steal_time), BPF_CORE_READ(rq, prev_steal_time_rq));
}

/* What the steal clock shows beyond the stretches that have ended. */
static __always_inline __s64 steal_news(const struct cpu_state *state, __u64 clock)
{
	return (__s64)(clock - state->steal_jumps - state->last[VALUE_STOLEN]);
}

/* The CPU's reading of VALUE_STOLEN, were its stretch to end at `now`. */
static __always_inline __u64 stolen_until(const struct cpu_state *state, __u64 clock, __u64 now)
{
	__s64 news = steal_news(state, clock);

	if (!count_steal || !RARELY(news > 0))
		return state->last[VALUE_STOLEN];
	return state->last[VALUE_STOLEN] + lesser(news, now - lesser(now, state->last[VALUE_NS]));
}

static __always_inline __u64 stolen_on(__u32 cpu, __u64 clock, __u64 now)
{
	const struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);

	return state ? stolen_until(state, clock, now) : 0;
}

/* For a task that was woken at `then`, and has only now reached its queue. A wake-up that was slow
 * has most likely waited for the hypervisor, so the news is taken to be of the time between. */
static __always_inline __u64 stolen_at_waking(const struct cpu_state *state, __u64 clock,
					      __u64 then)
{
	if (!count_steal || !RARELY(steal_news(state, clock) > 0))
		return state->last[VALUE_STOLEN];
	return stolen_until(state, clock - (bpf_ktime_get_ns() - then), then);
}

/* Call it as the open stretch ends, before VALUE_NS is advanced. */
static __always_inline void charge_steal(struct cpu_state *state, struct row *row, __u64 clock,
					 __u64 now)
{
	__u64 stolen;

	if (!count_steal || !RARELY(steal_news(state, clock)))
		return;
	stolen = stolen_until(state, clock, now);
	row->values[VALUE_STOLEN] += stolen - state->last[VALUE_STOLEN];
	state->last[VALUE_STOLEN] = stolen;
	/* A clock that has gone back is far ahead too, as an unsigned number. */
	if ((__u64)steal_news(state, clock) > STEAL_JUMP_NS || !state->running)
		state->steal_jumps = clock - stolen;
}
