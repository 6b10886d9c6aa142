#include "analysis/explain/search/silence.h"

#include "analysis/explain/search/episodes.h"

/* A silence lasts at least this many seconds, and this many times the longest pause. */
#define SHORTEST_SILENCE 2.5
#define BEYOND_PAUSES 3
/* A cgroup that is not there from the first has settled after this many seconds. */
#define SETTLED 60

static double median_of(const curve *points)
{
	AUTO_FREE double *values = xcalloc(points->count, sizeof(*values));

	for (size_t i = 0; i < points->count; i++)
		values[i] = points->items[i].value;
	qsort(values, points->count, sizeof(*values), compare_doubles);
	return values[points->count / 2];
}

static double longest_pause(const curve *points, double usual)
{
	double longest = 0, pause = 0;

	FOR_EACH(point, *points) {
		pause = point->value < usual / 20 ? pause + point->weight : 0;
		longest = MAX(longest, pause);
	}
	return longest;
}

struct silence silence_of(const struct rates *rates, uint32_t cgroup)
{
	uint32_t end = rates_end_bin(rates, cgroup);
	struct silence silence = {};
	AUTO_FREE curve points = {};

	/* Where there was no room for all cgroups, one may only seem to have stopped. */
	if (end == rates->bins.count || rates->crowded ||
	    rates->sum->header.losses[LOSS_HISTORY_FOLDED])
		return silence;
	points = rates_curve(rates, cgroup, MEASURE_CPU);
	while (points.count && points.items[points.count - 1].bin >= end)
		points.count--;
	if (points.count < FEWEST_POINTS)
		return silence;
	for (uint32_t bin = end; bin < rates->bins.count; bin++)
		silence.seconds += rates->bins.items[bin].seconds;
	silence.usual = median_of(&points);
	if (silence.usual < LEAST_CHANGE || silence.usual * silence.seconds < LEAST_SECONDS ||
	    silence.seconds <
		    MAX(SHORTEST_SILENCE, BEYOND_PAUSES * longest_pause(&points, silence.usual)))
		return silence;
	/* A cgroup that was removed during a gap has left no record of that. */
	silence.removed =
		rates_was_removed(rates, cgroup) ||
		rates->bins.items[end - 1].span.to_ns != rates->bins.items[end].span.from_ns;
	silence.life = rates_span(rates, &points, &(struct stretch){ 0, points.count });
	silence.span = (struct span){ rates->bins.items[end].span.from_ns,
				      rates->bins.items[rates->bins.count - 1].span.to_ns };
	return silence;
}

/* Whoever asks about a cgroup that did nothing in the window wants to know since when. Otherwise it
 * must still exist, and look like a service. */
static bool was_to_go_on(const struct search *search, const struct silence *silence)
{
	bool named = rates_is_whole(search->rates, search->cgroup);

	if (named && silence->span.from_ns <= search->window_from_ns + search->rates->bin_ns)
		return true;
	return !silence->removed && (!rates_first_bin(search->rates, search->cgroup) ||
				     (named && span_length(silence->life) >= SETTLED * SECOND));
}

void search_silence(const struct search *search, const struct finding_kind *kind,
		    const struct episode_rule *rule)
{
	struct silence silence = silence_of(search->rates, search->cgroup);
	struct change change = {
		search->cgroup,
		{ kind, MEASURE_CPU, .span = silence.span, .usual_span = silence.life,
		  .occurrences = 1, .lasts = true, .usual = silence.usual,
		  .size = silence.usual * silence.seconds },
	};

	if (!search->before && silence.span.to_ns && was_to_go_on(search, &silence) &&
	    rule->judge(search, &change))
		PUSH(*search->changes, change);
}
