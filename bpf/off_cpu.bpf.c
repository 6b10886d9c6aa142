/* Samples a thread as it goes to sleep, and reports when it runs again. These programs are loaded
 * for one off-CPU profile, and unloaded after it. */
#include "capture.h"

#define SLICE_SHIFT 26
#define MAX_DEPTH (1 << 16)
/* An iterator writes 32 KiB at most for each task. */
#define SLEEPER_CHUNKS 7

/* In each slice of 2^26 ns (67 ms) a CPU takes this many sleeps, then as many again of every
 * second one, then of every fourth, and so on. */
const volatile __u32 taken_per_step = 1;
const volatile bool all_cgroups;
const volatile __u32 n_cpus;

/* The CPUs on which sleeps are taken. */
struct cpu_mask traced;

/* The chosen cgroups, which bring their descendants along. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u8);
} roots SEC(".maps");

/* The threads whose sleep has been sent: 0, or when it ended on a CPU that has no buffer. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 65536);
	__type(key, __u32);
	__type(value, __u64);
} asleep SEC(".maps");

struct pace {
	__u64 slice;
	__u32 taken;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct pace);
} paces SEC(".maps");

struct ascent {
	struct cgroup *cgroup;
	bool chosen;
};

static long ascend(__u32 step, struct ascent *ascent)
{
	struct cgroup *cgroup = ascent->cgroup;
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	ascent->chosen = bpf_map_lookup_elem(&roots, &id) != NULL;
	ascent->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return ascent->chosen || !ascent->cgroup;
}

static __always_inline bool is_chosen(struct task_struct *task)
{
	struct ascent ascent = { BPF_CORE_READ(task, cgroups, dfl_cgrp), all_cgroups };

	if (!all_cgroups)
		bpf_loop(MAX_DEPTH, ascend, &ascent, 0);
	return ascent.chosen;
}

/* The weight of this sleep, or 0 to pass it over. */
static __always_inline __u64 draw(void)
{
	__u64 slice = bpf_ktime_get_ns() >> SLICE_SHIFT, weight;
	struct pace *pace = bpf_map_lookup_elem(&paces, &(__u32){ 0 });

	if (!pace)
		return 0;
	if (pace->slice != slice)
		*pace = (struct pace){ slice };
	weight = 1ULL << (pace->taken / taken_per_step % 32);
	if (bpf_get_prandom_u32() & (weight - 1))
		return 0;
	pace->taken++;
	return weight;
}

static __always_inline bool mark_asleep(__u32 tid)
{
	if (!bpf_map_update_elem(&asleep, &tid, &(__u64){ 0 }, 0))
		return true;
	__sync_fetch_and_add(&dropped, 1);
	return false;
}

/* An end that cannot be sent from this CPU waits for the thread's next run on one that can, or for
 * user space to collect it. */
static __always_inline void end_sleep(void *context, __u32 tid, __u32 cpu)
{
	__u64 *ended_ns = bpf_map_lookup_elem(&asleep, &tid);
	struct {
		__u64 time_ns;
		__u32 kind, tid;
	} resumed = { 0, SAMPLE_RESUMED, tid };

	if (!ended_ns)
		return;
	if (!*ended_ns)
		*ended_ns = bpf_ktime_get_ns();
	if (!mask_has(&watched, cpu))
		return;
	resumed.time_ns = *ended_ns;
	bpf_map_delete_elem(&asleep, &tid);
	send(context, &resumed, SAMPLE_RESUMED_SIZE);
}

/* Runs under the run-queue lock, while `prev` and its memory are still current. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	__u32 tid = prev->pid, cpu = bpf_get_smp_processor_id();
	__u64 weight;

	end_sleep(ctx, next->pid, cpu);
	if (preempt || !(task_state(prev) & TASK_ASLEEP) || !mask_has(&traced, cpu) ||
	    !is_chosen(prev))
		return 0;
	weight = draw();
	if (weight && mark_asleep(tid) && !sample_current(ctx, SAMPLE_ASLEEP, weight, true))
		bpf_map_delete_elem(&asleep, &tid);
	return 0;
}

/* Runs in the task that a switch has led to (from Linux 6.16). Some sandboxing kernels hide the
 * switch away from their own tasks, and with it the end of the next task's sleep. */
SEC("raw_tp")
int after_switch(void *context)
{
	end_sleep(context, (__u32)bpf_get_current_pid_tgid(), bpf_get_smp_processor_id());
	return 0;
}

/* A sleep lasts until its task runs, which on a busy CPU is long after it has been woken. */
static __always_inline bool has_open_sleep(__u32 tid)
{
	__u64 *ended_ns = bpf_map_lookup_elem(&asleep, &tid);

	return ended_ns && !*ended_ns;
}

/* A task sets its state before it leaves the CPU, and the kernel gives no stack for it until then.
 */
static __always_inline bool lies_still(struct task_struct *task, bool open)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	return (open || task_state(task) & TASK_ASLEEP) && !BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Runs in the opener's system call, for each task, to find those that were asleep already. One
 * that runs meanwhile is left to on_switch. */
SEC("iter.s/task")
int list_sleepers(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 spare = n_cpus;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &spare);
	struct raw_sample *sample;
	/* From before the mark, so that the end of this sleep never seems to come first. */
	__u64 now = bpf_ktime_get_ns(), size, switches;
	bool open;

	if (!task || !scratch)
		return 0;
	sample = &scratch->sample;
	switches = switches_of(task);
	open = has_open_sleep(task->pid);
	if (!lies_still(task, open) || !mask_has(&traced, task_cpu(task)) || !is_chosen(task))
		return 0;
	if (!open && !mark_asleep(task->pid))
		return 0;
	sample->kind = SAMPLE_ASLEEP;
	sample->weight = 1;
	sample->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	capture(scratch, task, task, SLEEPER_CHUNKS,
		bpf_get_task_stack(task, sample->kernel, sizeof(sample->kernel), 0));
	sample->time_ns = now;
	if (!lies_still(task, open && has_open_sleep(task->pid)) || switches_of(task) != switches)
		return 0;
	size = SAMPLE_SIZE(sample);
	barrier_var(size);
	if (size <= sizeof(*sample))
		bpf_seq_write(context->meta->seq, sample, size);
	return 0;
}
