/* Makes an export of a window, piece by piece, at the finest steps that are left of it. */
#pragma once

#include "history/past.h"
#include "model/selector.h"

struct export;

/* `past` and `selector`, which is decided or NULL, must outlive it. */
struct export *export_new(struct past *past, const struct window *window,
			  const struct selector *selector);
void export_free(struct export *export);
DEFINE_CLEANUP(struct export *, export_free)
/* Appends the next piece. Returns false if it was the last. */
bool export_next(struct export *export, struct buffer *out);
