/* What is counted. A usage is an array of uint64_t, and the schema gives its columns. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

#include "cgprofd/accounting.h"
#include "counts/columns.h"
#include "counts/losses.h"

#define EVENT_NAME_SIZE 160

#define MAX_WIDTH (COLUMN_EVENTS + EVENT_COLUMNS * MAX_EVENTS)

enum event_status {
	EVENT_COUNTED,
	EVENT_MULTIPLEXED,
	EVENT_NOT_COUNTED,
	EVENT_NOT_SUPPORTED,
	EVENT_PARTLY_COUNTED, /* only in a window of the past */
	EVENT_STATUSES,
};

enum event_role {
	ROLE_NONE,
	ROLE_CYCLES,
	ROLE_INSTRUCTIONS,
	ROLE_CACHE_MISSES,
	ROLE_CLOCK, /* counts nanoseconds */
	EVENT_ROLES,
};

#define NO_GROUP (-1)
#define NO_EVENT (-1)

struct event_info {
	char name[EVENT_NAME_SIZE];
	char reason[200]; /* for any status but EVENT_COUNTED */
	enum event_status status;
	enum event_role role;
	int per;	      /* the event that this one is divided by, or NO_EVENT */
	int group;	      /* of hardware events that run together; NO_GROUP never multiplexes */
	int column;	      /* set by schema_layout() */
	bool measured;	      /* it has run at some time, so its count means something */
	bool multiplexed;     /* at some time, so its estimate differs from its count */
	uint64_t measured_ns; /* in a window of the past, for how much of it the event was on */
};

struct schema {
	struct event_info events[MAX_EVENTS];
	int n_events;
	int width;
	bool waits;
	column_set absent; /* the columns whose source was off, or that a stored block lacks */
};

extern const uint64_t no_usage[MAX_WIDTH];
extern const char *const event_status_names[EVENT_STATUSES];
extern const char *const event_role_names[EVENT_ROLES];

/* Gives the events their columns. */
void schema_layout(struct schema *schema);
/* The index of an event, or NO_EVENT. */
int schema_find(const struct schema *schema, const char *name);
/* The first event with this role that has a ratio, or NULL. */
const struct event_info *schema_ratio_event(const struct schema *schema, enum event_role role);

/* Whether a column was measured at all; for one of events, whether any event has it. The figures
 * of a column that was not are 0, and must not be shown. */
bool schema_has_column(const struct schema *schema, const struct column_info *column);
/* The columns of a usage that were measured, but for those of events. */
column_set schema_columns(const struct schema *schema);

static inline bool event_has_column(const struct event_info *event,
				    const struct column_info *column)
{
	return event->measured && (!column->scaled || event->group != NO_GROUP);
}

static inline void usage_add(uint64_t *sum, const uint64_t *usage, int width)
{
	for (int i = 0; i < width; i++)
		sum[i] += usage[i];
}

static inline uint64_t usage_sum(const uint64_t *usage, column_set columns)
{
	uint64_t sum = 0;

	for (; columns; columns &= columns - 1)
		sum += usage[__builtin_ctzll(columns)];
	return sum;
}

/* The columns in which a usage has something, but for those of events. */
static inline column_set usage_filled(const uint64_t *usage)
{
	column_set filled = 0;

	for (int column = 0; column < COLUMN_EVENTS; column++)
		filled |= usage[column] ? COLUMN_BIT(column) : 0;
	return filled;
}

/* Stops at 0, so that a figure that has started again cannot wrap around. */
static inline void usage_subtract(uint64_t *usage, const uint64_t *part, int width)
{
	for (int i = 0; i < width; i++)
		usage[i] = usage[i] > part[i] ? usage[i] - part[i] : 0;
}

/* The best figure for an event: its estimate if it can multiplex, otherwise its count. False if
 * the event was not running during any of this usage, and the figure is therefore unknown. */
bool usage_value(const struct event_info *event, const uint64_t *usage, uint64_t *value);
/* An event divided by its `per` event. False if that is unknown. */
bool usage_ratio(const struct schema *schema, const struct event_info *event, const uint64_t *usage,
		 double *ratio);
/* The share of this usage's time, from 0 to 1, during which the event was counting. */
double usage_share(const struct event_info *event, const uint64_t *usage);
