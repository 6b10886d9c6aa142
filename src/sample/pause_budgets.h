/* The budgets of samples that BPF may draw from pauses. BPF halves a cgroup's chances, or the
 * host's, when they exceed a budget. This doubles them again. */
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "cgprofd/pauses.h"

/* In samples a second. */
struct pause_budgets {
	double cgroup[PAUSE_CLASSES], host[PAUSE_CLASSES];
};

/* Also gives the board its depths and its first shifts. */
struct pause_budgets pause_budgets_make(struct pause_board *board, uint32_t hz, int n_cpus);
void pause_budgets_drain(const struct pause_budgets *budgets, struct pause_board *board,
			 uint64_t elapsed_ns);
/* The time that one of the cgroup's drawn samples now stands for, as a rule. */
double pause_quantum_ns(const struct pause_board *board, uint64_t cgroup, enum pause_class class);
/* The same, while no budget is exceeded. */
double pause_least_quantum_ns(const struct pause_board *board, enum pause_class class);
