/* The text of a frame. */
#pragma once

#include "model/stacks.h"

/* "function", "function_[k]" or "BASENAME+0xOFFSET". Nothing is escaped. */
void frame_add_name(struct buffer *out, const struct frame *frame);
/* The last component of the frame's file. */
const char *frame_basename(const struct frame *frame);
