/* A probe adds up one cgroup's figures, culprits and peers over one span. One pass over the history
 * fills many of them. */
#pragma once

#include "analysis/explain/search/rates.h"

/* A running majority vote. `lead` is how far the present leader is ahead of all others together. */
struct vote {
	double lead;
	uint32_t cgroup;
	double quota_cpus;
	char *disk;
};

/* The caller sets the first three fields. Cgroups are ids in the rates' table. */
struct probe {
	uint32_t cgroup; /* may be WHOLE_SELECTION */
	bool subtree;
	struct span span;

	double seconds;	   /* that were recorded */
	unsigned measured; /* a bit for each measure that was taken in some of those */
	double amounts[N_AMOUNTS];
	double peaks[N_AMOUNTS]; /* the largest amount of one step */
	double step_seconds;	 /* of the longest step */
	culprit_list culprits;	 /* without throttled time and the histogram */
	peer_list peers;
	culprit_list callers; /* the cgroups that it replied to, with their numbers of replies */
	culprit_list waiters; /* those that were blocked on it as a peer, with the time */
	struct vote quota;    /* that throttled it, by the time for which each ran out */
	struct vote disk;     /* that alone was busy, by the time for which it was blocked on one */
};

void probe_release(struct probe *probe);

typedef ARRAY(struct probe *) probe_list;

/* `step_ns` is as for a walk. It adds the names that it meets to the rates' table. */
void probes_read(struct rates *rates, uint64_t step_ns, const probe_list *probes);

static inline double probe_rate(const struct probe *probe, enum measure measure)
{
	return probe->amounts[measure] / (probe->seconds ?: 1);
}
