#include "analysis/explain/search/episode_ends.h"

#include <float.h>
#include <math.h>

/* Neighbours are two incidents if one is this many times as far from the usual level. A spike needs
 * more, since most incidents have one. */
#define OTHER_LEVEL 3
#define OTHER_LEVEL_OF_SPIKE 10
/* That must also be this many times their wobble, which comes in waves and does not average out. */
#define BEYOND_WOBBLE 2.5
#define SPIKE_BEYOND_WOBBLE 4
/* And it must hold for this many points on each side of where they meet, or it is only a slope. */
#define JUMP_POINTS 3
/* An incident may pause, set in or fade out for this many seconds. */
#define PAUSE 5

struct context {
	const curve *points;
	const struct threshold *threshold;
	double usual;
};

static size_t length_of(const struct stretch *stretch)
{
	return stretch->end - stretch->first;
}

/* The distance from the usual level. Differences far below the threshold mean nothing. */
static double height_of(const struct context *context, double level, double sign)
{
	return MAX(sign * (level - context->usual), context->threshold->least / 4);
}

static double sign_of(const struct context *context, const struct stretch *stretch)
{
	return stretch->level > context->usual ? 1 : -1;
}

static double area_of(const struct context *context, const struct stretch *stretch)
{
	return fabs(stretch->level - context->usual) * stretch->weight;
}

/* A step lasts a little more or less than its second. */
static bool fits_pause(const struct stretch *stretch)
{
	return length_of(stretch) <= PAUSE && stretch->weight < PAUSE + 0.5;
}

static bool is_short(const struct stretch *stretch)
{
	return length_of(stretch) <= SPIKE_POINTS || fits_pause(stretch);
}

/* The standard deviation of the logarithms of the points' heights. */
static double wobble_of(const struct context *context, const struct stretch *stretch)
{
	double sum = 0, squares = 0, count = (double)length_of(stretch);

	for (size_t i = stretch->first; i < stretch->end; i++) {
		double each = log(height_of(context, context->points->items[i].value,
					    sign_of(context, stretch)));

		sum += each;
		squares += each * each;
	}
	return sqrt(MAX(squares - sum * sum / count, 0) / MAX(count - 1, 1));
}

/* Whether two stretches that touch, and whose heights have this ratio, meet in a real jump. */
static bool is_jump(const struct context *context, const struct stretch *a, double ratio)
{
	const struct stretch *b = a + 1;
	struct stretch before =
		curve_stretch(context->points, a->end - MIN(length_of(a), JUMP_POINTS), a->end);
	struct stretch after =
		curve_stretch(context->points, b->first, MIN(b->first + JUMP_POINTS, b->end));
	double sign = sign_of(context, a);
	double jump =
		height_of(context, after.level, sign) / height_of(context, before.level, sign);

	return (sign * (b->level - a->level) > 0 ? jump : 1 / jump) >= OTHER_LEVEL &&
	       log(ratio) >= BEYOND_WOBBLE * hypot(wobble_of(context, a), wobble_of(context, b)) /
				     M_SQRT2;
}

/* The ratio of two neighbours' heights, or infinity if they are not one incident. Each is spread
 * over the pause between them, so that a train of bursts compares with one more burst. */
static double contrast(const void *argument, const struct stretch *a)
{
	const struct context *context = argument;
	const struct stretch *b = a + 1, *low, *high;
	struct stretch pause;
	double ratio;
	bool apart;

	if (b->first - a->end > PAUSE || sign_of(context, a) != sign_of(context, b))
		return INFINITY;
	pause = curve_stretch(context->points, a->end, b->first);
	if (!fits_pause(&pause))
		return INFINITY;
	ratio = MAX(area_of(context, a) / (a->weight + pause.weight), DBL_EPSILON) /
		MAX(area_of(context, b) / (b->weight + pause.weight), DBL_EPSILON);
	high = ratio > 1 ? a : b;
	low = ratio > 1 ? b : a;
	ratio = MAX(ratio, 1 / ratio);
	if (is_short(low) && area_of(context, low) >= context->threshold->area)
		apart = false;
	else if (length_of(high) <= SPIKE_POINTS)
		apart = ratio >= OTHER_LEVEL_OF_SPIKE &&
			(length_of(&pause) ||
			 log(ratio) >= SPIKE_BEYOND_WOBBLE * wobble_of(context, low));
	else
		apart = ratio >= OTHER_LEVEL && (length_of(&pause) || is_jump(context, a, ratio));
	return apart ? INFINITY : ratio;
}

/* An incident wobbles in proportion to its height, so its levels are sought in the logarithms. A
 * short one has too few points for that, so each is a level. */
static stretch_list levels_of(const struct context *context, const struct stretch *whole)
{
	AUTO_FREE curve logarithms = {};
	stretch_list parts = {};

	if (length_of(whole) <= PAUSE) {
		for (size_t i = whole->first; i < whole->end; i++)
			PUSH(parts, curve_stretch(context->points, i, i + 1));
		return parts;
	}
	for (size_t i = whole->first; i < whole->end; i++) {
		struct point *point = PUSH(logarithms, context->points->items[i]);

		point->value = log(height_of(context, point->value, sign_of(context, whole)));
	}
	parts = curve_split(&logarithms, log(OTHER_LEVEL));
	FOR_EACH(part, parts)
		*part = curve_stretch(context->points, whole->first + part->first,
				      whole->first + part->end);
	return parts;
}

/* A part that is too little to count is left out: it is a pause, or lies beside the incident by
 * chance. */
static void cut(const struct context *context, const struct stretch *whole, stretch_list *all)
{
	AUTO_FREE stretch_list parts = levels_of(context, whole);

	curve_join(context->points, &parts, contrast, context, DBL_MAX);
	FOR_EACH(part, parts)
		if (sign_of(context, part) == sign_of(context, whole) &&
		    (parts.count == 1 || !is_short(part) ||
		     area_of(context, part) >= context->threshold->area))
			PUSH(*all, *part);
}

static double weight_between(const curve *points, const stretch_list *all)
{
	double weight = curve_stretch(points, 0, points->count).weight;

	FOR_EACH(each, *all)
		weight -= each->weight;
	return weight;
}

/* Where most of the usual time lies in such pauses, the bursts are just the cgroup's way. */
static void join_bursts(const struct context *context, stretch_list *all)
{
	AUTO_FREE stretch_list joined = {};

	FOR_EACH(each, *all)
		PUSH(joined, *each);
	curve_join(context->points, &joined, contrast, context, DBL_MAX);
	if (2 * weight_between(context->points, &joined) < weight_between(context->points, all))
		return;
	all->count = 0;
	FOR_EACH(each, joined)
		PUSH(*all, *each);
}

void episodes_set_ends(struct episodes *episodes, const curve *points,
		       const struct threshold *threshold)
{
	const struct context context = { points, threshold, episodes->usual };
	AUTO_FREE stretch_list unbroken = episodes->all;

	episodes->all = (stretch_list){};
	FOR_EACH(each, unbroken)
		cut(&context, each, &episodes->all);
	if (episodes->all.count > 1)
		join_bursts(&context, &episodes->all);
}
