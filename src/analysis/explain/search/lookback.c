#include "analysis/explain/search/lookback.h"

#include <math.h>

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/search/episodes.h"
#include "analysis/explain/search/silence.h"
#include "analysis/explain/spans.h"

/* The search goes back this far, or by this part of a longer window. So an hour keeps its bins. */
#define MARGIN_NS (10 * MINUTE)
#define MARGIN_PART 6
/* An older trouble is sought this far back, for a window of up to half that length. On a host with
 * so many cgroups that this would read more than these bytes, it is less far. */
#define HORIZON_NS (12 * HOUR)
#define NEAREST_HORIZON_NS (3 * HOUR)
#define SURVEY_BYTES (12 << 20)
#define SURVEY_BIN_NS MINUTE
/* Going back so far lengthens the bins of all cgroups. It takes a change of this many CPUs, and of
 * this part of the whole selection's level. */
#define LEAST_OLD_CHANGE 0.05
#define PART_OF_SELECTION 0.1
/* A change that ends this soon after the window begins only touches it. */
#define TOUCH_NS (2 * SECOND)

/* 0 would mean that the start is open. */
static uint64_t earlier_by(uint64_t ns, uint64_t length_ns)
{
	return ns > length_ns ? ns - length_ns : 1;
}

struct window lookback_horizon(const struct window *window)
{
	return (struct window){ earlier_by(window->since_ns, HORIZON_NS), window->since_ns ?: 1 };
}

/* Returns NULL if nothing was recorded. */
static struct step *read_header(struct past *past, const struct window *window,
				const struct selector *selector)
{
	AUTO(steps_release) struct steps steps = { selector, .names_only = true };
	AUTO(step_unref) struct step *sum = step_new(NULL);

	steps_begin(&steps, past, window, ANY_STEP);
	for (const struct step *step; (step = steps_next(&steps));)
		step_add_header(sum, step);
	if (!sum->header.elapsed_ns)
		return NULL;
	steps_finish(&steps, window, sum);
	return TAKE(sum);
}

/* A change that the survey shows. */
struct trouble {
	struct span span; /* empty if there is none */
	double usual;
};

/* Load rises and falls with the time of day, but slowly. The points beside the start may be mixed.
 */
static bool is_sudden(const curve *points, const struct stretch *episode, double usual)
{
	size_t first = episode->first;

	return first >= 2 && first + 1 < episode->end &&
	       (points->items[first + 1].value - points->items[first - 2].value) /
			       (episode->level - usual) >=
		       0.6;
}

/* The sudden change that fills the most of `span`. It may have had other levels before. */
static struct trouble trouble_in(const struct rates *survey, uint32_t cgroup, enum measure measure,
				 double least, struct span span)
{
	bool loss = measure != MEASURE_CPU && measure != MEASURE_IPC;
	const struct threshold threshold = { least, loss ? 1 : 0.4, .usually_low = loss };
	AUTO_FREE curve points = rates_curve(survey, cgroup, measure);
	AUTO(episodes_release) struct episodes episodes = episodes_find(&points, &threshold);
	struct trouble trouble = { .usual = episodes.usual };
	struct stretch whole = {};

	FOR_EACH(episode, episodes.all) {
		struct span each;

		if (whole.end && whole.end == episode->first)
			whole.end = episode->end;
		else if (is_sudden(&points, episode, episodes.usual))
			whole = *episode;
		else
			continue;
		each = rates_span(survey, &points, &whole);
		if (spans_shared_ns(each, span) > spans_shared_ns(trouble.span, span))
			trouble.span = each;
	}
	return trouble;
}

/* Where the search must begin so that most of its time is calm, if a trouble that began before the
 * window would otherwise take up much of it. */
static uint64_t start_for(const struct lookback *lookback, struct span near, struct span trouble)
{
	if (trouble.from_ns > lookback->asked.since_ns ||
	    3 * spans_shared_ns(trouble, near) < span_length(near))
		return near.from_ns;
	return earlier_by(trouble.from_ns, span_length(trouble) / 4 * 5);
}

static uint64_t start_for_measure(const struct lookback *lookback, struct span near,
				  enum measure measure)
{
	const struct rates *survey = lookback->survey;
	double least = MAX(LEAST_OLD_CHANGE,
			   PART_OF_SELECTION * rates_mean(survey, WHOLE_SELECTION, measure, near));
	uint64_t from_ns = near.from_ns;

	for (uint32_t id = 0; id <= survey->tracks.count && !past_cancelled(survey->past); id++) {
		uint32_t cgroup = id < survey->tracks.count ? id : WHOLE_SELECTION;
		struct trouble trouble;

		if (!rates_has(survey, cgroup, measure) ||
		    (cgroup == WHOLE_SELECTION && !survey->selector))
			continue;
		trouble = trouble_in(survey, cgroup, measure, least, near);
		from_ns = MIN(from_ns, start_for(lookback, near, trouble.span));
	}
	return from_ns;
}

static uint64_t start_before_troubles(const struct lookback *lookback, struct span near)
{
	const struct rates *survey = lookback->survey;
	struct silence silence = silence_of(survey, WHOLE_SELECTION);
	uint64_t from_ns = near.from_ns;

	if (survey->selector && silence.span.to_ns &&
	    silence.span.from_ns <= lookback->asked.since_ns)
		from_ns = MIN(from_ns, earlier_by(silence.span.from_ns, MARGIN_NS));
	for (enum measure measure = MEASURE_CPU; measure <= MEASURE_CALL_TIME; measure++)
		from_ns = MIN(from_ns, start_for_measure(lookback, near, measure));
	return from_ns;
}

static struct rates *read_survey(struct past *past, const struct window *asked,
				 const struct selector *selector)
{
	uint64_t oldest_ns = past_extent(past, BLOCK_COUNTS).from_ns;

	for (uint64_t horizon_ns = HORIZON_NS;; horizon_ns /= 2) {
		const struct window all = { MAX(earlier_by(asked->since_ns, horizon_ns), oldest_ns),
					    asked->until_ns };

		if (horizon_ns <= NEAREST_HORIZON_NS ||
		    planned_bytes(past, BLOCK_COUNTS, window_span(&all), SURVEY_BIN_NS) <=
			    SURVEY_BYTES)
			return rates_read_coarsely(past, &all, selector, SURVEY_BIN_NS);
	}
}

void lookback_begin(struct lookback *lookback, struct past *past, const struct selector *selector)
{
	const struct window *asked = &lookback->asked;
	struct span near = past_recorded(past, window_span(asked));
	uint64_t oldest_ns = past_extent(past, BLOCK_COUNTS).from_ns;
	AUTO(step_unref) struct step *of_window = NULL;
	struct window earlier;

	if (asked->since_ns <= oldest_ns || !(of_window = read_header(past, asked, selector)))
		return;
	near.from_ns = earlier_by(near.from_ns, MAX(MARGIN_NS, span_length(near) / MARGIN_PART));
	if (near.from_ns > oldest_ns && span_length(near) <= HORIZON_NS / 2) {
		lookback->survey = read_survey(past, asked, selector);
		near.from_ns = start_before_troubles(lookback, near);
	}
	earlier = (struct window){ MAX(near.from_ns, oldest_ns), of_window->header.started_ns };
	if (earlier.since_ns < earlier.until_ns)
		lookback->of_earlier = read_header(past, &earlier, selector);
	if (!lookback->of_earlier)
		return;
	lookback->of_window = TAKE(of_window);
	lookback->searched.since_ns = earlier.since_ns;
}

void lookback_release(struct lookback *lookback)
{
	step_unref(lookback->of_window);
	step_unref(lookback->of_earlier);
	rates_free(lookback->survey);
}

struct span lookback_span(const struct lookback *lookback, const struct rates *rates)
{
	struct span span = step_span(lookback->of_window ?: rates->sum);

	FOR_EACH(bin, rates->bins)
		if (bin->span.to_ns > span.from_ns)
			return (struct span){ MIN(bin->span.from_ns, span.from_ns), span.to_ns };
	return span;
}

/* The bin in which a window begins may hold the end of what came before. */
static bool reaches_into(struct span window, struct span span, uint64_t bin_ns)
{
	uint64_t enough_ns = MIN(span_length(window), span_length(span)) / 2;

	return span.from_ns >= window.from_ns ||
	       spans_shared_ns(span, window) >= MIN(enough_ns + 1, MAX(TOUCH_NS, bin_ns + 1));
}

/* The search may have taken the end of an older trouble for the usual time. The change is then only
 * a return to what was usual before that. Likewise, a cgroup that began within the survey is a job,
 * whose silence is its end. */
static bool is_return(const struct lookback *lookback, const struct rates *rates,
		      const struct change *change)
{
	const struct finding *finding = &change->finding;
	struct rates *survey = lookback->survey;
	struct trouble before;
	uint32_t cgroup;

	if (!survey || finding->kind->is_fatal ||
	    (finding->symptom != MEASURE_CPU && finding->symptom != MEASURE_IPC))
		return false;
	cgroup = rates_same_cgroup(survey, &rates->cgroups, change->cgroup);
	if (!finding->level && finding->lasts && !rates_is_whole(rates, change->cgroup) &&
	    rates_first_bin(survey, cgroup))
		return true;
	if (finding->span.from_ns > lookback->asked.since_ns + TOUCH_NS)
		return false;
	before = trouble_in(survey, cgroup, finding->symptom, LEAST_CHANGE, finding->usual_span);
	return 2 * spans_shared_ns(before.span, finding->usual_span) >
		       span_length(finding->usual_span) &&
	       3 * fabs(finding->level - before.usual) < fabs(finding->usual - before.usual);
}

/* Cuts off the part before the window. Returns whether what is left is still such a change. */
static bool cut_to(struct span window, const struct rates *rates, struct change *change)
{
	struct finding *finding = &change->finding;
	AUTO_FREE curve points = rates_curve(rates, change->cgroup, finding->symptom);
	double height = finding->level - finding->usual;
	size_t first = 0, end = 0;

	finding->size *=
		(double)spans_shared_ns(finding->span, window) / (double)span_length(finding->span);
	finding->span.from_ns = window.from_ns;
	if (finding->kind->is_fatal)
		return true;
	FOR_EACH(point, points) {
		first += rates->bins.items[point->bin].span.from_ns < finding->span.from_ns;
		end += rates->bins.items[point->bin].span.from_ns < finding->span.to_ns;
	}
	if (first == end || !height)
		return true;
	finding->level = curve_stretch(&points, first, end).level;
	finding->size *= (finding->level - finding->usual) / height;
	return finding->size > 0;
}

static uint64_t distance_of(struct span span, uint64_t ns)
{
	return ns < span.from_ns ? span.from_ns - ns : ns - MIN(ns, span.to_ns);
}

void lookback_select(const struct lookback *lookback, const struct rates *rates,
		     change_list *changes, size_t first)
{
	change_list own = { changes->items + first, changes->count - first };
	struct span window = step_span(lookback->of_window ?: rates->sum), whole_bins;

	if (!own.count)
		return;
	whole_bins = lookback_span(lookback, rates);
	FOR_EACH(change, own) {
		const struct finding *finding = &change->finding;

		change->dropped = !reaches_into(window, finding->span, rates->bin_ns) ||
				  is_return(lookback, rates, change);
		if (!change->dropped && lookback->confined &&
		    finding->span.from_ns < whole_bins.from_ns)
			change->dropped = !cut_to(whole_bins, rates, change);
		if (lookback->asked.around_ns)
			change->distance_ns = distance_of(finding->span, lookback->asked.around_ns);
	}
	changes_remove_dropped(&own);
	changes->count = first + own.count;
}

/* The last moments of an earlier trouble are not what the window was chosen for. */
static bool is_leftover(struct span window, const struct finding *finding)
{
	return finding->occurrences == 1 && finding->span.from_ns < window.from_ns &&
	       10 * spans_shared_ns(finding->span, window) <
		       MIN(span_length(window), span_length(finding->span));
}

void lookback_order(const struct lookback *lookback, const struct rates *rates,
		    change_list *changes)
{
	struct span window = lookback_span(lookback, rates);
	AUTO_FREE change_list leftovers = {};
	size_t count = 0;

	if (lookback->asked.around_ns)
		return;
	FOR_EACH(change, *changes) {
		if (is_leftover(window, &change->finding))
			PUSH(leftovers, *change);
		else
			changes->items[count++] = *change;
	}
	FOR_EACH(change, leftovers)
		changes->items[count++] = *change;
}

void lookback_confine(const struct lookback *lookback, const struct rates *rates,
		      struct finding *finding)
{
	struct span *usual = &finding->usual_span;

	if (!lookback->confined || !lookback->of_earlier)
		return;
	usual->from_ns = MAX(usual->from_ns, lookback_span(lookback, rates).from_ns);
	if (usual->from_ns >= usual->to_ns)
		*usual = (struct span){};
}
