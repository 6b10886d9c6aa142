/* Notices OOM kills. The killer sends SIGKILL, and then marks the victim without leaving the CPU.
 * Only the pair is a kill, as a task that is exiting anyway is marked too. The signal also supplies
 * the task, of which Linux 6.1's mark_victim has only the pid. */
#pragma once

#include "mark_ring.h"

#define SIGKILL 9
#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_DELIVERED 0
#define SEARCHED_WORDS 512
#define LARGEST_ORDER 16

/* The processes whose SIGKILL is to get no mark of its own. The value is true for those that were
 * only left over from another's end. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, struct process_key);
	__type(value, bool);
} excused SEC(".maps");

struct kernel_kill {
	__u64 task, sender;
};

/* The last SIGKILL that the kernel itself sent on each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct kernel_kill);
} kernel_kills SEC(".maps");

static __always_inline struct process_key key_of(struct task_struct *task)
{
	return (struct process_key){ BPF_CORE_READ(task, tgid),
				     BPF_CORE_READ(task, group_leader, start_time) };
}

static __always_inline void excuse(struct task_struct *task, bool left_over)
{
	struct process_key key = key_of(task);

	bpf_map_update_elem(&excused, &key, &left_over, BPF_ANY);
}

/* The kernel kills another process for lack of memory, or because its PID namespace or its debugger
 * has ended. That one is excused here, since it may be gone before it is marked. A process that
 * passes RLIMIT_CPU sends the signal to itself. */
SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, __u64 info, struct task_struct *task, int group, int result)
{
	struct kernel_kill *kill;

	if (signal != SIGKILL || info != SEND_SIG_PRIV)
		return 0;
	kill = bpf_map_lookup_elem(&kernel_kills, &(__u32){ 0 });
	if (!kill)
		return 0;
	kill->task = result == TRACE_SIGNAL_DELIVERED ? (__u64)task : 0;
	kill->sender = bpf_get_current_pid_tgid();
	if (kill->task && BPF_CORE_READ(task, tgid) != kill->sender >> 32)
		excuse(task, true);
	return 0;
}

static __always_inline bool is_kernel_address(const void *pointer)
{
	return (__s64)pointer < 0;
}

/* Whether all fields are as the killer has them once it has chosen a victim. */
static __always_inline bool is_oom_control(struct oom_control *control)
{
	struct task_struct *chosen = BPF_CORE_READ(control, chosen);
	struct signal_struct *process = BPF_CORE_READ(chosen, signal);
	struct mem_cgroup *memcg = BPF_CORE_READ(control, memcg);
	struct cgroup *cgroup = BPF_CORE_READ(memcg, css.cgroup);
	void *zones = BPF_CORE_READ(control, zonelist);
	__u32 cause = BPF_CORE_READ(control, constraint);
	int order = BPF_CORE_READ(control, order);

	if (!process || BPF_CORE_READ(chosen, group_leader, signal) != process ||
	    (__s64)BPF_CORE_READ(control, totalpages) <= 0 || !BPF_CORE_READ(control, gfp_mask) ||
	    order < -1 || order > LARGEST_ORDER)
		return false;
	if (!memcg)
		return cause < OOM_CGROUP && is_kernel_address(zones);
	return cause == OOM_CGROUP && !zones && cgroup &&
	       BPF_CORE_READ(cgroup, self.cgroup) == cgroup;
}

struct search {
	void *start;
	struct oom_control *found;
};

static long search_control(__u32 word, struct search *search)
{
	struct oom_control *control = search->start + word * sizeof(__u64);

	if (!is_oom_control(control))
		return 0;
	search->found = control;
	return 1;
}

/* No tracepoint says which limit was hit, and usage is no proof, as the victims of a group free
 * memory while the rest are killed. The killer's own description of its task is on the stack, a few
 * frames above the tracepoint's `arguments`. */
static __always_inline void find_limit(struct mark_record *record, void *arguments)
{
	struct search search = {};
	struct mem_cgroup *memcg;
	struct cgroup *cgroup;

	/* Read by a helper, the address is a plain number. */
	bpf_probe_read_kernel(&search.start, sizeof(search.start), &arguments);
	bpf_loop(SEARCHED_WORDS, search_control, &search, 0);
	struct oom_control *control = search.found;

	record->oom.cause = control ? BPF_CORE_READ(control, constraint) : OOM_UNKNOWN;
	if (record->oom.cause != OOM_CGROUP)
		return;
	memcg = BPF_CORE_READ(control, memcg);
	cgroup = BPF_CORE_READ(memcg, css.cgroup);
	record->oom.pages = BPF_CORE_READ(memcg, memory.max);
	if (BPF_CORE_READ(cgroup, root, hierarchy_id))
		record->oom.cause = OOM_CGROUP_V1;
	else
		record->oom.cgroup = BPF_CORE_READ(cgroup, kn, id);
}

/* `victim` is a pid or a task, depending on the kernel. */
SEC("raw_tp/mark_victim")
int BPF_PROG(on_victim, __u64 victim)
{
	struct kernel_kill *kill = bpf_map_lookup_elem(&kernel_kills, &(__u32){ 0 });
	struct mark_record record = { .kind = RECORD_OOM_KILL };
	struct task_struct *task;

	if (!kill || !kill->task || kill->sender != bpf_get_current_pid_tgid())
		return 0;
	task = (void *)kill->task; /* NOLINT(performance-no-int-to-ptr) */
	if (victim != kill->task && victim != BPF_CORE_READ(task, pid))
		return 0;
	kill->task = 0;
	excuse(task, false);
	describe_process(&record, task);
	find_limit(&record, ctx);
	send(&record, RECORD_SIZE(oom), record.oom.cgroup << 3 | record.oom.cause);
	return 0;
}
