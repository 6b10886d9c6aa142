#include "client/marks_json.h"

#include <limits.h>

static uint64_t get_count(const struct json *object, const char *key, uint64_t most)
{
	uint64_t count = json_has(object, key, JSON_COUNT) ? json_member(object, key)->count : 0;

	return count <= most ? count : 0;
}

static char *get_text(const struct json *object, const char *key)
{
	return json_has(object, key, JSON_STRING) ? xstrdup(json_get_string(object, key)) : NULL;
}

static struct path *get_cgroup(const struct json *object)
{
	const struct json *labels = json_member(object, "labels");
	const char *text = json_get_string(object, "path"), *values[LABEL_COUNT] = {};
	struct path *path = *text == '/' ? path_new(text) : NULL;

	for (int label = 0; label < LABEL_COUNT; label++)
		if (json_member(labels, label_names[label]))
			values[label] = json_get_string(labels, label_names[label]);
	if (path && labels)
		path_amend(path, values);
	return path;
}

static struct mark get_mark(const struct json *object)
{
	return (struct mark){
		.kind = mark_kind_named(json_get_string(object, "kind")),
		.first_ns = json_get_time(object, "time"),
		.last_ns = json_get_time(object, "last_time"),
		.count = get_count(object, "count", UINT64_MAX),
		.cgroup = get_cgroup(object),
		.descendants = json_has(object, "descendants", JSON_TRUE),
		.mixed = json_has(object, "mixed", JSON_TRUE),
		.pid = (uint32_t)get_count(object, "pid", UINT32_MAX),
		.process = get_text(object, "process"),
		.signal = (int)get_count(object, "signal", INT_MAX),
		.file = get_text(object, "file"),
		.limit = get_text(object, "limit"),
		.limit_cgroup = get_cgroup(json_member(object, "limit_cgroup")),
		.before = get_text(object, "before"),
		.after = get_text(object, "after"),
	};
}

struct window_marks json_get_marks(const struct json *document, struct span window)
{
	const struct json *missing = json_member(document, "marks_missing");
	struct window_marks marks = { .above = get_count(missing, "in_ancestors", UINT64_MAX) };

	if (!missing)
		span_list_add(&marks.unrecorded, window);
	JSON_FOR_EACH(span, json_member(missing, "unrecorded"))
		PUSH(marks.unrecorded, json_get_span(span));
	JSON_FOR_EACH(kind, json_member(missing, "kinds"))
		marks.unnoticed |= 1U << mark_kind_named(kind->text) & ALL_MARK_KINDS;
	JSON_FOR_EACH(object, json_member(document, "marks")) {
		struct mark mark = get_mark(object);

		if (mark.kind < MARK_KINDS && mark.count && mark.cgroup)
			PUSH(marks.all, mark);
		else
			mark_release(&mark);
	}
	return marks;
}
