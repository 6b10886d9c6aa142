/* Frames on their way to the daemon. */
#pragma once

#include "unwinder/frames.h"

/* However long their texts are, MAX_FRAMES fit in one packet. */
void reply_add_frame(struct buffer *reply, const struct found_frame *frame, uint32_t region);
