/* Takes two passes, since the events that give a row its columns may come after the rows. Unknown
 * keys are ignored, and a column that the system's usage lacks is absent. */
#include <errno.h>
#include <limits.h>

#include "base/hash.h"
#include "base/json_reader.h"
#include "client/host_json.h"
#include "client/marks_json.h"
#include "client/snapshot_json.h"
#include "counts/row_index.h"

#define ROWS_KEY "cgroups"
#define STEPS_KEY "steps"

/* Rows and culprits with the same text share one path. */
struct known_path {
	struct path *path;
	int row; /* the latest that has it, or NO_ROW */
	UT_hash_handle hh;
};

struct reader {
	struct snapshot *snapshot;
	struct timeline *timeline;
	struct known_path *paths;
	bool malformed;
};

static uint64_t count_of(struct reader *reader, const struct json *value)
{
	if (!value || value->type == JSON_NULL)
		return 0;
	reader->malformed |= value->type != JSON_COUNT;
	return value->count;
}

static uint64_t get_count(struct reader *reader, const struct json *object, const char *key)
{
	return count_of(reader, json_member(object, key));
}

static const struct json *member_for_column(const struct json *object, const char *name)
{
	const char *dot = strchr(name, '.');

	return dot ? json_member(json_member(object, strndupa(name, dot - name)), dot + 1)
		   : json_member(object, name);
}

/* Reads the columns from `first` up to `end` into `values`, and returns those that were there. */
static column_set get_columns(struct reader *reader, const struct json *object, int first, int end,
			      uint64_t *values)
{
	column_set found = 0;

	for (int column = first; column < end; column++) {
		const struct json *member = member_for_column(object, column_table[column].name);

		values[column - first] = count_of(reader, member);
		found |= member ? COLUMN_BIT(column) : 0;
	}
	return found;
}

/* The columns of a usage that it lacks. */
static column_set absent_from(struct reader *reader, const struct json *usage)
{
	uint64_t ignored[COLUMN_EVENTS];

	return get_columns(reader, usage, 0, COLUMN_EVENTS, ignored) ^
	       (COLUMN_BIT(COLUMN_EVENTS) - 1);
}

/* The index of a member's value among `names`, or `otherwise`. */
static int get_choice(const struct json *object, const char *key, const char *const names[],
		      int count, int otherwise)
{
	const char *text = json_get_string(object, key);

	for (int i = 0; i < count; i++)
		if (streq(text, names[i]))
			return i;
	return otherwise;
}

static void get_usage(struct reader *reader, const struct json *parent, const char *key,
		      const struct schema *schema, uint64_t *usage)
{
	const struct json *object = json_member(parent, key);
	const struct event_info *end = schema->events + schema->n_events;

	get_columns(reader, object, 0, COLUMN_EVENTS, usage);
	for (int i = 0; i < EVENT_COLUMNS; i++) {
		const struct column_info *column = event_column_info(i);
		const struct json *by_event = json_member(object, column->name);

		for (const struct event_info *event = schema->events; event < end; event++)
			if (!column->scaled || event->multiplexed)
				usage[event->column + i] = get_count(reader, by_event, event->name);
	}
	for (const struct event_info *event = schema->events; event < end; event++) {
		uint64_t *columns = usage + event->column;

		if (event->group == NO_GROUP || event->multiplexed)
			continue;
		columns[EVENT_ESTIMATE] = columns[EVENT_COUNT];
		columns[EVENT_ENABLED_NS] = columns[EVENT_RUNNING_NS] = usage[COLUMN_CPU_NS];
	}
}

static bool lists_event(const struct json *usage, enum event_column column, const char *name)
{
	return json_member(json_member(usage, event_column_info(column)->name), name);
}

static void get_event(struct reader *reader, const struct json *object, const struct json *system,
		      struct event_info *event)
{
	uint64_t group = get_count(reader, object, "group");

	snprintf(event->name, sizeof(event->name), "%s", json_get_string(object, "name"));
	snprintf(event->reason, sizeof(event->reason), "%s", json_get_string(object, "reason"));
	event->status =
		get_choice(object, "status", event_status_names, EVENT_STATUSES, EVENT_NOT_COUNTED);
	event->role = get_choice(object, "role", event_role_names, EVENT_ROLES, ROLE_NONE);
	event->group = NO_GROUP;
	event->measured_ns = get_count(reader, object, "measured_ns");
	event->measured = lists_event(system, EVENT_COUNT, event->name);
	if (json_has(object, "group", JSON_COUNT)) {
		event->group = (int)MIN(group, INT_MAX);
		event->multiplexed = lists_event(system, EVENT_ENABLED_NS, event->name);
	}
}

static bool get_schema(struct reader *reader, const struct json *document, struct schema *schema)
{
	const struct json *events = json_member(document, "events");
	const struct json *system = json_member(document, "system");
	struct event_info *event = schema->events;

	schema->absent = absent_from(reader, system);
	schema->waits = !(schema->absent & COLUMN_BIT(COLUMN_WAIT_NS));
	JSON_FOR_EACH(object, events) {
		if (schema->n_events == MAX_EVENTS)
			return false;
		get_event(reader, object, system, &schema->events[schema->n_events++]);
	}
	JSON_FOR_EACH(object, events)
		event++->per = schema_find(schema, json_get_string(object, "per"));
	schema_layout(schema);
	return true;
}

static struct gaps *get_gaps(struct reader *reader, const struct json *document)
{
	const struct json *list = json_member(document, "gaps");
	struct gaps *gaps = list ? gaps_new() : NULL;

	JSON_FOR_EACH(gap, list)
		PUSH(gaps->spans, json_get_span(gap));
	if (gaps)
		gaps->doubled_ns = get_count(reader, document, "clock_overlap_ns");
	return gaps;
}

static void get_measured(struct reader *reader, const struct json *document,
			 struct snapshot_header *header)
{
	column_set partly = get_columns(reader, json_member(document, "partly_measured_ns"), 0,
					COLUMN_EVENTS, header->measured_ns);

	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_columns(&header->schema) & ~partly & COLUMN_BIT(column))
			header->measured_ns[column] = header->elapsed_ns;
}

static bool get_header(struct reader *reader, const struct json *document, const char *long_key,
		       struct snapshot_header *header)
{
	const struct json *losses = json_member(document, "losses");

	if (get_count(reader, document, "version") != 1 ||
	    !json_has(document, "events", JSON_ARRAY) ||
	    !json_has(document, "system", JSON_OBJECT) || !json_has(document, long_key, JSON_ARRAY))
		return false;
	if (json_member(document, long_key)->count > INT_MAX ||
	    !get_schema(reader, document, &header->schema))
		return false;
	header->time_ns = json_get_time(document, "time");
	header->started_ns = json_get_time(document, "started");
	header->elapsed_ns = get_count(reader, document, "elapsed_ns");
	header->subtree = json_has(document, "subtree_only", JSON_TRUE);
	header->filtered = json_has(document, "filtered", JSON_TRUE);
	header->window = json_has(document, "window", JSON_TRUE);
	snprintf(header->host, sizeof(header->host), "%s", json_get_string(document, "host"));
	snprintf(header->profiling, sizeof(header->profiling), "%s",
		 json_get_string(document, "profiling_problem"));
	get_usage(reader, document, "system", &header->schema, header->system);
	get_usage(reader, document, "idle", &header->schema, header->idle);
	get_usage(reader, document, "unattributed", &header->schema, header->unattributed);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		header->losses[loss] = get_count(reader, losses, loss_names[loss]);
	snprintf(header->recording, sizeof(header->recording), "%s",
		 json_get_string(document, "recording_problem"));
	reader->malformed |= !host_json_read(document, &header->host_use);
	header->gaps = get_gaps(reader, document);
	if (header->gaps)
		get_measured(reader, document, header);
	return !reader->malformed;
}

static bool read_header(void *context, const struct json *document)
{
	struct reader *reader = context;
	struct snapshot_header header = {};
	bool sound = get_header(reader, document, ROWS_KEY, &header);

	if (sound)
		reader->snapshot =
			snapshot_new(&header, (int)json_member(document, ROWS_KEY)->count);
	gaps_unref(header.gaps);
	return sound;
}

static struct known_path *find_path(const struct reader *reader, const char *text, size_t length)
{
	uint32_t hash = path_hash(text, length);
	struct known_path *known;

	HASH_FIND_BYHASHVALUE(hh, reader->paths, text, length, hash, known);
	return known;
}

/* NULL if the member is no path. */
static struct known_path *get_path(struct reader *reader, const struct json *object)
{
	const char *text = json_get_string(object, "path"), *name = path_last_component(text);
	struct known_path *known, *parent;

	if (*text != '/')
		return NULL;
	known = find_path(reader, text, strlen(text));
	if (known)
		return known;
	parent = find_path(reader, text, name - 1 - text);
	known = NEW(struct known_path);
	known->row = NO_ROW;
	if (parent && parent->path->length > 1)
		known->path = path_child(parent->path, name);
	else
		known->path = path_new(text);
	PATH_TABLE_PUT(reader->paths, known);
	return known;
}

/* The daemon may know more than the path implies. */
static void get_labels(const struct json *object, struct path *path, bool all)
{
	const struct json *labels = json_member(object, "labels");
	const char *values[LABEL_COUNT];

	if (!labels)
		return;
	for (int label = 0; label < LABEL_COUNT; label++)
		values[label] = all || json_member(labels, label_names[label])
					? json_get_string(labels, label_names[label])
					: NULL;
	path_amend(path, values);
}

/* The path of a culprit or a peer, which is borrowed; or NULL. */
static struct path *get_culprit_path(struct reader *reader, const struct json *item)
{
	const struct known_path *known = get_path(reader, item);

	if (known && known->row == NO_ROW)
		get_labels(item, known->path, false);
	return known ? known->path : NULL;
}

static struct culprit get_culprit(struct reader *reader, const struct json *item,
				  const char *amount)
{
	return (struct culprit){
		get_culprit_path(reader, item),
		get_count(reader, item, amount),
		get_choice(item, "kind", culprit_kind_names, CULPRIT_KINDS, CULPRIT_OTHER),
		json_has(item, "descendants", JSON_TRUE),
	};
}

static void add_culprit(struct reader *reader, const struct culprit *culprit, struct waits **waits)
{
	if (culprit->kind == CULPRIT_CGROUP && !culprit->path)
		reader->malformed = true;
	else
		waits_add(waits, culprit);
}

static struct address get_address(struct reader *reader, const struct json *item)
{
	struct address address = {};

	if (json_has(item, "address", JSON_STRING))
		reader->malformed |= !address_parse(json_get_string(item, "address"), &address);
	return address;
}

/* N_REASONS if this version has no such reason of blocked time, or no such limit. */
static enum reason find_reason(const char *name, bool is_limit)
{
	enum reason reason = REASON_CPU + 1;

	while (reason < N_REASONS && (reason_table[reason].is_limit != is_limit ||
				      !streq(name, reason_table[reason].name)))
		reason++;
	return reason;
}

/* The part of `reason` that has the culprits of this shortage, or else `reason` itself. */
static enum reason find_shortage(enum reason reason, const char *shortage)
{
	for (enum reason part = reason; part < N_REASONS; part++)
		if (reason_shown(part) == reason && reason_table[part].shortage &&
		    streq(shortage, reason_table[part].shortage))
			return part;
	return reason;
}

static void get_blocker(struct reader *reader, const struct json *item, struct waits **waits)
{
	struct culprit culprit = get_culprit(reader, item, "blocked_ns");
	enum reason limit = find_reason(json_get_string(item, "limit"), true);

	culprit.reason = find_reason(json_get_string(item, "reason"), false);
	if (culprit.reason == N_REASONS)
		return;
	culprit.reason = find_shortage(culprit.reason, json_get_string(item, "shortage"));
	if (limit != N_REASONS) {
		culprit.reason = limit;
		culprit.kind = culprit.path ? CULPRIT_CGROUP : CULPRIT_UNKNOWN;
	}
	/* An address that is folded stays among the peers, or their total would fall. */
	if (culprit.reason == REASON_PEER && culprit.kind == CULPRIT_OTHER)
		culprit.kind = CULPRIT_ADDRESS;
	add_culprit(reader, &culprit, waits);
	if (culprit.kind == CULPRIT_ADDRESS)
		waits_add_peer(waits,
			       &(struct peer){ get_address(reader, item),
					       .figures.blocked_ns = culprit.wait_ns },
			       MAX_PEERS);
}

static void get_peer(struct reader *reader, const struct json *item, struct waits **waits)
{
	struct peer peer = { get_address(reader, item), .path = get_culprit_path(reader, item) };

	peer.descendants = peer.path && json_has(item, "descendants", JSON_TRUE);
	peer.figures.replies = get_count(reader, item, "replies");
	peer.figures.reply_ns = get_count(reader, item, "reply_ns");
	waits_add_peer(waits, &peer, MAX_PEERS);
}

static void get_waits(struct reader *reader, const struct json *object, struct waits **waits)
{
	const struct json *culprits = json_member(object, "delayed_by");
	const struct json *histogram = json_member(object, "wait_histogram");
	const struct json *blockers = json_member(object, "blocked_by");
	const struct json *peers = json_member(object, "peers");

	JSON_FOR_EACH(item, culprits) {
		const struct culprit culprit = get_culprit(reader, item, "wait_ns");

		add_culprit(reader, &culprit, waits);
	}
	JSON_FOR_EACH(item, blockers)
		get_blocker(reader, item, waits);
	JSON_FOR_EACH(item, peers)
		get_peer(reader, item, waits);
	JSON_FOR_EACH(item, histogram) {
		uint64_t limit = get_count(reader, item, "below_ns") ?: UINT64_MAX;
		unsigned bucket = 0;

		while (waits_bucket_limit(bucket) < limit)
			bucket++;
		waits_record(waits, bucket, get_count(reader, item, "count"));
	}
}

static void get_readings(struct reader *reader, const struct json *object,
			 const struct readings **place)
{
	uint64_t values[N_READINGS];
	column_set present = get_columns(reader, object, COLUMN_READINGS, N_COLUMNS, values);
	const struct readings readings = readings_from(present, values);

	readings_keep_any(place, &readings);
}

static bool read_row(void *context, const struct json *object)
{
	struct reader *reader = context;
	struct snapshot *snapshot = reader->snapshot;
	const struct schema *schema = &snapshot->header.schema;
	struct known_path *known = get_path(reader, object);
	struct snapshot_row *row;

	if (!known || !json_has(object, "id", JSON_COUNT))
		return false;
	row = snapshot_add(snapshot, get_count(reader, object, "id"), known->path, NO_ROW);
	if (known->row != NO_ROW)
		row->shares_path = snapshot->rows[known->row].shares_path = true;
	known->row = snapshot->n_rows - 1;
	get_labels(object, row->path, true);
	row->parent_id = get_count(reader, object, "parent");
	row->removed = json_has(object, "removed", JSON_TRUE);
	get_readings(reader, object, &row->readings);
	get_usage(reader, object, "self", schema, row->self);
	get_usage(reader, object, "departed", schema, snapshot_departed(snapshot, row));
	get_usage(reader, object, "total", schema, row->total);
	get_waits(reader, object, &row->waits);
	get_waits(reader, json_member(object, "departed_waits"), &row->departed_waits);
	return !reader->malformed;
}

static int depth_of(const struct path *path)
{
	int depth = 0;

	for (const char *c = path->text; *c; c++)
		depth += *c == '/' && c[1];
	return depth;
}

/* In a filtered snapshot, some rows lack their parent. */
static void link_rows(struct snapshot *snapshot)
{
	AUTO(row_index_free) struct row_index *index = row_index_new(snapshot);

	for (int i = 0; i < snapshot->n_rows; i++) {
		struct snapshot_row *row = &snapshot->rows[i];
		int parent = row_index_find(index, row->parent_id);

		if (parent == NO_ROW || parent >= i) {
			row->depth = depth_of(row->path);
		} else {
			row->parent = parent;
			row->depth = snapshot->rows[parent].depth + 1;
		}
	}
}

static void known_path_free(struct known_path *known)
{
	path_unref(known->path);
	free(known);
}

static void reader_release(struct reader *reader)
{
	HASH_DESTROY(reader->paths, known_path_free);
	snapshot_unref(reader->snapshot);
	timeline_free(reader->timeline);
}
DEFINE_CLEANUP_IN_PLACE(struct reader, reader_release)

static int read_document(struct reader *reader, const char *text, size_t size, const char *long_key,
			 json_visitor *read_head, json_visitor *read_element, struct error *error)
{
	enum json_outcome outcome =
		json_parse(text, size, read_head, long_key, read_element, reader);

	if (outcome == JSON_CUT_SHORT)
		return fail(error, EPROTO, "the daemon's snapshot was cut short; try again");
	if (outcome != JSON_WHOLE)
		return fail(
			error, EPROTO,
			"the reply is not a snapshot; check that --socket names cgprofd's socket");
	return 0;
}

int json_read(const char *text, size_t size, struct snapshot **result, struct error *error)
{
	AUTO(reader_release) struct reader reader = {};
	int r = read_document(&reader, text, size, ROWS_KEY, read_header, read_row, error);

	if (r != 0)
		return r;
	link_rows(reader.snapshot);
	*result = TAKE(reader.snapshot);
	return 0;
}

static bool read_timeline_header(void *context, const struct json *document)
{
	struct reader *reader = context;
	struct timeline *timeline = reader->timeline = NEW(struct timeline);

	timeline->cgroup = xstrdup(json_get_string(document, "cgroup"));
	if (json_has(document, "name", JSON_STRING))
		timeline->name = xstrdup(json_get_string(document, "name"));
	if (json_has(document, "disk", JSON_STRING))
		timeline->disk = xstrdup(json_get_string(document, "disk"));
	timeline->of_host = json_has(document, "of_host", JSON_TRUE);
	timeline->step_ns = get_count(reader, document, "step_ns");
	timeline->marks =
		json_get_marks(document, (struct span){ json_get_time(document, "started"),
							json_get_time(document, "time") });
	return get_header(reader, document, STEPS_KEY, &timeline->header) && timeline->header.gaps;
}

static bool read_step(void *context, const struct json *object)
{
	struct reader *reader = context;
	const struct schema *schema = &reader->timeline->header.schema;
	const struct json *total = json_member(object, "total");
	struct timeline_step step = {
		json_get_span(object),
		get_count(reader, object, "elapsed_ns"),
		xcalloc(schema->width, sizeof(uint64_t)),
		.absent = absent_from(reader, total),
		.stalled_ns = get_count(reader, object, "stalled_ns"),
		.host_busy_ns = get_count(reader, object, "host_busy_ns"),
		.host_unattributed_ns = get_count(reader, object, "host_unattributed_ns"),
	};

	for (int i = 0; i < schema->n_events; i++)
		step.measured |= (uint32_t)lists_event(total, EVENT_COUNT, schema->events[i].name)
				 << i;
	get_usage(reader, object, "total", schema, step.total);
	get_waits(reader, object, &step.waits);
	get_readings(reader, object, &step.readings);
	if (reader->timeline->of_host) {
		struct host_use use;

		reader->malformed |= !host_json_read(object, &use);
		step.host_use = xmemdup(&use, host_use_size(&use));
	}
	PUSH(reader->timeline->steps, step);
	return !reader->malformed;
}

int json_read_timeline(const char *text, size_t size, struct timeline **result, struct error *error)
{
	AUTO(reader_release) struct reader reader = {};
	int r = read_document(&reader, text, size, STEPS_KEY, read_timeline_header, read_step,
			      error);

	if (r == 0)
		*result = TAKE(reader.timeline);
	return r;
}
