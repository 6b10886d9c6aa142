/* The user-space half of bpf/accounting.bpf.c: runs each CPU's counters, and moves what BPF has
 * charged into the tree. */
#pragma once

#include "collect/counters.h"
#include "collect/replies.h"
#include "counts/tree.h"
#include "host/pause_hooks.h"

struct accounting;

struct group_times {
	uint64_t enabled_ns, running_ns;
};

/* `plan`, `losses` and `replies`, which may be NULL, must outlive the result. Counting begins at
 * the first accounting_flush(). */
int accounting_new(const struct counter_plan *plan, const cpu_set_t *cpus,
		   const struct replies *replies, uint64_t losses[LOSS_COUNT],
		   struct accounting **accounting, struct error *error);
void accounting_free(struct accounting *accounting);

/* Readable when the spill ring is filling up. */
int accounting_fd(const struct accounting *accounting);

/* Charges the waits and blocks that have not ended, if a step of the history is about to end or a
 * snapshot to be taken. The next collection brings them. */
void accounting_sweep(struct accounting *accounting, bool for_snapshot);
/* Closes the CPUs' banks, and (re)starts those that are online but not counting. A CPU that has
 * stayed idle is left in peace, and only its time is brought up to date; unless `in_full` is set,
 * and a counter may have advanced there. */
void accounting_flush(struct accounting *accounting, bool in_full);
/* Charges exactly what came before that flush to `tree`, and adds the progress of the counters
 * themselves to `system`, and of each group's times to `times`. */
void accounting_collect(struct accounting *accounting, struct tree *tree, uint64_t *system,
			struct group_times times[MAX_EVENTS]);

/* Whether charges have found the spill ring full, and gone to the reserve. The next flush and
 * collection then bring them. Until then they are in neither `tree` nor `system`. */
bool accounting_close_reserve(struct accounting *accounting);

/* Notes that a task of `process` has been moved to `cgroup`. The next call then interrupts the CPUs
 * that still charge that process to another. */
void accounting_note_move(struct accounting *accounting, uint32_t process, uint64_t cgroup);
void accounting_follow_moves(struct accounting *accounting);

/* They are of use only with FEATURE_BLOCKED_STACKS. */
struct pause_hooks accounting_pause_hooks(struct accounting *accounting);
/* The table of those hooks. The accounting adds blocked time to it. */
struct slow_servers *accounting_slow_servers(struct accounting *accounting);

/* Why a chosen CPU that is online does not count all that it could, or NULL. */
const char *accounting_problem(const struct accounting *accounting);
/* Grows whenever a CPU starts counting. */
uint64_t accounting_cpu_starts(const struct accounting *accounting);
