/* A timeline's marks as text: lines between the rows of its table, and fields of its CSV. */
#pragma once

#include "counts/timeline.h"

struct mark_lines {
	mark_list marks;
	size_t next;
	uint64_t above_ns; /* the time of the last row */
	int width;	   /* 0 for no limit */
	bool colour;
};

/* Folds the marks as far as it takes to keep the table readable. */
struct mark_lines mark_lines_make(const struct timeline *timeline, int width, bool colour);
void mark_lines_release(struct mark_lines *lines);
/* Appends those that begin before the row that comes next. */
void mark_lines_put(struct mark_lines *lines, uint64_t row_ns, struct buffer *out);
/* Appends the rest. */
void mark_lines_finish(struct mark_lines *lines, struct buffer *out);

#define MARK_CSV_HEADINGS ",marks_recorded,marks"

/* Appends those fields for one step or gap. */
void marks_put_csv(struct buffer *out, const struct timeline *timeline, struct span span,
		   bool is_gap);
