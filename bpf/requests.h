/* Follows block IO from whoever caused it to the disk that did it.
 *
 * The owner is known when a bio is queued, and noted by the bio's address. When the disk has
 * finished the request, its work goes to that owner. A stacked device queues a new bio for the disk
 * below, so only that disk is filled. */
#pragma once

#include "descriptors.h"
#include "fillers.h"
#include "io_limits.h"
#include "io_tallies.h"

#define DIRTIER_BITS 14
#define OWN_BIOS 8
#define BIOS_PER_CHANGE 64
#define MINOR_BITS 20
#define S_IFBLK 0060000

/* Work is counted in blocks. A request costs some on top of its size, and one without data, such as
 * a flush or a discard, has a fixed price. */
#define WORK_BLOCK_BITS 12
#define WORK_OF_REQUEST 8
#define WORK_WITHOUT_DATA 64

#define LARGE_BIO_SIZE (64 << 10)

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1

/* Without it the verifier removes all of this, and the programs below are not loaded. */
const volatile bool divide_disks;

/* Who dirtied a file's pages. `check` is a sum of the file and the owner, so that a torn entry is
 * not believed. */
struct dirtier {
	__u64 check;
	struct filler owner;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << DIRTIER_BITS);
	__type(key, __u32);
	__type(value, struct dirtier);
} dirtiers SEC(".maps");

/* The disk that has the pages of a file system or a block device. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_DISKS);
	__type(key, __u32);
	__type(value, __u32);
} volumes SEC(".maps");

/* Only a task that has done block IO has this. */
struct task_io {
	__u64 bios[OWN_BIOS]; /* the latest, by their number */
	__u32 n_bios;
	__u32 device; /* of the last */
	/* The task's counts at its last bio or wait. */
	__u64 read_bytes, write_bytes;
	int n_dirtied;
	/* Set as the kernel considers a pause for its dirty pages: an inode of that device, and the
	 * task's switches. */
	__u64 paused_on, paused_at;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_io);
} task_ios SEC(".maps");

/* The disk that the kernel's threads last wrote to, and when they turned to it from another, or
 * 0. */
__u32 written_device;
__u64 written_device_since;

/* Requests whose note or disk found no room. */
__u64 n_unowned_requests;

/* NOLINTBEGIN(performance-no-int-to-ptr) */
/* The directions in which the task has submitted bios since the last call. The kernel counts them
 * before a limit holds them, but counts dirtied pages as writes too. */
static __always_inline __u32 take_submissions(const struct task_struct *task, struct task_io *io)
{
	__u32 directions = 0;

	if (!block_layout.has_limits || !bpf_core_field_exists(task->ioac.read_bytes))
		return 0;
	if (io->read_bytes != task->ioac.read_bytes)
		directions = READS;
	if (io->write_bytes != task->ioac.write_bytes && io->n_dirtied == task->nr_dirtied)
		directions |= WRITES;
	io->read_bytes = task->ioac.read_bytes;
	io->write_bytes = task->ioac.write_bytes;
	io->n_dirtied = task->nr_dirtied;
	return directions;
}

static __always_inline __u32 work_of(__u32 operation, __u32 size)
{
	return size && operation <= REQ_OP_WRITE ? WORK_OF_REQUEST + (size >> WORK_BLOCK_BITS)
						 : WORK_WITHOUT_DATA;
}

static __always_inline __u32 device_of(const struct gendisk *disk)
{
	return BPF_CORE_READ(disk, major) << MINOR_BITS | BPF_CORE_READ(disk, first_minor);
}

static __always_inline bool is_block_device(const struct inode *inode)
{
	return (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK;
}

static __always_inline __u32 volume_of(const struct inode *inode)
{
	return is_block_device(inode) ? BPF_CORE_READ(inode, i_rdev)
				      : BPF_CORE_READ(inode, i_sb, s_dev);
}

static __always_inline __u32 device_under(__u32 volume, __u32 otherwise)
{
	const __u32 *device = bpf_map_lookup_elem(&volumes, &volume);

	return device ? *device : otherwise;
}

/* A kernel thread works for others. */
static __always_inline struct filler filler_of(const struct task_struct *task)
{
	const struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	const struct cgroup_subsys_state *parent = cgroup->self.parent;

	if (task->flags & PF_KTHREAD)
		return (struct filler){ KEY_UNKNOWN };
	return (struct filler){ cgroup->kn->id, parent ? parent->cgroup->kn->id : 0 };
}

static __always_inline struct dirtier *dirtier_for(__u64 mapping)
{
	return bpf_map_lookup_elem(&dirtiers, &(__u32){ hash_bits(mapping, DIRTIER_BITS) });
}

static __always_inline __u64 check_of(__u64 mapping, struct filler owner)
{
	return mapping + (owner.key << 20) + (owner.parent << 40);
}

static __always_inline struct filler dirtier_of(__u64 mapping)
{
	const volatile struct dirtier *dirtier = dirtier_for(mapping);
	struct filler owner;

	if (dirtier) {
		owner = (struct filler){ dirtier->owner.key, dirtier->owner.parent };
		if (owner.key && dirtier->check == check_of(mapping, owner))
			return owner;
	}
	return (struct filler){ KEY_UNKNOWN };
}

/* A file whose dirty pages are of several cgroups has no owner until it is clean. */
SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirty_folio, struct folio *folio, struct address_space *space)
{
	struct filler owner = filler_of(bpf_get_current_task_btf());
	__u64 mapping = (__u64)BPF_CORE_READ(folio, mapping);
	struct dirtier *dirtier = dirtier_for(mapping);

	if (!dirtier || dirtier->check == check_of(mapping, owner))
		return 0;
	if (dirtier->check == check_of(mapping, dirtier->owner) && has_dirty_pages((void *)mapping))
		owner = (struct filler){ KEY_UNKNOWN };
	*dirtier = (struct dirtier){ check_of(mapping, owner), owner };
	return 0;
}

/* Only its first argument is the same in all kernels. */
SEC("tp_btf/balance_dirty_pages")
int BPF_PROG(on_dirty_pause, struct bdi_writeback *writeback)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_io *io =
		bpf_task_storage_get(&task_ios, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct list_head *lists[] = { &writeback->b_dirty, &writeback->b_io,
				      &writeback->b_more_io };

	if (!io)
		return 0;
	io->paused_on = 0;
	io->paused_at = task->nvcsw + 1;
#pragma unroll
	for (__u32 i = 0; i < sizeof(lists) / sizeof(*lists); i++) {
		__u64 first = word_at((__u64)lists[i]);

		if (word_at(first) != first)
			io->paused_on = first - bpf_core_field_offset(struct inode, i_io_list);
	}
	return 0;
}

/* Takes the owner from the io controller, which may be enabled only for an ancestor. */
__noinline int ask_controller(struct filler *owner, __u64 group)
{
	struct cgroup *cgroup = cgroup_of_group(group);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	if (owner && id)
		*owner = (struct filler){ BPF_CORE_READ(cgroup, nr_descendants)
						  ? id | KEY_DESCENDANTS
						  : id,
					  BPF_CORE_READ(cgroup, self.parent, cgroup, kn, id) };
	return 0;
}

/* Adds what the bio's first page tells, if that is of the page cache or of swap. */
__noinline int look_at_page(struct bio_note *note, __u64 page, __u32 size, bool writes,
			    bool is_stacked)
{
	struct folio *folio = folio_of(page);
	__u64 flags = flags_of(folio);
	struct address_space *mapping;
	__u32 volume, known;

	if (!note || !(writes ? flags & PAGE_FLAG(writeback) : is_being_read(flags)))
		return 0;
	mapping = BPF_CORE_READ(folio, mapping);
	if (writes)
		note->owner = dirtier_of((__u64)mapping);
	else
		note->reads_evicted = was_evicted(folio, flags, size >> block_layout.page_bits);
	if (flags & PAGE_FLAG(swapbacked))
		return 0;
	volume = volume_of(BPF_CORE_READ(mapping, host));
	known = device_under(volume, 0);
	/* A disk replaces the volume above it, but those of an array must not do so at each bio. */
	if (!known || (known != note->device && !is_stacked &&
		       (known == volume || bpf_get_prandom_u32() % BIOS_PER_CHANGE == 0)))
		bpf_map_update_elem(&volumes, &volume, &(__u32){ note->device }, BPF_ANY);
	return 0;
}

static __always_inline void note_kernel_bio(const struct bio_note *note, __u64 group,
					    bool writes_to_disk)
{
	if (block_layout.has_limits && word_at(group + block_layout.group_parent))
		*release_of(group) = (struct release){ group, bpf_ktime_get_ns() };
	if (!writes_to_disk || written_device == note->device)
		return;
	if (written_device)
		written_device_since = bpf_ktime_get_ns();
	written_device = note->device;
}

static __always_inline void note_own_bio(struct task_struct *task, const struct bio_note *note)
{
	struct task_io *io =
		bpf_task_storage_get(&task_ios, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!io)
		return;
	io->bios[io->n_bios++ % OWN_BIOS] = note->bio;
	io->device = note->device;
	take_submissions(task, io);
}

/* Runs in the task that submits the bio, or in a kernel thread if io.max has held it. */
SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_bio, struct bio *bio)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct gendisk *disk = bio->bi_bdev->bd_disk;
	__u32 operation = bio->bi_opf & REQ_OP_MASK, size = bio->bi_iter.bi_size;
	bool is_stacked = !disk->queue->mq_ops;
	struct bio_note note = { word_at((__u64)ctx), filler_of(task),
				 disk->major << MINOR_BITS | disk->first_minor, task->pid };
	__u64 group = block_layout.has_groups ? word_at(note.bio + block_layout.bio_group) : 0;

	note.ending = ending_of(note.bio);
	if (size && operation <= REQ_OP_WRITE)
		look_at_page(&note, (__u64)BPF_CORE_READ(bio, bi_io_vec, bv_page), size,
			     operation == REQ_OP_WRITE, is_stacked);
	if (note.owner.key == KEY_UNKNOWN && group)
		ask_controller(&note.owner, group);
	if (is_stacked)
		note.device = device_under(bio->bi_bdev->bd_dev, note.device);
	if (size >= LARGE_BIO_SIZE && operation <= REQ_OP_WRITE)
		add_to_backlog(&note, work_of(operation, size));
	keep_note(&note);
	if (task->flags & PF_KTHREAD)
		note_kernel_bio(&note, group, operation == REQ_OP_WRITE && !is_stacked);
	else
		note_own_bio(task, &note);
	return 0;
}

/* A part of a bio that was split has no note, and points to the whole. */
static __always_inline const struct bio_note *note_of_part(__u64 bio)
{
	return note_of(bio) ?: note_of((__u64)BPF_CORE_READ((struct bio *)bio, bi_private));
}

/* Whose IO a request is, given the note of its first bio. What the kernel's threads do for nobody
 * in particular is the root's, as their CPU time is. Without the io controller, the kernel may
 * merge several cgroups' bios. */
static __always_inline __u64 payer_of(const struct request *request, const struct bio_note *first)
{
	__u64 bio = (__u64)BPF_CORE_READ(request, biotail);
	const struct bio_note *last = !first || first->bio == bio ? first : note_of_part(bio);

	if (!first || (last && last->owner.key != first->owner.key))
		return OWNER_NONE;
	return first->owner.key == KEY_UNKNOWN ? OWNER_ROOT : first->owner.key & ~KEY_DESCENDANTS;
}

/* A flush itself has no bio, but each request that asked for it then ends with no bytes. */
SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_end, struct request *request, int status, unsigned int size)
{
	__u64 bio = (__u64)BPF_CORE_READ(request, bio);
	__u32 operation = request->cmd_flags & REQ_OP_MASK;
	const struct bio_notes *notes = notes_for(bio);
	struct filler owner = { KEY_UNKNOWN };
	const struct bio_note *note;
	bool has_room = true;
	__u32 device;

	if (!bio || !notes)
		return 0;
	note = note_of_part(bio);
	if (note)
		owner = note->owner;
	/* Multipath passes a copy of each request on, which has a callback and no note. */
	if (size && operation <= REQ_OP_WRITE && (note || !BPF_CORE_READ(request, end_io)))
		has_room = count_io(request, payer_of(request, note), operation, size);
	device = note ? note->device : device_of(BPF_CORE_READ(request, q, disk));
	if ((device && !fill_disk(device, owner, work_of(operation, size))) || !has_room ||
	    (!note && notes->ways[1].displaced_another))
		__sync_fetch_and_add(&n_unowned_requests, 1);
	return 0;
}
/* NOLINTEND(performance-no-int-to-ptr) */
