#include "collect/reclaim.h"

#include "unit.h"

static uint64_t update(struct reclaim *reclaim, int by_kswapd, int direct, int stalls)
{
	AUTO_FREE char *text =
		xprintf("nr_free_pages 7\nallocstall_dma 0\nallocstall_normal %d\n"
			"allocstall_movable 1\npgsteal_kswapd %d\npgsteal_direct %d\n"
			"pgsteal_proactive 999\npgscan_direct 999",
			stalls, by_kswapd, direct);

	reclaim_update(reclaim, text);
	return reclaim->pages;
}

TEST(direct_reclaim_counts_only_when_allocations_stall)
{
	struct reclaim reclaim = {};

	assert_int_equal(update(&reclaim, 100, 20, 0), 120);
	assert_int_equal(update(&reclaim, 110, 500, 0), 130);
	assert_int_equal(update(&reclaim, 110, 505, 1), 135);
	assert_int_equal(update(&reclaim, 0, 0, 2), 135);
}

TEST(any_text_can_be_read)
{
	static const char *const words[] = {
		"\npgsteal_kswapd ", "\nallocstall_", " ", "\n", "-", "9"
	};

	for (int round = 0; round < 1000; round++) {
		AUTO_BUFFER struct buffer text = {};
		struct reclaim reclaim = {};

		for (uint64_t n = random_below(20); n; n--)
			buffer_puts(&text, words[random_below(LENGTH(words))]);
		reclaim_update(&reclaim, buffer_text(&text));
		assert_int_equal(reclaim.pages, reclaim.by_kswapd);
	}
}
