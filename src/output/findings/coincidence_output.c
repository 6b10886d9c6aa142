#include "output/findings/coincidence_output.h"

#include "analysis/explain/kinds/phrases.h"
#include "base/human.h"
#include "base/json_writer.h"
#include "counts/mark_words.h"
#include "output/marks/json_marks.h"

struct time_text time_in_sentence(uint64_t ns)
{
	struct time_text whole = time_local(ns), clock = {};

	snprintf(clock.text, sizeof(clock.text), "%s", whole.text + strcspn(whole.text, " ") + 1);
	return clock;
}

static void add_version(struct buffer *out, const struct mark *mark)
{
	if (!mark->after && !mark->file)
		return;
	buffer_puts(out, " (");
	text_add_printable(out, mark->after ?: mark->file);
	buffer_putc(out, ')');
}

static void add_since(struct buffer *out, const struct finding *finding)
{
	const struct mark *mark = &finding->since;
	bool own = streq(mark->cgroup->text, finding->worst) && !finding->chain.n_links;
	AUTO_BUFFER struct buffer name = {};

	phrase_cgroup(&name, finding->names, mark->cgroup->text);
	buffer_printf(out, " This %s gone on since ", finding->lasts ? "has" : "had");
	if (mark->kind == MARK_NEW_PROGRAM) {
		buffer_printf(out, "the new version of %s", time_in_sentence(mark->first_ns).text);
		if (!own)
			buffer_printf(out, " in %s", name.data);
		add_version(out, mark);
	} else if (mark->kind == MARK_RESTART) {
		buffer_printf(out, "%s was restarted at %s", own ? "it" : name.data,
			      time_in_sentence(mark->first_ns).text);
	} else {
		buffer_printf(out, "%s's ", name.data);
		mark_add_words(out, mark);
		buffer_printf(out, "%s %s", mark->count > 1 ? ", first at" : " at",
			      time_in_sentence(mark->first_ns).text);
	}
	buffer_putc(out, '.');
}

static void add_caller(struct buffer *out, const struct finding *finding,
		       enum coincidence_kind kind)
{
	double level = finding->coincidences[kind].level;

	buffer_puts(out,
		    kind == COINCIDENCE_NEW_CALLER ? " began to call " : ", a rare caller of ");
	phrase_cgroup(out, finding->names, finding_origin(finding).path);
	if (kind == COINCIDENCE_NEW_CALLER)
		return;
	if (level > 1) {
		buffer_printf(out, ", had %.1f requests open there on average", level);
		return;
	}
	buffer_puts(out, ", had a request open there ");
	phrase_waiting(out, level);
}

static void add_coincidence(struct buffer *out, const struct finding *finding,
			    enum coincidence_kind kind)
{
	const struct coincidence *each = &finding->coincidences[kind];

	if (each->path && kind != COINCIDENCE_MARK)
		phrase_cgroup(out, finding->names, each->path);
	if (kind == COINCIDENCE_MARK) {
		buffer_puts(out, "in ");
		phrase_cgroup(out, finding->names, each->path);
		buffer_puts(out, each->mark.descendants ? " or below, " : ", ");
		buffer_puts(out, each->mark.kind == MARK_RESTART ? "the service " : "");
		mark_add_words(out, &each->mark);
	} else if (kind == COINCIDENCE_CPU) {
		buffer_puts(out, " began to use ");
		phrase_cpus(out, each->level);
		buffer_puts(out, " CPUs");
	} else if (kind == COINCIDENCE_DISK) {
		buffer_printf(out, " began to read and write %s a second",
			      human_bytes(each->level).text);
	} else if (each->path) {
		add_caller(out, finding, kind);
	} else {
		buffer_printf(out, "the host's %s pressure rose to ",
			      kind == COINCIDENCE_IO_PRESSURE ? "IO" : "memory");
		phrase_percent(out, each->level);
	}
}

void coincidences_add_words(struct buffer *out, const struct finding *finding)
{
	bool any = false;

	if (finding->since.count)
		add_since(out, finding);
	for (enum coincidence_kind kind = 0; kind < N_COINCIDENCES; kind++) {
		if (!finding->coincidences[kind].found)
			continue;
		buffer_puts(out, any ? "; " : " As it began, and perhaps by chance: ");
		add_coincidence(out, finding, kind);
		any = true;
	}
	buffer_puts(out, any ? "." : "");
}

static void put_coincidence(struct buffer *out, const struct finding *finding,
			    enum coincidence_kind kind)
{
	static const char *const names[N_COINCIDENCES] = {
		[COINCIDENCE_OPEN_REQUEST] = "open_request",
		[COINCIDENCE_NEW_CALLER] = "new_caller",
		[COINCIDENCE_MARK] = "mark",
		[COINCIDENCE_CPU] = "cpu",
		[COINCIDENCE_DISK] = "disk",
		[COINCIDENCE_MEMORY_PRESSURE] = "memory_pressure",
		[COINCIDENCE_IO_PRESSURE] = "io_pressure",
	};
	const struct coincidence *each = &finding->coincidences[kind];

	json_open_object(out, NULL);
	json_put_string(out, "kind", names[kind]);
	json_put_string(out, "path", each->path);
	put_cgroup_name(out, finding->names, each->path);
	if (kind == COINCIDENCE_MARK) {
		json_put_mark(out, "mark", &each->mark);
	} else {
		json_put_real(out, "level", each->level);
		json_put_real(out, "before", each->before);
	}
	json_close_object(out);
}

static void put_death(struct buffer *out, const struct death *death)
{
	json_open_object(out, "death");
	json_put_mark(out, "mark", &death->mark);
	json_put_count(out, "other_ends", death->others);
	json_put_count(out, "restarts", death->restarts);
	json_put_real(out, "silent_seconds", death->silent_seconds);
	json_close_object(out);
}

void coincidences_put_json(struct buffer *out, const struct finding *finding)
{
	if (finding->death.mark.count)
		put_death(out, &finding->death);
	else
		json_put_null(out, "death");
	if (finding->since.count) {
		json_open_object(out, "since");
		json_put_mark(out, "mark", &finding->since);
		json_put_string(out, "time_in_text", finding->wording.time_text);
		json_close_object(out);
	} else {
		json_put_null(out, "since");
	}
	json_open_array(out, "coincidences");
	for (enum coincidence_kind kind = 0; kind < N_COINCIDENCES; kind++)
		if (finding->coincidences[kind].found)
			put_coincidence(out, finding, kind);
	json_close_array(out);
}
