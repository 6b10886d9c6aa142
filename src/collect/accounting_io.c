/* Moves each cgroup's block IO from BPF's tallies into the tree. */
#include "collect/accounting_private.h"

_Static_assert(COLUMN_READ_BYTES + IO_NS == COLUMN_IO_NS, "the sums are in the columns' order");

/* The kernel skips a program that would interrupt itself. */
static void count_skipped(struct accounting *accounting)
{
	struct bpf_prog_info info = {};
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(bpf_program__fd(accounting->bpf->progs.on_request_end), &info,
				   &size) < 0)
		return;
	accounting->losses[LOSS_REQUEST_UNCOUNTED] +=
		info.recursion_misses - accounting->n_skipped_requests;
	accounting->n_skipped_requests = info.recursion_misses;
}

void accounting_flush_io(struct accounting *accounting)
{
	struct accounting_bpf__bss *shared = accounting->bpf->bss;
	struct io_tally ownerless = { OWNER_NONE };
	uint64_t now = now_ns(), any = 0;
	uint32_t count;

	do {
		count = program_run_if(&shared->has_tallies, accounting->bpf->progs.drain_io, now);
		for (uint32_t i = 0; i < count; i++)
			PUSH(accounting->io, shared->drained[i]);
	} while (count == DRAIN_BATCH);
	for (int i = 0; i < IO_SUMS; i++)
		any |= ownerless.sums[i] =
			__atomic_exchange_n(&shared->ownerless_io.sums[i], 0, __ATOMIC_RELAXED);
	if (any)
		PUSH(accounting->io, ownerless);
	if (accounting->io.count)
		count_skipped(accounting);
}

void accounting_collect_io(struct accounting *accounting)
{
	struct accounting_bpf__bss *shared = accounting->bpf->bss;

	FOR_EACH(tally, accounting->io) {
		uint64_t usage[MAX_WIDTH] = {};

		memcpy(usage + COLUMN_READ_BYTES, tally->sums, sizeof(tally->sums));
		tree_charge(accounting->tree, tally->owner, usage);
		usage_add(accounting->system, usage, COLUMN_EVENTS);
	}
	accounting->io.count = 0;
	accounting->losses[LOSS_DISK_OWNER_LOST] +=
		__atomic_exchange_n(&shared->n_unowned_requests, 0, __ATOMIC_RELAXED);
	accounting->losses[LOSS_REQUEST_UNCOUNTED] +=
		__atomic_exchange_n(&shared->n_untimed_requests, 0, __ATOMIC_RELAXED);
}
