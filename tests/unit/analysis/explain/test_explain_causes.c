/* One fixed history for each kind of cause, and quiet ones. Each is asked about without noise, and
 * with some. `make bench BENCH=causes` scores random ones. */
#include "scenario.h"

#define API "/app.slice/svc-0.service"
#define JOB "/batch.slice/job-0.service"
#define LENGTH_S 600
#define NOISY_SEEDS 3

struct expected {
	const struct finding_kind *kind;
	int from, to;	     /* 0 where the time is not sharp */
	double level, usual; /* likewise */
	const char *culprit, *function;
	enum verdict verdict;
	unsigned occurrences;
};

/* Seed 0 has no noise. Beside the victim, one service comes and another goes. */
static struct scenario with_services(struct scenario scenario, uint64_t seed)
{
	double noise = seed ? 0.03 : 0;

	scenario.length = LENGTH_S;
	scenario.seed = seed;
	scenario.exact = !seed;
	scenario.services[0] = (struct service){ 1, seed ? 0.02 : 0, noise, 0.5 };
	scenario.services[1] = (struct service){ 2, 0.02, noise, 0.5, .born = 100 };
	scenario.services[2] = (struct service){ 0.1, 0.02, noise, 0.5, .dies = 520 };
	return scenario;
}

static void check_names(const struct finding *finding, const struct expected *expected)
{
	assert_ptr_equal(finding->kind, expected->kind);
	assert_string_equal(finding->worst, API);
	assert_string_equal(finding_culprit(finding) ? finding_culprit(finding)->path : "",
			    expected->culprit ?: "");
	assert_int_equal(finding->verdict, expected->verdict);
	if (expected->function)
		assert_string_equal(finding->function.name ?: "", expected->function);
}

static void check_figures(const struct finding *finding, const struct expected *expected)
{
	assert_int_equal(finding->occurrences, expected->occurrences ?: 1);
	if (expected->to)
		assert_span_equal(finding->span, scenario_span(expected->from, expected->to));
	if (expected->level) {
		assert_float_equal(finding->level, expected->level, 1e-6);
		assert_float_equal(finding->usual, expected->usual, 1e-6);
	}
}

/* The first finding, of the service and of the whole host. */
static void check(struct scenario planted, struct expected expected)
{
	for (int seed = 0; seed <= NOISY_SEEDS; seed++) {
		const struct scenario scenario = with_services(planted, seed);
		AUTO_PAST *past = scenario_past(&scenario);

		for (int whole = 0; whole < 2; whole++) {
			AUTO(findings_free)
			struct findings *findings = past_findings(past, whole ? NULL : API,
								  scenario_span(0, LENGTH_S), NULL);

			assert_true(findings->all.count);
			check_names(findings->all.items, &expected);
			assert_true(spans_overlap(
				findings->all.items->repeats_span,
				scenario_span(planted.incidents->from, planted.incidents->to)));
			if (scenario.exact)
				check_figures(findings->all.items, &expected);
		}
	}
}

#define WITH(...) ((struct scenario){ .incidents = { __VA_ARGS__ } })
#define FINDS(...) ((struct expected){ __VA_ARGS__ })

TEST(a_burst_of_a_job)
{
	check(WITH({ INCIDENT_JOB, 0, 312, 353, 0.6 }),
	      FINDS(&delayed_kind, 312, 353, 0.6, 0, JOB, HOT_FUNCTION, VERDICT_HOTTEST));
}

TEST(a_periodic_job)
{
	check(WITH({ INCIDENT_JOB, 0, 30, 45, 0.6, 100 }),
	      FINDS(&delayed_kind, 0, 0, 0.6, 0, JOB, HOT_FUNCTION, VERDICT_HOTTEST, 6));
}

TEST(the_larger_of_two_jobs)
{
	check(WITH({ INCIDENT_JOB, 0, 300, 360, 0.3, .job = 1 },
		   { INCIDENT_JOB, 0, 300, 360, 0.6 }),
	      FINDS(&delayed_kind, 300, 360, 0.9, 0, JOB, HOT_FUNCTION, VERDICT_HOTTEST));
}

TEST(a_job_that_costs_less_than_a_new_function)
{
	check(WITH({ INCIDENT_JOB, 0, 200, 230, 0.3 }, { INCIDENT_FUNCTION, 0, 400, 600, 1 }),
	      FINDS(&delayed_kind, 200, 230, 0.3, 0, JOB, HOT_FUNCTION, VERDICT_HOTTEST));
}

TEST(a_job_soon_after_a_new_function_has_its_own_finding)
{
	const struct scenario scenario = with_services(
		WITH({ INCIDENT_FUNCTION, 0, 300, 600, 2 }, { INCIDENT_JOB, 0, 310, 340, 0.6 }), 0);
	AUTO(findings_free) struct findings *findings = scenario_findings(&scenario, API);

	assert_int_equal(findings->all.count, 2);
	assert_ptr_equal(findings->all.items[0].kind, &more_cpu_kind);
	assert_ptr_equal(findings->all.items[1].kind, &delayed_kind);
	assert_span_equal(findings->all.items[1].span, scenario_span(310, 340));
	assert_string_equal(finding_culprit(&findings->all.items[1])->path, JOB);
}

TEST(its_own_threads)
{
	check(WITH({ INCIDENT_OWN, 0, 300, 360, 0.6 }),
	      FINDS(&delayed_kind, 300, 360, 0.6, 0, API, NULL, VERDICT_HOTTEST));
}

TEST(a_quota)
{
	check(WITH({ INCIDENT_QUOTA, 0, 300, 360, 0.6 }),
	      FINDS(&throttled_kind, 300, 360, 0.6, 0, "/app.slice", NULL, VERDICT_HOTTEST));
}

TEST(a_new_function)
{
	check(WITH({ INCIDENT_FUNCTION, 0, 400, 600, 1 }),
	      FINDS(&more_cpu_kind, 400, 600, 2, 1, NULL, NEW_FUNCTION, VERDICT_OTHER_MIX));
}

TEST(more_load)
{
	check(WITH({ INCIDENT_LOAD, 0, 400, 600, 1 }),
	      FINDS(&more_cpu_kind, 400, 600, 2, 1, NULL, "parse", VERDICT_SAME_MIX));
}

TEST(less_load)
{
	check(WITH({ INCIDENT_LOAD, 0, 400, 600, -0.7 }),
	      FINDS(&less_cpu_kind, 400, 600, 0.3, 1, NULL, "parse", VERDICT_SAME_MIX));
}

TEST(a_function_that_grows_steadily)
{
	check(WITH({ INCIDENT_DRIFT, 0, 150, 600, 2 }),
	      FINDS(&more_cpu_kind, 0, 0, 0, 0, NULL, NEW_FUNCTION, VERDICT_OTHER_MIX));
}

TEST(a_neighbour_that_takes_the_cache)
{
	check(WITH({ INCIDENT_CACHE, 0, 300, 360, 0.5 }),
	      FINDS(&lower_ipc_kind, 300, 360, 0.75, 1.5, JOB, NULL, VERDICT_NOT_ASKED));
}

TEST(a_burst_with_a_gap_in_it)
{
	struct scenario scenario = WITH({ INCIDENT_JOB, 0, 300, 380, 0.6 });

	scenario.gap_from = 305;
	scenario.gap_to = 325;
	check(scenario, FINDS(&delayed_kind, 300, 380, 0.6, 0, JOB, HOT_FUNCTION, VERDICT_HOTTEST));
}

TEST(a_quiet_host_has_no_finding)
{
	static const struct service kinds[] = {
		{ 1, 0.02 },		      /* flat */
		{ 1, 0.02, 0.15 },	      /* noisy */
		{ 3, 0.05, 0.08, 0.9 },	      /* in waves */
		{ 0.1, 0.05, 0.05, 0.97 },    /* in long waves */
		{ 1, 0.01, 0.05, 0.5, 0.02 }, /* with spikes of waiting */
	};

	for (size_t i = 0; i < LENGTH(kinds) * NOISY_SEEDS; i++) {
		struct scenario scenario =
			with_services((struct scenario){ .gap_from = 40, .gap_to = 70 }, i);
		AUTO(findings_free) struct findings *findings = NULL;

		scenario.services[0] = kinds[i / NOISY_SEEDS];
		findings = scenario_findings(&scenario, NULL);
		assert_int_equal(findings->all.count, 0);
	}
}
