#include "symbolize/images.h"

#include "base/clock.h"
#include "unit.h"

/* How long an image with so much DWARF stays loaded, after it has been in use for so long. */
static uint64_t idle_life(size_t dwarf_memory, uint64_t use_ns)
{
	struct unwinder_link absent = {};
	struct images images = { &absent };
	struct image *image = image_new(&images, "app");
	uint64_t idle_ns = 0;

	image->id = NO_IMAGE + 1;
	image->dwarf_memory = dwarf_memory;
	image->first_loaded_at = HOUR;
	image->used_at = HOUR + use_ns;
	DL_APPEND(images.loaded, image);
	for (; images.loaded && idle_ns < HOUR; idle_ns += SECOND)
		images_expire(&images, image->used_at + idle_ns + 1);
	image_unref(image);
	return idle_ns - SECOND;
}

TEST(only_large_dwarf_that_was_needed_for_a_moment_goes_early)
{
	assert_int_equal(idle_life(16 << 20, SECOND), 30 * SECOND);
	assert_int_equal(idle_life(16 << 20, MINUTE), 5 * MINUTE);
	assert_int_equal(idle_life(1 << 20, SECOND), 5 * MINUTE);
}
