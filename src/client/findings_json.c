#include "client/findings_json.h"

#include <errno.h>

#include "base/json_reader.h"

/* Only the number is kept, so no word of the answer's gets into an option. */
static enum origin origin_named(const char *name)
{
	for (enum origin origin = 0; origin < ORIGINS; origin++)
		if (streq(origin_names[origin], name))
			return origin;
	return ORIGIN_CPU;
}

/* The command's name is the one part of a suggested command that is not quoted, so it is checked.
 */
static bool read_wording(struct findings *findings, const struct json *object,
			 struct wording *wording)
{
	const struct json *evidence = json_member(object, "evidence");
	const struct json *since = json_member(object, "since");
	const char *command = json_get_string(evidence, "command");
	const char *cgroup = json_get_string(evidence, "cgroup"),
		   *name = json_get_string(evidence, "name");

	wording->sentence = findings_keep(findings, json_get_string(object, "text"));
	wording->evidence = (struct evidence){
		findings_keep(findings, command),
		findings_keep(findings, *cgroup ? cgroup : NULL),
		json_has(evidence, "own", JSON_TRUE),
		json_get_span(evidence),
		json_get_time(evidence, "against"),
		findings_keep(findings, *name ? name : NULL),
		origin_named(json_get_string(evidence, "stacks")),
		json_has(evidence, "callers", JSON_TRUE),
	};
	wording->time_text = findings_keep(findings, json_get_string(since, "time_in_text"));
	wording->time_ns = json_get_time(json_member(since, "mark"), "time");
	return *command && !command[strspn(command, "-abcdefghijklmnopqrstuvwxyz")];
}

static bool read_document(void *context, const struct json *document)
{
	struct findings *findings = context;

	findings->header.started_ns = json_get_time(document, "start");
	findings->header.time_ns = json_get_time(document, "end");
	findings->header.gaps = gaps_new();
	JSON_FOR_EACH(gap, json_member(document, "gaps"))
		PUSH(findings->header.gaps->spans, json_get_span(gap));
	findings->against = json_get_span(json_member(document, "against"));
	findings->earlier = json_get_span(json_member(document, "earlier"));
	JSON_FOR_EACH(object, json_member(document, "findings")) {
		struct finding finding = { .span = json_get_span(object),
					   .lasts = json_has(object, "lasts", JSON_TRUE) };

		if (!read_wording(findings, object, &finding.wording))
			return false;
		JSON_FOR_EACH(time, json_member(object, "times"))
			PUSH(finding.times, (struct occurrence){ json_get_span(time) });
		PUSH(findings->all, finding);
	}
	return findings->all.count ||
	       read_wording(findings, json_member(document, "steady"), &findings->steady);
}

int json_read_findings(const char *text, size_t size, struct findings **result, struct error *error)
{
	AUTO(findings_free) struct findings *findings = NEW(struct findings);

	if (json_parse(text, size, read_document, NULL, NULL, findings) != JSON_WHOLE)
		return fail(error, EPROTO,
			    "the reply is not a list of findings; check that --socket names "
			    "cgprofd's socket");
	*result = TAKE(findings);
	return 0;
}
