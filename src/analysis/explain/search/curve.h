/* One measure of one cgroup over time, and the statistics that are taken of it. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct point {
	double value, weight; /* the weight is in seconds */
	uint32_t bin;
	bool first, last; /* it is the first or last whole bin of the cgroup's life */
};

typedef ARRAY(struct point) curve;

/* Consecutive points. */
struct stretch {
	size_t first, end;
	double level, weight;
};

typedef ARRAY(struct stretch) stretch_list;

struct stretch curve_stretch(const curve *points, size_t first, size_t end);

/* What it costs to join a stretch with the next in its list. */
typedef double joining_cost(const void *context, const struct stretch *first);

/* Joins neighbours, with any points between them, as long as that costs no more than `most`. Of two
 * pairs that share a stretch, the cheaper goes first. */
void curve_join(const curve *points, stretch_list *list, joining_cost *cost, const void *context,
		double most);
/* Splits a curve into stretches of one level each. It ignores differences well below `least`. */
stretch_list curve_split(const curve *points, double least);
/* The stretch with the largest area above `level`, or below it if `sign` is negative. */
struct stretch curve_highest(const curve *points, double level, int sign);

#define NOISE_SCALES 32

/* How much the mean of some consecutive points varies by chance. Load comes in waves, so that is
 * measured for each length, and does not follow from the single points. */
struct noise {
	double variances[NOISE_SCALES]; /* by the logarithm of the length */
	int n_scales;
};

/* The curve must have at least two points. */
struct noise noise_of(const curve *points);
double noise_variance(const struct noise *noise, size_t length);
