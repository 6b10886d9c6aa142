/* A run of numbers that each take as many bits as the largest of them. One byte gives that width,
 * and the bits follow, the lowest first. For numbers of like size this is both shorter and much
 * quicker than varints. The reader must know the count; a run of none takes no bytes. */
#pragma once

#include "base/varint.h"

#define MAX_PACKED 128
/* A wider number could straddle the eight bytes that are moved at once, so it gets all 64 bits. */
#define WIDEST_PACKED 56

static inline void bits_put(struct buffer *out, const uint64_t *numbers, size_t count)
{
	char *end = buffer_reserve(out, 1 + (count + 1) * sizeof(uint64_t));
	uint64_t all = 0, pending = 0;
	unsigned width, n_pending = 0;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		all |= numbers[i];
	width = all >> WIDEST_PACKED ? 64 : all ? 64 - __builtin_clzll(all) : 0;
	*end++ = (char)width;
	for (size_t i = 0; i < count; i++) {
		uint64_t word = pending | numbers[i] << n_pending, bytes = htole64(word);
		unsigned n_bits = n_pending + width;

		memcpy(end, &bytes, sizeof(bytes));
		end += n_bits / 8;
		n_pending = n_bits % 8;
		pending = width == 64 ? 0 : word >> (n_bits - n_pending);
	}
	out->size = end + (n_pending > 0) - out->data;
}

static inline void bits_skip(struct reader *in, size_t count)
{
	uint64_t width = count ? varint_get_below(in, 64 + 1) : 0;
	size_t size = (count * width + 7) / 8;

	if (size > (size_t)(in->end - in->next))
		size = reader_fail(in);
	in->next += size;
}

/* `count` is at most MAX_PACKED. */
static inline void bits_get(struct reader *in, uint64_t *numbers, size_t count)
{
	uint64_t width = count ? varint_get(in) : 0, mask;
	char padded[(MAX_PACKED + 1) * sizeof(uint64_t)];
	size_t size = (count * width + 7) / 8;

	if ((width > WIDEST_PACKED && width != 64) || size > (size_t)(in->end - in->next))
		size = width = reader_fail(in);
	memset(mempcpy(padded, in->next, size), 0, sizeof(uint64_t));
	in->next += size;
	mask = width == 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
	for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
		uint64_t word;

		memcpy(&word, padded + bit / 8, sizeof(word));
		numbers[i] = le64toh(word) >> bit % 8 & mask;
	}
}
