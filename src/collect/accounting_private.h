/* What the files of accounting share: accounting.c loads the programs, accounting_cpus.c starts,
 * flushes and stops each CPU, accounting_collect.c moves closed banks into the tree, and
 * accounting_reserve.c does so with the reserve, and accounting_sweep.c with what has not ended.
 * Those three read BPF's values with accounting_values.c.
 */
#pragma once

#include "collect/accounting.h"
#include "host/grace.h"
#include "host/loader.h"

/* These need the types that the headers above bring, and the skeleton needs theirs. */
#include "cgprofd/blocked.h"
#include "cgprofd/disks.h"
#include "cgprofd/replies.h"
#include "cgprofd/reserve.h"

#include "accounting.skel.h"

enum cpu_phase {
	CPU_STOPPED,
	CPU_COUNTING,
	CPU_STOPPING, /* BPF ignores it, and its last bank is yet to be collected */
};

struct cpu {
	enum cpu_phase phase;
	struct counters counters;
	uint32_t closed_epoch; /* of the bank that awaits collection */
	uint64_t spills_seen[2];
	uint64_t collected[MAX_VALUES]; /* the readings up to which `system` has been counted */
	uint64_t missed[MAX_VALUES];	/* the state's, likewise */
	bool stayed_idle;		/* so the latest flush has passed it over */
	uint64_t flushed_at;		/* by the daemon's clock; also when it was passed over */
	uint64_t idle_ns;		/* that the flush has found, if it stayed idle */
	uint64_t advanced_ns; /* idle time that has been counted before BPF has charged it */
	uint64_t repaid_ns;   /* the part that this collection's rows have brought */
	bool has_move;
};

struct sweeper {
	ARRAY(struct cell) cells; /* that await collection */
	_Atomic size_t n_tasks;	  /* at the latest visit to all */
	uint64_t second;	  /* of the wall clock, in which the latest was due */
	uint64_t next_for_step, next_for_snapshot;
};

struct accounting {
	const struct counter_plan *plan;
	uint64_t *losses;
	const struct replies *replies; /* or NULL */
	struct accounting_bpf *bpf;
	struct mapped_array states, rows, cells;
	struct sweeper sweeper;
	struct slow_servers slow_servers;
	ARRAY(struct io_tally) io; /* that await collection */
	uint64_t n_skipped_requests;
	struct grace grace;
	struct bpf_link *second_remote_link;
	struct ring_buffer *spills;
	struct buffer early_spills; /* records of banks that were not closed yet */
	struct tree *tree;	    /* during a collection */
	uint64_t *system;	    /* likewise */
	bool reserve_is_closed;	    /* so a generation of it awaits collection */
	bool mediated;		    /* pmu_is_mediated(), when that was last asked */
	cpu_set_t chosen;
	uint64_t cpu_starts, retry_at, probation_ends_at;
	int n_cpus;
	struct cpu cpus[];
};

static inline struct cpu_state *state_of(const struct accounting *accounting, int cpu)
{
	return mapped_array_at(&accounting->states, cpu);
}

static inline struct row *row_of(const struct accounting *accounting, int cpu, uint32_t epoch,
				 unsigned row)
{
	return mapped_array_at(&accounting->rows, ROW_INDEX(BANK_INDEX(cpu, epoch), row));
}

/* Before the load. Fails if the plan has disks, and the kernel lacks what they need. */
int accounting_configure_disks(const struct accounting *accounting, const struct btf *kernel);
void accounting_stop_cpu(struct accounting *accounting, int cpu);
/* Turns the values of a CPU with this `event_mask` into a usage. */
void accounting_usage(const struct accounting *accounting, uint32_t event_mask, const __u64 *values,
		      uint64_t *usage);
/* Adds it to the tree, and to the system's figures. */
void accounting_charge_cell(struct accounting *accounting, const struct cell *cell);
void accounting_collect_reserve(struct accounting *accounting);
void accounting_flush_io(struct accounting *accounting);
void accounting_collect_io(struct accounting *accounting);
void accounting_collect_swept(struct accounting *accounting);
int accounting_visit_all(struct accounting *accounting, const struct bpf_link *iterator);
/* Visits the task of one entry in the list of open waits and blocks, or without an entry every
 * task. Returns a negative errno, or 1 if it has visited every task unasked, as it does before
 * Linux 6.1. */
typedef int task_visitor(void *context, __u64 *entry);
/* Visits at least the tasks whose entries are so old. It is for any thread. */
int accounting_visit_old(const struct accounting *accounting, uint64_t age_ns, task_visitor *visit,
			 void *context);
/* The callback of the spill ring. */
int accounting_on_spill(void *context, void *record, size_t size);
