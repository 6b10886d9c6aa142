#pragma once

#include "base/log.h"
#include "counts/snapshot.h"

/* Reads what json_write() wrote, in any layout and order of keys. Returns 0 or -EPROTO. */
int json_read(const char *text, size_t size, struct snapshot **snapshot, struct error *error);
