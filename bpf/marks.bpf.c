/* Reports the events from which marks are made. This file has the ends of processes, and of the
 * cgroups that they leave empty. */
#include "execs.h"
#include "limit_sweep.h"
#include "oom_kills.h"

#define SIGNAL_BITS 0x7f
/* systemd gives the rest of a service 90 s to stop. */
#define CLEANUP_NS (120 * NS_PER_SECOND)

/* The exit that will have ended a cgroup's run, if no other follows. */
struct last_exit {
	__u64 began_ns; /* of the oldest process that has exited */
	__u64 started_ns, ended_ns;
	__u32 pid, status;
	char process[16];
};

/* By cgroup, since it was last empty. The task that runs as a cgroup is emptied may be any. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct last_exit);
} last_exits SEC(".maps");

/* The processes with several threads whose signal has been reported. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct process_key);
	__type(value, bool);
} ended SEC(".maps");

/* Several threads may find that none is left alive. */
static __always_inline bool is_first_report(struct task_struct *task, struct process_key *key)
{
	if (task->pid == task->tgid && task->signal->nr_threads == 1)
		return !bpf_map_lookup_elem(&ended, key);
	return bpf_map_update_elem(&ended, key, &(bool){ true }, BPF_NOEXIST) != -EEXIST;
}

static __always_inline void report_signal(struct task_struct *task, __u32 signal)
{
	struct mark_record record = { .kind = RECORD_SIGNAL, .end.status = signal };
	struct process_key key = key_of(task);

	if ((signal == SIGKILL && bpf_map_lookup_elem(&excused, &key)) ||
	    !is_first_report(task, &key))
		return;
	describe_process(&record, task);
	send(&record, RECORD_SIZE(end), signal);
}

/* Once a service's main process has ended, its workers are stopped. They are not why it ended. */
static __always_inline bool is_cleanup(const struct last_exit *exit, const struct last_exit *last)
{
	struct process_key key = { exit->pid, exit->started_ns };
	const bool *left_over;

	if (exit->started_ns <= last->started_ns || exit->ended_ns > last->ended_ns + CLEANUP_NS)
		return false;
	if (exit->status != SIGKILL)
		return last->status && (!exit->status || is_routine_signal(exit->status));
	left_over = bpf_map_lookup_elem(&excused, &key);
	return left_over ? *left_over : last->status != 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct last_exit exit = {}, *last;
	__u64 cgroup;
	__u32 signal;

	if (task->signal->live.counter || task->flags & PF_KTHREAD)
		return 0;
	exit.began_ns = exit.started_ns = task->group_leader->start_time;
	exit.ended_ns = bpf_ktime_get_ns();
	exit.pid = task->tgid;
	exit.status = task->signal->group_exit_code ?: task->exit_code;
	BPF_CORE_READ_STR_INTO(&exit.process, task, group_leader, comm);
	cgroup = task->cgroups->dfl_cgrp->kn->id;
	last = bpf_map_lookup_elem(&last_exits, &cgroup);
	if (last) {
		exit.began_ns = lesser(exit.began_ns, last->began_ns);
		if (!is_cleanup(&exit, last))
			*last = exit;
	} else {
		bpf_map_update_elem(&last_exits, &cgroup, &exit, BPF_NOEXIST);
	}
	signal = exit.status & SIGNAL_BITS;
	if (signal && !is_routine_signal(signal))
		report_signal(task, signal);
	return 0;
}

/* The kernel tells of a cgroup, and then of each ancestor that changes with it, all under
 * css_set_lock. These say which may come next, and what emptied the first. */
static __u64 next_emptied;
static struct last_exit cause;

SEC("tp_btf/cgroup_notify_populated")
int BPF_PROG(on_populated, struct cgroup *cgroup, const char *path, int populated)
{
	struct mark_record record = { .cgroup = cgroup->kn->id, .kind = RECORD_POPULATED };
	struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
	__u64 id = record.cgroup;
	const struct last_exit *last;

	if (!is_v2(cgroup))
		return 0;
	if (populated) {
		next_emptied = 0;
		send(&record, RECORD_SIZE(process), 0);
		return 0;
	}
	last = bpf_map_lookup_elem(&last_exits, &id);
	if (id == next_emptied && (!last || last->ended_ns < cause.ended_ns))
		record.end.below = true;
	else if (last)
		cause = *last;
	else
		cause = (struct last_exit){};
	if (last)
		bpf_map_delete_elem(&last_exits, &id);
	next_emptied = BPF_CORE_READ(parent, cgroup, kn, id);
	record.kind = RECORD_EMPTIED;
	record.pid = cause.pid;
	record.end.began_ns = cause.began_ns;
	record.end.status = cause.status;
	__builtin_memcpy(record.process, cause.process, sizeof(record.process));
	send(&record, RECORD_SIZE(end), cause.status != 0);
	return 0;
}
