/* Reports which file a cgroup executes by each path, the first time and whenever that changes. */
#pragma once

#include "mark_ring.h"

#define NAME_WORDS 8
#define NS_PER_SECOND 1000000000ULL

/* The version of the file, by a hash of the cgroup, the root directory and the path. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u64);
} reported SEC(".maps");

/* `words` is a text that is padded with zeros. */
static __always_inline __u64 hash_text(__u64 hash, const __u64 *words, __u32 count)
{
	for (__u32 i = 0; i < count && words[i]; i++)
		hash = hash_mix(hash, words[i]);
	return hash;
}

/* The fields have been renamed in Linux 6.6, 6.7 and 6.11. */
#define TIME_OF(inode, time)                                                       \
	({                                                                         \
		struct inode___old *old = (void *)(inode);                         \
		__u64 ns;                                                          \
		if (bpf_core_field_exists((inode)->time##_sec))                    \
			ns = BPF_CORE_READ(inode, time##_sec) * NS_PER_SECOND +    \
			     BPF_CORE_READ(inode, time##_nsec) % (1U << 30);       \
		else if (bpf_core_field_exists(old->time))                         \
			ns = BPF_CORE_READ(old, time.tv_sec) * NS_PER_SECOND +     \
			     BPF_CORE_READ(old, time.tv_nsec);                     \
		else                                                               \
			ns = BPF_CORE_READ(old, __##time.tv_sec) * NS_PER_SECOND + \
			     BPF_CORE_READ(old, __##time.tv_nsec);                 \
		ns;                                                                \
	})

/* The device and the inode's number are left out, as they differ between the mounts of one image,
 * and on some file systems from one lookup to the next. */
static __always_inline __u64 version_of(struct inode *inode)
{
	return hash_mix(hash_mix(seed, BPF_CORE_READ(inode, i_size)), TIME_OF(inode, i_mtime));
}

static __always_inline __u32 root_of(struct task_struct *task)
{
	struct inode *inode = BPF_CORE_READ(task, fs, root.dentry, d_inode);

	return hash_mix(hash_mix(seed, BPF_CORE_READ(inode, i_sb, s_dev)),
			BPF_CORE_READ(inode, i_ino));
}

static __always_inline void describe_file(struct mark_record *record, struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 name[NAME_WORDS] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	record->program.name = hash_text(seed, name, NAME_WORDS);
	record->program.changed_ns = TIME_OF(inode, i_ctime);
}

/* Of a script, both the file and the path are the interpreter's by now. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct mark_record record = { .kind = RECORD_EXEC };
	struct file *file = BPF_CORE_READ(program, file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 size, key, version = version_of(inode);
	const __u64 *known;
	enum delivery delivery;

	size = bpf_probe_read_kernel_str(record.program.path, PROGRAM_PATH_SIZE, program->interp);
	/* A file without a link, such as a memfd, is made anew for each run. */
	if (size > PROGRAM_PATH_SIZE || !BPF_CORE_READ(inode, i_nlink))
		return 0;
	record.program.root = root_of(task);
	key = hash_mix(hash_mix(seed, task->cgroups->dfl_cgrp->kn->id), record.program.root);
	key = hash_text(key, (__u64 *)record.program.path, PROGRAM_PATH_SIZE / sizeof(__u64));
	known = bpf_map_lookup_elem(&reported, &key);
	if (known && *known == version)
		return 0;
	record.program.version = version;
	if (known)
		record.program.replaced = true;
	describe_process(&record, task);
	describe_file(&record, file);
	/* Or else clang checks one copy of the size and passes another. */
	barrier_var(size);
	delivery = send(&record, RECORD_SIZE(program.root) + lesser(size, PROGRAM_PATH_SIZE),
			record.program.replaced);
	if (delivery == SENT || (delivery == COUNTED && record.program.replaced))
		bpf_map_update_elem(&reported, &key, &version, BPF_ANY);
	return 0;
}

SEC("iter/task")
int list_programs(struct bpf_iter__task *context)
{
	struct mark_record record = { .kind = RECORD_RUNNING };
	struct task_struct *task = context->task;
	struct file *file;

	if (!task || task->pid != task->tgid)
		return 0;
	file = BPF_CORE_READ(task, mm, exe_file);
	if (!file)
		return 0;
	describe_process(&record, task);
	describe_file(&record, file);
	record.time_ns = task->start_time;
	record.program.root = root_of(task);
	record.program.version = version_of(BPF_CORE_READ(file, f_inode));
	bpf_seq_write(context->meta->seq, &record, RECORD_SIZE(program.root));
	return 0;
}
