/* Joins what happens again for the same cause. When in doubt, it keeps changes apart. */
#pragma once

#include "analysis/explain/grouping/incidents.h"
#include "analysis/explain/stacks/stack_evidence.h"

/* What tells causes apart, beyond their chains. The caller sets the first two fields. */
struct repeats {
	struct rates *rates;
	const struct rates *before; /* the window to compare with, or NULL */
	size_t stacks_read;	    /* in stored bytes */
};

/* Makes one change of a cgroup's bursts that are seconds apart, and measures it as a whole. */
void repeats_join_bursts(struct repeats *repeats, change_list *changes);
/* Gives each lead its times, its size and its total. It marks the leads that repeat another as
 * dropped. Their findings must have their `harmed`. */
void repeats_join(struct repeats *repeats, incident_list *incidents);
