/* Keeps the tree's memory figures fresh within a budget, by choosing which cgroups to read. */
#pragma once

#include "counts/tree.h"

#define MEMORY_BATCH 64
/* A cgroup that ran or changed is active for this many rounds. They outlast the two seconds for
 * which the kernel may put off adding up its statistics. */
#define ACTIVE_ROUNDS 4
/* The most reads in a round: of active cgroups, of the others, and of those during a search. */
#define ACTIVE_READS 1024
#define SWEEP_READS 64
#define SEARCH_READS 2048
/* Searches are paid from savings, which grow by SWEEP_READS in each round. */
#define MOST_SAVED_READS 16384
/* A search begins once this much memory has come or gone, and no reading shows where. */
#define UNEXPLAINED_BYTES (1 << 20)

/* A cgroup's own memory.max and memory.high, and how often it has run into each. */
struct memory_limits {
	uint64_t max, high; /* UINT64_MAX for none */
	uint64_t max_hits, high_hits;
};

struct memory_reading {
	struct readings figures; /* without a peak; none if the cgroup lacks the controller */
	uint64_t charged;   /* to it and below it. For the host's root that is not all in use */
	uint64_t watermark; /* the most that was ever charged, or 0 */
	struct memory_limits limits;
	bool hands_down; /* its children have the controller too */
};

struct memory_source {
	/* Reads at most MEMORY_BATCH cgroups. It must not use the tree. */
	void (*read)(void *context, const uint64_t *ids, size_t count,
		     struct memory_reading *readings);
	void *context;
};

/* Reads every cgroup. Without this call, the following do nothing. */
void tree_follow_memory(struct tree *tree, struct memory_source source);
/* Reads the active cgroups, and some of the others. Call it once a second. */
void tree_memory_round(struct tree *tree);
/* Reads the active cgroups between two rounds. */
void tree_read_active(struct tree *tree);
/* Makes a cgroup and its ancestors active, as if it had run. */
void tree_refresh_memory(struct tree *tree, uint64_t id);
/* Takes the watermark that a cgroup had as it was removed. */
void tree_set_last_watermark(struct tree *tree, uint64_t id, uint64_t bytes);
