/* Reads blocks from wherever they are. All zeros is a new one. */
#pragma once

#include "history/block_db.h"

struct block_reader {
	ARRAY(struct open_file) files;
	struct buffer packed, plain;
	uint64_t packed_size, plain_size; /* of all that it has loaded */
};

void block_reader_release(struct block_reader *reader);
DEFINE_CLEANUP_IN_PLACE(struct block_reader, block_reader_release)

/* Opens the block's file, which can then be read even if it is removed. */
int block_reader_hold(struct block_reader *reader, const struct block *block, struct error *error);
/* The content, and the packed bytes if `packed` is not NULL, last until the next call. Fails as
 * history/block_db.h says, and marks a file that is damaged or gone. */
int block_reader_load(struct block_reader *reader, const struct block *block,
		      struct reader *content, const char **packed, struct error *error);
/* For content that a decoder refused. Returns -EBADMSG. */
int block_refuse(const struct block *block, struct error *error);
