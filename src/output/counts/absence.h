/* The one note that says why an output has no figures of memory or of block IO. Each function
 * appends a line if `set` lacks them in all of the rows or steps. */
#pragma once

#include "counts/timeline.h"
#include "output/counts/figures.h"

void absence_note_of_snapshot(struct buffer *out, const struct snapshot *snapshot,
			      enum figure_set set);
void absence_note_of_timeline(struct buffer *out, const struct timeline *timeline,
			      enum figure_set set);
