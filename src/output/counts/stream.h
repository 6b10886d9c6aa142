/* Formats that are written piece by piece, so that a slow reader holds no more than a snapshot. */
#pragma once

#include "counts/timeline.h"

/* A piece ends with the first row that takes it past this size. */
#define PIECE_SIZE (60 << 10)

/* Begins as all zeros. */
struct cursor {
	int section, row;
	struct timeline_walk walk; /* for a format that lists gaps among the steps */
};

/* Appends the next piece. Returns false if it was the last. */
typedef bool stream_writer(const struct snapshot *snapshot, struct cursor *cursor,
			   struct buffer *out);

/* The snapshot of docs/reference.md. Each cgroup is on a line of its own, after all else. */
stream_writer json_write;
stream_writer csv_write;
/* These two want one row for each path, as series_view() and ledger_view() give. */
stream_writer prometheus_write, openmetrics_write;

typedef bool timeline_writer(const struct timeline *timeline, struct cursor *cursor,
			     struct buffer *out);

timeline_writer json_write_timeline, csv_write_timeline;
