#include "analysis/timeline.h"
#include "output/counts/host_text.h"
#include "output/loss_notes.h"
#include "output/marks/mark_notes.h"
#include "query/answer_private.h"
#include "query/bodies.h"

int answer_timeline(struct answer *answer, const struct window *window, struct error *error)
{
	const struct query *query = answer->query;
	bool csv = streq(query_format(query), "csv");
	struct timeline *timeline;
	int r = answer_select(answer, window, error);

	if (r < 0)
		return r;
	if (query->of_host || query->disk)
		r = timeline_make_of_host(answer->past, window, query->disk, query->step_ns,
					  &timeline, error);
	else
		r = timeline_make(answer->past, window, answer->selector, query->step_ns, &timeline,
				  error);
	if (r < 0)
		return r;
	if (timeline->header.filtered && !answer->selector) {
		free(timeline->cgroup);
		timeline->cgroup = answer_name_of_part(answer->past, window);
	}
	if (csv) {
		losses_add_notes(&answer->notes, &timeline->header);
		marks_add_notes(&answer->notes, &timeline->marks, &timeline->header);
	}
	if (csv && timeline->of_host)
		host_add_notes(&answer->notes, &timeline->header);
	answer->body = timeline_body_new(timeline, csv);
	return 0;
}
