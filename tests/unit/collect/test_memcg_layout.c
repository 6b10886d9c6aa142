#include "collect/memcg_layout.h"

#include "base/memory.h"
#include "fuzz.h"

#define PAGE 4096

/* Some of these names end in others. */
static const char text[] = "inactive_anon 4096\nactive_file 8192\nanon 409600\nfile 1228800\n"
			   "file_mapped 819200\nworkingset_refault_anon 1\n"
			   "workingset_refault_file 2\nworkingset_activate_anon 0\n"
			   "workingset_activate_file 4\nworkingset_restore_anon 5\n"
			   "workingset_restore_file 6\nworkingset_nodereclaim 7";
static const __s64 run[N_STATISTICS] = { 1, 2, -3, 4, 5, 6, 7, 100, 200, 300 };

TEST(the_run_is_found_wherever_it_is)
{
	for (size_t first = 0; first <= 20; first++) {
		__s64 slots[20 + N_STATISTICS] = {};

		memcpy(slots + first, run, sizeof(run));
		assert_int_equal(memcg_find_statistics(text, PAGE, slots, LENGTH(slots)), first);
		assert_int_equal(memcg_find_statistics(text, PAGE, slots, first + N_STATISTICS - 1),
				 -1);
	}
}

TEST(a_place_that_is_in_doubt_is_refused)
{
	__s64 slots[2 * N_STATISTICS] = {};

	for (int i = 0; i < N_STATISTICS; i++) {
		memcpy(slots, run, sizeof(run));
		slots[i] += 10;
		assert_int_equal(memcg_find_statistics(text, PAGE, slots, LENGTH(slots)), -1);
	}
	memcpy(slots, run, sizeof(run));
	assert_int_equal(memcg_find_statistics("anon 409600", PAGE, slots, LENGTH(slots)), -1);
	memcpy(slots + N_STATISTICS, run, sizeof(run));
	assert_int_equal(memcg_find_statistics(text, PAGE, slots, LENGTH(slots)), -1);
}

TEST(damaged_text_gives_the_right_place_or_none)
{
	__s64 slots[2 * N_STATISTICS] = {};

	memcpy(slots + 7, run, sizeof(run));
	fuzz_seed();
	for (int i = 0; i < 2000; i++) {
		size_t size = sizeof(text) - 1;
		AUTO_FREE char *bytes = damaged(text, &size);
		AUTO_FREE char *copy = xstrndup(bytes, size);
		int first = memcg_find_statistics(copy, PAGE, slots, LENGTH(slots));

		assert_true(first == 7 || first == -1);
	}
}
