/* The marks of a window. */
#pragma once

#include "cgroup/selector.h"
#include "history/marks_block.h"
#include "history/past.h"

/* A window that has more is shrunk to this many. */
#define MAX_WINDOW_MARKS 2000

/* The span to walk for a window. The last step's end is rounded down, so marks can lie beyond it.
 */
struct span past_marks_span(const struct past *past, struct span span);
/* Goes through the blocks of a walk, and leaves in `content` those of a block's marks that are
 * wanted and within the past's scope. They have the block's times. NULL at the end. */
const struct past_block *walk_next_marks(struct walk *walk, struct marks_content *content);

/* The marks of the selected cgroups and their descendants, and the changes to the limits of their
 * ancestors. `selector` is decided, or NULL for all cgroups. Storms are folded, and one that lies
 * partly within `span` is there whole. */
struct window_marks past_marks(struct past *past, struct span span,
			       const struct selector *selector);
