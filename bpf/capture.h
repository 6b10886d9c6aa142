/* Copies a task's stacks into a sample. User space unwinds the copy, and then drops it. */
#pragma once

#include "runtimes/go.h"
#include "runtimes/php.h"
#include "runtimes/python.h"
#include "runtimes/ruby.h"
#include "runtimes/v8.h"

/* x86-64 lets a function use this much below the stack pointer, and unwind rules may point there.
 */
#define RED_ZONE 128
#define LARGEST_STACK (64 << 20)
#define SEEN_BITS 10
#define STRAY_BITS 12

/* The size of struct pt_regs and the place of the stack pointer in it, so that this code needs to
 * know no architecture. */
const volatile __u32 registers_size, sp_index;

/* One for each CPU, and one more. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

/* A process that has lost its place loses one sample's script, and then gets it back. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct recipe_key);
	__type(value, struct recipe);
} recipes SEC(".maps");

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

/* Copies page by page, up to the stack's top. Where that is known, pages that were never touched
 * are skipped; elsewhere the first of them is the end. */
static __always_inline void copy_stack(const struct capture *capture, __u32 max_chunks)
{
	struct raw_sample *sample = &capture->scratch->sample;
	__u64 start = sample->registers[sp_index] - RED_ZONE;
	__u64 depth = lesser(sample->stack_start + sizeof(__u64) - start,
			     capture->thread_pointer - start);
	__u64 head = STACK_CHUNK - start % STACK_CHUNK, size = 0;

	if (capture->stack_top)
		depth = lesser(depth, capture->stack_top - start);
	for (__u32 chunk = 0; chunk < max_chunks && size < depth; chunk++) {
		__u64 at = sample->record_size + size, length = chunk ? STACK_CHUNK : head;

		barrier_var(at);
		barrier_var(length);
		if (at > (max_chunks - 1) * (__u64)STACK_CHUNK || length > STACK_CHUNK)
			break;
		if (read_user(capture->sleeper, sample->data + at, length, start + size) && chunk &&
		    depth > LARGEST_STACK)
			break;
		size += length;
	}
	sample->stack_address = start;
	sample->stack_size = lesser(size, depth);
}

static __always_inline const struct recipe *find_recipe(struct raw_sample *sample,
							struct mm_struct *mm)
{
	struct recipe_key process = { sample->pid, sample->stack_start };
	struct inode *program = mm->exe_file->f_inode;

	sample->program = (struct recipe_key){ program->i_ino, program->i_sb->s_dev | 1ULL << 63 };
	return bpf_map_lookup_elem(&recipes, &process)
		       ?: bpf_map_lookup_elem(&recipes, &sample->program);
}

static __always_inline void follow_recipe(struct capture *capture, const struct recipe *found)
{
	struct raw_sample *sample = &capture->scratch->sample;
	struct recipe *recipe = &sample->recipe;

	*recipe = *found;
	if (recipe->anchor_kind != ANCHOR_ADDRESS)
		recipe->anchor += sample->code_start;
	if (recipe->anchor_kind == ANCHOR_IN_SLOT &&
	    read_user(capture->sleeper, &recipe->anchor, sizeof(__u64), recipe->anchor))
		recipe->runtime = RUNTIME_NONE;
	if (recipe->runtime == RUNTIME_PYTHON)
		capture_python(capture);
	else if (recipe->runtime == RUNTIME_GO)
		capture_go(capture);
	else if (recipe->runtime == RUNTIME_V8)
		capture_v8(capture);
	else if (recipe->runtime == RUNTIME_RUBY)
		capture_ruby(capture);
	else if (recipe->runtime == RUNTIME_PHP)
		capture_php(capture);
}

/* `sleeper` is NULL for the current task. */
static __always_inline void capture(struct scratch *scratch, struct task_struct *task,
				    struct task_struct *sleeper, __u32 max_chunks, long kernel_size)
{
	struct capture capture = { scratch, .sleeper = sleeper,
				   .room = (max_chunks + 1) / 2 * STACK_CHUNK };
	struct raw_sample *sample = &scratch->sample;
	struct task_struct *leader = task->group_leader;
	/* Read by a helper, it is a plain number, to which any verifier lets an offset be added. */
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct mm_struct *mm = task->mm;
	const struct recipe *recipe;
	struct upid *innermost = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
				 BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	sample->time_ns = bpf_ktime_get_ns();
	sample->tid = task->pid;
	sample->pid = task->tgid;
	sample->ns_pid = BPF_CORE_READ(innermost, nr);
	sample->started_ns = leader->start_boottime;
	sample->n_kernel = kernel_size > 0 ? kernel_size / sizeof(__u64) : 0;
	sample->stack_start = sample->record_size = sample->stack_size = 0;
	sample->recipe.runtime = RUNTIME_NONE;
	bpf_probe_read_kernel_str(sample->comm, sizeof(sample->comm), task->comm);
	if (sample->kind == SAMPLE_SMALL_GROWTH)
		return;
	/* The workers of io_uring and vhost are threads of a process, but never run its code. */
	if (!mm || task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))
		return;
	/* For much of execve(), the registers are the old program's and the memory the new one's.
	 */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return;
	sample->stack_start = mm->start_stack;
	sample->code_start = mm->start_code;
	sample->code_end = mm->end_code;
	sample->code_pages = mm->exec_vm;
	sample->strayed_ns = *strayed_slot(task);
	bpf_probe_read_kernel(sample->registers, registers_size, (void *)bpf_task_pt_regs(task));
	capture.thread_pointer = thread_pointer(task);
	recipe = find_recipe(sample, mm);
	if (recipe)
		follow_recipe(&capture, recipe);
	copy_stack(&capture, max_chunks);
}

static __always_inline bool try_to_send(void *context, void *record, __u64 size)
{
	return size <= sizeof(struct raw_sample) &&
	       !bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, record, size);
}

static __always_inline bool count_drop(bool sent)
{
	if (!sent)
		__sync_fetch_and_add(&dropped, 1);
	return sent;
}

static __always_inline bool send(void *context, void *record, __u64 size)
{
	return count_drop(try_to_send(context, record, size));
}

/* Samples the current task, in the scratch with that index. If its process is new to the reader, or
 * has mapped more code, the reader is woken at once to open its files while it lives. It forgets
 * idle processes, hence the time. */
static __always_inline bool sample_in(void *context, __u32 index, enum sample_kind kind,
				      __u64 weight, bool may_wake)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 cpu = bpf_get_smp_processor_id();
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &index);
	struct raw_sample *sample;
	__u64 mark, *slot, size;

	if (!scratch)
		return false;
	sample = &scratch->sample;
	sample->kind = kind;
	sample->weight = weight;
	sample->cgroup = bpf_get_current_cgroup_id();
	capture(scratch, task, NULL, MAX_STACK_COPY / STACK_CHUNK,
		kind >= SAMPLE_GROWTH
			? 0
			: bpf_get_stack(context, sample->kernel, sizeof(sample->kernel), 0));
	size = SAMPLE_SIZE(sample);
	barrier_var(size);
	if (!try_to_send(context, sample, size))
		return false;
	if (!may_wake)
		return true;
	mark = sample->stack_start + (sample->cgroup << 44) + ((__u64)sample->pid << 22) +
	       task->mm->exec_vm + *strayed_slot(task) +
	       (sample->time_ns >> (partly_watched ? TRUST_SHIFT : 34) << 56);
	slot = &seen[hash_bits(sample->pid, SEEN_BITS) % (1 << SEEN_BITS)];
	if (*slot != mark)
		bpf_perf_event_output(context, &alarms, BPF_F_CURRENT_CPU, &cpu, sizeof(cpu));
	*slot = mark;
	return true;
}

static __always_inline bool sample_current(void *context, enum sample_kind kind, __u64 weight,
					   bool may_wake)
{
	return count_drop(sample_in(context, bpf_get_smp_processor_id(), kind, weight, may_wake));
}
