#include "model/waits.h"
#include "unit.h"

#define AUTO_WAITS AUTO(waits_unref) struct waits

static struct culprit ranked[MAX_RANKED];

static void blame(struct waits **waits, uint64_t cgroup, uint64_t ns)
{
	AUTO_FREE char *text = xprintf("/%d", (int)cgroup);
	struct path *path = path_new(text);

	waits_blame(waits, CULPRIT_CGROUP, path, ns);
	path_unref(path);
}

static uint64_t ranked_sum(const struct waits *waits, int most)
{
	int count = waits_rank(waits, most, ranked);
	uint64_t sum = 0;

	for (int i = 0; i < count; i++) {
		assert_in_range(ranked[i].wait_ns, 1, i ? ranked[i - 1].wait_ns : INT64_MAX);
		sum += ranked[i].wait_ns;
	}
	return sum;
}

TEST(culprits_beyond_the_largest_become_other)
{
	AUTO_WAITS *waits = NULL;

	assert_int_equal(waits_rank(waits, 1, ranked), 0);
	blame(&waits, 1, 60);
	blame(&waits, 2, 7);
	blame(&waits, 1, 40);
	waits_blame(&waits, CULPRIT_THROTTLED, NULL, 20);
	assert_int_equal(ranked_sum(waits, 1), 127);
	assert_string_equal(ranked[0].path->text, "/1");
	assert_int_equal(ranked[1].kind, CULPRIT_THROTTLED);
	assert_int_equal(ranked[2].kind, CULPRIT_OTHER);
}

TEST(a_crowd_evicts_neither_an_old_large_culprit_nor_a_steady_new_one)
{
	AUTO_WAITS *waits = NULL;

	blame(&waits, 0, 5000);
	for (int i = 2; i < 1000; i++) {
		blame(&waits, i, 10);
		blame(&waits, 1, i >= 500);
	}
	assert_int_equal(waits->cgroups.count, MAX_CULPRITS);
	assert_int_equal(ranked_sum(waits, MAX_CULPRITS), 5000 + 9980 + 500);
	assert_string_equal(ranked[1].path->text, "/0");
	assert_int_equal(ranked[1].wait_ns, 5000);
	assert_string_equal(ranked[2].path->text, "/1");
	assert_int_equal(ranked[2].wait_ns, 500);
}

TEST(copies_differences_and_merges_add_up_despite_evictions)
{
	AUTO_WAITS *waits = NULL, *merged = NULL;
	uint64_t total = 0;

	random_seed(1);
	for (int round = 0; round < 300; round++) {
		AUTO_WAITS *before = waits_ref(waits), *added = NULL;
		uint64_t earlier = total;

		for (uint64_t n = random_below(60); n--;) {
			uint64_t ns = random_below(1000);

			if (n % 7)
				blame(&waits, random_below(2 * MAX_CULPRITS), ns);
			else
				waits_blame(&waits, CULPRIT_IDLE + random_below(3), NULL, ns);
			total += ns;
		}
		added = waits_since(waits, before);
		waits_merge(&merged, added);
		assert_int_equal(ranked_sum(before, MAX_CULPRITS), earlier);
		assert_int_equal(ranked_sum(added, MAX_CULPRITS), total - earlier);
		assert_int_equal(ranked_sum(waits, 5), total);
		assert_int_equal(ranked_sum(merged, MAX_CULPRITS), total);
	}
}

TEST(a_difference_blames_those_who_added_to_the_wait)
{
	AUTO_WAITS *waits = NULL, *before = NULL, *added = NULL;

	blame(&waits, 1, 1000);
	blame(&waits, 2, 5);
	before = waits_ref(waits);
	blame(&waits, 2, 30);
	blame(&waits, 3, 7);
	added = waits_since(waits, before);
	assert_int_equal(waits_rank(added, MAX_CULPRITS, ranked), 2);
	assert_string_equal(ranked[0].path->text, "/2");
	assert_int_equal(ranked[0].wait_ns, 30);
	assert_string_equal(ranked[1].path->text, "/3");
	assert_int_equal(ranked[1].wait_ns, 7);
}

TEST(buckets_split_each_power_of_two)
{
	assert_int_equal(waits_bucket_limit(0), 1024);
	assert_int_equal(waits_bucket_limit(1), 1536);
	assert_int_equal(waits_bucket_limit(2), 2048);
	assert_int_equal(waits_bucket_limit(WAIT_BUCKETS - 2), UINT64_C(1) << WAIT_LAST_POWER);
	assert_int_equal(waits_bucket_limit(WAIT_BUCKETS - 1), UINT64_MAX);
}

TEST(a_quantile_is_the_limit_of_its_bucket)
{
	AUTO_WAITS *waits = NULL;

	waits_record(&waits, 2, 50);
	waits_record(&waits, 10, 49);
	waits_record(&waits, WAIT_BUCKETS + 5, 1);
	assert_int_equal(waits_count(waits), 100);
	assert_int_equal(waits_quantile(waits, 0.5), waits_bucket_limit(2));
	assert_int_equal(waits_quantile(waits, 0.51), waits_bucket_limit(10));
	assert_int_equal(waits_quantile(waits, 0.99), waits_bucket_limit(10));
	assert_int_equal(waits_quantile(waits, 1), UINT64_MAX);
}
