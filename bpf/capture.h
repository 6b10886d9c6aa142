/* Copies a task's stacks into a sample. User space unwinds the copy, and then drops it. */
#pragma once

#include "common.h"

#include "cgprofd/samples.h"

/* x86-64 lets a function use this much below the stack pointer, and unwind rules may point there.
 */
#define RED_ZONE 128
#define LARGEST_STACK (64 << 20)
#define SEEN_BITS 10
#define STRAY_BITS 12

/* The size of struct pt_regs and the place of the stack pointer in it, so that this code needs to
 * know no architecture. */
const volatile __u32 registers_size, sp_index;

/* A sample does not fit on the BPF stack. There is one for each CPU, and one more. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct raw_sample);
} scratch SEC(".maps");

/* Perf buffers: in NMI the BPF ring buffer drops records on contention. */
struct perf_buffers {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
};

/* A record in `samples` waits for the reader's next round, and one in `alarms` wakes it. */
struct perf_buffers samples SEC(".maps"), alarms SEC(".maps");

__u64 seen[1 << SEEN_BITS];
/* Perf reports a full buffer only with its next record, so count here. */
__u64 dropped;

/* The CPUs that have buffers, and whose mappings the reader therefore hears of. */
struct cpu_mask watched;
bool partly_watched;
/* By process: when one of its threads last left another CPU than these. */
__u64 strayed_ns[1 << STRAY_BITS];

static __always_inline __u64 *strayed_slot(struct task_struct *task)
{
	return &strayed_ns[hash_bits(task->tgid, STRAY_BITS) % (1 << STRAY_BITS)];
}

/* The task still has its old CPU here. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migration, struct task_struct *task)
{
	if (!mask_has(&watched, task_cpu(task)))
		*strayed_slot(task) = bpf_ktime_get_ns();
	return 0;
}

/* Thread libraries keep a thread's TLS just above its stack. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread.fsbase))
		return task->thread.fsbase;
	return task->thread.uw.tp_value;
}

static __always_inline long read_user(struct task_struct *sleeper, void *to, __u32 size, __u64 from)
{
	if (sleeper)
		return bpf_copy_from_user_task(to, size, (void *)from, sleeper, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

/* Copies page by page, up to the stack's top. Where that is known, pages that were never touched
 * are skipped; elsewhere the first of them is the end. `sleeper` is NULL for the current task. */
static __always_inline void copy_stack(struct raw_sample *sample, struct task_struct *task,
				       struct task_struct *sleeper, __u32 max_chunks)
{
	__u64 start = sample->registers[sp_index] - RED_ZONE;
	__u64 to_main = sample->stack_start + sizeof(__u64) - start;
	__u64 to_thread = thread_pointer(task) - start;
	__u64 depth = to_main < to_thread ? to_main : to_thread;
	__u64 head = STACK_CHUNK - start % STACK_CHUNK, size;

	barrier_var(head);
	if (head > STACK_CHUNK)
		return;
	read_user(sleeper, sample->stack, head, start);
	size = head;
	for (__u32 chunk = 1; chunk < max_chunks && size < depth; chunk++, size += STACK_CHUNK)
		if (read_user(sleeper, sample->stack + size, STACK_CHUNK, start + size) &&
		    depth > LARGEST_STACK)
			break;
	sample->stack_address = start;
	sample->stack_size = size < depth ? size : depth;
}

static __always_inline void capture(struct raw_sample *sample, struct task_struct *task,
				    struct task_struct *sleeper, __u32 max_chunks, long kernel_size)
{
	struct task_struct *leader = task->group_leader;
	/* Read by a helper, it is a plain number, to which any verifier lets an offset be added. */
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct mm_struct *mm = task->mm;
	struct upid *innermost = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
				 BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	sample->time_ns = bpf_ktime_get_ns();
	sample->tid = task->pid;
	sample->pid = task->tgid;
	sample->ns_pid = BPF_CORE_READ(innermost, nr);
	sample->started_ns = leader->start_boottime;
	sample->n_kernel = kernel_size > 0 ? kernel_size / sizeof(__u64) : 0;
	sample->stack_start = sample->stack_size = 0;
	bpf_probe_read_kernel_str(sample->comm, sizeof(sample->comm), task->comm);
	if (!mm || task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return;
	sample->stack_start = mm->start_stack;
	sample->code_end = mm->end_code;
	sample->code_pages = mm->exec_vm;
	sample->strayed_ns = *strayed_slot(task);
	bpf_probe_read_kernel(sample->registers, registers_size, (void *)bpf_task_pt_regs(task));
	copy_stack(sample, task, sleeper, max_chunks);
}

static __always_inline bool send(void *context, void *record, __u64 size)
{
	if (size > sizeof(struct raw_sample) ||
	    bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, record, size)) {
		__sync_fetch_and_add(&dropped, 1);
		return false;
	}
	return true;
}

/* Samples the current task. If its process is new to the reader, or has mapped more code, the
 * reader is woken at once to open its files while it lives. It forgets idle processes, hence the
 * time. */
static __always_inline bool sample_current(void *context, enum sample_kind kind, __u64 weight)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 cpu = bpf_get_smp_processor_id();
	struct raw_sample *sample = bpf_map_lookup_elem(&scratch, &cpu);
	__u64 mark, *slot, size;

	if (!sample)
		return false;
	sample->kind = kind;
	sample->weight = weight;
	sample->cgroup = bpf_get_current_cgroup_id();
	capture(sample, task, NULL, MAX_STACK_COPY / STACK_CHUNK,
		bpf_get_stack(context, sample->kernel, sizeof(sample->kernel), 0));
	size = SAMPLE_HEAD_SIZE + (__u64)sample->stack_size;
	barrier_var(size);
	if (size > sizeof(*sample) || !send(context, sample, size))
		return false;
	mark = sample->stack_start + (sample->cgroup << 44) + ((__u64)sample->pid << 22) +
	       task->mm->exec_vm + *strayed_slot(task) +
	       (sample->time_ns >> (partly_watched ? TRUST_SHIFT : 34) << 56);
	slot = &seen[hash_bits(sample->pid, SEEN_BITS) % (1 << SEEN_BITS)];
	if (*slot != mark)
		bpf_perf_event_output(context, &alarms, BPF_F_CURRENT_CPU, &cpu, sizeof(cpu));
	*slot = mark;
	return true;
}
