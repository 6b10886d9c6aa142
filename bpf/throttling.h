/* How much of a wait a quota has caused: the task's own, or an ancestor's. */
#pragma once

#include "banks.h"

#include "cgprofd/waits.h"

#define UNKNOWN (~0ULL)

/* A reading of one CPU's queue for one cgroup. */
struct throttling {
	__u64 total; /* for which it has been held back; may be UNKNOWN */
	__u64 lag;   /* of the clock that `total` goes by */
	__u64 clock; /* the scheduler's */
};

static __always_inline bool kernel_throttles(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)NULL)->throttle_count);
}

/* Before Linux 6.5 only the load tracker keeps the total. Its clock falls behind on a CPU that is
 * small, or runs below its highest frequency. */
static __always_inline bool has_true_clock(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)NULL)->throttled_clock_self_time);
}

/* The scheduler's clock is current only in its own tracepoints, and stands still on an idle CPU. So
 * any other caller says `at` which time of that clock it wants the reading. */
static __always_inline struct throttling throttling_of(struct task_struct *task, __u64 at)
{
	__u64 clock, lag, since;
	struct cfs_rq *queue;

	if (!kernel_throttles())
		return (struct throttling){};
	queue = task->se.cfs_rq;
	clock = queue->rq->clock;
	at = at ?: clock;
	if (has_true_clock()) {
		since = queue->throttled_clock_self ?: at;
		return (struct throttling){
			queue->throttled_clock_self_time + at - lesser(at, since), 0, at
		};
	}
	lag = clock - (queue->rq->clock_pelt - queue->rq->lost_idle_time);
	since = queue->throttle_count ? queue->throttled_clock_pelt + lag : at;
	return (struct throttling){ queue->throttled_clock_pelt_time + at - lesser(at, since), lag,
				    at };
}

/* The address of the run queue that the task is in, or 0. */
static __always_inline __u64 run_queue_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? (__u64)BPF_CORE_READ(task, se.cfs_rq, rq)
						      : 0;
}

/* A group has an array of pointers to its queues. In newer kernels, such as 7.3, the queues are
 * per-CPU data instead, and so lie as far apart as the CPUs' run queues. NULL if it is not found.
 */
static __always_inline struct cfs_rq *queue_on(struct task_struct *task, __u32 cpu)
{
	struct task_group *group = BPF_CORE_READ(task, sched_task_group);
	const struct cpu_state *state = bpf_map_lookup_elem(&states, &(__u32){ cpu });
	struct cfs_rq *queue = NULL;

	bpf_probe_read_kernel(&queue, sizeof(void *), BPF_CORE_READ(group, cfs_rq) + cpu);
	if (BPF_CORE_READ(queue, tg) == group)
		return queue;
	if (!state)
		return NULL;
	queue = (void *)BPF_CORE_READ(task, se.cfs_rq) + (state->run_queue - run_queue_of(task));
	return BPF_CORE_READ(queue, tg) == group ? queue : NULL;
}

/* For the queue that the task is about to move to, which is not throttled now. */
static __always_inline struct throttling throttling_on(struct task_struct *task, __u32 cpu)
{
	struct cfs_rq *queue = kernel_throttles() ? queue_on(task, cpu) : NULL;
	struct rq *rq;
	__u64 clock;

	if (!queue)
		return (struct throttling){ UNKNOWN };
	clock = task->se.cfs_rq->rq->clock;
	if (has_true_clock())
		return (struct throttling){ BPF_CORE_READ(queue, throttled_clock_self_time), 0,
					    clock };
	rq = BPF_CORE_READ(queue, rq);
	return (struct throttling){ BPF_CORE_READ(queue, throttled_clock_pelt_time),
				    BPF_CORE_READ(rq, clock) - BPF_CORE_READ(rq, clock_pelt) +
					    BPF_CORE_READ(rq, lost_idle_time),
				    clock };
}

/* Of the `length` nanoseconds between two readings. */
static __always_inline __u64 throttled_between(const struct throttling *before,
					       struct throttling now, __u64 length)
{
	__s64 throttled = (__s64)(now.total - before->total);

	if (throttled <= 0 || before->total == UNKNOWN)
		return 0;
	return has_true_clock()
		       ? lesser(throttled, length)
		       : part_by_slow_clock(throttled, length, (__s64)(now.lag - before->lag));
}
