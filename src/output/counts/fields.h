/* The fields of top and of --dump's table: each figure that has a title, each event, and the ratios
 * of events. A field shows a cgroup together with its descendants. */
#pragma once

#include "base/log.h"
#include "counts/snapshot.h"
#include "output/counts/figures.h"

enum field_kind {
	FIELD_NAME,
	FIELD_CPU_PERCENT,
	FIELD_FIGURE,
	FIELD_EVENT,
	FIELD_IPC,
	FIELD_MPKI,
};

struct field {
	enum field_kind kind;
	const char *title;	   /* NULL for one that only gives an order */
	char key[EVENT_NAME_SIZE]; /* --sort takes this, or the title */
	struct figure figure;	   /* for FIELD_FIGURE and FIELD_CPU_PERCENT */
	const struct event_info *event;
	bool empty, hidden; /* by fields_hide_empty(), and by that or fields_fit() */
};

/* The first is the name, which has no value. */
struct fields {
	const struct snapshot_header *header;
	enum figure_set set; /* that is shown; the caller may change it */
	int count;
	struct field items[4 + MAX_FIGURES + MAX_EVENTS];
};

#define CPU_FIELD 1

/* Lists the fields that were measured. They borrow from `header`. */
void fields_list(struct fields *fields, const struct snapshot_header *header);
/* Removes the field of a column's sum. */
void fields_remove(struct fields *fields, enum column column);
/* The columns in which some row has something. */
column_set fields_filled(const struct snapshot *snapshot);
/* Hides the fields of other sets, and the sparse ones that have none of the `filled` columns, but
 * for that of the order. */
void fields_hide_empty(struct fields *fields, column_set filled, int sort);
/* The field of the set's own order. */
int fields_default_sort(const struct fields *fields);
/* The lost time whose culprits go with an order: that which it sorts by, or else all. */
column_set fields_lost_columns(const struct fields *fields, int sort);
/* Whether a field is, or is a part of, what the rows are sorted by. */
bool field_is_in_order(const struct fields *fields, int index, int sort);
/* Returns the index of a field, or -ENOENT. */
int fields_find(const struct fields *fields, const char *name, struct error *error);
/* Negative where it is unknown. */
double field_value(const struct fields *fields, int index, struct figure_inputs inputs);
struct human field_text(const struct fields *fields, int index, struct figure_inputs inputs);
int field_width(const struct fields *fields, int index);

/* Hides the fields that do not fit in `*width`, returns their number, and leaves the name's share
 * there. The name keeps at least `narrowest_name`, unless the most important figures need some of
 * that. The field that the rows are sorted by is the last to be hidden. */
int fields_fit(struct fields *fields, int sort, int gap, int narrowest_name, int *width);
/* Unless the field is hidden, appends a gap and a right-aligned figure; without a usage, the title.
 */
void field_add_cell(struct buffer *out, const struct fields *fields, int index, int gap,
		    struct figure_inputs inputs);
