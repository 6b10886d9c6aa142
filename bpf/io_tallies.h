/* Counts each cgroup's block IO as disks finish it, in the units of /proc/diskstats. */
#pragma once

#include "common.h"

#include "cgprofd/disks.h"

#define TALLY struct io_tally

static __always_inline bool take_sums(struct io_tally *copy, struct io_tally *tally)
{
	__u64 any = 0;

	copy->owner = tally->owner;
#pragma unroll
	for (__u32 i = 0; i < IO_SUMS; i++)
		any |= copy->sums[i] = __sync_lock_test_and_set(&tally->sums[i], 0);
	return any;
}

#include "tallies.h"

struct tally_map io_tallies SEC(".maps");

/* What had no owner, or no room for its owner. */
struct io_tally ownerless_io;
__u64 n_untimed_requests;

static __always_inline struct io_tally *io_tally_of(__u64 owner)
{
	__u64 key = owner * MASK_WORDS * 64 + bpf_get_smp_processor_id();
	struct kept_tally *kept = bpf_map_lookup_elem(&io_tallies, &key);

	if (!kept)
		kept = begin_tally(&io_tallies, &key, &(struct kept_tally){ { owner } });
	return kept ? &kept->tally : NULL;
}

/* The disk has finished `size` bytes of a request, which is usually all. Returns whether there was
 * room for the owner. */
static __always_inline bool count_io(const struct request *request, __u64 owner, bool writes,
				     __u32 size)
{
	struct io_tally *tally = (owner ? io_tally_of(owner) : NULL) ?: &ownerless_io;
	__u64 start = request->start_time_ns, now, *sums;

	/* Or clang would add to the pointer before it has been tested. */
	barrier_var(tally);
	sums = tally->sums;
	__sync_fetch_and_add(writes ? &sums[IO_WRITTEN_BYTES] : &sums[IO_READ_BYTES], size);
	if (size >= request->__data_len) {
		__sync_fetch_and_add(writes ? &sums[IO_WRITES] : &sums[IO_READS], 1);
		now = bpf_ktime_get_ns();
		/* If the kernel does not account for it, its start may be an earlier request's. */
		if (request->part && start && start <= now)
			__sync_fetch_and_add(&sums[IO_NS], now - start);
		else
			__sync_fetch_and_add(&n_untimed_requests, 1);
	}
	return tally->owner == owner;
}

/* Returns how many tallies it has moved to `drained`. */
SEC("raw_tp")
int BPF_PROG(drain_io, __u64 now)
{
	n_drained = 0;
	bpf_for_each_map_elem(&io_tallies, drain_tally, &now, 0);
	return (int)n_drained;
}
