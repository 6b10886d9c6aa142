/* DWARF's encodings of numbers and texts. Its unsigned LEB128 is a varint. */
#pragma once

#include "base/varint.h"

/* It has failed from the start if `offset` lies beyond the end. */
static inline struct reader reader_at(const struct buffer *section, uint64_t offset)
{
	const char *nothing = "";

	if (!section->data || offset > section->size)
		return (struct reader){ nothing, nothing, true };
	return (struct reader){ section->data + offset, section->data + section->size };
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->end - reader->next;
}

static inline void skip_bytes(struct reader *reader, uint64_t size)
{
	if (size > reader_left(reader))
		reader_fail(reader);
	else if (size)
		reader->next += size;
}

/* Splits the next `size` bytes off. */
static inline struct reader take_bytes(struct reader *reader, uint64_t size)
{
	const char *start = reader->next;

	skip_bytes(reader, size);
	return (struct reader){ reader->failed ? reader->next : start, reader->next,
				reader->failed };
}

static inline uint64_t read_fixed(struct reader *reader, size_t size)
{
	uint64_t number = 0;

	if (!size || size > sizeof(number) || size > reader_left(reader))
		return reader_fail(reader);
	memcpy(&number, reader->next, size);
	reader->next += size;
	return le64toh(number);
}

/* Signed LEB128, in two's complement. */
static inline uint64_t read_signed(struct reader *reader)
{
	const char *start = reader->next;
	uint64_t number = varint_get(reader);
	size_t bits = 7 * (reader->next - start);

	if (reader->failed || bits >= 64 || !(reader->next[-1] & 0x40))
		return number;
	return number | UINT64_MAX << bits;
}

static inline const char *read_text(struct reader *reader)
{
	const char *text = reader->next;
	const char *end = reader_left(reader) ? memchr(text, '\0', reader_left(reader)) : NULL;

	if (!end) {
		reader_fail(reader);
		return "";
	}
	reader->next = end + 1;
	return text;
}

/* Splits off a unit that begins with its length, which also tells the size of its offsets. */
static inline struct reader take_unit(struct reader *reader, uint8_t *offset_size)
{
	uint64_t length = read_fixed(reader, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return take_bytes(reader, length == UINT32_MAX ? read_fixed(reader, 8) : length);
}
