/* What the tables show of a cgroup: each column that has a title, and what is derived from columns.
 * top, --dump's table and the timeline's all work from this list. */
#pragma once

#include "base/human.h"
#include "counts/snapshot.h"

enum figure_kind {
	FIGURE_SUM,	/* of its columns */
	FIGURE_RATE,	/* that sum for each second */
	FIGURE_MEAN,	/* that sum divided by that of the columns `per` */
	FIGURE_PERCENT, /* the same, where both have one unit */
	FIGURE_LARGEST, /* the name of the largest of its columns */
};

/* A narrow terminal drops the last of these first. */
enum importance {
	IMPORTANCE_HIGH = -1,
	IMPORTANCE_USUAL,
	IMPORTANCE_LOW,
};

/* No terminal has room for all figures, so a table shows one set of them. */
enum figure_set {
	FIGURES_USUAL,
	FIGURES_MEMORY,
	FIGURES_IO,
	FIGURE_SETS,
};

/* As --columns takes them. */
extern const char *const figure_set_names[FIGURE_SETS];

struct figure {
	const char *name; /* by which it is sorted, as it is by its title */
	const char *help;
	enum figure_kind kind;
	column_set columns; /* all of one unit */
	column_set per;
	const char *unended; /* stands for the mean of a sum that grew while `per` did not */
	const char *title, *timeline_title; /* as for a column */
	enum importance importance;
	bool after_events;
	bool sparse; /* it takes no room while all rows have nothing in its columns */
	enum figure_set set;
	/* It has its set's name and gives the set's order, and stands for it among the usual ones.
	 */
	bool leads;
};

/* The columns of a row or a step. */
struct figure_inputs {
	const uint64_t *usage;
	const struct readings *readings; /* may be NULL */
};

static inline struct figure_inputs row_inputs(const struct snapshot_row *row)
{
	return (struct figure_inputs){ row->total, row->readings };
}

/* The width of most figures. */
#define VALUE_WIDTH 6
#define MAX_FIGURES (N_COLUMNS + 24)
/* The largest double that a uint64_t can hold. */
#define LONGEST_NS 0x1.fffffffffffffp63

#define LOST_COLUMNS (COLUMN_BIT(COLUMN_WAIT_NS) | BLOCKED_COLUMNS)

/* The time of open requests grows, but none gets its reply. */
#define STALL "stall"

/* The usual order of rows. By CPU time alone, a cgroup that is only blocked would come last. */
#define DEFAULT_ORDER "cpu+blocked"

/* Lists them in the order of their columns, and returns their number. */
int figures_list(struct figure figures[MAX_FIGURES]);
bool figure_is_in(const struct figure *figure, enum figure_set set);
/* Whether all that it needs of a usage is among the `measured` columns. Readings are measured
 * cgroup by cgroup, so a figure that lacks one merely has no value there. */
bool figure_is_measured(const struct figure *figure, column_set measured);
/* Whether it is sparse, and nothing that it is made of is among the `filled` columns. */
bool figure_is_empty(const struct figure *figure, column_set filled);
/* The nanoseconds in its columns' unit, or 0 if that is no time. */
uint64_t figure_unit_ns(const struct figure *figure);
/* The first of its columns. */
enum column figure_column(const struct figure *figure);

/* The columns that are above 0, but for those of events. */
column_set inputs_filled(struct figure_inputs inputs);

/* Both are for inputs that were measured for `measured_ns`. A value is negative if there is none.
 */
double figure_value(const struct figure *figure, struct figure_inputs inputs, uint64_t measured_ns);
struct human figure_text(const struct figure *figure, struct figure_inputs inputs,
			 uint64_t measured_ns);
/* The room that its texts need. */
int figure_width(const struct figure *figure);

/* For how long a column that was measured at all was on. */
uint64_t header_measured_ns(const struct snapshot_header *header, enum column column);
/* The first of the largest of some columns. */
enum column usage_largest(const uint64_t *usage, column_set columns);
