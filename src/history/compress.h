/* Blocks under zstd, with a checksum. */
#pragma once

#include "base/buffer.h"

/* A block that would unpack to more is refused. */
#define MAX_BLOCK_SIZE (64 << 20)

void block_compress(const struct buffer *plain, struct buffer *out);
/* Replaces the contents of `plain`. Returns false if the block is damaged or too large. */
bool block_decompress(const void *data, size_t size, struct buffer *plain);
