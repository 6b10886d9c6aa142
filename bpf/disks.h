/* Finds what a task in iowait, or in a wait for a journal, is really waiting for, and charges the
 * time to that. The surest sign comes first: a bio of its own, the folio that it waits for, a pause
 * for its dirty pages, and the file of its system call. */
#pragma once

#include "calls.h"
#include "requests.h"

#define FS_REQUIRES_DEV 1
#define S_IFDIR 0040000
#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define ZFS_SUPER_MAGIC 0x2fc12fc1
#define STDERR_FILENO 2

/* A disk is taken for the only one if the kernel has written to no other for this long. */
#define ONLY_DISK_NS 60000000000

/* What a task is waiting for. */
struct io_target {
	enum reason reason;
	__u32 device;	  /* 0 if it is not known */
	__u32 directions; /* in which a limit may be holding it back */
};

struct disk_wait {
	struct fill_reading reading;
	struct io_limit limit;
	enum reason reason;
	bool is_asynchronous;
};

/* NOLINTBEGIN(performance-no-int-to-ptr) */
/* Whether the task's bio of this number is in flight. Only what is left of one that was split can
 * meet a limit again. */
__noinline int look_at_bio(struct io_target *target, const struct task_io *io, __u32 number,
			   __u32 tid)
{
	const struct bio_note *note;
	__u64 bio;

	if (!target || !io)
		return false;
	bio = io->bios[number % OWN_BIOS];
	note = open_note_of(bio);
	if (!note || note->tid != tid)
		return false;
	*target = (struct io_target){ note->reads_evicted ? REASON_MEMORY : REASON_DISK,
				      note->device };
	if (has_flag(bio, block_layout.bio_has_parts))
		target->directions = BPF_CORE_READ((struct bio *)bio, bi_opf) & 1 ? WRITES : READS;
	return true;
}

__noinline int look_at_own_bios(struct io_target *target, const struct task_io *io, __u32 tid)
{
#pragma unroll
	for (__u32 age = 1; age <= OWN_BIOS; age++)
		if (io && look_at_bio(target, io, io->n_bios - age, tid))
			return true;
	return false;
}

/* `last_device` is taken for a file system that hides its disk. */
__noinline int look_at_inode(struct io_target *target, __u64 address, __u32 last_device)
{
	const struct inode *inode = (void *)address;
	const struct super_block *system = BPF_CORE_READ(inode, i_sb);
	__u64 magic = BPF_CORE_READ(system, s_magic);
	__u32 volume = volume_of(inode);

	if (!target || !system)
		return 0;
	if (is_block_device(inode))
		target->device = device_under(volume, volume);
	else if (magic == OVERLAYFS_SUPER_MAGIC || magic == ZFS_SUPER_MAGIC)
		target->device = last_device;
	else if (BPF_CORE_READ(system, s_type, fs_flags) & FS_REQUIRES_DEV &&
		 magic != FUSE_SUPER_MAGIC)
		target->device =
			device_under(volume, device_of(BPF_CORE_READ(system, s_bdev, bd_disk)));
	else
		target->reason = REASON_OTHER;
	return 0;
}

/* Returns whether the task waits for a folio. */
__noinline int look_at_folio(struct io_target *target, __u64 task, __u64 registers)
{
	struct folio_wait wait = {};
	const struct folio *folio;
	__u64 flags;

	if (!target || !find_folio_wait(&wait, task, registers))
		return false;
	folio = (void *)wait.folio;
	flags = flags_of(folio);
	target->directions = is_being_read(flags) ? READS : WRITES;
	if (flags & PAGE_FLAG(swapbacked)) {
		target->reason =
			wait.for_writeback || is_being_read(flags) ? REASON_MEMORY : REASON_OTHER;
		return true;
	}
	look_at_inode(target, (__u64)BPF_CORE_READ(folio, mapping, host), 0);
	if (target->reason == REASON_DISK && is_being_read(flags) && was_evicted(folio, flags, 1))
		target->reason = REASON_MEMORY;
	return true;
}

/* The file that the task's system call is about, or 0. Of the calls that wait for a disk, those
 * that do not begin with a descriptor begin with an address, or with a number as small as exit's.
 */
static __always_inline __u64 inode_of_call(struct task_struct *task,
					   const struct pt_regs *registers)
{
	enum call_kind call = call_of(task, registers);
	__u64 fd = argument(task, registers, 0);
	const struct inode *inode;
	struct file *file;
	__u32 type;

	if (task->flags & PF_IO_WORKER || number_of_call(registers) >= MAX_CALLS || fd >> 31 ||
	    (fd <= STDERR_FILENO && call != CALL_READ && call != CALL_WRITE))
		return 0;
	file = file_of(task, fd);
	inode = BPF_CORE_READ(file, f_inode);
	type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	return type == S_IFREG || type == S_IFDIR || type == S_IFBLK ? (__u64)inode : 0;
}

static __always_inline void find_target(struct io_target *target, struct task_struct *task,
					const struct task_io *io, enum cause cause, __u64 now)
{
	const struct pt_regs *registers = registers_of(task);
	/* The switch that is being traced has been counted already. */
	bool may_be_paused = io && io->paused_at == task->nvcsw && cause == CAUSE_IOWAIT &&
			     task_state(task) & TASK_WAKEKILL;
	__u64 inode;

	if (cause == CAUSE_IOWAIT) {
		if (io && !may_be_paused && look_at_own_bios(target, io, task->pid))
			return;
		if (look_at_folio(target, address_of(task), address_of(registers)))
			return;
		target->directions = may_be_paused ? WRITES : READS | WRITES;
	}
	inode = may_be_paused && io->paused_on ? io->paused_on : inode_of_call(task, registers);
	if (inode)
		look_at_inode(target, inode, io ? io->device : 0);
	if (!target->device && (!written_device_since || now - written_device_since > ONLY_DISK_NS))
		target->device = written_device;
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* One that awaits asynchronous IO is blocked only while some of its own is in flight, or is held
 * back. `held` has the directions in which it was so until now. */
static __always_inline bool look_at_io(struct task_struct *task, struct disk_wait *wait,
				       enum cause cause, __u32 held, __u64 now)
{
	struct io_target target = { REASON_DISK };
	bool is_blocked = cause != CAUSE_AWAITED_IO;
	struct task_io *io;

	if (!divide_disks)
		return is_blocked;
	io = bpf_task_storage_get(&task_ios, task, NULL, 0);
	if (is_blocked)
		find_target(&target, task, io, cause, now);
	else if (io)
		is_blocked = look_at_own_bios(&target, io, task->pid);
	if (io && cause != CAUSE_JOURNAL)
		target.directions |= held | take_submissions(task, io);
	wait->limit.group = 0;
	if (target.reason != REASON_OTHER && target.directions &&
	    find_limit(&wait->limit, task, target.directions))
		is_blocked = true;
	wait->reason = target.reason;
	wait->is_asynchronous = cause == CAUSE_AWAITED_IO;
	if (is_blocked)
		read_fill(&wait->reading, target.device);
	return is_blocked;
}

/* Returns whether the task is blocked. It is going to sleep, or was asleep when the daemon began.
 */
static __always_inline bool disk_begin(struct task_struct *task, struct disk_wait *wait,
				       enum cause cause, __u64 now)
{
	return look_at_io(task, wait, cause, 0, now);
}

/* A sweep has charged the time until `now`. Returns whether the task is still blocked. */
static __always_inline bool disk_go_on(struct task_struct *task, struct disk_wait *wait,
				       enum cause cause, __u64 now)
{
	return look_at_io(task, wait, cause, wait->limit.group ? wait->limit.directions : 0, now);
}

/* As it is shown, so a limit's is the disk. */
static __always_inline enum reason disk_reason(const struct disk_wait *wait)
{
	return divide_disks && !wait->limit.group ? wait->reason : REASON_DISK;
}

/* While the cgroup is still at its limit, a faster disk would not have helped. Otherwise the limit
 * gets the time until it last let a bio go. */
__noinline int charge_disk_wait(const struct sink *sink, const struct disk_wait *wait, __u64 since,
				__u64 now)
{
	__u64 ns = now - since;

	if (!sink || !wait || !divide_disks)
		return 0;
	if (wait->limit.group) {
		struct io_limit limit = wait->limit;
		__u64 held = released_at(limit.group) - since;

		if (held > ns || is_held_back(&limit, limit.group))
			held = ns;
		charge_lost(sink, REASON_IO_MAX, wait->limit.key, held);
		ns -= held;
	}
	if (wait->reason == REASON_DISK)
		blame_fillers(sink, &wait->reading, since, ns);
	else
		charge_lost(sink, wait->reason, KEY_UNKNOWN, ns);
	return 0;
}

/* The task may be waiting for more events than it has IO. */
static __always_inline bool still_awaits_io(struct task_struct *task, const struct disk_wait *wait)
{
	const struct task_io *io = bpf_task_storage_get(&task_ios, task, NULL, 0);
	struct io_target target = {};

	return wait->limit.group || (io && look_at_own_bios(&target, io, task->pid));
}

/* Charges the time from `since` to `now`, and changes nothing: a sweep may discard the result. If
 * `is_unsure`, a sweep may have overwritten `wait`. */
static __always_inline void disk_charge(const struct sink *sink, struct task_struct *task,
					const struct disk_wait *wait, bool is_unsure, __u64 since,
					__u64 now)
{
	if (!divide_disks || is_unsure)
		charge_lost(sink, REASON_DISK, KEY_UNKNOWN, now - since);
	else if (!wait->is_asynchronous || !sink->is_sweep || still_awaits_io(task, wait))
		charge_disk_wait(sink, wait, since, now);
}
