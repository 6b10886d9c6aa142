/* Who has filled each disk, and by how much work.
 *
 * As in holders.h, a disk has a few slots with running totals. A waiter copies them, and the
 * differences are the split. But requests end on many CPUs at once, and no lock is held. So all
 * that a request writes is one atomic addition, and only a newcomer takes a lock, or gives up. */
#pragma once

#include "bio_notes.h"
#include "cells.h"
#include "holders.h"

#define MAX_DISKS 1024
#define FILLERS 32
#define FILLER_HINT_BITS 7
/* Work counts as recent by half as much after 2^30 ns, and after as many newcomers as slots. */
#define HALF_LIFE_BITS 30
#define BACKLOG_BITS 3
#define BACKLOGS (1 << BACKLOG_BITS)
#define SHARE_BITS 24

enum {
	UNKNOWN_FILLER,
	OTHER_FILLER, /* a newcomer that came at the same moment as another */
	FIRST_NAMED_FILLER
};

struct filler_past {
	__u64 parent, arrived_at;
	__u64 former_parent;
	/* Readings of the total: when the owner came, and when the first of those before it came
	 * that all had `former_parent`. */
	__u32 on_arrival, on_family_arrival;
	__u32 forgotten; /* the part of the total that is not recent */
};

/* An owner's latest large bio. Those end so rarely that a wait may see none of them end, though it
 * is behind them, or pays for them at a disk that limits its bandwidth. */
struct backlog {
	__u64 bio, key;
	__u64 since; /* from when the owner has always had one in flight */
	__u64 work;
};

struct disk {
	__u64 keys[FILLERS];
	__u8 hints[1 << FILLER_HINT_BITS];
	__u64 is_admitting, n_admitted, admitted_at;
	struct filler_past pasts[FILLERS];
	struct backlog backlogs[BACKLOGS]; /* by a hash of the key */
	__u32 filled[FILLERS];		   /* they wrap around */
};

/* By device number. The kernel uses those again, so none is removed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_DISKS);
	__type(key, __u32);
	__type(value, struct disk);
} disks SEC(".maps");

static struct disk unused_disk;

static __always_inline struct disk *disk_of(__u32 device)
{
	return bpf_map_lookup_elem(&disks, &device);
}

static __always_inline __u32 filler_hint(__u64 key)
{
	return hash_bits(key, FILLER_HINT_BITS) % (1 << FILLER_HINT_BITS);
}

/* An unused slot, or else that of the owner with the least recent work. */
__noinline int idlest_filler(struct disk *disk, __u64 now)
{
	__u64 least = ~0ULL >> 1, halvings;

	if (!disk)
		return 0;
	halvings = lesser((now >> HALF_LIFE_BITS) - (disk->admitted_at >> HALF_LIFE_BITS), 32) +
		   (++disk->n_admitted % FILLERS == 0);
	disk->admitted_at = now;
	for (__u32 i = FIRST_NAMED_FILLER; i < FILLERS; i++) {
		__u32 total = disk->filled[i];
		__u64 recent = (__u64)(total - disk->pasts[i].forgotten) >> halvings;
		__u64 rank = (recent + is_less(0, disk->keys[i])) * FILLERS + i;

		disk->pasts[i].forgotten = total - recent;
		least += is_less(rank, least) * (rank - least);
	}
	return (int)(least % FILLERS);
}

/* Returns the filler's slot, which may have been another's until now. */
__noinline int admit_filler(struct disk *disk, __u64 key, __u64 parent)
{
	struct filler_past *past;
	__u32 slot;

	if (!disk)
		return OTHER_FILLER;
	for (slot = FIRST_NAMED_FILLER; slot < FILLERS; slot++)
		if (disk->keys[slot] == key)
			return disk->hints[filler_hint(key)] = slot;
	if (__sync_lock_test_and_set(&disk->is_admitting, true))
		return OTHER_FILLER;
	slot = (__u32)idlest_filler(disk, bpf_ktime_get_ns()) % FILLERS;
	past = &disk->pasts[slot];
	if (past->former_parent != past->parent)
		past->on_family_arrival = past->on_arrival;
	past->former_parent = past->parent;
	past->parent = parent;
	past->arrived_at = disk->admitted_at;
	past->on_arrival = past->forgotten = disk->filled[slot];
	__sync_lock_test_and_set(&disk->keys[slot], key);
	disk->hints[filler_hint(key)] = slot;
	__sync_lock_test_and_set(&disk->is_admitting, false);
	return (int)slot;
}

/* Returns whether there was room for the disk. */
static __always_inline bool fill_disk(__u32 device, struct filler filler, __u32 work)
{
	struct disk *disk = disk_of(device);
	__u32 slot = UNKNOWN_FILLER;

	if (!disk) {
		bpf_map_update_elem(&disks, &device, &unused_disk, BPF_NOEXIST);
		disk = disk_of(device);
	}
	if (!disk)
		return false;
	if (filler.key != KEY_UNKNOWN) {
		slot = disk->hints[filler_hint(filler.key)] % FILLERS;
		if (disk->keys[slot] != filler.key)
			slot = (__u32)admit_filler(disk, filler.key, filler.parent) % FILLERS;
	}
	__sync_fetch_and_add(&disk->filled[slot], work);
	return true;
}

static __always_inline bool is_open(const struct backlog *backlog)
{
	const struct bio_note *note = open_note_of(backlog->bio);

	return note && note->owner.key == backlog->key;
}

/* Must come before the bio's note is kept. */
__noinline int add_to_backlog(const struct bio_note *note, __u32 work)
{
	struct disk *disk = note ? disk_of(note->device) : NULL;
	struct backlog *backlog;

	if (!disk)
		return 0;
	backlog = &disk->backlogs[hash_bits(note->owner.key, BACKLOG_BITS) % BACKLOGS];
	if (backlog->key != note->owner.key || !is_open(backlog))
		backlog->since = bpf_ktime_get_ns();
	backlog->key = note->owner.key;
	backlog->work = work;
	backlog->bio = note->bio;
	return 0;
}

/* A waiter's copy of one disk's totals. */
struct fill_reading {
	__u32 filled[FILLERS];
	__u32 device; /* 0 if it is not known */
};

static __always_inline void read_fill(struct fill_reading *reading, __u32 device)
{
	const struct disk *disk = disk_of(device);

	reading->device = device;
	if (!disk)
		disk = &unused_disk;
#pragma unroll
	for (__u32 i = 0; i < FILLERS; i++)
		reading->filled[i] = *(const volatile __u32 *)&disk->filled[i];
}

/* A wait that is being divided. */
struct division {
	struct sink sink;
	__u64 read_at;
	__u64 ns, work; /* that have no culprit yet */
};

/* The totals go on growing meanwhile, so `work` may be more than is left. */
static __always_inline void blame_work(struct division *division, __u64 key, __u64 work)
{
	__u64 share, ns;

	work = lesser(work, division->work);
	if (!work)
		return;
	share = (work << SHARE_BITS) / division->work;
	ns = (division->ns >> SHARE_BITS) * share +
	     (division->ns % (1 << SHARE_BITS) * share >> SHARE_BITS);
	division->ns -= ns;
	division->work -= work;
	charge_lost(&division->sink, REASON_DISK, key, ns);
}

/* Blames those who have had one slot since its total was `before`. */
__noinline int blame_filler(struct division *division, const struct disk *disk, __u32 slot,
			    __u32 before)
{
	const struct filler_past *past;
	__u32 total, own;
	__u64 key;

	if (!division || !disk || slot >= FILLERS)
		return 0;
	past = &disk->pasts[slot];
	total = *(const volatile __u32 *)&disk->filled[slot];
	key = slot == UNKNOWN_FILLER ? KEY_UNKNOWN : disk->keys[slot] ?: KEY_OTHER;
	own = total - before;
	if (past->arrived_at > division->read_at && total - past->on_arrival < own) {
		__u32 former = past->on_arrival - before;
		__u32 family = past->former_parent
				       ? lesser(past->on_arrival - past->on_family_arrival, former)
				       : 0;

		blame_work(division, KEY_OTHER, former - family);
		blame_work(division, past->former_parent | KEY_DESCENDANTS, family);
		own -= former;
	}
	blame_work(division, key, own);
	return 0;
}

/* Returns whether the backlog has lasted through the wait, and then adds its work. */
__noinline int count_backlog(struct division *division, struct backlog *backlog)
{
	__u64 bio;

	if (!division || !backlog || backlog->since > division->read_at)
		return false;
	bio = backlog->bio;
	if (!is_open(backlog)) {
		/* So that no later wait has to look. */
		__sync_val_compare_and_swap(&backlog->bio, bio, 0);
		return false;
	}
	division->work += backlog->work;
	return true;
}

__noinline int blame_backlogs(struct division *division, struct disk *disk, __u32 lasting)
{
	for (__u32 i = 0; division && disk && i < BACKLOGS; i++)
		if (lasting >> i & 1)
			blame_work(division, disk->backlogs[i].key, disk->backlogs[i].work);
	return 0;
}

__noinline int count_backlogs(struct division *division, struct disk *disk)
{
	int lasting = 0;

	for (int i = 0; disk && i < BACKLOGS; i++)
		if (disk->backlogs[i].bio)
			lasting |= count_backlog(division, &disk->backlogs[i]) << i;
	return lasting;
}

/* Divides `ns` by the work that the disk has finished since the reading, and by its backlogs. If a
 * sweep finds that it has finished none, it has stalled, and that has no culprit. */
__noinline int blame_fillers(const struct sink *sink, const struct fill_reading *reading,
			     __u64 read_at, __u64 ns)
{
	struct division division = { .read_at = read_at, .ns = ns };
	struct disk *disk;
	__u32 lasting;

	if (!sink || !reading)
		return 0;
	division.sink = *sink;
	disk = disk_of(reading->device);
	if (disk) {
#pragma unroll
		for (__u32 i = 0; i < FILLERS; i++) {
			division.work += disk->filled[i] - reading->filled[i];
			/* Or clang would keep the terms on the stack, which has no room. */
			barrier();
		}
		lasting = division.work || !sink->is_sweep ? count_backlogs(&division, disk) : 0;
		if (lasting)
			blame_backlogs(&division, disk, lasting);
#pragma unroll
		for (__u32 i = 0; i < FILLERS; i++)
			if (disk->filled[i] != reading->filled[i])
				blame_filler(&division, disk, i, reading->filled[i]);
	}
	if (division.ns)
		charge_lost(sink, REASON_DISK, KEY_UNKNOWN, division.ns);
	return 0;
}
