/* Chooses whom a loss is put down to: the one with the largest part of its rise, so that a
 * neighbour which always takes its turn is not blamed for a job that came later. */
#pragma once

#include "analysis/explain/findings.h"
#include "analysis/explain/search/rates.h"

/* The culprits of one reason while a cgroup lost time, and while it did not. */
struct rise {
	culprit_list during, usual;
	double scale; /* turns `usual` into what `during` would have been */
};

/* In the unit of the lists. */
double rise_amount(const struct rise *rise);

/* Gives the link up to two causes, whose figures are their shares of the rise; or for a CPU or a
 * disk, of all that held it. Returns the id of the first, if that is a cgroup. `victim` may be
 * WHOLE_SELECTION. */
uint32_t culprits_choose(const struct rates *rates, uint32_t victim, const struct rise *rise,
			 struct link *link);
