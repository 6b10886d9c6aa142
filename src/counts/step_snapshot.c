/* A sum of steps, as the views and formats want it. */
#include <stdio.h>

#include "counts/step.h"

static void judge_event(struct event_info *event, const struct snapshot_header *header)
{
	const uint64_t *system = header->system + event->column;

	if (!event->measured)
		return;
	if (event->measured_ns < header->elapsed_ns) {
		event->status = EVENT_PARTLY_COUNTED;
		snprintf(event->reason, sizeof(event->reason),
			 "the daemon did not count it throughout, so it has only that part's "
			 "figures; choose a window within one run");
	} else if (event->group == NO_GROUP ||
		   system[EVENT_RUNNING_NS] >= system[EVENT_ENABLED_NS]) {
		event->status = EVENT_COUNTED;
		*event->reason = '\0';
	} else {
		event->status = system[EVENT_RUNNING_NS] ? EVENT_MULTIPLEXED : EVENT_NOT_COUNTED;
		if (!*event->reason)
			snprintf(event->reason, sizeof(event->reason),
				 "it had to share the PMU's counters");
	}
}

void step_judge_events(struct step *sum)
{
	struct schema *schema = &sum->header.schema;

	for (int i = 0; i < schema->n_events; i++) {
		struct event_info *event = &schema->events[i];

		judge_event(event, &sum->header);
		/* A ratio of counts from different times would mean nothing. */
		if (event->per != NO_EVENT &&
		    schema->events[event->per].measured_ns != event->measured_ns)
			event->per = NO_EVENT;
	}
}

static struct path *lend_path(void *paths, uint32_t cgroup)
{
	return ((struct path **)paths)[cgroup];
}

static struct waits *take_tally(const struct step *sum, struct tally *tally, uint64_t *usage,
				struct path **paths)
{
	if (!tally)
		return NULL;
	usage_add(usage, tally->usage, sum->header.schema.width);
	culprits_fold(&tally->culprits, &sum->cgroups, MAX_CULPRITS);
	return waits_of_list(&tally->culprits, &tally->peers, lend_path, paths);
}

static const struct step_row *row_of(const struct step *sum, uint32_t cgroup)
{
	static const struct step_row none;

	return cgroup < sum->rows.count ? &sum->rows.items[cgroup] : &none;
}

/* A selection may have the root's own tasks, but the root is then no parent: its total would pass
 * for the host's. */
static bool has_parent(const struct step *sum, uint32_t cgroup)
{
	return cgroup != ROOT_CGROUP &&
	       !(sum->header.filtered && cgroup_table_parent(&sum->cgroups, cgroup) == ROOT_CGROUP);
}

/* In a selection, the ancestors above it would show only a part of their totals. */
static bool *choose_rows(const struct step *sum, int *count)
{
	uint32_t n_cgroups = cgroup_table_count(&sum->cgroups);
	bool *shown = xcalloc(n_cgroups, sizeof(*shown));

	shown[ROOT_CGROUP] = true;
	for (uint32_t id = n_cgroups - 1; id != ROOT_CGROUP; id--) {
		shown[id] |= row_of(sum, id)->listed;
		shown[cgroup_table_parent(&sum->cgroups, id)] |= shown[id];
	}
	for (uint32_t id = 0; id < n_cgroups; id++) {
		if (sum->header.filtered && !row_of(sum, id)->listed &&
		    (!has_parent(sum, id) || !shown[cgroup_table_parent(&sum->cgroups, id)]))
			shown[id] = false;
		*count += shown[id];
	}
	return shown;
}

static struct path **make_paths(const struct cgroup_table *cgroups)
{
	struct path **paths = xcalloc(cgroup_table_count(cgroups), sizeof(struct path *));

	for (uint32_t id = 0; id < cgroup_table_count(cgroups); id++)
		paths[id] = cgroup_table_path(cgroups, id, paths[cgroup_table_parent(cgroups, id)]);
	return paths;
}

struct snapshot *step_snapshot(struct step *sum)
{
	uint32_t n_cgroups = cgroup_table_count(&sum->cgroups);
	int n_rows = 0;
	AUTO_FREE bool *shown = choose_rows(sum, &n_rows);
	AUTO_FREE struct path **paths = make_paths(&sum->cgroups);
	AUTO_FREE int *places = xcalloc(n_cgroups, sizeof(*places));
	struct snapshot *snapshot = snapshot_new(&sum->header, n_rows);

	for (uint32_t id = 0; id < n_cgroups; id++) {
		const struct step_row *from = row_of(sum, id);
		struct snapshot_row *row;

		places[id] = NO_ROW;
		if (!shown[id])
			continue;
		row = snapshot_add(snapshot, id + 1, paths[id],
				   has_parent(sum, id)
					   ? places[cgroup_table_parent(&sum->cgroups, id)]
					   : NO_ROW);
		places[id] = snapshot->n_rows - 1;
		row->depth = (int)sum->cgroups.entries.items[id].depth;
		row->removed = from->removed;
		row->waits = take_tally(sum, from->self, row->self, paths);
		if (from->departed)
			row->departed_waits = take_tally(sum, from->departed,
							 snapshot_departed(snapshot, row), paths);
		readings_keep_any(&row->readings, from->readings);
	}
	snapshot_add_up(snapshot);
	for (uint32_t id = 0; id < n_cgroups; id++)
		path_unref(paths[id]);
	return snapshot;
}
