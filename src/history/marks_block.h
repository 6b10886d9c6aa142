/* A block of marks. The daemon writes one for every stretch of time in which it looked for marks,
 * even if there was none, so a time without a block is one of which nothing is known. */
#pragma once

#include "counts/marks.h"
#include "history/block_reader.h"

#define MAX_BLOCK_MARKS 2048

/* All zeros is an empty one. */
struct marks_content {
	unsigned noticed; /* the kinds that were looked for */
	mark_list marks;
};

void marks_content_release(struct marks_content *content);
DEFINE_CLEANUP_IN_PLACE(struct marks_content, marks_content_release)

/* The most bytes for one block of a tier, in a history of this size. */
size_t marks_block_room(uint64_t history_size, int tier);
/* Shrinks the marks until the block fits in `room` bytes, and counts those that lost their details
 * in its `n_shortened`. The block's reach grows to hold them all. */
struct block *marks_block_pack(const struct block_info *info, struct marks_content *content,
			       size_t room);
/* Replaces `content`, which is left empty after a failure. `bytes` are untrusted. */
int marks_block_read(const struct block *block, struct reader bytes, struct marks_content *content,
		     struct error *error);
