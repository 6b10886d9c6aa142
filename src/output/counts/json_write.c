#include "base/json_writer.h"
#include "cgroup/path_name.h"
#include "counts/blockers.h"
#include "output/counts/host_formats.h"
#include "output/counts/stream.h"
#include "output/marks/json_marks.h"

static bool has_column(const struct event_info *event, enum event_column column,
		       const uint64_t *usage)
{
	uint64_t ignored;

	if (column == EVENT_COUNT || !event->measured)
		return event->measured;
	return event->multiplexed &&
	       (column != EVENT_ESTIMATE || usage_value(event, usage, &ignored));
}

/* `values` has a place for every column, or with `packed` only for the `columns`. */
static void put_columns(struct buffer *out, column_set columns, bool packed, const uint64_t *values)
{
	const char *previous = "";

	for (; columns; columns &= columns - 1) {
		int column = __builtin_ctzll(columns);
		const char *name = column_table[column].name, *dot = strchr(name, '.');
		bool same_object = dot && !strncmp(name, previous, dot - name + 1);

		if (!same_object && strchr(previous, '.'))
			json_close_object(out);
		if (!same_object && dot)
			json_open_object(out, strndupa(name, dot - name));
		json_put_count(out, dot ? dot + 1 : name, packed ? *values++ : values[column]);
		previous = name;
	}
	if (strchr(previous, '.'))
		json_close_object(out);
}

static void put_readings(struct buffer *out, const struct readings *readings)
{
	if (readings)
		put_columns(out, readings->present, true, readings->values);
}

static void put_usage(struct buffer *out, const char *key, const struct schema *schema,
		      const uint64_t *usage)
{
	int columns = EVENT_ESTIMATE + 1;

	json_open_object(out, key);
	put_columns(out, schema_columns(schema), false, usage);
	for (int column = 0; column < columns; column++) {
		json_open_object(out, event_column_info(column)->name);
		for (const struct event_info *event = schema->events;
		     event < schema->events + schema->n_events; event++) {
			if (event->multiplexed)
				columns = EVENT_COLUMNS;
			if (has_column(event, column, usage))
				json_put_count(out, event->name, usage[event->column + column]);
		}
		json_close_object(out);
	}
	json_close_object(out);
}

static void put_partly_measured(struct buffer *out, const struct snapshot_header *header)
{
	column_set columns = 0;

	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (header->measured_ns[column] && header->measured_ns[column] < header->elapsed_ns)
			columns |= COLUMN_BIT(column);
	if (!columns)
		return;
	json_open_object(out, "partly_measured_ns");
	put_columns(out, columns, false, header->measured_ns);
	json_close_object(out);
}

static void put_past(struct buffer *out, const struct snapshot_header *header)
{
	json_open_array(out, "gaps");
	FOR_EACH(gap, header->gaps->spans) {
		json_open_object(out, NULL);
		json_put_span(out, *gap);
		json_close_object(out);
	}
	json_close_array(out);
	json_put_count(out, "clock_overlap_ns", header->gaps->doubled_ns);
	json_put_count(out, "waits_timed_ns", header->measured_ns[COLUMN_WAIT_NS]);
	put_partly_measured(out, header);
}

static void put_event(struct buffer *out, const struct snapshot_header *header,
		      const struct event_info *event)
{
	double share = usage_share(event, header->system);

	json_open_object(out, NULL);
	json_put_string(out, "name", event->name);
	json_put_string(out, "status", event_status_names[event->status]);
	if (event->status != EVENT_COUNTED)
		json_put_string(out, "reason", event->reason);
	if (event->role != ROLE_NONE)
		json_put_string(out, "role", event_role_names[event->role]);
	if (event->per != NO_EVENT)
		json_put_string(out, "per", header->schema.events[event->per].name);
	if (header->gaps)
		json_put_count(out, "measured_ns", event->measured_ns);
	if (event->group != NO_GROUP)
		json_put_count(out, "group", event->group);
	if (event->status == EVENT_PARTLY_COUNTED)
		share *= (double)event->measured_ns / (double)MAX(header->elapsed_ns, 1);
	if (event->group != NO_GROUP || event->status == EVENT_PARTLY_COUNTED) {
		json_key(out, "counted_share");
		buffer_printf(out, "%.6f", share);
	}
	json_close_object(out);
}

static void put_header(struct buffer *out, const struct snapshot_header *header)
{
	json_open_object(out, NULL);
	json_put_count(out, "version", 1);
	json_put_time(out, "time", header->time_ns);
	json_put_time(out, "started", header->started_ns);
	json_put_count(out, "elapsed_ns", header->elapsed_ns);
	json_put_string(out, "host", *header->host ? header->host : NULL);
	json_put_bool(out, "subtree_only", header->subtree);
	json_put_bool(out, "filtered", header->filtered);
	json_put_bool(out, "window", header->window);
	json_put_string(out, "profiling_problem", *header->profiling ? header->profiling : NULL);
	json_put_string(out, "recording_problem", *header->recording ? header->recording : NULL);
	if (header->gaps)
		put_past(out, header);
	json_open_array(out, "events");
	for (int i = 0; i < header->schema.n_events; i++)
		put_event(out, header, &header->schema.events[i]);
	json_close_array(out);
	put_usage(out, "system", &header->schema, header->system);
	put_usage(out, "idle", &header->schema, header->idle);
	put_usage(out, "unattributed", &header->schema, header->unattributed);
	host_put_json(out, &header->host_use, !header->window);
	json_open_object(out, "losses");
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		json_put_count(out, loss_names[loss], header->losses[loss]);
	json_close_object(out);
}

static void put_labels(struct buffer *out, const struct labels *labels, unsigned wanted)
{
	json_open_object(out, "labels");
	for (int label = 0; labels && label < LABEL_COUNT; label++)
		if (wanted >> label & 1 && *labels_get(labels, label))
			json_put_string(out, label_names[label], labels_get(labels, label));
	json_close_object(out);
}

static void put_name(struct buffer *out, const struct path *path)
{
	AUTO_FREE char *name = path_is_named(path) ? path_full_name(path) : NULL;

	if (name)
		json_put_string(out, "name", name);
}

/* A culprit may have no row, and is one of many, so it has just the labels of its name. */
static void put_culprit_path(struct buffer *out, const struct path *path, bool descendants)
{
	json_put_string(out, "path", path ? path->text : NULL);
	if (descendants)
		json_put_bool(out, "descendants", true);
	if (!path || !path_is_named(path))
		return;
	put_name(out, path);
	put_labels(out, path_labels(path),
		   labels_given(path_labels(path)) &
			   ~(1U << LABEL_IMAGE | 1U << LABEL_CONTAINER_ID));
}

static void put_delays(struct buffer *out, const struct waits *waits)
{
	culprit_list buckets =
		waits ? culprits_buckets(&waits->list, REASON_CPU) : (culprit_list){};
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(waits, REASON_CPU, ranked);

	json_open_array(out, "delayed_by");
	for (int i = 0; i < count; i++) {
		json_open_object(out, NULL);
		json_put_string(out, "kind", culprit_kind_names[ranked[i].kind]);
		put_culprit_path(out, ranked[i].path, ranked[i].descendants);
		json_put_count(out, "wait_ns", ranked[i].wait_ns);
		json_close_object(out);
	}
	json_close_array(out);
	json_open_array(out, "wait_histogram");
	FOR_EACH(entry, buckets) {
		unsigned bucket = entry->key - FIRST_BUCKET_KEY;

		json_open_object(out, NULL);
		if (bucket < WAIT_BUCKETS - 1)
			json_put_count(out, "below_ns", waits_bucket_limit(bucket));
		else
			json_put_null(out, "below_ns");
		json_put_count(out, "count", entry->amount);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_blockers(struct buffer *out, const struct waits *waits)
{
	struct blocker ranked[MAX_BLOCKERS];
	int count = waits_rank_blockers(waits, ranked);

	json_open_array(out, "blocked_by");
	for (const struct blocker *blocker = ranked; blocker < ranked + count; blocker++) {
		json_open_object(out, NULL);
		json_put_string(out, "reason", reason_table[blocker->reason].name);
		json_put_string(out, "kind", blocker_kind_name(blocker));
		if (blocker->limit)
			json_put_string(out, "limit", blocker->limit);
		if (blocker_shortage(blocker))
			json_put_string(out, "shortage", blocker_shortage(blocker));
		if (blocker_is_inferred(blocker))
			json_put_bool(out, "inferred", true);
		if (blocker->address)
			json_put_string(out, "address", address_text(blocker->address).text);
		put_culprit_path(out, blocker->path, blocker->descendants);
		json_put_count(out, "blocked_ns", blocker->blocked_ns);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_peers(struct buffer *out, const struct waits *waits)
{
	const struct peer *ranked[MAX_PEERS];
	int count = waits_rank_peers(waits, ranked);

	json_open_array(out, "peers");
	for (int i = 0; i < count; i++) {
		const struct peer *peer = ranked[i];

		json_open_object(out, NULL);
		if (address_is_none(&peer->address))
			json_put_null(out, "address");
		else
			json_put_string(out, "address", address_text(&peer->address).text);
		put_culprit_path(out, peer->path, peer->descendants);
		json_put_count(out, "replies", peer->figures.replies);
		json_put_count(out, "reply_ns", peer->figures.reply_ns);
		json_close_object(out);
	}
	json_close_array(out);
}

/* A list whose figures were not measured is absent, as an empty one would say that they are 0. */
static void put_waits(struct buffer *out, const struct schema *schema, const struct waits *waits)
{
	column_set measured = schema_columns(schema);

	if (schema->waits)
		put_delays(out, waits);
	if (measured & BLOCKED_COLUMNS)
		put_blockers(out, waits);
	if (measured & REPLY_COLUMNS)
		put_peers(out, waits);
}

static void put_row(struct buffer *out, const struct schema *schema, const struct snapshot_row *row)
{
	json_open_object(out, NULL);
	json_put_count(out, "id", row->id);
	if (row->parent_id)
		json_put_count(out, "parent", row->parent_id);
	else
		json_put_null(out, "parent");
	json_put_string(out, "path", row->path->text);
	json_put_bool(out, "removed", row->removed);
	put_name(out, row->path);
	put_labels(out, path_labels(row->path), ~0U);
	put_usage(out, "self", schema, row->self);
	put_usage(out, "departed", schema, row->departed);
	put_usage(out, "total", schema, row->total);
	put_waits(out, schema, row->waits);
	if (row->departed_waits) {
		json_open_object(out, "departed_waits");
		put_waits(out, schema, row->departed_waits);
		json_close_object(out);
	}
	put_readings(out, row->readings);
	json_close_object(out);
}

bool json_write(const struct snapshot *snapshot, struct cursor *cursor, struct buffer *out)
{
	size_t enough = out->size + PIECE_SIZE;

	if (cursor->section++ == 0) {
		put_header(out, &snapshot->header);
		json_open_array(out, "cgroups");
	}
	for (; cursor->row < snapshot->n_rows; cursor->row++) {
		if (out->size >= enough)
			return true;
		buffer_puts(out, cursor->row ? ",\n" : "\n");
		put_row(out, &snapshot->header.schema, &snapshot->rows[cursor->row]);
	}
	buffer_puts(out, "\n]}\n");
	return false;
}

bool json_write_timeline(const struct timeline *timeline, struct cursor *cursor, struct buffer *out)
{
	struct schema schema = timeline->header.schema;
	size_t enough = out->size + PIECE_SIZE;

	if (cursor->section++ == 0) {
		put_header(out, &timeline->header);
		json_put_string(out, "cgroup", timeline->cgroup);
		if (timeline->name)
			json_put_string(out, "name", timeline->name);
		if (timeline->of_host)
			json_put_bool(out, "of_host", true);
		if (timeline->disk)
			json_put_string(out, "disk", timeline->disk);
		json_put_count(out, "step_ns", timeline->step_ns);
		json_put_marks(out, &timeline->marks);
		json_open_array(out, "steps");
	}
	for (; (size_t)cursor->row < timeline->steps.count; cursor->row++) {
		const struct timeline_step *step = &timeline->steps.items[cursor->row];

		if (out->size >= enough)
			return true;
		buffer_puts(out, cursor->row ? ",\n" : "\n");
		json_open_object(out, NULL);
		json_put_span(out, step->span);
		json_put_count(out, "elapsed_ns", step->elapsed_ns);
		json_put_count(out, "stalled_ns", step->stalled_ns);
		json_put_count(out, "host_busy_ns", step->host_busy_ns);
		json_put_count(out, "host_unattributed_ns", step->host_unattributed_ns);
		host_put_json(out, step->host_use, false);
		timeline_step_schema(step, &schema);
		put_usage(out, "total", &schema, step->total);
		put_waits(out, &schema, step->waits);
		put_readings(out, step->readings);
		json_close_object(out);
	}
	buffer_puts(out, "\n]}\n");
	return false;
}
