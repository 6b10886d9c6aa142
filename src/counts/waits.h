/* One cgroup's culprits and peers, together with the paths that they name, so that they can outlive
 * those cgroups and go to other threads. The tree and its snapshots hold their lists in this way.
 */
#pragma once

#include "counts/culprits.h"
#include "counts/peers.h"

/* An entry of the list, spelled out. */
struct culprit {
	struct path *path; /* for CULPRIT_CGROUP, and otherwise NULL */
	uint64_t wait_ns;
	enum culprit_kind kind;
	bool descendants; /* it stands for those below `path` that have no entry of their own */
	enum reason reason;
};

/* A name belongs to one entry. One without a path is free. */
struct culprit_name {
	struct path *path;
	uint32_t hash;	    /* the path's, so that a search need not read the path */
	uint32_t blamed_at; /* by the `clock` of the waits */
};

/* It is shared, also between threads, and copied on write. NULL means that nothing waited. */
struct waits {
	atomic_uint references;
	uint32_t clock; /* advances whenever a cgroup is blamed */
	uint64_t total_ns[N_REASONS];
	culprit_list list;
	ARRAY(struct culprit_name) names; /* by the numbers in the keys */
	peer_list peers;
};

struct waits *waits_ref(struct waits *waits);
void waits_unref(struct waits *waits);
DEFINE_CLEANUP(struct waits *, waits_unref)
/* Without the paths, which are shared. */
size_t waits_memory(const struct waits *waits);

/* Gives a step's lists the paths that `path_of` lends. The culprits must have been folded to
 * MAX_CULPRITS. */
struct waits *waits_of_list(const culprit_list *list, const peer_list *peers,
			    struct path *(*path_of)(void *context, uint32_t cgroup), void *context);

void waits_add(struct waits **waits, const struct culprit *culprit);
/* Returns as peers_add(). */
size_t waits_add_peer(struct waits **waits, const struct peer *peer, size_t most);
/* Counts single waits for a CPU. */
void waits_record(struct waits **waits, unsigned bucket, uint64_t count);
void waits_merge(struct waits **sum, struct waits *part);
/* What was added between two states of the same cgroup. */
struct waits *waits_since(struct waits *now, const struct waits *before);
/* A new reference to the same waits, with the smallest cgroups folded until each reason has no more
 * than `most`, which is at least 2. */
struct waits *waits_fold(struct waits *waits, size_t most);

#define MAX_RANKED (MAX_CULPRITS + CULPRIT_KINDS)

/* Lists one reason's culprits, largest first, and returns their number. The paths are borrowed. */
int waits_rank(const struct waits *waits, enum reason reason, struct culprit ranked[MAX_RANKED]);
/* What a culprit's name ends in where there is no room for words: a slash and a star, or "". */
const char *culprit_suffix(const struct culprit *culprit);

/* The amount under a key that has no cgroup. */
uint64_t waits_amount(const struct waits *waits, uint32_t key);
/* How many single waits for a CPU the histogram holds. */
uint64_t waits_count(const struct waits *waits);
/* The time that waits in `bucket` stay below; UINT64_MAX for the last. */
uint64_t waits_bucket_limit(unsigned bucket);
/* The limit of the bucket that holds this quantile. There must be some waits. */
uint64_t waits_quantile(const struct waits *waits, double quantile);
