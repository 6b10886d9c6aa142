/* What the tables show of a usage: each column that has a title, and what is derived from columns.
 * top, --dump's table and the timeline's all work from this list. */
#pragma once

#include "counts/snapshot.h"
#include "output/human.h"

enum figure_kind {
	FIGURE_SUM,	/* of its columns */
	FIGURE_RATE,	/* that sum for each second */
	FIGURE_MEAN,	/* that sum divided by the column `per` */
	FIGURE_LARGEST, /* the name of the largest of its columns */
};

/* A narrow terminal drops the last of these first. */
enum importance {
	IMPORTANCE_HIGH = -1,
	IMPORTANCE_USUAL,
	IMPORTANCE_LOW,
};

struct figure {
	const char *name; /* by which it is sorted, as it is by its title */
	const char *help;
	enum figure_kind kind;
	column_set columns; /* all of one unit */
	enum column per;
	const char *unended; /* stands for the mean of a sum that grew while `per` did not */
	const char *title, *timeline_title; /* as for a column */
	enum importance importance;
	bool after_events;
	bool sparse; /* it takes no room while all rows have nothing in its columns */
};

#define MAX_FIGURES (COLUMN_EVENTS + 8)
/* The largest double that a uint64_t can hold. */
#define LONGEST_NS 0x1.fffffffffffffp63

#define LOST_COLUMNS (COLUMN_BIT(COLUMN_WAIT_NS) | BLOCKED_COLUMNS)

/* The time of open requests grows, but none gets its reply. */
#define STALL "stall"

/* The usual order of rows. By CPU time alone, a cgroup that is only blocked would come last. */
#define DEFAULT_ORDER "cpu+blocked"

/* Lists them in the order of their columns, and returns their number. */
int figures_list(struct figure figures[MAX_FIGURES]);
/* Whether all that it is made of is among the `measured` columns. */
bool figure_is_measured(const struct figure *figure, column_set measured);
/* Whether it is sparse, and nothing that it is made of is among the `filled` columns. */
bool figure_is_empty(const struct figure *figure, column_set filled);
/* The nanoseconds in its columns' unit, or 0 if that is no time. */
uint64_t figure_unit_ns(const struct figure *figure);
/* The first of its columns. */
enum column figure_column(const struct figure *figure);

/* Both are for a usage that was measured for `measured_ns`. A value is negative if there is none.
 */
double figure_value(const struct figure *figure, const uint64_t *usage, uint64_t measured_ns);
struct human figure_text(const struct figure *figure, const uint64_t *usage, uint64_t measured_ns);

/* For how long a column that was measured at all was on. */
uint64_t header_measured_ns(const struct snapshot_header *header, enum column column);
/* The first of the largest of some columns. */
enum column usage_largest(const uint64_t *usage, column_set columns);
