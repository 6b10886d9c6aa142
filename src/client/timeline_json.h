#pragma once

#include "base/log.h"
#include "counts/timeline.h"

/* Reads what json_write_timeline() wrote, in any layout and order of keys. Returns 0 or -EPROTO. */
int json_read_timeline(const char *text, size_t size, struct timeline **timeline,
		       struct error *error);
