/* The notes that go with a window's marks. */
#pragma once

#include "counts/marks.h"
#include "counts/snapshot.h"

/* Appends a line for each way in which a window's marks may be incomplete. */
void marks_add_notes(struct buffer *out, const struct window_marks *marks,
		     const struct snapshot_header *header);
