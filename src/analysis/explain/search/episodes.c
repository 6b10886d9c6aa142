#include "analysis/explain/search/episodes.h"

#include <math.h>

#include "analysis/explain/search/episode_ends.h"

/* By how many standard deviations an episode must differ. A search needs more, since it looks at
 * millions of places, and a comparison at one. */
#define SEARCH_CERTAINTY 6.5
#define COMPARISON_CERTAINTY 4
/* A candidate is beyond doubt at this many, if it is also at this many times the usual level. CPU
 * time needs more than a loss, since it swings with the load. */
#define FULL_CERTAINTY 12
#define FULL_FACTOR 6
#define FULL_FACTOR_OF_LOSS 2
/* A level must hold for this part of the time to be the usual one. */
#define USUAL_PART 0.1
/* For how many seconds a cgroup may be busier as it starts and quieter as it ends, and for how many
 * the reverse, without that being an episode. */
#define LONGEST_START 60
#define LONGEST_TWITCH 3
/* A longer episode is judged as a spike if its two most extreme points have this part of it. */
#define SPIKES_PART (2.0 / 3)
/* A deviation says little about a heavy tail. So a spike must also be this many times the largest
 * usual point, unless it is twice as large as any spike must be. */
#define BEYOND_USUAL_SPIKES 4

void episodes_release(struct episodes *episodes)
{
	free(episodes->all.items);
}

static double least_difference(const struct threshold *threshold, double usual)
{
	return MAX(threshold->least, threshold->share * usual);
}

static int by_level(const void *a, const void *b)
{
	return COMPARE(((const struct stretch *)a)->level, ((const struct stretch *)b)->level);
}

/* The level that the curve is at or below for this much weight. */
static double quantile(const stretch_list *stretches, double weight)
{
	AUTO_FREE struct stretch *sorted =
		xmemdup(stretches->items, stretches->count * sizeof(*sorted));
	size_t i = 0;

	qsort(sorted, stretches->count, sizeof(*sorted), by_level);
	while (i + 1 < stretches->count && (weight -= sorted[i].weight) > 0)
		i++;
	return sorted[i].level;
}

/* Whether the curve, having left its opening, comes back to that for more than `brief` and then
 * leaves it again. */
static bool recurs(const stretch_list *stretches, size_t from, double opening, double median,
		   double brief)
{
	double back = 0;

	for (size_t i = from; i < stretches->count; i++) {
		const struct stretch *each = &stretches->items[i];
		bool near = fabs(each->level - opening) < fabs(each->level - median);

		if (!near && back > brief)
			return true;
		back = near ? back + each->weight : 0;
	}
	return false;
}

/* For how long the curve ends within `margin` of a level. */
static double closing_weight(const stretch_list *stretches, double level, double margin)
{
	double weight = 0;

	for (size_t i = stretches->count; i-- && fabs(stretches->items[i].level - level) <= margin;)
		weight += stretches->items[i].weight;
	return weight;
}

/* The level of the curve's first `weight`. The earlier points may be the longer ones. */
static double first_level(const curve *points, const struct stretch *opening, double weight)
{
	size_t end = 0;

	while (end < opening->end && (end < FEWEST_POINTS || weight > 0))
		weight -= points->items[end++].weight;
	return curve_stretch(points, 0, end).level;
}

/* The usual level is the median, unless the curve began at another level and left that only once.
 * A cgroup that is only busy as it starts has not shifted. */
static double usual_level(const curve *points, const stretch_list *stretches,
			  const struct threshold *threshold)
{
	double weight = curve_stretch(points, 0, points->count).weight;
	double enough = weight * MAX(USUAL_PART, FEWEST_POINTS / (double)points->count);
	double median = quantile(stretches, weight / 2), margin, sign, held, brief = 0;
	struct stretch opening;
	size_t end = 0;

	if (threshold->usually_low)
		return quantile(stretches, enough);
	margin = least_difference(threshold, median) / 2;
	sign = stretches->items[0].level > median ? 1 : -1;
	while (sign * (stretches->items[end].level - median) > margin)
		end++;
	opening = curve_stretch(points, 0, stretches->items[end].first);
	held = opening.weight;
	/* After a shift that no wave of load explains, a short return is an incident of its own,
	 * and a last one is the recovery. */
	if (fabs(opening.level - median) > 3 * margin) {
		brief = opening.weight / 2;
		held += closing_weight(stretches, opening.level, margin);
	}
	if (opening.end < FEWEST_POINTS || held < USUAL_PART * weight ||
	    recurs(stretches, end, opening.level, median, brief) ||
	    (points->items[0].first && sign > 0 && opening.weight < LONGEST_START))
		return median;
	return first_level(points, &opening, enough);
}

/* A loss wobbles in proportion to its height. Where incidents fill much of the time, their wobble
 * would blur the smaller ones, so its levels are sought in the logarithms. */
static stretch_list split(const curve *points, const struct threshold *threshold)
{
	AUTO_FREE curve logarithms = {};
	stretch_list stretches;

	if (!threshold->usually_low)
		return curve_split(points, threshold->least);
	FOR_EACH(point, *points)
		PUSH(logarithms, *point)->value = log(point->value + threshold->least);
	stretches = curve_split(&logarithms, log(1 + threshold->share));
	FOR_EACH(each, stretches)
		*each = curve_stretch(points, each->first, each->end);
	return stretches;
}

static void find_candidates(const curve *points, const struct threshold *threshold,
			    struct episodes *episodes)
{
	AUTO_FREE stretch_list stretches = split(points, threshold);
	double usual = usual_level(points, &stretches, threshold);
	double least = least_difference(threshold, usual);
	int last_sign = 0;

	episodes->usual = usual;
	FOR_EACH(stretch, stretches) {
		int sign = (stretch->level >= usual + least) -
			   (stretch->level <= usual - least && !threshold->usually_low);

		if (sign && sign == last_sign)
			episodes->all.items[episodes->all.count - 1].end = stretch->end;
		else if (sign)
			PUSH(episodes->all, *stretch);
		last_sign = sign;
	}
	FOR_EACH(episode, episodes->all)
		*episode = curve_stretch(points, episode->first, episode->end);
	episodes_set_ends(episodes, points, threshold);
}

/* What is usual, and how sure a difference from it has to be. */
struct standard {
	const struct threshold *threshold;
	double level;
	size_t n_points;
	struct noise noise;
	double brief_area; /* as in the threshold, but for this curve */
	double certainty;
	bool searching; /* and not comparing two windows */
};

/* Takes the spikes out, so that they do not make an episode of the time around them. */
static struct stretch without_spikes(const curve *points, struct stretch episode, double usual)
{
	const struct point *spikes[SPIKE_POINTS] = {};
	double sign = episode.level > usual ? 1 : -1, area = episode.level * episode.weight;

	for (size_t i = episode.first; i < episode.end; i++) {
		const struct point *point = &points->items[i];

		if (!spikes[1] || sign * point->value > sign * spikes[1]->value)
			spikes[1] = point;
		if (!spikes[0] || sign * point->value > sign * spikes[0]->value) {
			spikes[1] = spikes[0];
			spikes[0] = point;
		}
	}
	for (int i = 0; i < SPIKE_POINTS && spikes[i]; i++) {
		area -= spikes[i]->value * spikes[i]->weight;
		episode.weight -= spikes[i]->weight;
	}
	episode.level = area / episode.weight;
	return episode;
}

/* `judged` may have lost its spikes, and `area` is the least that it must amount to. */
static bool differs(const struct stretch *judged, double sign, double area,
		    const struct standard *usual)
{
	double difference = sign * (judged->level - usual->level);
	double variance = noise_variance(&usual->noise, judged->end - judged->first) +
			  noise_variance(&usual->noise, usual->n_points);

	return difference >= least_difference(usual->threshold, usual->level) &&
	       difference * judged->weight >= area &&
	       difference >= usual->certainty * sqrt(variance);
}

static bool has_spike(const curve *points, const struct stretch *episode, double sign,
		      const struct standard *usual)
{
	for (size_t first = episode->first; first < episode->end; first++) {
		for (size_t end = first + 1; end <= MIN(first + SPIKE_POINTS, episode->end);
		     end++) {
			struct stretch spike = curve_stretch(points, first, end);

			if (differs(&spike, sign, usual->brief_area, usual))
				return true;
		}
	}
	return false;
}

/* A stall counts also if it has a little company. Were it dropped, it would pass for noise, and
 * hide every smaller episode. */
static bool stands_out(const curve *points, const struct stretch *episode,
		       const struct standard *usual)
{
	const struct threshold *threshold = usual->threshold;
	double sign = threshold->usually_low || episode->level > usual->level ? 1 : -1;
	struct stretch rest;

	if (episode->end - episode->first <= SPIKE_POINTS)
		return differs(episode, sign, usual->brief_area, usual);
	rest = without_spikes(points, *episode, usual->level);
	/* Unless the spikes are most of it, they count towards its area at the level of the rest.
	 */
	if (differs(&rest, sign,
		    threshold->area *
			    (2 * rest.weight > episode->weight ? rest.weight / episode->weight : 1),
		    usual))
		return true;
	return usual->searching &&
	       sign * (rest.level - usual->level) * rest.weight <
		       (1 - SPIKES_PART) * sign * (episode->level - usual->level) *
			       episode->weight &&
	       has_spike(points, episode, sign, usual);
}

/* Frees some time for the usual level when the candidates leave too little. Returns whether any
 * candidates remain. */
static bool drop_faintest(struct episodes *episodes)
{
	struct stretch *faintest = episodes->all.items, *end = faintest + episodes->all.count;

	FOR_EACH(episode, episodes->all)
		if (fabs(episode->level - episodes->usual) <
		    fabs(faintest->level - episodes->usual))
			faintest = episode;
	memmove(faintest, faintest + 1, (end - faintest - 1) * sizeof(*faintest));
	return --episodes->all.count;
}

static double brief_area_beside(const curve *usual, double level, const struct threshold *threshold)
{
	double largest = 0;

	FOR_EACH(point, *usual)
		largest = MAX(largest, fabs(point->value - level) * point->weight);
	return MIN(MAX(BEYOND_USUAL_SPIKES * largest, threshold->brief_area),
		   2 * threshold->brief_area);
}

/* `calm` has no points until there is one. */
static bool is_beyond_doubt(const curve *points, const struct stretch *episode,
			    const struct standard *calm)
{
	return calm->n_points && episode->end - episode->first > 2 * SPIKE_POINTS &&
	       episode->level >=
		       (calm->threshold->usually_low ? FULL_FACTOR_OF_LOSS : FULL_FACTOR) *
			       calm->level &&
	       stands_out(points, episode, calm);
}

/* Drops the candidates that do not stand out from the noise of the time between them. Returns
 * whether the rest must be judged again, because that time has grown.
 *
 * Each that is dropped raises the noise, so incidents of graded sizes could all fall in turn. What
 * is beyond doubt therefore stays. That is judged by `calm`, the first standard that rests on a
 * third of the curve. For CPU time it is NULL in the first round, in which the noise lacks all of
 * its waves. */
static bool drop_doubtful(const curve *points, const struct threshold *threshold,
			  struct episodes *episodes, struct standard *calm)
{
	size_t count = episodes->all.count, next = 0;
	AUTO_FREE curve usual = {};
	struct standard standard;

	for (size_t i = 0; i < points->count; i++) {
		if (next < count && i == episodes->all.items[next].first)
			i = episodes->all.items[next++].end - 1;
		else
			PUSH(usual, points->items[i]);
	}
	if (usual.count < FEWEST_POINTS)
		return drop_faintest(episodes);
	episodes->all.count = 0;
	episodes->usual = curve_stretch(&usual, 0, usual.count).level;
	standard = (struct standard){ threshold,
				      episodes->usual,
				      usual.count,
				      noise_of(&usual),
				      brief_area_beside(&usual, episodes->usual, threshold),
				      SEARCH_CERTAINTY,
				      .searching = true };
	if (calm && !calm->n_points && 3 * usual.count >= points->count) {
		*calm = standard;
		calm->certainty = FULL_CERTAINTY;
	}
	for (const struct stretch *each = episodes->all.items; each < episodes->all.items + count;
	     each++)
		if (stands_out(points, each, &standard) ||
		    (calm && is_beyond_doubt(points, each, calm)))
			episodes->all.items[episodes->all.count++] = *each;
	return episodes->all.count && episodes->all.count < count;
}

/* Programs are busy as they start, and wind down as they end. */
static bool is_first_or_last_moment(const curve *points, const struct stretch *episode,
				    double usual)
{
	bool rise = episode->level > usual;

	return (points->items[episode->first].first &&
		episode->weight < (rise ? LONGEST_START : LONGEST_TWITCH)) ||
	       (points->items[episode->end - 1].last &&
		episode->weight < (rise ? LONGEST_TWITCH : LONGEST_START));
}

static bool is_flat(const curve *points, const struct threshold *threshold)
{
	double low = INFINITY, high = 0;

	FOR_EACH(point, *points) {
		low = MIN(low, point->value);
		high = MAX(high, point->value);
	}
	return high - low < least_difference(threshold, low);
}

struct episodes episodes_find(const curve *points, const struct threshold *threshold)
{
	struct episodes episodes = {};
	struct standard calm = {};
	size_t kept = 0;

	if (points->count <= FEWEST_POINTS || is_flat(points, threshold))
		return episodes;
	find_candidates(points, threshold, &episodes);
	for (int round = 0;
	     episodes.all.count && drop_doubtful(points, threshold, &episodes,
						 round || threshold->usually_low ? &calm : NULL);
	     round++)
		;
	FOR_EACH(episode, episodes.all)
		if (threshold->usually_low ||
		    !is_first_or_last_moment(points, episode, episodes.usual))
			episodes.all.items[kept++] = *episode;
	episodes.all.count = kept;
	return episodes;
}

/* The noise is taken from the curve with the lower level, since the other may hold the incident. */
struct episodes episodes_compare(const curve *points, const curve *before,
				 const struct threshold *threshold)
{
	struct episodes episodes = { curve_stretch(before, 0, before->count).level };
	struct stretch whole = curve_stretch(points, 0, points->count);
	bool quieter = whole.level < episodes.usual && points->count >= FEWEST_POINTS;

	if (points->count && before->count >= 2 &&
	    stands_out(points, &whole,
		       &(struct standard){ threshold, episodes.usual, before->count,
					   noise_of(quieter ? points : before),
					   threshold->brief_area, COMPARISON_CERTAINTY }))
		PUSH(episodes.all, whole);
	return episodes;
}
