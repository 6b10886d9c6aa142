#include "client/timeline_json.h"

#include "client/counts_json.h"
#include "client/host_json.h"
#include "client/marks_json.h"

#define STEPS_KEY "steps"

static bool read_header(void *context, const struct json *document)
{
	struct counts_reader *reader = context;
	struct timeline *timeline = reader->result = NEW(struct timeline);

	timeline->cgroup = xstrdup(json_get_string(document, "cgroup"));
	if (json_has(document, "name", JSON_STRING))
		timeline->name = xstrdup(json_get_string(document, "name"));
	if (json_has(document, "disk", JSON_STRING))
		timeline->disk = xstrdup(json_get_string(document, "disk"));
	timeline->of_host = json_has(document, "of_host", JSON_TRUE);
	timeline->step_ns = counts_json_number(reader, document, "step_ns");
	timeline->marks =
		json_get_marks(document, (struct span){ json_get_time(document, "started"),
							json_get_time(document, "time") });
	return counts_json_header(reader, document, STEPS_KEY, &timeline->header) &&
	       timeline->header.gaps;
}

static bool read_step(void *context, const struct json *object)
{
	struct counts_reader *reader = context;
	struct timeline *timeline = reader->result;
	const struct schema *schema = &timeline->header.schema;
	const struct json *total = json_member(object, "total");
	struct timeline_step step = {
		json_get_span(object),
		counts_json_number(reader, object, "elapsed_ns"),
		xcalloc(schema->width, sizeof(uint64_t)),
		.absent = counts_json_absent(reader, total),
		.stalled_ns = counts_json_number(reader, object, "stalled_ns"),
		.host_busy_ns = counts_json_number(reader, object, "host_busy_ns"),
		.host_unattributed_ns = counts_json_number(reader, object, "host_unattributed_ns"),
	};

	for (int i = 0; i < schema->n_events; i++)
		step.measured |= (uint32_t)counts_json_lists_event(total, EVENT_COUNT,
								   schema->events[i].name)
				 << i;
	counts_json_usage(reader, object, "total", schema, step.total);
	counts_json_waits(reader, object, &step.waits);
	counts_json_readings(reader, object, &step.readings);
	if (timeline->of_host) {
		struct host_use use;

		reader->malformed |= !host_json_read(object, &use);
		step.host_use = xmemdup(&use, host_use_size(&use));
	}
	PUSH(timeline->steps, step);
	return !reader->malformed;
}

int json_read_timeline(const char *text, size_t size, struct timeline **result, struct error *error)
{
	struct counts_reader reader = {};
	int r = counts_json_read(&reader, text, size, STEPS_KEY, read_header, read_step, error);
	AUTO(timeline_free) struct timeline *timeline = reader.result;

	if (r == 0)
		*result = TAKE(timeline);
	return r;
}
