/* A timeline at a glance: a row for each step, with bars and the main culprit. */
#pragma once

#include "counts/timeline.h"
#include "output/counts/figures.h"

/* `width` is the terminal's, or 0 for no limit. The names in it are printable. */
void timeline_table_write(const struct timeline *timeline, enum figure_set set, int width,
			  bool colour, struct buffer *out);
/* The step with the largest share of waiting, or NULL if nothing waited. */
const struct timeline_step *timeline_worst_step(const struct timeline *timeline);
