/* Sends the records from which marks are made, so that no tenant's storm crowds out another's. */
#pragma once

#include "common.h"

#include "cgprofd/mark_records.h"

#define RING_SIZE (128 << 10)
#define TALLY_TRIES 6

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} records SEC(".maps");

const volatile __u64 seed;
__u64 lost;
struct cpu_mask counted;
struct storm_tally tallies[1 << TALLY_BITS];

/* Returns how many records have had this tag, or 0 if no tally is free. */
__noinline int count_record(__u64 tag, __u64 now, __u64 name)
{
	for (__u32 i = 0; i < TALLY_TRIES; i++) {
		/* Each tally gets two tries, as another CPU may be counting there. */
		struct storm_tally *tally =
			&tallies[((tag >> (64 - TALLY_BITS)) + i / 2) % (1 << TALLY_BITS)];
		__u64 word = *(volatile __u64 *)&tally->word, next = (word ?: tag) + 1;

		if ((next & ~TALLY_COUNT_MASK) == tag &&
		    __sync_val_compare_and_swap(&tally->word, word, next) == word) {
			__u32 count = next & TALLY_COUNT_MASK;

			if (count <= records_before_storm(KIND_OF_TAG(tag)))
				tally->name = name;
			else if (tally->name != name)
				tally->name = 0;
			tally->last_ns = now;
			return (int)count;
		}
	}
	return 0;
}

/* The last part of the ring is for OOM kills alone, and the part before it for signals too. */
static __always_inline __u64 room_for(__u32 kind)
{
	if (kind == RECORD_OOM_KILL)
		return RING_SIZE;
	return kind == RECORD_SIGNAL ? RING_SIZE / 8 * 7 : RING_SIZE / 8 * 5;
}

enum delivery {
	SENT,
	COUNTED,
	LOST,
};

/* Records are alike if they have the same cgroup, kind and `detail`. A process's name is no such
 * detail, since a tenant could choose a new one each time. */
static __always_inline enum delivery send(struct mark_record *record, __u64 size, __u64 detail)
{
	__u32 kind = record->kind, most = records_before_storm(kind), count;
	__u64 tag = STORM_TAG(hash_mix(hash_mix(seed, record->cgroup), detail << 8 | kind), kind);
	const __u64 *name = (const __u64 *)record->process;
	__u64 wakeup = BPF_RB_NO_WAKEUP;

	record->time_ns = bpf_ktime_get_ns();
	count = count_record(tag, record->time_ns, hash_mix(hash_mix(seed, name[0]), name[1]));
	if (count > most)
		return COUNTED;
	record->storm = count == most ? tag : 0;
	/* To wake the reader, a CPU interrupts itself. */
	if (mask_has(&counted, bpf_get_smp_processor_id()))
		wakeup = ring_wakeup(&records, RING_SIZE, sizeof(*record));
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < room_for(kind) &&
	    !bpf_ringbuf_output(&records, record, size, wakeup))
		return SENT;
	__sync_fetch_and_add(&lost, 1);
	return LOST;
}

static __always_inline void describe_process(struct mark_record *record, struct task_struct *task)
{
	record->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	record->pid = BPF_CORE_READ(task, tgid);
	BPF_CORE_READ_STR_INTO(&record->process, task, group_leader, comm);
}
