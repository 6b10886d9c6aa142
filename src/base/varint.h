/* Numbers in as few bytes as they need: seven bits to a byte, the lowest first. */
#pragma once

#include "base/buffer.h"

static inline void varint_put(struct buffer *out, uint64_t number)
{
	char *end = buffer_reserve(out, 10);

	for (; number >= 0x80; number >>= 7)
		*end++ = (char)(number | 0x80);
	*end++ = (char)number;
	out->size = end - out->data;
}

/* For a difference, which may have wrapped around: small ones of either sign stay short. */
static inline void varint_put_signed(struct buffer *out, uint64_t difference)
{
	varint_put(out, difference << 1 ^ -(difference >> 63));
}

static inline void varint_put_bytes(struct buffer *out, const void *data, size_t size)
{
	varint_put(out, size);
	buffer_add(out, data, size);
}

/* Reads untrusted bytes. After a failure all is read as zero, so one check at the end will do. */
struct reader {
	const char *next, *end;
	bool failed;
};

static inline uint64_t reader_fail(struct reader *reader)
{
	reader->next = reader->end;
	reader->failed = true;
	return 0;
}

static inline uint64_t varint_get(struct reader *reader)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
		unsigned char byte = *reader->next++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	return reader_fail(reader);
}

static inline uint64_t varint_get_signed(struct reader *reader)
{
	uint64_t number = varint_get(reader);

	return number >> 1 ^ -(number & 1);
}

static inline uint64_t varint_get_below(struct reader *reader, uint64_t limit)
{
	uint64_t number = varint_get(reader);

	return number < limit ? number : reader_fail(reader);
}

/* The number of items that follow, each of which takes a byte at least. */
static inline size_t varint_get_count(struct reader *reader)
{
	uint64_t count = varint_get(reader);

	return count <= (size_t)(reader->end - reader->next) ? count : reader_fail(reader);
}

static inline const char *varint_get_bytes(struct reader *reader, size_t *size)
{
	*size = varint_get_count(reader);
	reader->next += *size;
	return reader->next - *size;
}
