#include "output/marks/json_marks.h"

#include "base/json_writer.h"
#include "cgroup/path_name.h"
#include "counts/mark_words.h"

static void put_cgroup(struct buffer *out, const struct path *path)
{
	AUTO_FREE char *name = path_is_named(path) ? path_full_name(path) : NULL;
	const struct labels *labels = path_labels(path);

	json_put_string(out, "path", path->text);
	if (!name)
		return;
	json_put_string(out, "name", name);
	json_open_object(out, "labels");
	for (int label = 0; label < LABEL_COUNT; label++)
		if (labels_given(labels) >> label & 1)
			json_put_string(out, label_names[label], labels_get(labels, label));
	json_close_object(out);
}

static void put_text(struct buffer *out, const char *key, const char *text)
{
	if (text)
		json_put_string(out, key, text);
}

void json_put_mark(struct buffer *out, const char *key, const struct mark *mark)
{
	AUTO_BUFFER struct buffer words = {};

	json_open_object(out, key);
	json_put_string(out, "kind", mark_kind_names[mark->kind]);
	json_put_time(out, "time", mark->first_ns);
	json_put_time(out, "last_time", mark->last_ns);
	json_put_count(out, "count", mark->count);
	put_cgroup(out, mark->cgroup);
	if (mark->descendants)
		json_put_bool(out, "descendants", true);
	if (mark->mixed)
		json_put_bool(out, "mixed", true);
	if (mark->pid)
		json_put_count(out, "pid", mark->pid);
	put_text(out, "process", mark->process);
	if (mark->signal)
		json_put_count(out, "signal", mark->signal);
	put_text(out, "file", mark->file);
	put_text(out, "limit", mark->limit);
	if (mark->limit_cgroup) {
		json_open_object(out, "limit_cgroup");
		put_cgroup(out, mark->limit_cgroup);
		json_close_object(out);
	}
	put_text(out, "before", mark->before);
	put_text(out, "after", mark->after);
	mark_add_words(&words, mark);
	json_put_string(out, "text", buffer_text(&words));
	json_close_object(out);
}

void json_put_marks(struct buffer *out, const struct window_marks *marks)
{
	json_open_object(out, "marks_missing");
	json_open_array(out, "unrecorded");
	FOR_EACH(span, marks->unrecorded) {
		json_open_object(out, NULL);
		json_put_span(out, *span);
		json_close_object(out);
	}
	json_close_array(out);
	json_open_array(out, "kinds");
	for (int kind = 0; kind < MARK_KINDS; kind++)
		if (marks->unnoticed >> kind & 1)
			json_put_string(out, NULL, mark_kind_names[kind]);
	json_close_array(out);
	json_put_count(out, "in_ancestors", marks->above);
	json_close_object(out);
	json_open_array(out, "marks");
	FOR_EACH(mark, marks->all)
		json_put_mark(out, NULL, mark);
	json_close_array(out);
}
