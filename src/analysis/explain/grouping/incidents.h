/* One incident shows in many cgroups at once: in its victims, in their callers, in its culprit, and
 * in those whose work dries up. This finds the changes that are one incident. */
#pragma once

#include "analysis/explain/changes.h"

struct incident_parts {
	struct change *lead;		/* which tells it */
	ARRAY(struct change *) victims; /* the others that it harmed, the most harmed first */
	double total;			/* the seconds that all lost, with none counted twice */
};

typedef ARRAY(struct incident_parts) incident_list;

void incident_list_release(incident_list *incidents);
DEFINE_CLEANUP_IN_PLACE(incident_list, incident_list_release)

/* Sorts the changes, and marks all but the incidents' leads as dropped. The result points into the
 * list. Each finding must have its `worst`. */
incident_list incidents_find(const struct rates *rates, change_list *changes);
/* Gives the lead's finding its members and their common ancestor. */
void incident_name_members(const struct rates *rates, const struct incident_parts *incident);
