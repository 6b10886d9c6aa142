#include "output/findings/json_findings.h"

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "base/json_writer.h"
#include "output/advice.h"
#include "output/findings/coincidence_output.h"
#include "output/findings/json_chain.h"
#include "output/findings/wording.h"

static void put_time_or_null(struct buffer *out, const char *key, uint64_t ns)
{
	if (ns)
		json_put_time(out, key, ns);
	else
		json_put_null(out, key);
}

static void put_span(struct buffer *out, struct span span)
{
	put_time_or_null(out, "start", span.from_ns);
	put_time_or_null(out, "end", span.to_ns);
}

static void put_span_or_null(struct buffer *out, const char *key, struct span span)
{
	if (!span.to_ns) {
		json_put_null(out, key);
		return;
	}
	json_open_object(out, key);
	put_span(out, span);
	json_close_object(out);
}

static void put_evidence(struct buffer *out, const struct name_table *names,
			 const struct evidence *evidence)
{
	AUTO_BUFFER struct buffer line = {};

	json_open_object(out, "evidence");
	json_put_string(out, "command", evidence->command);
	json_put_string(out, "cgroup", evidence->cgroup);
	put_cgroup_name(out, names, evidence->cgroup);
	json_put_bool(out, "own", evidence->own);
	json_put_string(out, "stacks",
			streq(evidence->command, "profile") ? origin_names[evidence->origin]
							    : NULL);
	json_put_bool(out, "callers", evidence->callers);
	put_span(out, evidence->span);
	put_time_or_null(out, "against", evidence->against_ns);
	advice_add_evidence(&line, evidence, &(struct source){});
	json_put_string(out, "line", buffer_text(&line));
	json_close_object(out);
}

static void put_times(struct buffer *out, const struct finding *finding)
{
	json_open_array(out, "times");
	FOR_EACH(time, finding->times) {
		json_open_object(out, NULL);
		put_span(out, time->span);
		json_put_real(out, "size_seconds", time->size);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_finding(struct buffer *out, const struct finding *finding)
{
	static const char *const mixes[VERDICT_OTHER_MIX + 1] = {
		[VERDICT_SAME_MIX] = "same", [VERDICT_OTHER_MIX] = "different"
	};
	const struct cause *culprit = finding_culprit(finding);

	json_open_object(out, NULL);
	json_put_string(out, "kind", finding->kind->name);
	json_put_string(out, "cgroup", finding->worst);
	put_span(out, finding->span);
	json_put_string(out, "culprit", culprit ? culprit->path : NULL);
	json_put_string(out, "function", finding->function.name);
	json_put_string(out, "text", finding->wording.sentence);
	json_put_bool(out, "lasts", finding->lasts);
	json_put_real(out, "level", finding->level);
	json_put_real(out, "usual", finding->usual);
	json_put_real(out, "size_seconds", finding->size);
	json_put_real(out, "total_seconds", finding->total);
	json_put_bool(out, "harm", finding->harmed);
	json_put_count(out, "occurrences", finding->occurrences);
	put_times(out, finding);
	json_put_string(out, "file", finding->function.file);
	if (finding->pid)
		json_put_count(out, "pid", finding->pid);
	else
		json_put_null(out, "pid");
	json_put_string(out, "caller", finding->caller.name);
	json_put_string(out, "usual_sleep", finding->usual_sleep.name);
	json_put_string(out, "mix", mixes[finding->verdict]);
	put_evidence(out, finding->names, &finding->wording.evidence);
	put_cgroup_name(out, finding->names, finding->worst);
	finding->kind->put_fields(out, finding);
	json_put_chain(out, finding);
	coincidences_put_json(out, finding);
	json_open_array(out, "members");
	FOR_EACH(member, finding->members)
		json_put_string(out, NULL, *member);
	json_close_array(out);
	json_close_object(out);
}

static void put_steady(struct buffer *out, const struct findings *findings)
{
	if (findings->all.count) {
		json_put_null(out, "steady");
		return;
	}
	json_open_object(out, "steady");
	json_put_string(out, "text", findings->steady.sentence);
	put_evidence(out, &findings->names, &findings->steady.evidence);
	json_close_object(out);
}

void json_write_findings(const struct findings *findings, struct buffer *out)
{
	const struct snapshot_header *header = &findings->header;
	AUTO_BUFFER struct buffer json = {}, notes = {};

	json_open_object(&json, NULL);
	json_put_string(&json, "cgroup", findings->cgroup);
	put_span(&json, (struct span){ header->started_ns, header->time_ns });
	put_span_or_null(&json, "against", findings->against);
	put_span_or_null(&json, "earlier", findings->earlier);
	json_open_array(&json, "gaps");
	FOR_EACH(gap, header->gaps->spans)
		put_span_or_null(&json, NULL, *gap);
	json_close_array(&json);
	json_put_count(&json, "step_ns", findings->step_ns);
	json_open_array(&json, "findings");
	FOR_EACH(finding, findings->all)
		put_finding(&json, finding);
	json_close_array(&json);
	put_steady(&json, findings);
	findings_add_notes(&notes, findings);
	json_put_string(&json, "notes", buffer_text(&notes));
	json_close_object(&json);
	json_indent(out, &json);
}
