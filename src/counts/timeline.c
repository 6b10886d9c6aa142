#include "counts/timeline.h"

_Static_assert(MAX_EVENTS <= 32, "a step has a bit for each event");

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	FOR_EACH(step, timeline->steps) {
		free(step->total);
		free(step->host_use);
		readings_unref(step->readings);
		waits_unref(step->waits);
	}
	free(timeline->steps.items);
	window_marks_release(&timeline->marks);
	free(timeline->cgroup);
	free(timeline->name);
	free(timeline->disk);
	gaps_unref(timeline->header.gaps);
	free(timeline);
}

void timeline_step_schema(const struct timeline_step *step, struct schema *schema)
{
	schema->waits = !(step->absent & COLUMN_BIT(COLUMN_WAIT_NS));
	schema->absent = step->absent;
	for (int i = 0; i < schema->n_events; i++)
		schema->events[i].measured = step->measured >> i & 1;
}

bool timeline_walk_next(const struct timeline *timeline, struct timeline_walk *walk)
{
	const span_list *gaps = &timeline->header.gaps->spans;
	const struct timeline_step *step = walk->next_step < timeline->steps.count
						   ? &timeline->steps.items[walk->next_step]
						   : NULL;

	if (walk->next_gap < gaps->count &&
	    (!step || gaps->items[walk->next_gap].from_ns < step->span.from_ns)) {
		walk->step = NULL;
		walk->span = gaps->items[walk->next_gap++];
		return true;
	}
	if (!step)
		return false;
	walk->step = step;
	walk->span = step->span;
	walk->next_step++;
	return true;
}
