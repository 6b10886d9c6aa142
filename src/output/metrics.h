/* The pieces of Prometheus's text format, and the families that have no series for each cgroup. */
#pragma once

#include "model/snapshot.h"

/* Where the metrics go, and in which dialect. */
struct exposition {
	struct buffer *out;
	bool openmetrics;
};

/* A figure that every usage has. */
struct quantity {
	const char *name, *help;
	int column; /* an enum column; or, with `of_events`, an enum event_column */
	bool of_events, seconds;
};

extern const struct quantity quantities[];
extern const int n_quantities;

/* Whether anything was measured for it. */
bool quantity_exists(const struct quantity *quantity, const struct schema *schema);
/* Writes its samples for one usage. `start` is the metric's name and, if there is one, "{" and its
 * first label. */
void metrics_put_quantity(struct buffer *out, const struct buffer *start, bool labelled,
			  const struct quantity *quantity, const struct schema *schema,
			  const uint64_t *usage);
/* The HELP and TYPE lines of "cgprofd_" `name`. A counter's name includes its "_total". */
void metrics_put_family(const struct exposition *to, const char *name, const char *type,
			const char *help);
void metrics_put_host(const struct exposition *to, const struct snapshot *snapshot);
