/* An account sets a cgroup's figures during a trouble against its usual ones, and so tells how much
 * time it lost to what. */
#pragma once

#include "analysis/explain/chains/culprits.h"
#include "analysis/explain/chains/probes.h"

struct account {
	struct probe during, usual;
};

void account_release(struct account *account);

/* Whether it usually gives enough replies for those to measure its work. */
bool account_serves(const struct account *account);
/* How many times its usual rate a measure was. It is 1 if the measure is usually 0. */
double account_growth(const struct account *account, enum measure measure);
struct reply_times account_replies(const struct account *account);

/* The seconds by which a loss, or the CPU time, exceeded the usual. More of the same work is no
 * loss, but it is more CPU time. For MEASURE_PEER, slower calls count where no thread blocks. */
double account_loss(const struct account *account, enum measure loss);
/* Whether that figure for MEASURE_PEER is from the times of its calls. */
bool account_lost_in_calls(const struct account *account);
/* Whether it ran so much that one of its threads may have had no time to spare. */
bool account_fills_a_cpu(const struct account *account);
/* The most seconds by which that loss can have made its replies slower, as requests queue up. */
double account_reach(const struct account *account, enum measure loss);

/* Fills an empty link with a loss and its culprits; or for MEASURE_REPLIES, with the callers that
 * asked more. Returns the id of the main culprit, if that is a cgroup. */
uint32_t account_link(const struct account *account, const struct rates *rates, enum measure loss,
		      struct link *link);
