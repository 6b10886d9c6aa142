/* Searches one cgroup's rates for the episodes of a kind of finding. */
#pragma once

#include "analysis/explain/changes.h"

/* A smaller difference from the usual level is no finding. In CPUs. */
#define LEAST_CHANGE 0.02
/* An episode has to amount to this many seconds. */
#define LEAST_SECONDS 0.5
/* Replies, and calls, are slower from this many times their usual time. */
#define SLOWER 1.5

struct search {
	const struct rates *rates;
	struct rates *before;		/* the window to compare with, or NULL */
	uint32_t cgroup, cgroup_before; /* its ids in those two */
	change_list *changes;
	double cpus;		 /* the cgroup's mean use */
	uint64_t window_from_ns; /* the rates may begin before that */
};

/* Which episodes of a measure are findings. */
struct episode_rule {
	double least, share; /* of the difference from the usual level, as in struct threshold */
	bool usually_low;    /* likewise */
	bool may_be_habit;   /* of many episodes, only those count that are far larger than most */
	/* Returns whether to keep the change, and may amend it. NULL keeps all. */
	bool (*judge)(const struct search *search, struct change *change);
};

/* Appends a change for each episode in a measure. Its size is the area between its level
 * and the usual one. */
void search_episodes(const struct search *search, const struct finding_kind *kind,
		     enum measure measure, const struct episode_rule *rule);
/* The same, by the rule for a loss or for the time of replies. Where more work would take more of
 * the measure, only the rest counts. */
void search_loss(const struct search *search, const struct finding_kind *kind,
		 enum measure measure);
