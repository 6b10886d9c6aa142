#include "analysis/explain/grouping/grouping.h"

#include "analysis/explain/grouping/ranking.h"
#include "analysis/explain/grouping/repeats.h"

/* A selection's replies and calls include those among its own cgroups, so its figures can be
 * several times those of any one of them. */
static bool says_the_same(const struct finding *whole, const struct finding *part)
{
	if (!spans_overlap(part->span, whole->span))
		return false;
	if (part->kind == whole->kind ||
	    (finding_is_loss(whole) && part->symptom == whole->symptom))
		return 10 * part->size >= whole->size;
	return finding_is_loss(whole) && finding_is_loss(part) && 2 * part->size >= whole->size;
}

/* Drops a change of the whole selection if a change of one of its cgroups says the same. */
static void drop_doubled(change_list *changes)
{
	FOR_EACH(whole, *changes) {
		if (whole->cgroup != WHOLE_SELECTION)
			continue;
		FOR_EACH(part, *changes)
			whole->dropped |= part->cgroup != WHOLE_SELECTION &&
					  says_the_same(&whole->finding, &part->finding);
	}
	changes_remove_dropped(changes);
}

void changes_group(struct rates *rates, const struct rates *before, change_list *changes)
{
	struct repeats repeats = { rates, before };
	AUTO(incident_list_release) incident_list incidents = {};

	drop_doubled(changes);
	FOR_EACH(change, *changes) {
		change->finding.worst = rates_path(rates, change->cgroup);
		change->finding.worst_is_subtree = change->cgroup == WHOLE_SELECTION;
	}
	repeats_join_bursts(&repeats, changes);
	incidents = incidents_find(rates, changes);
	FOR_EACH(incident, incidents) {
		struct change *lead = incident->lead;

		lead->finding.harmed = change_is_harm(lead);
		FOR_EACH(victim, incident->victims)
			lead->distance_ns = MIN(lead->distance_ns, (*victim)->distance_ns);
	}
	repeats_join(&repeats, &incidents);
	FOR_EACH(incident, incidents)
		if (!incident->lead->dropped)
			incident_name_members(rates, incident);
	changes_remove_dropped(changes);
}
