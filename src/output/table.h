/* A snapshot at a glance. */
#pragma once

#include "output/fields.h"

struct table_options {
	int sort;  /* a field */
	int width; /* of the terminal; 0 for no limit */
	bool colour;
};

/* Returns how many fields did not fit. */
int table_write(const struct snapshot *snapshot, const struct table_options *options,
		struct buffer *out);

/* Appends the printable name of a row's largest culprit, if it has waited at all. */
void table_add_top_culprit(struct buffer *out, const struct snapshot_row *row);
/* Appends a line for each thing that a reader of the figures should know. */
void table_add_notes(struct buffer *out, const struct snapshot_header *header);
