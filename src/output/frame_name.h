/* The text of a frame, and a table that numbers distinct texts. */
#pragma once

#include "model/profile.h"

/* "function", "function_[k]" or "BASENAME+0xOFFSET". Nothing is escaped. */
void frame_add_name(struct buffer *out, const struct frame *frame);
/* The last component of the frame's file. */
const char *frame_basename(const struct frame *frame);

/* Numbers keys from 0, in order of their first use. All zeros is an empty one. */
struct numbering {
	struct numbered *table;
	ARRAY(const char *) keys; /* copies, each followed by a NUL */
};

void numbering_release(struct numbering *numbering);
/* Returns whether the key is new. */
bool numbering_add(struct numbering *numbering, const void *key, size_t size, size_t *number);
size_t numbering_of_text(struct numbering *numbering, const char *text);
