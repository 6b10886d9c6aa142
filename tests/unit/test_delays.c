#include "model/delays.h"
#include "unit.h"

#define AUTO_DELAYS AUTO(delays_unref) struct delays

static struct culprit ranked[MAX_RANKED];

static void blame(struct delays **delays, uint64_t cgroup, uint64_t ns)
{
	AUTO_FREE char *text = xprintf("/%d", (int)cgroup);
	struct name *path = name_new(text);

	delays_blame(delays, CULPRIT_CGROUP, path, ns);
	name_unref(path);
}

static uint64_t ranked_sum(const struct delays *delays, int most)
{
	int count = delays_rank(delays, most, ranked);
	uint64_t sum = 0;

	for (int i = 0; i < count; i++) {
		assert_in_range(ranked[i].wait_ns, 1, i ? ranked[i - 1].wait_ns : INT64_MAX);
		sum += ranked[i].wait_ns;
	}
	return sum;
}

TEST(culprits_beyond_the_largest_become_other)
{
	AUTO_DELAYS *delays = NULL;

	assert_int_equal(delays_rank(delays, 1, ranked), 0);
	blame(&delays, 1, 60);
	blame(&delays, 2, 7);
	blame(&delays, 1, 40);
	delays_blame(&delays, CULPRIT_THROTTLED, NULL, 20);
	assert_int_equal(ranked_sum(delays, 1), 127);
	assert_string_equal(ranked[0].path->text, "/1");
	assert_int_equal(ranked[1].kind, CULPRIT_THROTTLED);
	assert_int_equal(ranked[2].kind, CULPRIT_OTHER);
}

TEST(a_crowd_evicts_neither_an_old_large_culprit_nor_a_steady_new_one)
{
	AUTO_DELAYS *delays = NULL;

	blame(&delays, 0, 5000);
	for (int i = 2; i < 1000; i++) {
		blame(&delays, i, 10);
		blame(&delays, 1, i >= 500);
	}
	assert_int_equal(delays->cgroups.count, MAX_CULPRITS);
	assert_int_equal(ranked_sum(delays, MAX_CULPRITS), 5000 + 9980 + 500);
	assert_string_equal(ranked[1].path->text, "/0");
	assert_int_equal(ranked[1].wait_ns, 5000);
	assert_string_equal(ranked[2].path->text, "/1");
	assert_int_equal(ranked[2].wait_ns, 500);
}

TEST(copies_differences_and_merges_add_up_despite_evictions)
{
	AUTO_DELAYS *delays = NULL, *merged = NULL;
	uint64_t total = 0;

	random_seed(1);
	for (int round = 0; round < 300; round++) {
		AUTO_DELAYS *before = delays_ref(delays), *added = NULL;
		uint64_t earlier = total;

		for (uint64_t n = random_below(60); n--;) {
			uint64_t ns = random_below(1000);

			if (n % 7)
				blame(&delays, random_below(2 * MAX_CULPRITS), ns);
			else
				delays_blame(&delays, CULPRIT_IDLE + random_below(3), NULL, ns);
			total += ns;
		}
		added = delays_since(delays, before);
		delays_merge(&merged, added);
		assert_int_equal(ranked_sum(before, MAX_CULPRITS), earlier);
		assert_int_equal(ranked_sum(added, MAX_CULPRITS), total - earlier);
		assert_int_equal(ranked_sum(delays, 5), total);
		assert_int_equal(ranked_sum(merged, MAX_CULPRITS), total);
	}
}

TEST(buckets_split_each_power_of_two)
{
	assert_int_equal(delays_bucket_limit(0), 1024);
	assert_int_equal(delays_bucket_limit(1), 1536);
	assert_int_equal(delays_bucket_limit(2), 2048);
	assert_int_equal(delays_bucket_limit(WAIT_BUCKETS - 2), UINT64_C(1) << WAIT_LAST_POWER);
	assert_int_equal(delays_bucket_limit(WAIT_BUCKETS - 1), UINT64_MAX);
}

TEST(a_quantile_is_the_limit_of_its_bucket)
{
	AUTO_DELAYS *delays = NULL;

	delays_count(&delays, 2, 50);
	delays_count(&delays, 10, 49);
	delays_count(&delays, WAIT_BUCKETS + 5, 1);
	assert_int_equal(delays_waits(delays), 100);
	assert_int_equal(delays_quantile(delays, 0.5), delays_bucket_limit(2));
	assert_int_equal(delays_quantile(delays, 0.51), delays_bucket_limit(10));
	assert_int_equal(delays_quantile(delays, 0.99), delays_bucket_limit(10));
	assert_int_equal(delays_quantile(delays, 1), UINT64_MAX);
}
