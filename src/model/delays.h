/* One cgroup's run-queue waits: how long each took, and who held the CPU meanwhile. */
#pragma once

#include <linux/types.h>

#include "base/name.h"
#include "cgprofd/waits.h"

/* The most cgroups that one victim remembers. What the others cost it is "other". */
#define MAX_CULPRITS 32

enum culprit_kind {
	CULPRIT_CGROUP,
	CULPRIT_IDLE,
	CULPRIT_THROTTLED,
	CULPRIT_OTHER,
	CULPRIT_KINDS,
};

extern const char *const culprit_kind_names[CULPRIT_KINDS];

struct culprit {
	struct name *path; /* for CULPRIT_CGROUP, and otherwise NULL */
	uint64_t wait_ns;
	enum culprit_kind kind;
};

/* Shared by the tree and its snapshots, and copied on write. NULL means that nothing waited. */
struct delays {
	uint32_t references;
	uint64_t wait_ns;		 /* the sum of all culprits */
	uint64_t by_kind[CULPRIT_KINDS]; /* for CULPRIT_CGROUP, see `cgroups` */
	ARRAY(struct culprit) cgroups;	 /* most recently blamed first */
	uint64_t histogram[WAIT_BUCKETS];
};

struct delays *delays_ref(struct delays *delays);
void delays_unref(struct delays *delays);
DEFINE_CLEANUP(struct delays *, delays_unref)

void delays_blame(struct delays **delays, enum culprit_kind kind, struct name *path,
		  uint64_t wait_ns);
void delays_count(struct delays **delays, unsigned bucket, uint64_t waits);
void delays_merge(struct delays **sum, struct delays *part);
/* What was added between two states of the same cgroup. */
struct delays *delays_since(const struct delays *now, const struct delays *before);

#define MAX_RANKED (MAX_CULPRITS + CULPRIT_KINDS)

/* Lists the culprits, largest first, and returns their number. Cgroups beyond the `most` largest
 * are added to "other". The paths are borrowed. */
int delays_rank(const struct delays *delays, int most, struct culprit ranked[MAX_RANKED]);

uint64_t delays_waits(const struct delays *delays);
/* The time that waits in `bucket` stay below; UINT64_MAX for the last. */
uint64_t delays_bucket_limit(unsigned bucket);
/* The limit of the bucket that holds this quantile. There must be some waits. */
uint64_t delays_quantile(const struct delays *delays, double quantile);
