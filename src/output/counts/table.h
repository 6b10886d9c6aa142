/* A snapshot at a glance. */
#pragma once

#include "output/counts/fields.h"

struct table_options {
	int sort;  /* a field */
	int width; /* of the terminal; 0 for no limit */
	bool colour;
	enum figure_set set;
};

/* The snapshot needs its total waits. Returns how many fields did not fit. */
int table_write(const struct snapshot *snapshot, const struct table_options *options,
		struct buffer *out);

/* Appends how busy the host was: "37% busy on 8 CPUs". */
void table_add_load(struct buffer *out, const struct snapshot_header *header);

/* These append a line for each thing that a reader of the figures should know: about events that
 * were not counted exactly, about detail that was lost, and both. */
void table_add_event_notes(struct buffer *out, const struct snapshot_header *header);
void table_add_loss_notes(struct buffer *out, const struct snapshot_header *header);
void table_add_notes(struct buffer *out, const struct snapshot_header *header);
