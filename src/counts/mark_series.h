/* The metrics' counters of one cgroup's marks. A kind has a series only once it has a mark, and a
 * scraper first gets the value from before that, or it would not see the growth. */
#pragma once

#include "counts/marks.h"

struct mark_counts {
	struct path *path; /* a reference; NULL for the host's */
	unsigned kinds;	   /* that have a series */
	uint64_t of[MARK_KINDS];
};

/* Few cgroups have any, so NULL stands for none. free() releases it. */
struct mark_series {
	uint64_t counts[MARK_KINDS], starts[MARK_KINDS];
	uint64_t begun[MARK_KINDS]; /* scrapes */
};

/* For series that had ended, and continue at this scrape. */
static inline void mark_series_begin(struct mark_series *series, uint64_t scrape)
{
	for (int kind = 0; series && kind < MARK_KINDS; kind++) {
		series->starts[kind] = series->counts[kind];
		series->begun[kind] = scrape;
	}
}

static inline void mark_series_add(struct mark_series **series, const struct mark *mark,
				   uint64_t scrape)
{
	if (!*series)
		*series = NEW(struct mark_series);
	if (!(*series)->counts[mark->kind])
		(*series)->begun[mark->kind] = scrape;
	(*series)->counts[mark->kind] += mark->count;
}

/* For a scraper that has had the scrapes up to `had`. */
static inline struct mark_counts mark_series_view(const struct mark_series *series,
						  struct path *path, uint64_t had)
{
	struct mark_counts view = { path_ref(path) };

	for (int kind = 0; kind < MARK_KINDS; kind++) {
		view.kinds |= (unsigned)(series->counts[kind] != 0) << kind;
		view.of[kind] = (had < series->begun[kind] ? series->starts : series->counts)[kind];
	}
	return view;
}
