/* The drawing of new memory, with a clock and allocations of the test's own. */
#include <linux/types.h>
#include <math.h>

#include "base/clock.h"
#include "cgprofd/growth.h"
#include "unit.h"

#define PAGE UINT64_C(4096)
#define QUANTUM (UINT64_C(1) << GROWTH_LEAST_SHIFT)
#define MIB (UINT64_C(1) << 20)
#define RATE 19

struct drawn {
	uint64_t samples, bytes;
};

static struct growth_budgets budgets;

static void take(struct drawn *drawn, uint64_t cgroup, uint64_t size, uint64_t seed, uint64_t now)
{
	const struct growth_rates rates = growth_rates_make(RATE, 2);
	uint64_t weight = growth_thin(&budgets, &rates, cgroup, size, seed, now);

	drawn->samples += weight > 0;
	drawn->bytes += weight;
}

static void assert_near(uint64_t value, uint64_t expected, double share)
{
	assert_in_range(value, llround((1 - share) * (double)expected),
			llround((1 + share) * (double)expected));
}

TEST(the_weights_of_whole_stretches_add_up_exactly)
{
	random_seed(1);
	for (unsigned shift = GROWTH_LEAST_SHIFT; shift <= GROWTH_LEAST_SHIFT + GROWTH_DOUBLINGS;
	     shift++) {
		uint64_t end = UINT64_C(50) << shift, sum = 0, seed = random_below(UINT32_MAX);

		for (uint64_t at = 0, size; at < end; at += size) {
			size = (UINT64_C(1) << shift) >> (1 + random_below(7));
			size = MIN(size, end - at);
			sum += growth_draw(at, size, shift, seed);
		}
		assert_int_equal(sum, end);
	}
}

TEST(a_page_of_a_quantum_or_more_weighs_its_size)
{
	assert_int_equal(growth_draw(PAGE, QUANTUM, GROWTH_LEAST_SHIFT, 7), QUANTUM);
	assert_int_equal(growth_draw(PAGE, 2 * MIB, GROWTH_LEAST_SHIFT, 7), 2 * MIB);
	assert_int_equal(growth_draw(0, 1024 * MIB, GROWTH_LEAST_SHIFT, 7), 1024 * MIB);
}

/* Together they take a quantum in each round, so a fixed stride would see only one of them. */
TEST(functions_that_take_turns_get_their_shares)
{
	const uint64_t sizes[] = { 16 * PAGE, 64 * PAGE, 47 * PAGE, PAGE }, rounds = 400000;
	uint64_t sums[LENGTH(sizes)] = {}, at = 0;

	for (uint64_t round = 0; round < rounds; round++)
		for (size_t i = 0; i < LENGTH(sizes); at += sizes[i++])
			sums[i] += growth_draw(at, sizes[i], GROWTH_LEAST_SHIFT, 3);
	for (size_t i = 0; i < LENGTH(sizes); i++)
		assert_near(sums[i], rounds * sizes[i], 0.06);
}

TEST(a_burst_takes_few_samples_and_has_no_bias)
{
	const uint64_t bursts = 300, burst = 1000 * MIB;

	for (uint64_t size = QUANTUM; size <= 2 * MIB; size *= 4) {
		uint64_t sum = 0;

		for (uint64_t seed = 0; seed < bursts; seed++) {
			struct drawn drawn = {};

			budgets = (struct growth_budgets){};
			for (uint64_t at = 0; at < burst; at += size)
				take(&drawn, 5, size, seed << 20, HOUR + at / 2);
			assert_in_range(drawn.samples, 40, 80);
			sum += drawn.bytes;
		}
		assert_near(sum, bursts * burst, 0.01);
	}
}

/* Each storm takes 100 MiB a second, and the leak 1 MiB a minute. */
static void play_storms(uint64_t n_storms, struct drawn *storms, struct drawn *leak)
{
	budgets = (struct growth_budgets){};
	for (uint64_t now = 0; now < 10 * MINUTE; now += 20 * MILLISECOND) {
		for (uint64_t cgroup = 1; cgroup <= n_storms; cgroup++)
			take(storms, cgroup, 2 * MIB, 9, now);
		if (now % (30 * SECOND) == 0)
			take(leak, 0, QUANTUM, 9, now);
	}
	assert_near(storms->bytes, n_storms * 60000 * MIB, 0.03);
	assert_int_equal(leak->samples, 20);
	assert_int_equal(leak->bytes, 10 * MIB);
}

TEST(a_storm_keeps_to_the_budget_of_its_cgroup)
{
	struct drawn storm = {}, leak = {};

	play_storms(1, &storm, &leak);
	assert_near(storm.samples, 600 * RATE / 4, 0.05);
}

TEST(many_storms_keep_to_the_budget_of_the_host_and_starve_no_leak)
{
	struct drawn storms = {}, leak = {};

	play_storms(100, &storms, &leak);
	assert_near(storms.samples, 600 * RATE / 2, 0.25);
}

TEST(a_budget_recovers_from_any_storm)
{
	struct drawn storm = {}, after = {};

	budgets = (struct growth_budgets){};
	for (int i = 0; i < 10000; i++)
		take(&storm, 5, 1024 * MIB, 1, HOUR);
	take(&after, 5, QUANTUM, 1, HOUR + 30 * SECOND);
	assert_int_equal(after.bytes, QUANTUM);
}
