#include "client/counts_json.h"

#include <errno.h>
#include <limits.h>

#include "client/host_json.h"
#include "counts/row_index.h"

static uint64_t count_of(struct counts_reader *reader, const struct json *value)
{
	if (!value || value->type == JSON_NULL)
		return 0;
	reader->malformed |= value->type != JSON_COUNT;
	return value->count;
}

uint64_t counts_json_number(struct counts_reader *reader, const struct json *object,
			    const char *key)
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
static column_set get_columns(struct counts_reader *reader, const struct json *object, int first,
			      int end, uint64_t *values)
{
	column_set found = 0;

	for (int column = first; column < end; column++) {
		const struct json *member = member_for_column(object, column_table[column].name);

		values[column - first] = count_of(reader, member);
		found |= member ? COLUMN_BIT(column) : 0;
	}
	return found;
}

column_set counts_json_absent(struct counts_reader *reader, const struct json *usage)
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

void counts_json_usage(struct counts_reader *reader, const struct json *parent, const char *key,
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
				usage[event->column + i] =
					counts_json_number(reader, by_event, event->name);
	}
	for (const struct event_info *event = schema->events; event < end; event++) {
		uint64_t *columns = usage + event->column;

		if (event->group == NO_GROUP || event->multiplexed)
			continue;
		columns[EVENT_ESTIMATE] = columns[EVENT_COUNT];
		columns[EVENT_ENABLED_NS] = columns[EVENT_RUNNING_NS] = usage[COLUMN_CPU_NS];
	}
}

bool counts_json_lists_event(const struct json *usage, enum event_column column, const char *name)
{
	return json_member(json_member(usage, event_column_info(column)->name), name);
}

static void get_event(struct counts_reader *reader, const struct json *object,
		      const struct json *system, struct event_info *event)
{
	uint64_t group = counts_json_number(reader, object, "group");

	snprintf(event->name, sizeof(event->name), "%s", json_get_string(object, "name"));
	snprintf(event->reason, sizeof(event->reason), "%s", json_get_string(object, "reason"));
	event->status =
		get_choice(object, "status", event_status_names, EVENT_STATUSES, EVENT_NOT_COUNTED);
	event->role = get_choice(object, "role", event_role_names, EVENT_ROLES, ROLE_NONE);
	event->group = NO_GROUP;
	event->measured_ns = counts_json_number(reader, object, "measured_ns");
	event->measured = counts_json_lists_event(system, EVENT_COUNT, event->name);
	if (json_has(object, "group", JSON_COUNT)) {
		event->group = (int)MIN(group, INT_MAX);
		event->multiplexed = counts_json_lists_event(system, EVENT_ENABLED_NS, event->name);
	}
}

static bool get_schema(struct counts_reader *reader, const struct json *document,
		       struct schema *schema)
{
	const struct json *events = json_member(document, "events");
	const struct json *system = json_member(document, "system");
	struct event_info *event = schema->events;

	schema->absent = counts_json_absent(reader, system);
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

static struct gaps *get_gaps(struct counts_reader *reader, const struct json *document)
{
	const struct json *list = json_member(document, "gaps");
	struct gaps *gaps = list ? gaps_new() : NULL;

	JSON_FOR_EACH(gap, list)
		PUSH(gaps->spans, json_get_span(gap));
	if (gaps)
		gaps->doubled_ns = counts_json_number(reader, document, "clock_overlap_ns");
	return gaps;
}

static void get_measured(struct counts_reader *reader, const struct json *document,
			 struct snapshot_header *header)
{
	column_set partly = get_columns(reader, json_member(document, "partly_measured_ns"), 0,
					COLUMN_EVENTS, header->measured_ns);

	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_columns(&header->schema) & ~partly & COLUMN_BIT(column))
			header->measured_ns[column] = header->elapsed_ns;
}

bool counts_json_header(struct counts_reader *reader, const struct json *document,
			const char *long_key, struct snapshot_header *header)
{
	const struct json *losses = json_member(document, "losses");

	if (counts_json_number(reader, document, "version") != 1 ||
	    !json_has(document, "events", JSON_ARRAY) ||
	    !json_has(document, "system", JSON_OBJECT) || !json_has(document, long_key, JSON_ARRAY))
		return false;
	if (json_member(document, long_key)->count > INT_MAX ||
	    !get_schema(reader, document, &header->schema))
		return false;
	header->time_ns = json_get_time(document, "time");
	header->started_ns = json_get_time(document, "started");
	header->elapsed_ns = counts_json_number(reader, document, "elapsed_ns");
	header->subtree = json_has(document, "subtree_only", JSON_TRUE);
	header->filtered = json_has(document, "filtered", JSON_TRUE);
	header->window = json_has(document, "window", JSON_TRUE);
	snprintf(header->host, sizeof(header->host), "%s", json_get_string(document, "host"));
	snprintf(header->profiling, sizeof(header->profiling), "%s",
		 json_get_string(document, "profiling_problem"));
	counts_json_usage(reader, document, "system", &header->schema, header->system);
	counts_json_usage(reader, document, "idle", &header->schema, header->idle);
	counts_json_usage(reader, document, "unattributed", &header->schema, header->unattributed);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		header->losses[loss] = counts_json_number(reader, losses, loss_names[loss]);
	snprintf(header->recording, sizeof(header->recording), "%s",
		 json_get_string(document, "recording_problem"));
	reader->malformed |= !host_json_read(document, &header->host_use);
	header->gaps = get_gaps(reader, document);
	if (header->gaps)
		get_measured(reader, document, header);
	return !reader->malformed;
}

static struct known_path *find_path(const struct counts_reader *reader, const char *text,
				    size_t length)
{
	uint32_t hash = path_hash(text, length);
	struct known_path *known;

	HASH_FIND_BYHASHVALUE(hh, reader->paths, text, length, hash, known);
	return known;
}

struct known_path *counts_json_path(struct counts_reader *reader, const struct json *object)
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
void counts_json_labels(const struct json *object, struct path *path, bool all)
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
static struct path *get_culprit_path(struct counts_reader *reader, const struct json *item)
{
	const struct known_path *known = counts_json_path(reader, item);

	if (known && known->row == NO_ROW)
		counts_json_labels(item, known->path, false);
	return known ? known->path : NULL;
}

static struct culprit get_culprit(struct counts_reader *reader, const struct json *item,
				  const char *amount)
{
	return (struct culprit){
		get_culprit_path(reader, item),
		counts_json_number(reader, item, amount),
		get_choice(item, "kind", culprit_kind_names, CULPRIT_KINDS, CULPRIT_OTHER),
		json_has(item, "descendants", JSON_TRUE),
	};
}

static void add_culprit(struct counts_reader *reader, const struct culprit *culprit,
			struct waits **waits)
{
	if (culprit->kind == CULPRIT_CGROUP && !culprit->path)
		reader->malformed = true;
	else
		waits_add(waits, culprit);
}

static struct address get_address(struct counts_reader *reader, const struct json *item)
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

static void get_blocker(struct counts_reader *reader, const struct json *item, struct waits **waits)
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

static void get_peer(struct counts_reader *reader, const struct json *item, struct waits **waits)
{
	struct peer peer = { get_address(reader, item), .path = get_culprit_path(reader, item) };

	peer.descendants = peer.path && json_has(item, "descendants", JSON_TRUE);
	peer.figures.replies = counts_json_number(reader, item, "replies");
	peer.figures.reply_ns = counts_json_number(reader, item, "reply_ns");
	waits_add_peer(waits, &peer, MAX_PEERS);
}

void counts_json_waits(struct counts_reader *reader, const struct json *object,
		       struct waits **waits)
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
		uint64_t limit = counts_json_number(reader, item, "below_ns") ?: UINT64_MAX;
		unsigned bucket = 0;

		while (waits_bucket_limit(bucket) < limit)
			bucket++;
		waits_record(waits, bucket, counts_json_number(reader, item, "count"));
	}
}

void counts_json_readings(struct counts_reader *reader, const struct json *object,
			  const struct readings **place)
{
	uint64_t values[N_READINGS];
	column_set present = get_columns(reader, object, COLUMN_READINGS, N_COLUMNS, values);
	const struct readings readings = readings_from(present, values);

	readings_keep_any(place, &readings);
}

static void known_path_free(struct known_path *known)
{
	path_unref(known->path);
	free(known);
}

int counts_json_read(struct counts_reader *reader, const char *text, size_t size,
		     const char *long_key, json_visitor *read_head, json_visitor *read_element,
		     struct error *error)
{
	enum json_outcome outcome =
		json_parse(text, size, read_head, long_key, read_element, reader);

	HASH_DESTROY(reader->paths, known_path_free);
	if (outcome == JSON_CUT_SHORT)
		return fail(error, EPROTO, "the daemon's snapshot was cut short; try again");
	if (outcome != JSON_WHOLE)
		return fail(
			error, EPROTO,
			"the reply is not a snapshot; check that --socket names cgprofd's socket");
	return 0;
}
