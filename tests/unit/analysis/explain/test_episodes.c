/* Where episodes begin and end, in curves with a point for each second. */
#include <math.h>

#include "analysis/explain/search/episodes.h"
#include "unit.h"

#define AUTO_EPISODES AUTO(episodes_release) struct episodes

static const struct threshold of_waiting = { 0.02, 0.5, 0.5, 1.5, .usually_low = true };
static const struct threshold of_cpu = { 0.02, 0.2, 0.5, 1.5 };

struct phase {
	int seconds;
	double level;
	double wobble; /* each point is up to this factor above or below the level; 0 for none */
};

#define PHASES(...) ((const struct phase[]){ __VA_ARGS__, {} })

/* Its logarithm is evenly distributed. */
static double random_size(double low, double high)
{
	return low * pow(high / low, (double)random_below(1001) / 1000);
}

static int random_int(int low, int high)
{
	return low + (int)random_below(high - low + 1);
}

static void add_phase(curve *points, struct phase phase)
{
	for (int i = 0; i < phase.seconds; i++) {
		double factor = phase.wobble ? random_size(1 / phase.wobble, phase.wobble) : 1;

		PUSH(*points, ((struct point){ phase.level * factor, 1 }));
	}
}

static void assert_ends(const struct episodes *episodes, const char *expected)
{
	AUTO_BUFFER struct buffer text = {};

	FOR_EACH(each, episodes->all)
		buffer_printf(&text, "%s%zu-%zu", text.size ? " " : "", each->first, each->end);
	assert_string_equal(buffer_text(&text), expected);
}

static void check(const struct threshold *threshold, const struct phase *phases,
		  const char *expected)
{
	AUTO_FREE curve points = {};
	AUTO_EPISODES episodes = {};

	for (; phases->seconds; phases++)
		add_phase(&points, *phases);
	episodes = episodes_find(&points, threshold);
	assert_ends(&episodes, expected);
}

TEST(an_incident_among_mild_waiting_has_its_own_ends)
{
	random_seed(1);
	check(&of_waiting,
	      PHASES({ 100, 0.003 }, { 48, 0.04, 1.4 }, { 10, 0.28, 1.2 }, { 12, 0.03 },
		     { 100, 0.003 }),
	      "100-148 148-158");
}

TEST(two_levels_are_two_incidents_only_if_they_differ_much)
{
	check(&of_waiting, PHASES({ 100 }, { 20, 0.2 }, { 20, 0.8 }, { 100 }), "100-120 120-140");
	check(&of_waiting, PHASES({ 100 }, { 20, 200 }, { 20, 0.2 }, { 100 }), "100-120 120-140");
	check(&of_waiting, PHASES({ 100 }, { 20, 0.4 }, { 20, 0.8 }, { 100 }), "100-140");
	check(&of_cpu, PHASES({ 100, 1 }, { 20, 0.75 }, { 20, 0 }, { 100, 1 }), "100-120 120-140");
}

TEST(a_slope_is_one_incident)
{
	check(&of_waiting,
	      PHASES({ 100 }, { 10, 0.1 }, { 10, 0.2 }, { 10, 0.4 }, { 10, 0.8 }, { 10, 1.6 },
		     { 10, 3.2 }, { 100 }),
	      "100-160");
}

TEST(an_incident_keeps_its_onset_its_dips_its_peaks_and_its_tail)
{
	check(&of_waiting,
	      PHASES({ 100 }, { 1, 2 }, { 10, 50 }, { 3, 0.1 }, { 10, 50 }, { 1, 300 }, { 10, 50 },
		     { 4, 3 }, { 100 }),
	      "100-139");
}

TEST(bursts_are_one_incident_until_they_pause_for_long)
{
	check(&of_waiting,
	      PHASES({ 100 }, { 1, 1 }, { 3 }, { 1, 1 }, { 3 }, { 1, 1 }, { 3 }, { 1, 1 }, { 100 }),
	      "100-113");
	check(&of_waiting, PHASES({ 100 }, { 8, 1 }, { 5 }, { 8, 1 }, { 100 }), "100-121");
	check(&of_waiting, PHASES({ 100 }, { 8, 1 }, { 6 }, { 8, 1 }, { 100 }), "100-108 114-122");
	check(&of_waiting, PHASES({ 100 }, { 8, 1 }, { 3 }, { 8, 90 }, { 100 }), "100-108 111-119");
}

TEST(bursts_throughout_are_no_incident_although_they_pause_once)
{
	AUTO_FREE curve points = {};
	AUTO_EPISODES episodes = {};

	for (int i = 0; i < 60; i++) {
		add_phase(&points, (struct phase){ 1, 0.8 });
		add_phase(&points, (struct phase){ i == 30 ? 20 : 3 });
	}
	episodes = episodes_find(&points, &of_waiting);
	assert_ends(&episodes, "");
}

TEST(a_stall_counts_with_or_without_company_and_hides_nothing)
{
	check(&of_waiting, PHASES({ 50 }, { 1, 40 }, { 50 }, { 10, 0.1 }, { 50 }), "50-51 101-111");
	check(&of_waiting,
	      PHASES({ 49 }, { 1, 0.1 }, { 1, 40 }, { 1, 0.1 }, { 49 }, { 10, 0.1 }, { 50 }),
	      "50-51 101-111");
	check(&of_waiting, PHASES({ 50 }, { 1, 2 }, { 3 }, { 1, 2 }, { 50 }), "50-55");
	check(&of_waiting, PHASES({ 50 }, { 20, 0.1 }, { 2, 30 }, { 20, 0.1 }, { 50 }),
	      "50-70 70-72 72-92");
	check(&of_waiting, PHASES({ 50 }, { 1, 1.4 }, { 50 }), "");
}

TEST(incidents_of_graded_sizes_do_not_pass_for_noise_in_turn)
{
	AUTO_FREE curve points = {};
	AUTO_EPISODES episodes = {};
	int large = 0;

	random_seed(4);
	for (int i = 0; i < 24; i++) {
		add_phase(&points, (struct phase){ 20, 0.06, 2 });
		add_phase(&points, (struct phase){ 14, 0.1 * pow(1.15, i), 1.3 });
	}
	episodes = episodes_find(&points, &of_waiting);
	FOR_EACH(each, episodes.all)
		large += each->end > (size_t)14 * 34;
	assert_int_equal(large, 10);
}

/* The burst that is too short to count must not begin a fall of all the others. */
TEST(small_incidents_are_found_where_large_ones_fill_half_of_the_time)
{
	AUTO_FREE curve points = {};
	AUTO_EPISODES episodes = {};
	int small = 0;

	random_seed(1);
	for (int i = 0; i < 24; i++) {
		add_phase(&points, (struct phase){ 13, 0.25, 1.2 });
		add_phase(&points, (struct phase){ 17, i % 3 ? 3 * pow(1.3, i) : 0.6 + 0.03 * i,
						   i % 3 ? 2 : 1.3 });
	}
	add_phase(&points, (struct phase){ 10, 0.25, 1.2 });
	add_phase(&points, (struct phase){ 2, 0.9 });
	add_phase(&points, (struct phase){ 10, 0.25, 1.2 });
	episodes = episodes_find(&points, &of_waiting);
	FOR_EACH(each, episodes.all)
		small += each->first % 90 == 13 && each->end == each->first + 17;
	assert_int_equal(small, 8);
}

TEST(a_spike_must_be_larger_in_a_curve_that_has_others)
{
	check(&of_waiting, PHASES({ 200 }, { 1, 2 }, { 200 }), "200-201");
	check(&of_waiting, PHASES({ 200 }, { 1, 2 }, { 200 }, { 1, 1 }, { 200 }), "");
	check(&of_waiting, PHASES({ 200 }, { 1, 4 }, { 200 }, { 1, 1 }, { 200 }), "200-201");
}

TEST(a_brief_dip_does_not_make_a_new_level_the_usual_one)
{
	check(&of_cpu, PHASES({ 200, 1 }, { 150, 2 }, { 30, 1 }, { 200, 2 }), "200-350 380-580");
}

TEST(a_level_that_opens_and_closes_the_curve_is_the_usual_one)
{
	check(&of_cpu, PHASES({ 8, 0.1 }, { 100, 0.9 }, { 20, 0.1 }), "8-108");
}

TEST(an_opening_counts_by_its_time_and_not_by_its_points)
{
	AUTO_FREE curve points = {};
	AUTO_EPISODES episodes = {};

	add_phase(&points, (struct phase){ 20, 0.1 });
	FOR_EACH(point, points)
		point->weight = 10;
	add_phase(&points, (struct phase){ 1000, 0.9 });
	episodes = episodes_find(&points, &of_cpu);
	assert_ends(&episodes, "20-1020");
}

/* A stall, a train of bursts, or a level. */
static void add_incident(curve *points)
{
	double level = random_size(0.2, 200);
	int shape = random_int(0, 3), on = random_int(2, 4), off = random_int(1, 4);

	if (shape == 0) {
		add_phase(points, (struct phase){ random_int(1, 2), MAX(level, 5), 1.3 });
	} else if (shape == 1) {
		for (int burst = 0; burst < 4; burst++) {
			add_phase(points, (struct phase){ burst ? off : 0, 0.005 });
			add_phase(points, (struct phase){ on, level, 1.3 });
		}
	} else {
		add_phase(points, (struct phase){ random_int(15, 45), level, 1.7 });
	}
}

TEST(each_of_eight_incidents_of_any_size_has_its_very_ends)
{
	random_seed(2);
	for (int round = 0; round < 200; round++) {
		AUTO_BUFFER struct buffer expected = {};
		AUTO_FREE curve points = {};
		AUTO_EPISODES episodes = {};

		for (int i = 0; i < 8; i++) {
			add_phase(&points, (struct phase){ random_int(12, 45), 0.005, 2 });
			buffer_printf(&expected, "%s%zu", i ? " " : "", points.count);
			add_incident(&points);
			buffer_printf(&expected, "-%zu", points.count);
		}
		episodes = episodes_find(&points, &of_waiting);
		assert_ends(&episodes, buffer_text(&expected));
	}
}

TEST(the_episodes_of_any_curve_are_in_order_and_off_the_usual_level)
{
	random_seed(3);
	for (int round = 0; round < 1000; round++) {
		const struct threshold *threshold = round % 2 ? &of_waiting : &of_cpu;
		AUTO_FREE curve points = {};
		AUTO_EPISODES episodes = {};
		size_t end = 0;

		for (int n = random_int(0, 20); n; n--)
			add_phase(&points,
				  (struct phase){ (int)random_size(1, 40),
						  random_int(0, 1) * random_size(0.001, 1000),
						  random_size(1, 5) });
		episodes = episodes_find(&points, threshold);
		FOR_EACH(each, episodes.all) {
			double level = curve_stretch(&points, each->first, each->end).level;

			assert_true(end <= each->first && each->first < each->end);
			assert_true(fabs(each->level - level) <= 1e-9 * level);
			assert_true(level > episodes.usual ||
				    (level < episodes.usual && !threshold->usually_low));
			end = each->end;
		}
		assert_true(end <= points.count);
	}
}
