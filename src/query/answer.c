#include "query/answer_private.h"

#include <errno.h>
#include <microhttpd.h>

#include "analysis/explain/findings.h"
#include "base/wall_time.h"
#include "cgroup/left_out.h"
#include "counts/peaks.h"
#include "history/past_cgroups.h"
#include "history/past_counts.h"
#include "output/gap_notes.h"

void answer_release(struct answer *answer)
{
	past_free(TAKE(answer->past));
	selector_free(TAKE(answer->selector));
	profile_free(TAKE(answer->trace));
	peaks_unref(TAKE(answer->peaks));
	snapshot_unref(TAKE(answer->live));
	if (answer->body)
		answer->body->destroy(TAKE(answer->body));
	findings_free(TAKE(answer->findings));
	buffer_release(&answer->notes);
	buffer_release(&answer->holds);
	buffer_release(&answer->line);
}

/* Times that lie ahead hold something only if the clock has been set back. */
static int end_window(const struct answer *answer, struct window *window, struct error *error)
{
	uint64_t now_ns = answer->now_ns ?: clock_ns(CLOCK_REALTIME);
	uint64_t latest_ns = MAX(now_ns, past_extent(answer->past, BLOCK_COUNTS).to_ns);

	/* The present may be a moment older here than it was where "now" was typed. */
	if (window->since_ns >= latest_ns || window->around_ns > latest_ns + MINUTE)
		return fail(error, EINVAL, "%s has not come yet; give an earlier time",
			    time_local(window->around_ns ?: window->since_ns).text);
	if (!window->until_ns && window->since_ns && window->since_ns < answer->now_ns)
		window->until_ns = answer->now_ns;
	window->until_ns = MIN(window->until_ns, latest_ns);
	return 0;
}

/* `fallback` counts only if nothing else matches. It may be NULL, like `other`. */
static int resolve(struct answer *answer, const struct window *window, const struct window *other,
		   const struct window *fallback, struct error *error)
{
	struct selector *selector = answer->selector;

	if (!selector || answer->decided)
		return 0;
	do {
		for (int i = 0; answer->live && i < answer->live->n_rows; i++)
			selector_offer(selector, answer->live->rows[i].path);
		past_offer_cgroups(answer->past, window, selector);
		if (other)
			past_offer_cgroups(answer->past, other, selector);
		if (fallback && !selector_has_match(selector))
			past_offer_cgroups(answer->past, fallback, selector);
	} while (selector_needs_another_pass(selector));
	return selector_decide(selector, error);
}

int answer_resolve(struct answer *answer, const struct window *window, const struct window *other,
		   struct error *error)
{
	return resolve(answer, window, other, NULL, error);
}

int answer_other_window(const struct answer *answer, const struct window *window,
			struct window *other, struct error *error)
{
	struct span all = past_extent(answer->past, BLOCK_COUNTS);
	uint64_t since_ns = window->since_ns ?: all.from_ns,
		 until_ns = window->until_ns ?: all.to_ns;
	uint64_t against_ns = answer->query->against_ns;

	*other = (struct window){};
	if (!against_ns)
		return 0;
	*other = (struct window){ against_ns,
				  answer->query->against_until_ns
					  ?: against_ns + until_ns - MIN(since_ns, until_ns) };
	if (against_ns >= all.to_ns || other->until_ns <= all.from_ns)
		return fail(
			error, ENOENT,
			"nothing was recorded from %s to compare with; the history reaches from %s",
			time_span(other->since_ns, other->until_ns).text,
			time_span(all.from_ns, all.to_ns).text);
	if (MIN(until_ns, other->until_ns) > MAX(since_ns, against_ns) + (until_ns - since_ns) / 10)
		buffer_puts(&answer->past->notes,
			    "the two windows overlap, which hides a part of any change; choose a "
			    "shorter window, or one further away\n");
	return 0;
}

int answer_check_recorded(struct answer *answer, const struct window *window, bool note,
			  struct error *error)
{
	AUTO(steps_release) struct steps steps = { .names_only = true };
	AUTO(gaps_unref) struct gaps *gaps = NULL;
	struct span ends;

	steps_begin(&steps, answer->past, window, ANY_STEP);
	while (steps_next(&steps) && note)
		;
	if (steps.measured.count && !note)
		return 0;
	gaps = past_gaps(answer->past, BLOCK_COUNTS, window, &steps.measured, &ends);
	if (!steps.measured.count)
		return past_fail_as_empty(answer->past, ends, error);
	buffer_printf(&answer->past->notes, "this covers %s\n",
		      time_span(ends.from_ns, ends.to_ns).text);
	gaps_add_notes(&answer->past->notes, gaps, "nothing was recorded");
	answer->past->damage.any |= gaps->spans.count && answer->past->unusable.size;
	return 0;
}

/* Where nothing was recorded there is no cgroup either, and the first is what helps to know. */
int answer_no_match(struct answer *answer, const struct window *window, int result,
		    struct error *error)
{
	if (result == -ENOENT && answer->past &&
	    answer_check_recorded(answer, window, false, error) == 0 && answer->past->partial)
		return fail_as(error, CODE_LEFT_OUT, ENOENT, LEFT_OUT_ERROR, answer->query->cgroup);
	return result;
}

int answer_select(struct answer *answer, const struct window *window, struct error *error)
{
	return answer_no_match(answer, window, answer_resolve(answer, window, NULL, error), error);
}

int answer_select_or_earlier(struct answer *answer, const struct window *window,
			     const struct window *earlier, struct error *error)
{
	return answer_no_match(answer, window, resolve(answer, window, NULL, earlier, error),
			       error);
}

int answer_make(struct answer *answer, struct error *error)
{
	const struct route *route = answer->query->route;
	struct window window = answer->query->window;
	int r = answer->past ? end_window(answer, &window, error) : 0;

	if (r == 0 && answer->past && !route->is_file)
		answer_note_source(answer);
	if (r == 0)
		r = route->answer(answer, &window, error);
	buffer_puts(&answer->notes, buffer_text(&answer->holds));
	if (answer->past)
		buffer_puts(&answer->notes, buffer_text(&answer->past->notes));
	return r;
}

void answer_reply(struct answer *answer, struct request *request, int result,
		  const struct error *error)
{
	if (answer->body)
		request_reply(request, TAKE(answer->body), buffer_text(&answer->notes));
	else if (answer->line.size)
		request_reply_text(request, MHD_HTTP_OK, "%s", buffer_text(&answer->line));
	else
		request_reply_error(request, result, error);
	answer_release(answer);
}

void answer_at_once(const struct route *route, struct request *request, const struct health *health)
{
	struct query query;
	struct answer answer = { &query, .health = health };
	struct error error;
	int r = query_parse(&query, route, request, 0, &error);

	if (r == 0)
		r = answer_make(&answer, &error);
	answer_reply(&answer, request, r, &error);
}
