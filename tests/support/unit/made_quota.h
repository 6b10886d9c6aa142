/* A cpu.max and its counters, as the kernel would give them. */
#pragma once

#include "counts/readings.h"

#define ALL_READINGS (~(column_set)0)
/* The limit, the period, the periods, those that were throttled, and the throttled time. */
#define MADE_QUOTA(...) (&(struct readings){ QUOTA_COLUMNS, .values = { __VA_ARGS__ } })
