#include "counts/readings.h"

#include <stddef.h>

#include "base/memory.h"

static column_set present_in(const struct readings *readings)
{
	return readings ? readings->present : 0;
}

static size_t size_of_values(column_set columns)
{
	return readings_count(columns) * sizeof(uint64_t);
}

column_set readings_sums(void)
{
	column_set sums = 0;

	for (int column = COLUMN_READINGS; column < N_COLUMNS; column++)
		sums |= column_table[column].over_time == TIME_SUM ? COLUMN_BIT(column) : 0;
	return sums;
}

void readings_set(struct readings *readings, int column, uint64_t value)
{
	column_set lower = readings->present & (COLUMN_BIT(column) - 1);
	uint64_t *place = &readings->values[readings_count(lower)];

	if (!readings_have(readings, column) && lower != readings->present)
		memmove(place + 1, place, size_of_values(readings->present & ~lower));
	readings->present |= COLUMN_BIT(column);
	*place = value;
}

struct readings readings_select(const struct readings *readings, column_set columns)
{
	struct readings chosen = { present_in(readings) & columns };
	int from = 0, to = 0;

	for (column_set left = present_in(readings); left; left &= left - 1, from++)
		if (columns & left & -left)
			chosen.values[to++] = readings->values[from];
	return chosen;
}

void readings_forget(struct readings *readings, column_set columns)
{
	if (readings->present & columns)
		*readings = readings_select(readings, ~columns);
}

bool readings_equal(const struct readings *a, const struct readings *b)
{
	if (!a || !b)
		return present_in(a) == present_in(b);
	return a->present == b->present &&
	       !memcmp(a->values, b->values, size_of_values(a->present));
}

struct readings readings_from(column_set present, const uint64_t values[N_READINGS])
{
	struct readings readings = { present };

	for (int count = 0; present; present &= present - 1)
		readings.values[count++] = values[__builtin_ctzll(present) - COLUMN_READINGS];
	return readings;
}

/* A cgroup's memory is no longer measured once the level of its bytes has ended. */
static column_set ended_in(const struct readings *readings)
{
	return readings_have(readings, COLUMN_MEMORY_BYTES) ? 0 : MEMORY_COLUMNS;
}

struct readings readings_since(const struct readings *now, const struct readings *earlier)
{
	struct readings since = readings_select(now, ~(column_set)0);
	column_set ended = ended_in(now) & ended_in(earlier);

	for (column_set left = since.present & present_in(earlier); left; left &= left - 1) {
		int column = __builtin_ctzll(left);
		uint64_t value = readings_get(now, column), before = readings_get(earlier, column);
		enum time_rule rule = column_table[column].over_time;

		if (rule == TIME_LAST)
			continue;
		if (value <= before && (rule == TIME_MOST || ended & COLUMN_BIT(column)))
			readings_forget(&since, COLUMN_BIT(column));
		else if (rule == TIME_SUM)
			readings_set(&since, column, value - MIN(value, before));
	}
	return since;
}

struct readings readings_unchanged(const struct readings *readings)
{
	column_set ended = ended_in(readings);
	struct readings next = {};
	int from = 0, to = 0;

	for (column_set left = present_in(readings); left; left &= left - 1, from++) {
		int column = __builtin_ctzll(left);
		bool goes_on = !((ended | QUOTA_COLUMNS) & COLUMN_BIT(column));

		if (column_is_level(column))
			next.values[to++] = readings->values[from];
		else if (goes_on && column == COLUMN_PEAK_BYTES)
			next.values[to++] = readings_get(readings, COLUMN_MEMORY_BYTES);
		else if (goes_on && column_table[column].over_time == TIME_SUM)
			next.values[to++] = 0;
		else
			continue;
		next.present |= COLUMN_BIT(column);
	}
	return next;
}

size_t readings_memory(const struct readings *readings)
{
	return readings ? offsetof(struct readings, values) + size_of_values(readings->present) : 0;
}

void readings_unref(const struct readings *readings)
{
	if (readings && reference_drop((atomic_uint *)&readings->references))
		free((void *)readings);
}

static const struct readings *share(const struct readings *readings)
{
	struct readings *copy;

	if (!readings)
		return NULL;
	if (readings->references) {
		reference_take((atomic_uint *)&readings->references);
		return readings;
	}
	copy = xmemdup(readings, readings_memory(readings));
	atomic_init(&copy->references, 1);
	return copy;
}

void readings_keep(const struct readings **place, const struct readings *readings)
{
	const struct readings *old = *place;

	if (old && readings && old->present == readings->present) {
		if (readings_equal(old, readings))
			return;
		if (!readings->references && reference_is_only((atomic_uint *)&old->references)) {
			memcpy((void *)old->values, readings->values, size_of_values(old->present));
			return;
		}
	}
	*place = share(readings);
	readings_unref(old);
}

void readings_keep_any(const struct readings **place, const struct readings *readings)
{
	readings_keep(place, present_in(readings) ? readings : NULL);
}

void readings_add(const struct readings **sum, const struct readings *later)
{
	struct readings both = {};
	int count = 0;

	if (!later)
		return;
	for (column_set left = present_in(*sum) | later->present; *sum && left; left &= left - 1) {
		int column = __builtin_ctzll(left);
		uint64_t value = readings_get(later, column), before = readings_get(*sum, column);

		if (!readings_have(later, column) && column_is_level(column))
			continue;
		if (!readings_have(later, column) || column_table[column].over_time == TIME_SUM)
			value += before;
		else if (column_table[column].over_time == TIME_MOST)
			value = MAX(value, before);
		both.present |= COLUMN_BIT(column);
		both.values[count++] = value;
	}
	readings_keep(sum, !*sum || readings_equal(&both, later) ? later : &both);
}

void readings_end_levels(const struct readings **place)
{
	if (*place)
		readings_add(place, &(struct readings){});
}

double readings_quota(const struct readings *readings)
{
	uint64_t period_us = readings_get(readings, COLUMN_PERIOD_US);

	return period_us ? (double)readings_get(readings, COLUMN_QUOTA_US) / (double)period_us : 0;
}
