/* How near two times are, and how much two spans share. */
#pragma once

#include "base/gaps.h"

static inline uint64_t times_apart(uint64_t a_ns, uint64_t b_ns)
{
	return MAX(a_ns, b_ns) - MIN(a_ns, b_ns);
}

static inline uint64_t spans_shared_ns(struct span a, struct span b)
{
	return spans_overlap(a, b) ? MIN(a.to_ns, b.to_ns) - MAX(a.from_ns, b.from_ns) : 0;
}

static inline bool span_lies_mostly_in(struct span part, struct span whole)
{
	return spans_overlap(part, whole) && 2 * spans_shared_ns(part, whole) >= span_length(part);
}
