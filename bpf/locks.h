/* Tells a mutex from an idle pool, and finds who holds a file's lock. */
#pragma once

#include "notes.h"
#include "obstacle.h"

#define F_SETLKW 7
#define F_SETLKW64 14
#define F_OFD_SETLKW 38

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_LOCK_PI2 13
#define FUTEX_PRIVATE_FLAG 128
#define FUTEX_COMMAND 127
#define FUTEX_WAITERS 0x80000000
#define GLIBC_CONTENDED 2
#define MUSL_CONTENDED 0x80000010
#define PID_MAX_LIMIT (1 << 22)

#define XA_SLOTS 64
#define XA_LEVELS 4
#define MAX_FILE_LOCKS 32
#define MAX_SEARCHED_FDS 256

/* How glibc's pthread_mutex_t begins in a 64-bit program. */
struct glibc_mutex {
	__u32 lock, count, owner, users, kind;
};

/* Other code waits for the same values, such as musl's condition variables. So the word must lie in
 * what looks like a mutex that is held. */
static __always_inline bool is_glibc_mutex(__u64 address)
{
	struct glibc_mutex mutex;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return !bpf_probe_read_user(&mutex, sizeof(mutex), (void *)address) &&
	       mutex.owner - 1 < PID_MAX_LIMIT && mutex.users - 1 < 0xffff &&
	       mutex.count < 0x10000 && mutex.kind < 0x400;
}

/* Condition variables, semaphores, and the locks of Java, Go and Rust all wait as an idle pool
 * does. Only the current task's memory can be read. */
static __always_inline bool is_mutex(__u64 address, __u32 operation, __u32 value, bool is_current)
{
	__u32 command = operation & FUTEX_COMMAND;

	if (command != FUTEX_WAIT)
		return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
	return value == MUSL_CONTENDED ||
	       (is_current && (value == GLIBC_CONTENDED || value & FUTEX_WAITERS) &&
		is_glibc_mutex(address));
}

/* A process's threads share a cgroup, unless it is in a threaded subtree. */
static __always_inline __u64 cgroup_of_process(const struct task_struct *task)
{
	const struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	__u64 id = cgroup->kn->id;

	return cgroup->dom_cgrp->kn->id == id && !cgroup->nr_threaded_children ? id : KEY_UNKNOWN;
}

/* NULL if the task is gone. */
static __always_inline struct task_struct *task_with(const struct pid *pid)
{
	void *link = BPF_CORE_READ(pid, tasks[0].first);

	return link ? link - bpf_core_field_offset(struct task_struct, pid_links) : NULL;
}

/* Looks a pid up in the host's namespace. Linux 6.1 has no function for that. */
static __always_inline struct task_struct *task_numbered(__u32 number)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct pid_namespace *host = BPF_CORE_READ(current, thread_pid, numbers[0].ns);
	void *entry = BPF_CORE_READ(host, idr.idr_rt.xa_head);
	struct task_struct *task;

	/* The address of a node has 2 added to it. */
	for (__u32 level = 0; level < XA_LEVELS && (__u64)entry % 4 == 2; level++) {
		struct xa_node *node = entry - 2;
		__u32 slot = (number >> BPF_CORE_READ(node, shift) % 32) % XA_SLOTS;

		bpf_probe_read_kernel(&entry, sizeof(entry),
				      (void *)node + bpf_core_field_offset(struct xa_node, slots) +
					      slot * sizeof(entry));
	}
	task = task_with(entry);
	return BPF_CORE_READ(task, pid) == number ? task : NULL;
}

/* A lock can outlive the process that took it, whose pid is then used again. */
__noinline int has_open(__u64 task_address, __u64 file)
{
	struct task_struct *task = (void *)task_address; /* NOLINT(performance-no-int-to-ptr) */
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file **files = BPF_CORE_READ(table, fd);
	__u32 count = BPF_CORE_READ(table, max_fds);

	for (__u32 fd = 0; fd < MAX_SEARCHED_FDS && fd < count; fd++)
		if (word_at((__u64)(files + fd)) == file)
			return true;
	return false;
}

/* Linux 6.9 moved these fields into a member. */
#define LOCK_FIELD(lock, name) \
	(bpf_core_field_exists((lock)->fl_pid) ? &(lock)->fl_##name : &(lock)->c.flc_##name)

/* In a script's `exec 9>file; flock 9`, the process that takes the lock exits at once. */
static struct notes lock_takers;

static __always_inline __u64 id_of_lock(__u64 file, __u32 pid)
{
	return file + ((__u64)pid << 32);
}

/* Runs at flock_lock_inode. A network file system may get there in a thread of the kernel's. */
SEC("raw_tp")
int BPF_PROG(on_flock, struct inode *inode, struct file_lock *lock, int error)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 file;
	__u32 pid;

	bpf_probe_read_kernel(&pid, sizeof(pid), LOCK_FIELD(lock, pid));
	bpf_probe_read_kernel(&file, sizeof(file), LOCK_FIELD(lock, file));
	if (!error && pid == task->tgid)
		note_cgroup(&lock_takers, id_of_lock(file, pid), cgroup_at(task));
	return 0;
}

/* Sets `key` to the cgroup of a lock that someone waits for. If it has another, none is known. */
__noinline int add_holder(__u64 *key, __u64 address)
{
	struct file_lock *lock = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
	struct list_head *waiters = LOCK_FIELD(lock, blocked_requests);
	__u64 holder, owner, file;
	struct task_struct *task;
	__u32 pid;

	if (!key || BPF_CORE_READ(waiters, next) == waiters)
		return 0;
	bpf_probe_read_kernel(&pid, sizeof(pid), LOCK_FIELD(lock, pid));
	bpf_probe_read_kernel(&owner, sizeof(owner), LOCK_FIELD(lock, owner));
	bpf_probe_read_kernel(&file, sizeof(file), LOCK_FIELD(lock, file));
	task = task_numbered(pid);
	if (task && (owner == (__u64)BPF_CORE_READ(task, files) || has_open((__u64)task, file)))
		holder = cgroup_at(task);
	else
		holder = noted_cgroup(&lock_takers, id_of_lock(file, pid), KEY_UNKNOWN);
	*key = !*key || *key == holder ? holder : KEY_UNKNOWN;
	return 0;
}

/* Sets `key` to the holder of the file's lock. It is too slow for anything but a sweep. */
__noinline int find_holder(__u64 *key, __u64 address, enum cause cause)
{
	struct inode *inode = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
	struct file_lock_context *locks = BPF_CORE_READ(inode, i_flctx);
	struct list_head *head = cause == CAUSE_FLOCK ? &locks->flc_flock : &locks->flc_posix;
	struct list_head *link = BPF_CORE_READ(head, next);
	__u64 offset = bpf_core_field_exists(struct file_lock, fl_list)
			       ? bpf_core_field_offset(struct file_lock, fl_list)
			       : bpf_core_field_offset(struct file_lock, c.flc_list);

	if (!key)
		return 0;
	*key = 0;
	for (__u32 i = 0; i < MAX_FILE_LOCKS && link && link != head; i++) {
		add_holder(key, (__u64)link - offset);
		link = BPF_CORE_READ(link, next);
	}
	if (!*key || link != head)
		*key = KEY_UNKNOWN;
	return 0;
}
