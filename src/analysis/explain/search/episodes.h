/* Finds the stretches of a curve that are not at its usual level. */
#pragma once

#include "analysis/explain/search/curve.h"

/* Fewer points than this have no usual level. */
#define FEWEST_POINTS 4
/* A stretch of up to this many points is a spike. */
#define SPIKE_POINTS 2

/* How large a difference from the usual level must be to make an episode. */
struct threshold {
	double least;	   /* its least size */
	double share;	   /* its least part of the usual level */
	double area;	   /* the least that it amounts to over its time */
	double brief_area; /* the same, for an episode of one or two points */
	bool usually_low;  /* only a rise counts, even one that lasts most of the time */
};

struct episodes {
	double usual;
	stretch_list all; /* in order */
};

void episodes_release(struct episodes *episodes);
DEFINE_CLEANUP_IN_PLACE(struct episodes, episodes_release)

struct episodes episodes_find(const curve *points, const struct threshold *threshold);
/* Whether all of `points` is one episode, when `before` is taken as usual. */
struct episodes episodes_compare(const curve *points, const curve *before,
				 const struct threshold *threshold);
