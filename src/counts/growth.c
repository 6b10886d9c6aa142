#include "counts/growth.h"

#include <math.h>

#define HALF_LIFE_NS MINUTE
/* A few readings, since a limit need not be hit between any two. */
#define ACUTE_NS (3 * SECOND)

void shortage_update(struct shortage *shortage, const struct memory_limits *limits, uint64_t bytes,
		     uint64_t before, uint64_t now)
{
	uint64_t limit = MIN(limits->max, limits->high);
	/* The kernel counts no hit for what it reclaims when a limit is written. */
	bool is_lowered = limit < before && (!shortage->limit || limit < shortage->limit);
	/* The throttling at memory.high outweighs any reclaim at memory.max. */
	bool at_high = limits->high_hits > shortage->high_hits || bytes > limits->high ||
		       (is_lowered && limit == limits->high);

	if (at_high || is_lowered || limits->max_hits > shortage->max_hits) {
		shortage->ends_at = now + LATELY_NS;
		shortage->reason = at_high ? REASON_MEMORY_HIGH : REASON_MEMORY_MAX;
	}
	if (is_lowered)
		shortage->lowered_until = now + LATELY_NS;
	shortage->limit = limit;
	shortage->max_hits = limits->max_hits;
	shortage->high_hits = limits->high_hits;
	shortage->is_full = bytes >= limit - limit / 8;
}

bool shortage_is_acute(const struct shortage *shortage, uint64_t now)
{
	return shortage->is_full && now + LATELY_NS - ACUTE_NS < shortage->ends_at;
}

static void scale(uint64_t *bytes, double factor)
{
	*bytes = (uint64_t)((double)*bytes * factor);
}

void growth_fade(struct growth *growth, const struct growth *parent, uint64_t now)
{
	uint64_t held_until = MAX(growth->held_until, parent ? parent->children_held_until : 0);
	uint64_t since = MAX(growth->faded_at, held_until);

	if (now > since) {
		double factor = exp2(-(double)(now - since) / HALF_LIFE_NS);

		scale(&growth->gained, factor);
		scale(&growth->lost, factor);
		scale(&growth->freed, factor);
		scale(&growth->read_again, factor);
	}
	if (now >= growth->shrank_at + LATELY_NS)
		growth->freed = 0;
	growth->faded_at = now;
}

/* To get back what was lost is no growth, unless it was growth before. */
void growth_rise(struct growth *growth, uint64_t bytes)
{
	uint64_t back = MIN(bytes, growth->lost), again = MIN(back, growth->freed);

	growth->gained += bytes - back + again;
	growth->lost -= back;
	growth->freed -= again;
}

void growth_fall(struct growth *growth, uint64_t bytes, uint64_t now)
{
	uint64_t undone = MIN(bytes, growth->gained);

	growth->gained -= undone;
	growth->freed += undone;
	growth->lost += bytes;
	if (undone)
		growth->shrank_at = now;
}

/* One that is being pushed out is not the one that pushes. Once the shortage is over, its cause may
 * have freed all that it took. */
uint64_t growth_weight(const struct growth *growth, bool is_acute)
{
	return is_acute ? growth->gained - MIN(growth->gained, growth->lost)
			: growth->gained + growth->freed;
}
