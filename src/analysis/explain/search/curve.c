#include "analysis/explain/search/curve.h"

#include <math.h>

/* The median difference between two normal variables, in standard deviations. */
#define MEDIAN_DIFFERENCE 0.954
#define FEWEST_BLOCKS 6

struct stretch curve_stretch(const curve *points, size_t first, size_t end)
{
	struct stretch stretch = { first, end };

	for (const struct point *point = points->items + first; point < points->items + end;
	     point++) {
		stretch.level += point->value * point->weight;
		stretch.weight += point->weight;
	}
	stretch.level /= stretch.weight ?: 1;
	return stretch;
}

/* The standard deviation of one point, estimated so that shifts and spikes do not count. */
static double deviation_of(const curve *points)
{
	size_t count = points->count - 1;
	AUTO_FREE double *steps = xcalloc(count + 1, sizeof(*steps));

	for (size_t i = 0; i < count; i++)
		steps[i] = fabs(points->items[i + 1].value - points->items[i].value);
	qsort(steps, count, sizeof(*steps), compare_doubles);
	return steps[count / 2] / MEDIAN_DIFFERENCE;
}

/* What joining a stretch with the next adds to the sum of squares. */
static double added_squares(const void *context, const struct stretch *a)
{
	const struct stretch *b = a + 1;

	return a->weight * b->weight / (a->weight + b->weight) * (a->level - b->level) *
	       (a->level - b->level);
}

static struct stretch join(struct stretch a, struct stretch b)
{
	double weight = a.weight + b.weight;

	return (struct stretch){ a.first, b.end, (a.level * a.weight + b.level * b.weight) / weight,
				 weight };
}

/* Joins each pair that costs no more than `most`, nor than the pair after it. Returns whether there
 * was one. */
static bool join_pairs(const curve *points, stretch_list *list, joining_cost *cost,
		       const void *context, double most)
{
	size_t count = list->count;

	list->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct stretch *each = &list->items[i];
		double own = i + 1 < count ? cost(context, each) : INFINITY;
		bool joins = own <= most && (i + 2 == count || own <= cost(context, each + 1));

		if (joins && each->end < each[1].first)
			*each = join(*each, curve_stretch(points, each->end, each[1].first));
		list->items[list->count++] = joins ? join(each[0], each[1]) : *each;
		i += joins;
	}
	return list->count < count;
}

void curve_join(const curve *points, stretch_list *list, joining_cost *cost, const void *context,
		double most)
{
	while (join_pairs(points, list, cost, context, most))
		;
}

/* It joins points from the bottom up, since splitting from the top misses what recurs. */
stretch_list curve_split(const curve *points, double least)
{
	double deviation = MAX(deviation_of(points), least / 8);
	double weight = curve_stretch(points, 0, points->count).weight / (double)points->count;
	double most = (4 + 2 * log((double)points->count)) * deviation * deviation * weight;
	stretch_list list = {};

	for (size_t i = 0; i < points->count; i++)
		PUSH(list, curve_stretch(points, i, i + 1));
	for (int parts = 16; parts; parts /= 4)
		curve_join(points, &list, added_squares, NULL, most / parts);
	return list;
}

struct stretch curve_highest(const curve *points, double level, int sign)
{
	size_t first = 0, best_first = 0, best_end = 0;
	double area = 0, best = 0;

	for (size_t i = 0; i < points->count; i++) {
		area += sign * (points->items[i].value - level) * points->items[i].weight;
		if (area <= 0) {
			area = 0;
			first = i + 1;
		} else if (area > best) {
			best = area;
			best_first = first;
			best_end = i + 1;
		}
	}
	return curve_stretch(points, best_first, best_end);
}

/* Allan's variance: half the mean square of the differences between neighbouring means. */
static double allan_variance(const double *sums, size_t count, size_t length)
{
	double squares = 0;

	for (size_t i = 0; i + 2 * length <= count; i++) {
		double difference = sums[i + 2 * length] - 2 * sums[i + length] + sums[i];

		squares += difference * difference;
	}
	return squares / (double)(2 * length * length * (count - 2 * length + 1));
}

/* A mean varies by what happens at its own scale and at all longer ones. Beyond those that the
 * curve is long enough to show, the noise is taken to be white. */
struct noise noise_of(const curve *points)
{
	AUTO_FREE double *sums = xcalloc(points->count + 1, sizeof(*sums));
	struct noise noise = {};

	for (size_t i = 0; i < points->count; i++)
		sums[i + 1] = sums[i] + points->items[i].value;
	for (size_t length = 1; length == 1 || length * FEWEST_BLOCKS <= points->count; length *= 2)
		noise.variances[noise.n_scales++] = allan_variance(sums, points->count, length);
	for (int scale = noise.n_scales - 1; scale-- > 0;)
		noise.variances[scale] = noise.variances[scale] / 2 + noise.variances[scale + 1];
	return noise;
}

double noise_variance(const struct noise *noise, size_t length)
{
	int scale = MIN(ilogb((double)length), noise->n_scales - 1);
	double variance = noise->variances[scale];

	return scale + 1 < noise->n_scales ? variance : ldexp(variance, scale) / (double)length;
}
