#include "base/gzip.h"

#include <zlib.h>

/* A small window keeps a stalled client cheap; metrics repeat themselves within a few lines. */
#define WINDOW_BITS 13
#define GZIP_WRAPPER 16
#define MEMORY_LEVEL 5
#define STEP 16384

struct gzip {
	z_stream stream;
};

static void *allocate(void *context, unsigned count, unsigned size)
{
	return xcalloc(count, size);
}

struct gzip *gzip_new(void)
{
	struct gzip *gzip = NEW(struct gzip);

	gzip->stream.zalloc = allocate;
	deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS + GZIP_WRAPPER,
		     MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	return gzip;
}

void gzip_free(struct gzip *gzip)
{
	if (gzip)
		deflateEnd(&gzip->stream);
	free(gzip);
}

void gzip_add(struct gzip *gzip, const struct buffer *in, bool last, struct buffer *out)
{
	z_stream *stream = &gzip->stream;

	stream->next_in = (Bytef *)in->data;
	stream->avail_in = in->size;
	do {
		stream->next_out = (Bytef *)buffer_reserve(out, STEP);
		stream->avail_out = STEP;
		deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
		out->size += STEP - stream->avail_out;
	} while (stream->avail_out == 0);
}
