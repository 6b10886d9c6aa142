/* Numbers in as few bytes as they need: seven bits to a byte, the lowest first. */
#pragma once

#include <endian.h>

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

/* Without a branch on the length, which is hard to predict. False for more than eight bytes. */
static inline bool varint_get_short(struct reader *reader, uint64_t *number)
{
	uint64_t word, ends;

	memcpy(&word, reader->next, sizeof(word));
	word = le64toh(word);
	ends = ~word & 0x8080808080808080;
	if (!ends)
		return false;
	reader->next += __builtin_ctzll(ends) / 8 + 1;
	word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	*number = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
	return true;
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

/* The same, but quicker for numbers whose lengths vary. */
static inline uint64_t varint_get_any(struct reader *reader)
{
	uint64_t number;

	if (reader->end - reader->next >= 8 && varint_get_short(reader, &number))
		return number;
	return varint_get(reader);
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
