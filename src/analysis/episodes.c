#include "analysis/episodes.h"

#include <math.h>

/* In standard deviations. A search looks at millions of places, and a comparison at one. */
#define SEARCH_CERTAINTY 6
#define COMPARISON_CERTAINTY 4
/* A level that holds for less of the time is not the usual one. */
#define USUAL_PART 0.1
/* In seconds. */
#define LONGEST_START 60
#define LONGEST_TWITCH 3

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

/* Whether the curve, having left its opening, comes back to that and then leaves it again. */
static bool recurs(const stretch_list *stretches, size_t from, double opening, double median)
{
	bool back = false;

	for (size_t i = from; i < stretches->count; i++) {
		double level = stretches->items[i].level;
		bool near = fabs(level - opening) < fabs(level - median);

		if (back && !near)
			return true;
		back |= near;
	}
	return false;
}

/* The median, unless the curve began at another level and then shifted. A cgroup that is busy as it
 * starts has not shown its level yet. */
static double usual_level(const curve *points, const stretch_list *stretches,
			  const struct threshold *threshold)
{
	double weight = curve_stretch(points, 0, points->count).weight;
	size_t fewest = MAX((size_t)(USUAL_PART * (double)points->count), FEWEST_POINTS), end = 0;
	double median = quantile(stretches, weight / 2), margin, sign;
	struct stretch opening;

	if (threshold->usually_low)
		return quantile(stretches, weight * (double)fewest / (double)points->count);
	margin = least_difference(threshold, median) / 2;
	sign = stretches->items[0].level > median ? 1 : -1;
	while (sign * (stretches->items[end].level - median) > margin)
		end++;
	opening = curve_stretch(points, 0, stretches->items[end].first);
	if (opening.end < fewest || recurs(stretches, end, opening.level, median) ||
	    (points->items[0].first && sign > 0 && opening.weight < LONGEST_START))
		return median;
	return curve_stretch(points, 0, fewest).level;
}

static void find_candidates(const curve *points, const struct threshold *threshold,
			    struct episodes *episodes)
{
	AUTO(stretch_list_release) stretch_list stretches = curve_split(points, threshold->least);
	double usual = usual_level(points, &stretches, threshold);
	double least = least_difference(threshold, usual);
	int last_sign = 0;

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
}

static bool stands_out(const struct stretch *episode, const curve *usual, double level,
		       const struct noise *noise, const struct threshold *threshold, int certainty)
{
	double difference =
		threshold->usually_low ? episode->level - level : fabs(episode->level - level);
	double variance = noise_variance(noise, episode->end - episode->first) +
			  noise_variance(noise, usual->count);

	return difference >= least_difference(threshold, level) &&
	       difference * episode->weight >= threshold->area &&
	       difference >= certainty * sqrt(variance);
}

/* Judges each by the noise of all other time. Returns whether that time has grown. */
static bool drop_doubtful(const curve *points, const struct threshold *threshold,
			  struct episodes *episodes)
{
	size_t count = episodes->all.count, next = 0;
	AUTO(curve_release) curve usual = {};
	struct noise noise;

	for (size_t i = 0; i < points->count; i++) {
		if (next < count && i == episodes->all.items[next].first)
			i = episodes->all.items[next++].end - 1;
		else
			PUSH(usual, points->items[i]);
	}
	episodes->all.count = 0;
	if (usual.count < FEWEST_POINTS)
		return false;
	episodes->usual = curve_stretch(&usual, 0, usual.count).level;
	noise = noise_of(&usual);
	for (const struct stretch *each = episodes->all.items; each < episodes->all.items + count;
	     each++)
		if (stands_out(each, &usual, episodes->usual, &noise, threshold, SEARCH_CERTAINTY))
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
	size_t kept = 0;

	if (points->count <= FEWEST_POINTS || is_flat(points, threshold))
		return episodes;
	find_candidates(points, threshold, &episodes);
	while (episodes.all.count && drop_doubtful(points, threshold, &episodes))
		;
	FOR_EACH(episode, episodes.all)
		if (threshold->usually_low ||
		    !is_first_or_last_moment(points, episode, episodes.usual))
			episodes.all.items[kept++] = *episode;
	episodes.all.count = kept;
	return episodes;
}

/* The quieter of the two tells the noise: the other may hold the very incident. */
struct episodes episodes_compare(const curve *points, const curve *before,
				 const struct threshold *threshold)
{
	struct episodes episodes = { curve_stretch(before, 0, before->count).level };
	struct stretch whole = curve_stretch(points, 0, points->count);
	struct noise noise;

	if (!points->count || before->count < 2)
		return episodes;
	noise = noise_of(whole.level < episodes.usual && points->count >= FEWEST_POINTS ? points
											: before);
	if (stands_out(&whole, before, episodes.usual, &noise, threshold, COMPARISON_CERTAINTY))
		PUSH(episodes.all, whole);
	return episodes;
}
