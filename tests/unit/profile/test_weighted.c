/* Samples whose values differ. */
#include <math.h>

#include "base/clock.h"
#include "profile/functions.h"
#include "unit.h"

static void add_many(struct weight *weight, uint64_t count, uint64_t each)
{
	weight_add(weight, &(struct sample){ .count = count, .value = count * each });
}

static bool is_certain(const struct weight part[SIDES])
{
	return fabs(weighted_change_over_noise(part, part, (uint64_t[]){ MINUTE, MINUTE })) >=
	       CERTAIN_CHANGE;
}

TEST(a_change_goes_by_the_time_and_not_by_the_number_of_samples)
{
	struct weight thinner[SIDES] = {}, longer[SIDES] = {}, outlier[SIDES] = {};

	add_many(&thinner[SIDE_BEFORE], 800, 50 * MILLISECOND);
	add_many(&thinner[SIDE_NOW], 100, 400 * MILLISECOND);
	assert_false(is_certain(thinner));
	add_many(&longer[SIDE_BEFORE], 60, 50 * MILLISECOND);
	add_many(&longer[SIDE_NOW], 60, SECOND);
	assert_true(is_certain(longer));
	add_many(&outlier[SIDE_BEFORE], 1000, MILLISECOND);
	add_many(&outlier[SIDE_NOW], 1000, MILLISECOND);
	add_many(&outlier[SIDE_NOW], 1, 5 * SECOND);
	assert_false(is_certain(outlier));
}

TEST(what_thinner_sampling_misses_has_not_surely_gone)
{
	const uint64_t durations_ns[SIDES] = { MINUTE, MINUTE };
	struct weight part[SIDES] = {}, whole[SIDES] = {};

	add_many(&part[SIDE_BEFORE], 30, 10 * MILLISECOND);
	assert_true(is_certain(part));
	whole[SIDE_BEFORE] = part[SIDE_BEFORE];
	add_many(&whole[SIDE_NOW], 30, SECOND);
	assert_true(fabs(weighted_change_over_noise(part, whole, durations_ns)) < CERTAIN_CHANGE);
}

/* Both windows have the same pauses, of which each is taken with a chance of one in `thinning`. */
TEST(chance_alone_is_hardly_ever_a_change)
{
	int certain = 0;

	for (int trial = 0; trial < 300; trial++) {
		struct weight part[SIDES] = {};

		for (int side = 0; side < SIDES; side++) {
			for (int pause = 0; pause < 1000; pause++) {
				uint64_t thinning = 4 << (pause % 4 + side);

				if (!random_below(thinning))
					add_many(&part[side], 1, thinning * MILLISECOND);
			}
		}
		certain += is_certain(part);
	}
	assert_in_range(certain, 0, 5);
}
