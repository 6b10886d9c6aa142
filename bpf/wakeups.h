/* Follows a task from the moment at which it is woken or preempted until it runs again. */
#pragma once

#include "blocked.h"

/* A stop or the freezer is pending. */
#define JOBCTL_INTERRUPTS (1 << 17 | 1 << 19 | 1 << 20 | 1 << 23)

/* Slices of 65 µs. */
#define LEARNING_SHIFT 16

#define CSD_TYPE_MASK 0xf0
#define CSD_TYPE_TTWU 0x30

#ifdef DIRECT_LOADS
extern struct task_struct *bpf_task_from_pid(__s32 pid) __ksym;
extern void bpf_task_release(struct task_struct *task) __ksym;
#endif

const volatile struct preempt_layout preempt_layout;

/* Otherwise the current task is only the one that an interrupt has hit, or that cannot be told. */
static __always_inline bool is_task_context(struct task_struct *current)
{
	__u64 run_queue;
	__u32 count;

	if (bpf_core_field_exists(current->thread_info.preempt_count))
		return !(current->thread_info.preempt_count & preempt_layout.interrupt_bits);
	run_queue = run_queue_of(current);
	return run_queue && preempt_layout.from_run_queue &&
	       /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	       !bpf_probe_read_kernel(&count, sizeof(count),
				      (void *)run_queue + preempt_layout.from_run_queue) &&
	       !(count & preempt_layout.interrupt_bits);
}

/* Whoever sends a signal ends a block, but has not caused it. */
static __always_inline bool is_signalled(const struct task_struct *task)
{
	return (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) &
		       ~task->blocked.sig[0] ||
	       task->jobctl & JOBCTL_INTERRUPTS;
}

/* The current task is waking one that is blocked. Returns its cgroup if it is the culprit, or 0.
 * A writer that has found room in a pipe wakes the next writer, and a kernel thread is only a
 * messenger, unless it held a lock. */
static __always_inline __u64 culprit_waker(const struct obstacle *obstacle,
					   const struct task_struct *task,
					   struct task_struct *waker, bool waker_writes)
{
	enum cause cause = obstacle->cause;
	__u64 cgroup;

	if (cause < CAUSE_KERNEL_LOCK || cause == CAUSE_TCP || cause == CAUSE_STOPPED ||
	    (cause == CAUSE_ROOM && waker_writes) ||
	    (cause != CAUSE_KERNEL_LOCK && waker->flags & PF_KTHREAD) || is_signalled(task) ||
	    !is_task_context(waker))
		return 0;
	cgroup = owner_of(waker);
	if ((cause == CAUSE_ROOM || cause == CAUSE_UNIX_REPLY) && obstacle->object)
		set_other_end(obstacle->object, cgroup);
	return cgroup;
}

static __noinline void note_waker(struct timing *timing, struct task_struct *task, __u32 slice)
{
	bool is_blocked = timing->since && timing->obstacle.cause != CAUSE_NONE, writes;
	bool is_known = timing->learned_at == slice;
	const struct pt_regs *registers;
	struct task_struct *waker;
	struct here here;
	__u32 fd;

	waker = bpf_get_current_task_btf();
	if (!waker->pid)
		return;
	registers = registers_of(waker);
	writes = !is_kernel_worker(waker) && call_of(waker, registers) == CALL_WRITE;
	if (is_blocked)
		timing->waker = culprit_waker(&timing->obstacle, task, waker, writes);
	if (!writes || !find_here(&here))
		return;
	fd = argument(waker, registers, 0);
	if (!is_blocked && !is_known) {
		timing->learned_at = slice;
		if (!(task->flags & PF_KTHREAD) && !is_signalled(task) && is_task_context(waker) &&
		    learn_other_end(fd, owner_of(task)))
			timing->reads_unix = true;
	}
	if (timing->reads_unix || is_blocked)
		here.state->spoke = fd + 1;
}

/* The current task, or an interrupt, is waking `task`. */
static __always_inline void note_waking(struct timing *timing, struct task_struct *task)
{
	__u64 now = bpf_ktime_get_ns();

	timing->woken_at = now;
	timing->waker = 0;
	/* A reader that is woken many times in one slice is looked at only once, unless those may
	 * be requests on a unix socket. */
	if (time_blocks && RARELY(timing->since || timing->reads_unix ||
				  timing->learned_at != (__u32)(now >> LEARNING_SHIFT)))
		note_waker(timing, task, now >> LEARNING_SHIFT);
}

/* sched_wakeup runs in the waker, unless that asks the task's CPU to do the rest. This runs in the
 * waker just then, and so costs other wake-ups nothing. It has no lock of a run queue, and the task
 * may not have left its CPU yet, so it only takes notes. */
SEC("tp_btf/csd_queue_cpu")
int BPF_PROG(on_remote_waking, __u32 cpu, __u64 site, void *function,
	     struct __call_single_data *call)
{
#ifdef DIRECT_LOADS
	struct task_struct *task;
	struct timing *timing;

	if ((call->node.u_flags & CSD_TYPE_MASK) != CSD_TYPE_TTWU)
		return 0;
	/* The verifier would not take the address for a task's. */
	task = (void *)call - bpf_core_field_offset(struct task_struct, wake_entry);
	task = bpf_task_from_pid(BPF_CORE_READ(task, pid));
	if (!task)
		return 0;
	timing = timing_of(task);
	if (timing && !timing->woken_at)
		note_waking(timing, task);
	bpf_task_release(task);
#endif
	return 0;
}

/* The same before Linux 6.5, at every wake-up. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct timing *timing =
		task_cpu(task) == bpf_get_smp_processor_id() ? NULL : timing_of(task);

	if (timing)
		note_waking(timing, task);
	return 0;
}

/* Nothing may be open. `here` is the task's CPU. */
static __always_inline void begin_wait(const struct here *here, struct timing *timing,
				       struct task_struct *task, __u64 stolen, __u64 start)
{
	/* A block may have used the same memory. */
	bool is_sole = timing->obstacle.cause == CAUSE_NONE && !is_unsure(timing);

	timing->start = start;
	timing->obstacle.cause = CAUSE_NONE;
	enter_queue(&timing->wait, queue_of(task, here->cpu, stolen), start, is_sole);
	open_timing(here, timing, task, start);
}

/* The current task is leaving the CPU, and its wait or block has begun if it has one. Returns
 * whether take_stack() is to be called. */
static __always_inline bool is_drawn(struct timing *timing, __u64 cgroup, bool is_hasty, __u64 now)
{
	return timing &&
	       pause_begins(&timing->pause, timing->since ? open_reason(timing) : PAUSE_SLEEP,
			    cgroup, now, is_hasty);
}

/* Returns as is_drawn() does. */
static __always_inline bool begin_preemption(const struct here *here, struct task_struct *task,
					     __u32 spoke, __u64 steal_clock, __u64 now)
{
	struct timing *timing = timing_of(task);
	bool is_hasty;

	if (!timing)
		return false;
	close_timing(timing, task);
	timing->spoke = spoke;
	begin_wait(here, timing, task, stolen_until(here->state, steal_clock, now), now);
	is_hasty = is_preempted_hastily(&timing->pause);
	return sample_pauses && !is_passed_over(is_hasty, now) &&
	       is_drawn(timing, here->state->owner, is_hasty, now);
}

/* The wait begins at the waking, and so includes the time that an idle CPU took to get here. */
static __always_inline void wake(struct timing *timing, struct task_struct *task)
{
	bool is_current = timing->switches == switches_of(task);
	__u64 start, since;
	struct here there;

	if (!timing->woken_at)
		note_waking(timing, task);
	/* A task that is woken before it has left its CPU does not wait. One that was preempted on
	 * its way to sleep is waiting already. */
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	if (BPF_CORE_READ_BITFIELD(task, on_cpu) ||
	    (timing->since && is_current && timing->obstacle.cause == CAUSE_NONE))
		return;
	start = timing->woken_at;
	since = close_timing(timing, task);
	if (time_blocks && RARELY(since) && is_current) {
		end_block(timing, task, since, start);
		start = since > start ? since : start;
	}
	if (is_looked_at(&timing->pause))
		pause_turns_to_wait(&timing->pause, task->pid, start);
	if (find_cpu(&there, task_cpu(task)))
		begin_wait(&there, timing, task,
			   stolen_at_waking(there.state, steal_clock_of(task), start), start);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct timing *timing = timing_of(task);

	if (!timing)
		return 0;
	wake(timing, task);
	timing->woken_at = 0;
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
	struct timing *timing = timing_of(task);
	__u64 now = bpf_ktime_get_ns();
	struct here there;

	if (timing && !timing->since && find_cpu(&there, task_cpu(task)))
		begin_wait(&there, timing, task,
			   stolen_until(there.state, steal_clock_of(task), now), now);
	return 0;
}

static __always_inline void charge_wait(const struct here *here, const struct timing *timing,
					struct task_struct *task, __u64 victim, __u64 stolen,
					__u64 since, __u64 now)
{
	if (!RARELY(is_unsure(timing)))
		leave_queue(here, (struct sink){ victim }, &timing->wait,
			    queue_of(task, timing->wait.cpu, stolen), since, now);
	else if (now > since)
		add_to_cell(victim, KEY_OTHER, now - since);
}

static __always_inline void restore_spoke(const struct here *here, struct timing *timing,
					  const struct task_struct *task)
{
	if (time_blocks && RARELY(timing->spoke) && !has_answer(task, timing->spoke - 1))
		here->state->spoke = timing->spoke;
	timing->spoke = 0;
}

/* The task is about to run. It is still blocked if the kernel has hidden its wake-up. */
static __always_inline void resume(const struct here *here, struct task_struct *task, __u64 victim,
				   __u64 steal_clock, __u64 now)
{
	struct timing *timing = timing_of(task);
	__u64 since;

	if (!timing) {
		bank_summary(here)->untimed_waits++;
		return;
	}
	if (is_looked_at(&timing->pause))
		pause_ends(&timing->pause, task->pid, now);
	here->state->sleeps_hastily = timing->pause.sleeps_hastily;
	since = close_at_switch(here, timing, task, now);
	if (since < here->state->started_at || timing->switches != switches_of(task))
		since = 0;
	if (since && timing->obstacle.cause == CAUSE_NONE) {
		charge_wait(here, timing, task, victim, stolen_until(here->state, steal_clock, now),
			    since, now);
		add_to_known_cell(here, victim, KEY_FIRST_BUCKET + bucket_of(now - timing->start),
				  1);
	} else if (time_blocks && RARELY(since)) {
		end_block(timing, task, since, timing->woken_at ?: now);
		bank_summary(here)->untimed_waits++;
	}
	restore_spoke(here, timing, task);
	timing->woken_at = 0;
}

/* Runs on any CPU with interrupts off, under the lock of the queue that the task leaves. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migration, struct task_struct *task, int cpu)
{
	struct timing *timing = timing_of(task);
	const struct cpu_state *source;
	struct here here;
	__u64 now, since;

	if (timing && task_state(task) == TASK_WAKING && !timing->woken_at)
		note_waking(timing, task);
	if (!timing || !timing->since || timing->obstacle.cause != CAUSE_NONE ||
	    timing->switches != switches_of(task) || !find_here(&here))
		return 0;
	now = bpf_ktime_get_ns();
	since = __sync_lock_test_and_set(&timing->since, now);
	source = bpf_map_lookup_elem(&states, &(__u32){ timing->wait.cpu });
	if (here.state->running && source && since && since >= source->started_at)
		charge_wait(&here, timing, task, owner_of(task),
			    stolen_until(source, steal_clock_of(task), now), since, now);
	enter_queue(&timing->wait,
		    (struct queue){ cpu, cpu, stolen_on(cpu, steal_clock_on(cpu), now),
				    throttling_on(task, cpu) },
		    now, false);
	timing->spoiled = false;
	return 0;
}
