/* Stretches of the past, and those in between that nothing measured. Times are since the epoch. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "base/references.h"

struct span {
	uint64_t from_ns, to_ns; /* the end is not part of it */
};

static inline uint64_t span_length(struct span span)
{
	return span.to_ns - span.from_ns;
}

static inline bool spans_overlap(struct span a, struct span b)
{
	return a.from_ns < b.to_ns && b.from_ns < a.to_ns;
}

/* Widens a span, which may still be all zeros, to hold another. */
static inline void span_widen(struct span *span, struct span part)
{
	span->from_ns = span->to_ns ? MIN(span->from_ns, part.from_ns) : part.from_ns;
	span->to_ns = MAX(span->to_ns, part.to_ns);
}

typedef ARRAY(struct span) span_list;

/* Appends a span, or lengthens the last if this one continues it. */
void span_list_add(span_list *list, struct span span);

/* It does not change once it is shared. */
struct gaps {
	atomic_uint references;
	span_list spans;     /* in order */
	uint64_t doubled_ns; /* measured more than once, as the clock was set back */
};

struct gaps *gaps_new(void);
/* What `measured`, which gets sorted, leaves out of `whole`. */
struct gaps *gaps_between(span_list *measured, struct span whole);
struct gaps *gaps_ref(struct gaps *gaps);
void gaps_unref(struct gaps *gaps);
DEFINE_CLEANUP(struct gaps *, gaps_unref)
