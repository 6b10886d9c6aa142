#include "analysis/explain/explain.h"
#include "analysis/explain/search/lookback.h"
#include "output/findings/json_findings.h"
#include "output/findings/wording.h"
#include "query/answer_private.h"
#include "query/bodies.h"

int answer_explain(struct answer *answer, const struct window *window, struct error *error)
{
	const struct window horizon = lookback_horizon(window);
	struct buffer json = {};
	struct window other;
	int r = answer_other_window(answer, window, &other, error);

	if (r == 0)
		r = answer_select_or_earlier(answer, window, &horizon, error);
	if (r < 0)
		return r;
	r = explain(answer->past, window, other.until_ns ? &other : NULL, answer->selector,
		    &answer->findings, error);
	if (r < 0)
		return r;
	answer->findings->for_page = !streq(query_format(answer->query), "json");
	findings_put_in_words(answer->findings);
	findings_add_notes(&answer->notes, answer->findings);
	json_write_findings(answer->findings, &json);
	buffer_putc(&json, '\n');
	answer->body = text_body_new(&json, "application/json");
	return 0;
}
