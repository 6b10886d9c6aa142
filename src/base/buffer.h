/* A growing byte string. All zeros is an empty one. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/memory.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_release(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_release)))

void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns room for `extra` more bytes, which the caller adds to the size once they are filled. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (buffer->capacity - buffer->size <= extra)
		buffer_grow(buffer, extra);
	return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *end = buffer_reserve(buffer, size);

	if (size)
		memcpy(end, data, size);
	buffer->size += size;
}

static inline void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_putc(struct buffer *buffer, char c)
{
	buffer_add(buffer, &c, 1);
}

/* Decimal, and much faster than printf: a scrape holds hundreds of thousands of numbers. */
void buffer_put_u64(struct buffer *buffer, uint64_t number);
/* Nanoseconds as seconds, with all nine decimals. */
void buffer_put_seconds(struct buffer *buffer, uint64_t ns);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
							 ...);

/* The contents, NUL-terminated. Valid until the next change. */
char *buffer_text(struct buffer *buffer);

/* Appends what `fd` holds up to its end. Returns 0 or a negative errno. */
int buffer_read(struct buffer *buffer, int fd);
/* Writes the contents to `file`, flushes it and empties the buffer. Returns 0 or a negative errno.
 */
int buffer_flush(struct buffer *buffer, FILE *file);
