/* Helpers for every BPF object. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "cgprofd/cpu_mask.h"
#include "cgprofd/hash.h"

/* The kernel offers its tracing helpers only to programs with a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";

/* A field at an address whose type the verifier does not know; 0 if the address is bad. A direct
 * load is quicker, but a pointer from it can no longer be used as a number. */
#ifdef DIRECT_LOADS
extern void *bpf_rdonly_cast(const void *object, __u32 type) __ksym;
#define PEEK(pointer, field)                                                                      \
	(((typeof(pointer))bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(typeof(*(pointer))))) \
		 ->field)
#else
#define PEEK(pointer, field) BPF_CORE_READ(pointer, field)
#endif

/* Keeps rare code out of the way of a switch. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* A pid may be used again. */
struct process_key {
	__u64 pid, started_ns;
};

/* Any struct that begins with a word will do. */
static __always_inline __u64 word_at(__u64 address)
{
	struct cpumask *words = (void *)address; /* NOLINT(performance-no-int-to-ptr) */

	return PEEK(words, bits[0]);
}

static __always_inline __u64 lesser(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline bool is_v2(const struct cgroup *cgroup)
{
	return cgroup->root->hierarchy_id == 0;
}

static __always_inline bool mask_has(const struct cpu_mask *mask, __u32 cpu)
{
	return mask->words[cpu / 64 % MASK_WORDS] >> (cpu % 64) & 1;
}

static __always_inline __u32 task_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return task->thread_info.cpu;
	return ((struct task_struct___old *)task)->cpu;
}

static __always_inline __u32 task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((struct task_struct___old *)task)->state;
}

/* Whether a move of `task`, or of its whole process, may concern another CPU's running task. */
static __always_inline bool may_run_elsewhere(struct task_struct *task, bool threadgroup)
{
	if (threadgroup && task->signal->nr_threads > 1)
		return true;
	if ((__u32)task->pid == (__u32)bpf_get_current_pid_tgid())
		return false;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	return task_state(task) == TASK_RUNNING || BPF_CORE_READ_BITFIELD(task, on_cpu);
}

/* The flag for a record of `size` bytes: wake the reader only as the ring passes a quarter mark.
 * It also reads on a timer, and a wake-up costs more than a context switch. */
static __always_inline __u64 ring_wakeup(void *ring, __u64 ring_size, __u64 size)
{
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA), quarter = ring_size / 4;
	bool at_mark = used >= quarter && used % quarter < 2 * size + 32;

	return at_mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}
