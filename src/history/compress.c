#include "history/compress.h"

#include <zstd.h>

#define LEVEL 3

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

void block_compress(const struct buffer *plain, struct buffer *out)
{
	AUTO(ZSTD_freeCCtx) ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(plain->size), size;

	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size = ZSTD_compress2(context, buffer_reserve(out, room), room, plain->data, plain->size);
	/* With that much room, it fails only for want of memory. */
	if (ZSTD_isError(size))
		abort();
	out->size += size;
}

bool block_decompress(const void *data, size_t size, struct buffer *plain)
{
	unsigned long long expected = ZSTD_getFrameContentSize(data, size);

	plain->size = 0;
	if (expected > MAX_BLOCK_SIZE ||
	    ZSTD_decompress(buffer_reserve(plain, expected), expected, data, size) != expected)
		return false;
	plain->size = expected;
	return true;
}
