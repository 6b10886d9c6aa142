/* How a cgroup's memory has changed lately, and when it was last short. The tree infers from this
 * who is to blame for time that is blocked for memory. Only a cgroup whose memory has changed, or
 * that has hit a limit, has such a record, and so do its ancestors. */
#pragma once

#include "base/clock.h"
#include "counts/tree_memory.h"

/* A shortage explains the pages that are read again for this long. */
#define LATELY_NS (30 * SECOND)
/* Less than this is no growth. */
#define LEAST_GROWTH_BYTES (UINT64_C(1) << 20)
/* A culprit needs one part in this many of the growth to be named. */
#define NOTABLE_PART 16

/* Of a cgroup's limits, or of the host. All zeros is one that never was. */
struct shortage {
	uint64_t limit; /* the lower of the two */
	uint64_t max_hits, high_hits;
	uint64_t ends_at;	/* LATELY_NS after the last hit */
	uint64_t lowered_until; /* till then, it is due to a limit that was set below the usage */
	enum reason reason;	/* of the limit that was hit last */
	bool is_full;
};

/* `bytes` are in use now, and `before` were at the last reading, or 0 if there was none. */
void shortage_update(struct shortage *shortage, const struct memory_limits *limits, uint64_t bytes,
		     uint64_t before, uint64_t now);
/* Whether memory is still being taken away. After that, victims only read their pages back. */
bool shortage_is_acute(const struct shortage *shortage, uint64_t now);

/* The amounts are bytes, with the descendants', and fade with time unless they are held. */
struct growth {
	uint64_t gained; /* and still has */
	uint64_t lost;	 /* and has not got back */
	uint64_t freed;	 /* the part of `lost` that it had gained */
	uint64_t read_again;
	uint64_t faded_at, shrank_at;
	uint64_t held_until, children_held_until;
	uint64_t blocked_ns, blocked_since; /* as a victim */
	struct shortage shortage;
	/* These are valid in one survey. Sums are by whether the shortage is acute. */
	uint32_t survey;
	bool has_children, is_listed;
	uint64_t of_children[2];
	struct cgroup *first_large, *next_large; /* the children with a notable part of a sum */
};

/* Brings the amounts up to `now`. `parent` may be NULL. */
void growth_fade(struct growth *growth, const struct growth *parent, uint64_t now);
void growth_rise(struct growth *growth, uint64_t bytes);
void growth_fall(struct growth *growth, uint64_t bytes, uint64_t now);
/* The growth that it answers for. */
uint64_t growth_weight(const struct growth *growth, bool is_acute);
