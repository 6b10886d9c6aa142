/* Where charges are kept until user space collects them: a CPU's own bank, then the spill ring,
 * then the reserve, then the bank's overflow row. Only the ring and the reserve are shared between
 * CPUs.
 */
#pragma once

#include "reserve.h"

#include "cgprofd/accounting.h"

#define SPILL_RING_SIZE (2 << 20)
#define BANK_PROBES 4

/* Loops end at this constant, so the verifier accepts rows that are shorter than struct row. */
const volatile __u32 n_values = VALUE_COUNTERS;

/* User space sizes the arrays by the number of CPUs and of values. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct row));
} rows SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SPILL_RING_SIZE);
} spills SEC(".maps");

/* The idle task belongs to the root cgroup, which must not be charged for it. */
static __always_inline __u64 owner_of(const struct task_struct *task)
{
	return task->pid ? task->cgroups->dfl_cgrp->kn->id : OWNER_IDLE;
}

/* The CPU that a program runs on, or that it is about. */
struct here {
	struct cpu_state *state;
	__u32 cpu;
};

static __always_inline bool find_cpu(struct here *here, __u32 cpu)
{
	here->cpu = cpu;
	here->state = bpf_map_lookup_elem(&states, &cpu);
	return here->state != NULL;
}

static __always_inline bool find_here(struct here *here)
{
	return find_cpu(here, bpf_get_smp_processor_id());
}

static __always_inline struct bank_summary *bank_summary(const struct here *here)
{
	return &here->state->summary[here->state->epoch % 2];
}

static __always_inline struct row *bank_row(const struct here *here, __u32 row)
{
	__u32 index = ROW_INDEX(BANK_INDEX(here->cpu, here->state->epoch), row);

	return bpf_map_lookup_elem(&rows, &index);
}

/* Reserves a record with `size` bytes after its header. */
static __always_inline struct spill_header *spill_begin(const struct here *here,
							enum spill_kind kind, __u64 size)
{
	struct spill_header *header = bpf_ringbuf_reserve(&spills, sizeof(*header) + size, 0);

	if (!header)
		return NULL;
	header->kind = kind;
	header->cpu = here->cpu;
	header->epoch = here->state->epoch;
	return header;
}

static __always_inline void spill_end(const struct here *here, struct spill_header *header,
				      __u64 size)
{
	/* Atomic because an interrupt that migrates a task may spill too. */
	__sync_fetch_and_add(&bank_summary(here)->spilled, 1);
	bpf_ringbuf_submit(header, ring_wakeup(&spills, SPILL_RING_SIZE, size));
}

/* Moves the values of `row` to the ring. */
static __noinline bool spill_row(const struct here *here, struct row *row)
{
	struct spill_header *header = spill_begin(here, SPILL_ROW, ROW_SIZE(n_values));
	struct row *copy = (struct row *)(header + 1);

	if (!header)
		return false;
	copy->owner = row->owner;
	for (__u32 i = 0; i < n_values; i++) {
		copy->values[i] = row->values[i];
		row->values[i] = 0;
	}
	spill_end(here, header, ROW_SIZE(n_values));
	return true;
}

/* Moves the values of one of this CPU's rows to the reserve. Returns whether there was room. */
__noinline int reserve_row(__u32 slot)
{
	struct account *account;
	struct row *row, *sum;
	struct here here;

	if (!find_here(&here))
		return false;
	row = bank_row(&here, slot);
	sum = bank_row(&here, RESERVED_ROW);
	if (!row || !sum)
		return false;
	account = account_of(row->owner, here.state->event_mask);
	if (!account) {
		bank_summary(&here)->dropped++;
		return false;
	}
	for (__u32 i = 0; i < n_values; i++) {
		__sync_fetch_and_add(&account->values[i], row->values[i]);
		sum->values[i] += row->values[i];
		row->values[i] = 0;
	}
	return true;
}

/* Returns the row of the current bank that `owner` may charge, evicting another owner if it must.
 */
static __always_inline __u32 claim_row(const struct here *here, __u64 owner)
{
	__u32 home = hash_bits(owner, BANK_ROW_BITS);
	struct row *row;

	if (owner == OWNER_IDLE)
		return IDLE_ROW;
	for (__u32 probe = 0; probe < BANK_PROBES; probe++) {
		__u32 slot = (home + probe) % BANK_ROWS;

		row = bank_row(here, slot);
		if (row && (row->owner == owner || row->owner == OWNER_NONE)) {
			row->owner = owner;
			return slot;
		}
	}
	row = bank_row(here, home);
	if (!row || (!spill_row(here, row) && !reserve_row(home)))
		return OVERFLOW_ROW;
	row->owner = owner;
	return home;
}
