/* The host's pressure, memory and disks, for people. A `width` of 0 is any. */
#pragma once

#include "base/buffer.h"
#include "counts/timeline.h"

/* One line without its end, or nothing if nothing was measured. */
void host_add_glance(struct buffer *out, const struct host_use *use);
/* A line each for pressure and memory, and a table of the `most_disks` busiest disks. */
void host_add_summary(struct buffer *out, const struct host_use *use, int most_disks, int width);
/* Says what was measured for a part of the window, or for none of it. */
void host_add_notes(struct buffer *out, const struct snapshot_header *header);

/* The parts of the table of a timeline that is `of_host`. Its caller puts the time, or the title of
 * that, before each row, and ends the row. */
void host_timeline_add_heading(struct buffer *out, const struct timeline *timeline);
void host_timeline_add_titles(struct buffer *out, const struct timeline *timeline);
void host_timeline_add_row(struct buffer *out, const struct timeline *timeline,
			   const struct host_use *use, int width);
