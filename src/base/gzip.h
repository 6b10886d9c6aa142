#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct gzip;

struct gzip *gzip_new(void);
void gzip_free(struct gzip *gzip);
DEFINE_CLEANUP(struct gzip *, gzip_free)
/* Compresses the contents of `in` onto `out`. */
void gzip_add(struct gzip *gzip, const struct buffer *in, bool last, struct buffer *out);
