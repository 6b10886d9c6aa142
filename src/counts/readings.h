/* A cgroup's figures in the columns that come from the kernel, such as its memory, for some stretch
 * of time. Make them on the stack, from zeros. Those that are kept take only the room that they
 * need, and are shared, so they are const and must not be copied by assignment. Wherever a function
 * takes const readings, NULL stands for none.
 *
 * A level is a figure that holds until it changes, such as the memory in use. Readings have all the
 * levels that hold at the end of their time, so one that they lack has ended. */
#pragma once

#include "base/cleanup.h"
#include "base/references.h"
#include "counts/columns.h"

#define N_READINGS (N_COLUMNS - COLUMN_READINGS)
/* A quota is no level. It stays with the periods that it governed, even if it was lifted since. */
#define QUOTA_COLUMNS (COLUMN_BIT(COLUMN_THROTTLED_US + 1) - COLUMN_BIT(COLUMN_QUOTA_US))
/* The columns that can be summed over cgroups of which none contains another. */
#define ADDITIVE_READINGS \
	(MEMORY_COLUMNS & ~(COLUMN_BIT(COLUMN_PEAK_BYTES) | COLUMN_BIT(COLUMN_LIMIT_BYTES)))

struct readings {
	column_set present;	     /* the other columns were not measured */
	atomic_uint references;	     /* 0 on the stack */
	uint64_t values[N_READINGS]; /* of the present columns, one after the other */
};

static inline bool column_is_level(int column)
{
	return column_table[column].over_time == TIME_LAST && !(QUOTA_COLUMNS & COLUMN_BIT(column));
}

/* The columns whose rule over time is the sum. */
column_set readings_sums(void);

static inline bool readings_have(const struct readings *readings, int column)
{
	return readings && readings->present & COLUMN_BIT(column);
}

/* How many columns of readings there are in a set. Plain x86-64 has no instruction for that. */
static inline unsigned readings_count(column_set columns)
{
	unsigned bits = columns >> COLUMN_READINGS;

	_Static_assert(N_READINGS < 16, "the masks must be wider");
	bits -= bits >> 1 & 0x5555;
	bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
	return bits * 0x1111 >> 12 & 0xf;
}

/* 0 if it was not measured. */
static inline uint64_t readings_get(const struct readings *readings, int column)
{
	if (!readings_have(readings, column))
		return 0;
	return readings->values[readings_count(readings->present & (COLUMN_BIT(column) - 1))];
}

void readings_set(struct readings *readings, int column, uint64_t value);
/* A copy of some of the columns. */
struct readings readings_select(const struct readings *readings, column_set columns);
void readings_forget(struct readings *readings, column_set columns);
bool readings_equal(const struct readings *a, const struct readings *b);
/* `values` begins with that of COLUMN_READINGS, and has a place for every column. */
struct readings readings_from(column_set present, const uint64_t values[N_READINGS]);

/* What is known of the time since `earlier`, which covers a first part of the time of `now`. A peak
 * is known only if it has risen since. */
struct readings readings_since(const struct readings *now, const struct readings *earlier);
/* Those of a time that follows, and in which nothing changes: the same levels, and sums of 0. */
struct readings readings_unchanged(const struct readings *readings);

/* These change which readings are kept in a place, which begins as NULL. */
void readings_keep(const struct readings **place, const struct readings *readings);
/* The same, but keeps NULL in place of readings that have no column. */
void readings_keep_any(const struct readings **place, const struct readings *readings);
/* Adds the readings of a later time, each by its column's rule over time. */
void readings_add(const struct readings **sum, const struct readings *later);
void readings_end_levels(const struct readings **place);
void readings_unref(const struct readings *readings);
DEFINE_CLEANUP(const struct readings *, readings_unref)
size_t readings_memory(const struct readings *readings);

/* How many CPUs the cgroup's cpu.max allows; 0 if it has none. */
double readings_quota(const struct readings *readings);
