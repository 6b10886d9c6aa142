/* The cgroups whose culprits and peers the metrics give in detail. */
#pragma once

#include "counts/delays.h"
#include "counts/mark_series.h"
#include "counts/snapshot.h"

/* So many have series for each topic. In a ledger's, the last stands for all the rest. */
#define DETAILED_VICTIMS 100

/* The `size` highest scores above 0, in descending order. */
struct victim_ranking {
	int size;
	double scores[DETAILED_VICTIMS];
	void *items[DETAILED_VICTIMS];
};

/* Nearly every item fails the first comparison. */
static inline void victims_offer(struct victim_ranking *ranking, void *item, double score)
{
	for (int at = ranking->size - 1; at >= 0 && ranking->scores[at] < score; at--) {
		if (at + 1 < ranking->size) {
			ranking->scores[at + 1] = ranking->scores[at];
			ranking->items[at + 1] = ranking->items[at];
		}
		ranking->scores[at] = score;
		ranking->items[at] = item;
	}
}

struct victims {
	ARRAY(struct victim) of[N_TOPICS];
	ARRAY(struct mark_counts) marked; /* only in a ledger's, as is the next */
	struct mark_counts host_marks;
};

void victims_free(struct victims *victims);
DEFINE_CLEANUP(struct victims *, victims_free)
/* For a snapshot that is not a ledger's: the rows that have lost most, with their addresses. */
struct victims *victims_of_rows(const struct snapshot *snapshot, enum topic topic);
