#include "collect/limit_changes.h"
#include "unit.h"

#define UNLIMITED NO_LIMIT, DEFAULT_PERIOD_NS, NO_LIMIT, NO_LIMIT
#define DISK(minor, read_bytes) \
	((struct disk_limits){ 8, minor, { read_bytes, NO_LIMIT }, { UINT32_MAX, UINT32_MAX } })
#define REST " wbps=max riops=max wiops=max"

static void assert_changes(const struct limit_change *change, bool is_new, const char *expected)
{
	AUTO(mark_list_release) mark_list marks = {};
	AUTO_BUFFER struct buffer text = {};

	limit_changes_list(change, is_new, &marks);
	FOR_EACH(mark, marks)
		buffer_printf(&text, "%s: %s, %s\n", mark->limit, mark->before, mark->after);
	assert_string_equal(buffer_text(&text), expected);
}

TEST(a_new_cgroups_first_limits_are_no_change)
{
	struct limit_change change = { .before = { UNLIMITED }, .after = { UNLIMITED } };

	change.after.quota_ns = 50 * MILLISECOND;
	change.after.max_pages = 0;
	change.after.disks[change.after.n_disks++] = DISK(0, 512);
	assert_changes(&change, true, "");
	assert_changes(&change, false,
		       "cpu.max: max 100000, 50000 100000\nmemory.max: max, 0\n"
		       "io.max: 8:0 rbps=max" REST ", 8:0 rbps=512" REST "\n");
	change.before.quota_ns = 20 * MILLISECOND;
	assert_changes(&change, true, "cpu.max: 20000 100000, 50000 100000\n");
}

TEST(disks_are_compared_by_their_numbers)
{
	struct limit_change change = { .before = { UNLIMITED, 2, { DISK(0, 1), DISK(16, 2) } },
				       .after = { UNLIMITED, 1, { DISK(16, 2) } } };

	assert_changes(&change, false, "io.max: 8:0 rbps=1" REST ", 8:0 rbps=max" REST "\n");
}

TEST(a_disk_that_is_not_listed_is_not_taken_for_unlimited)
{
	struct limit_change change = { .before = { UNLIMITED, LIMITED_DISKS + 1 },
				       .after = { UNLIMITED, LIMITED_DISKS + 2 } };

	for (uint32_t i = 0; i < LIMITED_DISKS; i++) {
		change.before.disks[i] = DISK(i + 1, 100);
		change.after.disks[i] = DISK(i, 100);
	}
	assert_changes(&change, false, "");
}
