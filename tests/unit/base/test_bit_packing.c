#include "base/bit_packing.h"
#include "unit.h"

TEST(runs_of_every_width_and_length_come_back)
{
	random_seed(1);
	for (unsigned width = 0; width <= 64; width++) {
		for (size_t count = 0; count <= MAX_PACKED; count += 1 + count / 10) {
			uint64_t numbers[MAX_PACKED], back[MAX_PACKED];
			AUTO_BUFFER struct buffer out = {};
			struct reader in;

			for (size_t i = 0; i < count; i++)
				numbers[i] =
					width ? (random_below(UINT64_MAX) | UINT64_C(1) << 63) >>
							(64 - width)
					      : 0;
			bits_put(&out, numbers, count);
			assert_int_equal(
				out.size,
				!!count + (count * (width > WIDEST_PACKED ? 64 : width) + 7) / 8);
			in = (struct reader){ out.data, out.data + out.size };
			bits_get(&in, back, count);
			assert_false(in.failed);
			assert_ptr_equal(in.next, in.end);
			assert_memory_equal(back, numbers, count * sizeof(*back));
			in.next = out.data;
			bits_skip(&in, count);
			assert_false(in.failed);
			assert_ptr_equal(in.next, in.end);
		}
	}
}

TEST(a_run_that_is_cut_short_or_too_wide_is_read_as_zeros)
{
	for (int width = 1; width < 256; width++) {
		size_t size = width > WIDEST_PACKED && width != 64 ? 300 : width;
		AUTO_FREE char *bytes = memset(xcalloc(size, 1), 0x7f, size);
		struct reader in = { bytes, bytes + size };
		uint64_t back[8];

		*bytes = (char)width;
		bits_get(&in, back, LENGTH(back));
		assert_true(in.failed);
		assert_memory_equal(back, (uint64_t[8]){}, sizeof(back));
		in = (struct reader){ bytes, bytes + MIN(size, (size_t)width) };
		bits_skip(&in, LENGTH(back));
		assert_true(in.failed);
	}
}
