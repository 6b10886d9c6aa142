#pragma once

#include "base/log.h"
#include "model/snapshot.h"

/* The keys of a usage's fixed columns. Those from COLUMN_WAIT_NS on exist only with waits. */
extern const char *const column_keys[COLUMN_EVENTS];
/* The keys of the objects that hold each event's columns. */
extern const char *const event_column_keys[EVENT_COLUMNS];

static inline int fixed_columns(const struct schema *schema)
{
	return schema->waits ? COLUMN_EVENTS : COLUMN_WAIT_NS;
}

/* Reads what json_write() wrote for an unfiltered snapshot. */
int json_read(const char *text, size_t size, struct snapshot **snapshot, struct error *error);
