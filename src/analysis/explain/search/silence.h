/* A cgroup's curves end with its last activity, since that is how jobs end. This finds the fall to
 * nothing of one that should have gone on. */
#pragma once

#include "analysis/explain/search/search.h"

struct silence {
	struct span span; /* up to the end of the rates; empty if there is none */
	struct span life; /* the time before it */
	double seconds;
	double usual; /* its CPUs then */
	bool removed;
};

/* A silence counts if the cgroup had used a CPU steadily, and had never paused nearly as long. */
struct silence silence_of(const struct rates *rates, uint32_t cgroup);
/* Appends a change, unless the cgroup may be a job that has ended. */
void search_silence(const struct search *search, const struct finding_kind *kind,
		    const struct episode_rule *rule);
