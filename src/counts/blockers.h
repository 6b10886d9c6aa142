/* What blocked a cgroup, and whose replies it waited for, in the form that every output shows. */
#pragma once

#include "counts/waits.h"

/* Its pointers are borrowed from the waits. */
struct blocker {
	enum reason reason; /* as it is shown, so never a limit's own */
	enum culprit_kind kind;
	const char *limit;	       /* such as "io.max"; NULL unless the culprit is a limit */
	struct path *path;	       /* for CULPRIT_CGROUP: the culprit, or who has the limit */
	bool descendants;	       /* as in a culprit */
	const struct address *address; /* for CULPRIT_ADDRESS, and otherwise NULL */
	uint64_t blocked_ns;
	enum reason part; /* under which it is counted: `reason`, or a part of that */
};

#define MAX_BLOCKERS ((N_REASONS - 1) * MAX_RANKED + MAX_PEERS)

/* Lists the culprits of all blocked time, largest first, and returns their number. Those of one
 * reason add up to its column. `waits` may be NULL. */
int waits_rank_blockers(const struct waits *waits, struct blocker ranked[MAX_BLOCKERS]);
/* "limit", or else the name of its kind. */
const char *blocker_kind_name(const struct blocker *blocker);

static inline const char *blocker_shortage(const struct blocker *blocker)
{
	return culprit_shortage(blocker->part, blocker->kind);
}

/* Nobody is seen to cause a shortage of memory. Its culprits are worked out from readings. */
static inline bool blocker_is_inferred(const struct blocker *blocker)
{
	return blocker->reason == REASON_MEMORY && (blocker->limit || blocker_shortage(blocker));
}

/* Lists the peers whose replies were timed, by that time, largest first, and returns their number.
 * They are borrowed. `waits` may be NULL. */
int waits_rank_peers(const struct waits *waits, const struct peer *ranked[MAX_PEERS]);
