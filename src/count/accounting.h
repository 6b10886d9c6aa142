/* The user-space half of bpf/accounting.bpf.c: runs each CPU's counters, and moves what BPF has
 * charged into the tree. */
#pragma once

#include "count/counters.h"
#include "model/tree.h"

struct accounting;

/* `plan` and `losses` must outlive the result. Counting begins at the first accounting_flush(). */
int accounting_new(const struct counter_plan *plan, const cpu_set_t *cpus,
		   uint64_t losses[LOSS_COUNT], struct accounting **accounting,
		   struct error *error);
void accounting_free(struct accounting *accounting);

/* Readable when the spill ring is filling up. */
int accounting_fd(const struct accounting *accounting);

/* Closes every CPU's bank, and (re)starts the CPUs that are online but not counting. */
void accounting_flush(struct accounting *accounting);
/* Charges exactly what came before that flush to `tree`, and adds the progress of the counters
 * themselves to `system`, and of each group's times to `times`. */
void accounting_collect(struct accounting *accounting, struct tree *tree, uint64_t *system,
			struct group_times times[MAX_EVENTS]);

/* Why a chosen CPU that is online does not count all that it could, or NULL. */
const char *accounting_problem(const struct accounting *accounting);
/* Grows whenever a CPU starts counting. */
uint64_t accounting_cpu_starts(const struct accounting *accounting);
