/* Parses one line at a time: as one jansson value, 100,000 rows would take most of a gigabyte. */
#include <errno.h>
#include <jansson.h>

#include "base/clock.h"
#include "output/json.h"

static uint64_t get_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const char *get_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* The index of a member's value among `names`, or `otherwise`. */
static int get_choice(const json_t *object, const char *key, const char *const names[], int count,
		      int otherwise)
{
	for (int i = 0; i < count; i++)
		if (streq(get_string(object, key), names[i]))
			return i;
	return otherwise;
}

static uint64_t get_time(const json_t *object, const char *key)
{
	struct tm utc = {};
	const char *fraction = strptime(get_string(object, key), "%FT%T.", &utc);

	return fraction ? timegm(&utc) * SECOND + strtoull(fraction, NULL, 10) * MICROSECOND : 0;
}

static void get_usage(const json_t *parent, const char *key, const struct schema *schema,
		      uint64_t *usage)
{
	const json_t *object = json_object_get(parent, key);

	for (int column = 0; column < COLUMN_EVENTS; column++)
		usage[column] = get_number(object, column_keys[column]);
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++) {
		uint64_t *columns = usage + event->column;

		for (int column = 0; column < (event->multiplexed ? EVENT_COLUMNS : 1); column++)
			columns[column] = get_number(
				json_object_get(object, event_column_keys[column]), event->name);
		if (event->group != NO_GROUP && !event->multiplexed) {
			columns[EVENT_ESTIMATE] = columns[EVENT_COUNT];
			columns[EVENT_ENABLED_NS] = columns[EVENT_RUNNING_NS] =
				usage[COLUMN_CPU_NS];
		}
	}
}

static void get_schema(const json_t *document, struct schema *schema)
{
	const json_t *events = json_object_get(document, "events");
	const json_t *system = json_object_get(document, "system");

	schema->waits = json_object_get(system, column_keys[COLUMN_WAIT_NS]);
	schema->n_events = (int)MIN(json_array_size(events), MAX_EVENTS);
	for (int i = 0; i < schema->n_events; i++) {
		const json_t *object = json_array_get(events, i);
		struct event_info *event = &schema->events[i];
		bool grouped = json_object_get(object, "group");

		snprintf(event->name, sizeof(event->name), "%s", get_string(object, "name"));
		snprintf(event->reason, sizeof(event->reason), "%s", get_string(object, "reason"));
		event->status = get_choice(object, "status", event_status_names, EVENT_STATUSES,
					   EVENT_NOT_COUNTED);
		event->role = get_choice(object, "role", event_role_names, EVENT_ROLES, ROLE_NONE);
		event->group = grouped ? (int)get_number(object, "group") : NO_GROUP;
		event->measured = json_object_get(json_object_get(system, "counts"), event->name);
		event->multiplexed =
			grouped &&
			json_object_get(json_object_get(system, "enabled_ns"), event->name);
	}
	for (int i = 0; i < schema->n_events; i++)
		schema->events[i].per =
			schema_find(schema, get_string(json_array_get(events, i), "per"));
	schema_layout(schema);
}

static bool get_header(const char *line, size_t length, struct snapshot_header *header)
{
	AUTO_FREE char *closed = xprintf("%.*s]}", (int)length, line);
	json_auto_t *document = json_loads(closed, 0, NULL);

	if (get_number(document, "version") != 1)
		return false;
	get_schema(document, &header->schema);
	header->time_ns = get_time(document, "time");
	header->started_ns = get_time(document, "started");
	header->elapsed_ns = get_number(document, "elapsed_ns");
	header->subtree = json_is_true(json_object_get(document, "subtree_only"));
	snprintf(header->profiling, sizeof(header->profiling), "%s",
		 get_string(document, "profiling_problem"));
	get_usage(document, "system", &header->schema, header->system);
	get_usage(document, "idle", &header->schema, header->idle);
	get_usage(document, "unattributed", &header->schema, header->unattributed);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		header->losses[loss] =
			get_number(json_object_get(document, "losses"), loss_names[loss]);
	return true;
}

static void get_delays(const json_t *object, struct delays **delays)
{
	const json_t *item;
	unsigned bucket = 0;
	size_t i;

	json_array_foreach(json_object_get(object, "delayed_by"), i, item) {
		struct name *path = name_new(get_string(item, "path"));

		delays_blame(
			delays,
			get_choice(item, "kind", culprit_kind_names, CULPRIT_KINDS, CULPRIT_OTHER),
			path, get_number(item, "wait_ns"));
		name_unref(path);
	}
	json_array_foreach(json_object_get(object, "wait_histogram"), i, item) {
		uint64_t limit = get_number(item, "below_ns") ?: UINT64_MAX;

		while (delays_bucket_limit(bucket) < limit)
			bucket++;
		delays_count(delays, bucket, get_number(item, "count"));
	}
}

static bool get_row(const char *line, size_t length, struct snapshot *snapshot)
{
	json_auto_t *object = json_loadb(line, length, JSON_DISABLE_EOF_CHECK, NULL);
	const json_t *quota = json_object_get(object, "cpu_max");
	const struct schema *schema = &snapshot->header.schema;
	struct snapshot_row *row;
	struct name *path;

	if (*get_string(object, "path") != '/')
		return false;
	path = name_new(get_string(object, "path"));
	row = snapshot_add(snapshot, get_number(object, "id"), path, NO_ROW);
	name_unref(path);
	row->parent_id = get_number(object, "parent");
	row->removed = json_is_true(json_object_get(object, "removed"));
	row->quota = (struct quota){ get_number(quota, "quota_us"), get_number(quota, "period_us"),
				     get_number(quota, "periods"),
				     get_number(quota, "throttled_periods"),
				     get_number(quota, "throttled_us") };
	get_usage(object, "self", schema, row->self);
	get_usage(object, "departed", schema, row->departed);
	get_usage(object, "total", schema, row->total);
	get_delays(object, &row->delays);
	return true;
}

static void link_rows(struct snapshot *snapshot)
{
	AUTO(row_index_free) struct row_index *index = row_index_new(snapshot);

	for (int i = 0; i < snapshot->n_rows; i++) {
		int parent = row_index_find(index, snapshot->rows[i].parent_id);

		if (parent == NO_ROW || parent >= i)
			continue;
		snapshot->rows[i].parent = parent;
		snapshot->rows[i].depth = snapshot->rows[parent].depth + 1;
	}
}

int json_read(const char *text, size_t size, struct snapshot **result, struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *snapshot = NULL;
	const char *end = text + size, *line, *stop = memchr(text, '\n', size);
	struct snapshot_header header = {};
	int lines = 0;

	for (line = stop; line; line = memchr(line + 1, '\n', end - line - 1))
		lines++;
	if (!stop || !get_header(text, stop - text, &header))
		return fail(
			error, EPROTO,
			"the reply is not a snapshot; check that --socket names cgprofd's socket");
	snapshot = snapshot_new(&header, lines);
	for (line = stop + 1; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
		if (*line == ']') {
			link_rows(snapshot);
			*result = TAKE(snapshot);
			return 0;
		}
		if (!get_row(line, stop - line, snapshot))
			break;
	}
	return fail(error, EPROTO, "the daemon's snapshot was cut short; try again");
}
