/* Where lost time is charged: the cells of a CPU's bank, which spill as its rows do. */
#pragma once

#include "banks.h"

#include "cgprofd/blocked.h"
#include "cgprofd/waits.h"

#define CELL_PROBES 4

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct cell);
} cells SEC(".maps");

/* What a sweep has found for the task that it is visiting. */
static struct cell swept[SWEPT_CELLS];
static __u32 n_swept;

static __always_inline struct cell *bank_cell(const struct here *here, __u32 slot)
{
	__u32 index = BANK_INDEX(here->cpu, here->state->epoch) * BANK_CELLS + slot % BANK_CELLS;

	return bpf_map_lookup_elem(&cells, &index);
}

static __always_inline __u32 home_of(__u64 victim, __u64 key)
{
	return hash_bits(victim + (key << 24), BANK_CELL_BITS);
}

/* Copies `cell` to the ring or the reserve. Returns whether there was room. */
static __always_inline bool spill_cell(const struct here *here, const struct cell *cell)
{
	struct spill_header *header = spill_begin(here, SPILL_CELL, sizeof(*cell));

	if (header) {
		*(struct cell *)(header + 1) = *cell;
		spill_end(here, header, sizeof(*cell));
		return true;
	}
	if (reserve_cell(cell->victim, cell->key, cell->amount, here->state->event_mask))
		return true;
	bank_summary(here)->dropped++;
	return false;
}

/* Like claim_row(), but returns NULL if there is no room. */
static __always_inline struct cell *claim_cell(const struct here *here, __u64 victim, __u64 key)
{
	__u32 home = home_of(victim, key);
	struct cell *cell;

	for (__u32 probe = 0; probe < CELL_PROBES; probe++) {
		cell = bank_cell(here, home + probe);
		if (cell &&
		    (cell->victim == OWNER_NONE || (cell->victim == victim && cell->key == key)))
			return cell;
	}
	cell = bank_cell(here, home);
	if (!cell || !spill_cell(here, cell))
		return NULL;
	cell->amount = 0;
	return cell;
}

/* Interrupts must be off. */
__noinline int add_to_cell(__u64 victim, __u64 key, __u64 amount)
{
	__u64 reason = VICTIM_REASON(victim);
	struct bank_summary *summary;
	struct cell *cell;
	struct here here;

	if (!amount || !find_here(&here))
		return 0;
	/* A CPU that is not counted has no bank, but may end a block that began on another. */
	if (!here.state->running)
		return reason == REASON_CPU ? 0 : reserve_cell(victim, key, amount, 0);
	summary = bank_summary(&here);
	summary->has_cells = true;
	cell = claim_cell(&here, victim, key);
	if (cell) {
		*cell = (struct cell){ victim, key, cell->amount + amount };
		return 0;
	}
	if (reason < N_REASONS && !key_is_bucket(key))
		summary->dropped_ns[reason] += amount;
	if (key == KEY_THROTTLED)
		summary->dropped_throttled_ns += amount;
	return 0;
}

/* The same, but without a call for a cell that is in its first place. */
static __always_inline void add_to_known_cell(const struct here *here, __u64 victim, __u64 key,
					      __u64 amount)
{
	struct cell *cell = bank_cell(here, home_of(victim, key));

	if (RARELY(!cell || cell->victim != victim || cell->key != key))
		add_to_cell(victim, key, amount);
	else
		cell->amount += amount;
}

/* Whose time is being charged, and by whom. A sweep has interrupts on, so it cannot use a bank. */
struct sink {
	__u64 cgroup;
	bool is_sweep;
};

__noinline int add_to_swept(__u64 victim, __u64 key, __u64 amount)
{
	__u64 at = n_swept;

	if (amount && at < SWEPT_CELLS) {
		swept[at] = (struct cell){ victim, key, amount };
		n_swept = at + 1;
	}
	return 0;
}

static __always_inline void charge_lost(const struct sink *sink, enum reason reason, __u64 key,
					__u64 lost_ns)
{
	if (sink->is_sweep)
		add_to_swept(VICTIM_OF(sink->cgroup, reason), key, lost_ns);
	else
		add_to_cell(VICTIM_OF(sink->cgroup, reason), key, lost_ns);
}
