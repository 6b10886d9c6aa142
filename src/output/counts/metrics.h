/* The pieces of Prometheus's text format, and the families that have no series for each cgroup. */
#pragma once

#include "counts/snapshot.h"

/* Where the metrics go, and in which dialect. */
struct exposition {
	struct buffer *out;
	bool openmetrics;
};

/* The measured columns of the family that begins with this one; none if no family does. */
column_set metrics_family(const struct schema *schema, const struct column_info *column);
/* Ends a sample with its value. A time is given in seconds. */
void metrics_put_value(struct buffer *out, enum column_unit unit, uint64_t value);
/* Writes the samples of some `members` of a column's family, for one usage. `start` is the
 * metric's name and, if there is one, "{" and its first label. */
void metrics_put_column(struct buffer *out, const struct buffer *start, bool labelled,
			const struct column_info *column, column_set members,
			const struct schema *schema, const uint64_t *usage);
/* The HELP and TYPE lines of "cgprofd_" `name`. A counter's name includes its "_total". */
void metrics_put_family(const struct exposition *to, const char *name, const char *type,
			const char *help);
void metrics_put_host(const struct exposition *to, const struct snapshot *snapshot);
