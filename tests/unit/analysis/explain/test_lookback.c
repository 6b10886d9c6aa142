/* Windows that hold only a part of what happened, and windows around a time. */
#include <inttypes.h>

#include "analysis/explain/explain.h"
#include "query/answer.h"
#include "scenario.h"

#define API "/app.slice/svc-0.service"
#define AUTO_FINDINGS AUTO(findings_free) struct findings
#define HOURS 3600

/* It has no noise, and a second service that is far busier. */
static struct scenario with(int length, struct incident incident)
{
	return (struct scenario){ length, .exact = true, .services = { { 0.5 }, { 40 } },
				  .incidents = { incident } };
}

static struct past *past_with(int length, struct incident incident)
{
	const struct scenario scenario = with(length, incident);

	return scenario_past(&scenario);
}

static void assert_only(struct past *past, const char *cgroup, struct span window,
			const struct finding_kind *kind, struct span span)
{
	AUTO_FINDINGS *findings = past_findings(past, cgroup, window, NULL);

	assert_int_equal(findings->all.count, 1);
	assert_ptr_equal(findings->all.items->kind, kind);
	assert_string_equal(findings->all.items->worst, API);
	assert_span_equal(findings->all.items->span, span);
}

static void assert_none(struct past *past, const char *cgroup, struct span window)
{
	AUTO_FINDINGS *findings = past_findings(past, cgroup, window, NULL);

	assert_string_equal(findings->all.count ? findings->all.items->wording.sentence : "", "");
}

TEST(a_window_of_nothing_but_trouble_tells_its_start_and_stays_the_window)
{
	AUTO_PAST *past = past_with(1200, (struct incident){ INCIDENT_FUNCTION, 0, 900, 1200, 4 });
	AUTO_FINDINGS *findings = past_findings(past, API, scenario_span(950, 1000), NULL);
	const struct finding *finding = findings->all.items;

	assert_int_equal(findings->all.count, 1);
	assert_span_equal(finding->span, scenario_span(900, 1000));
	assert_true(finding->lasts);
	assert_float_equal(finding->size, 400, 1e-3);
	assert_string_equal(finding->function.name, NEW_FUNCTION);
	assert_int_equal(findings->header.started_ns, DAWN + 950 * SECOND);
	assert_int_equal(findings->header.elapsed_ns, 50 * SECOND);
	assert_float_equal(findings->means[MEASURE_CPU], 4.5, 1e-6);
	assert_span_equal(findings->earlier, scenario_span(350, 950));
	assert_int_equal(findings->against.to_ns, 0);
}

TEST(two_seconds_suffice_and_a_touch_does_not)
{
	AUTO_PAST *past = past_with(600, (struct incident){ INCIDENT_JOB, 0, 300, 400, 0.4 });

	assert_only(past, API, scenario_span(350, 352), &delayed_kind, scenario_span(300, 352));
	assert_only(past, API, scenario_span(390, 500), &delayed_kind, scenario_span(300, 400));
	assert_none(past, API, scenario_span(399, 500));
	assert_none(past, API, scenario_span(200, 300));
}

TEST(a_trouble_of_hours_is_found_from_deep_inside_and_its_end_is_no_fall)
{
	AUTO_PAST *past =
		past_with(4 * HOURS, (struct incident){ INCIDENT_LOAD, 0, HOURS, 3 * HOURS, 2 });
	const int end = 3 * HOURS;

	assert_only(past, API, scenario_span(end - 120, end - 60), &more_cpu_kind,
		    scenario_span(HOURS, end - 60));
	assert_only(past, API, scenario_span(end - 600, end + 30), &more_cpu_kind,
		    scenario_span(HOURS, end));
	assert_none(past, API, scenario_span(end + 30, end + 90));
	/* It is too small a part of the host to make the search go back so far. */
	assert_none(past, NULL, scenario_span(end + 30, end + 90));
}

TEST(a_slow_rise_is_not_followed_back)
{
	AUTO_PAST *past =
		past_with(3 * HOURS, (struct incident){ INCIDENT_DRIFT, 0, HOURS, 3 * HOURS, 2 });
	AUTO_FINDINGS *findings =
		past_findings(past, API, scenario_span(3 * HOURS - 60, 3 * HOURS), NULL);

	assert_int_equal(findings->all.count, 0);
	assert_contains(findings->steady.sentence, "This was compared with the 10m00s before it.");
}

TEST(with_nothing_before_the_window_the_answer_says_so)
{
	struct scenario scenario = with(1000, (struct incident){ INCIDENT_LOAD, 0, 0, 1000, 2 });
	AUTO_PAST *past = NULL;

	scenario.gap_from = 100;
	scenario.gap_to = 900;
	past = scenario_past(&scenario);
	for (int from = 0; from <= 900; from += 900) {
		AUTO_FINDINGS *findings =
			past_findings(past, API, scenario_span(from, from + 60), NULL);

		assert_contains(findings->steady.sentence, "Nothing from just before this window");
		assert_int_equal(findings->earlier.to_ns, 0);
	}
}

TEST(a_gap_before_the_window_is_not_among_its_own)
{
	struct scenario scenario = with(600, (struct incident){ INCIDENT_JOB, 0, 300, 600, 0.4 });
	AUTO_FINDINGS *findings = NULL;
	AUTO_PAST *past = NULL;

	scenario.gap_from = 280;
	scenario.gap_to = 320;
	past = scenario_past(&scenario);
	findings = past_findings(past, API, scenario_span(400, 500), NULL);
	assert_int_equal(findings->all.count, 1);
	assert_span_equal(findings->all.items->span, scenario_span(320, 500));
	assert_int_equal(findings->header.gaps->spans.count, 0);
	assert_int_equal(findings->other->gaps->spans.count, 1);
}

TEST(a_service_that_stops_working_falls_to_nothing)
{
	AUTO_PAST *past =
		past_with(HOURS, (struct incident){ INCIDENT_LOAD, 0, 1200, HOURS, -0.5 });
	AUTO_FINDINGS *findings = past_findings(past, API, scenario_span(1250, 1260), NULL);

	assert_int_equal(findings->all.count, 1);
	assert_contains(findings->all.items->wording.sentence, "uses 0.00 CPUs, down from 0.50");
	assert_only(past, NULL, scenario_span(1100, 1260), &less_cpu_kind,
		    scenario_span(1200, 1260));
	assert_only(past, API, scenario_span(3500, HOURS), &less_cpu_kind,
		    scenario_span(1200, HOURS));
}

TEST(a_job_that_ended_is_told_only_to_who_asks_about_it_afterwards)
{
	struct scenario scenario = with(2000, (struct incident){});
	AUTO_PAST *removed = NULL, *left = NULL;

	scenario.services[0].dies = 1500;
	removed = scenario_past(&scenario);
	assert_none(removed, NULL, scenario_span(1550, 1600));
	assert_none(removed, API, scenario_span(1400, 1600));
	assert_only(removed, API, scenario_span(1550, 1600), &less_cpu_kind,
		    scenario_span(1500, 1600));
	scenario.services[0] = (struct service){ 0.5, .born = 300 };
	scenario.incidents[0] = (struct incident){ INCIDENT_LOAD, 0, 1500, 2000, -0.5 };
	left = scenario_past(&scenario);
	assert_none(left, NULL, scenario_span(1550, 1600));
}

TEST(a_cgroup_that_is_gone_is_still_known_by_its_name)
{
	struct scenario scenario = with(2000, (struct incident){});
	struct query query = { route_at("/v1/explain"), { DAWN + 1900 * SECOND }, "svc-0" };
	AUTO(answer_release) struct answer answer = { &query };
	struct error error;

	scenario.services[0].dies = 1000;
	answer.past = scenario_past(&scenario);
	answer.selector = selector_new(query.cgroup, NULL);
	assert_int_equal(answer_make(&answer, &error), 0);
	assert_int_equal(answer.findings->all.count, 1);
	assert_span_equal(answer.findings->all.items->span, scenario_span(1000, 2000));
}

TEST(a_file_tells_a_trouble_from_the_start_of_its_window)
{
	static const enum incident_kind kinds[] = { INCIDENT_JOB, INCIDENT_FUNCTION,
						    INCIDENT_LOCK };
	const struct span window = scenario_span(350, 380);

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		AUTO_PAST *past = past_with(600, (struct incident){ kinds[i], 0, 300, 400, 0.4 });
		AUTO(selector_free) struct selector *selector = selector_of_path(API);
		AUTO_FINDINGS *whole = past_findings(past, API, window, NULL), *cut = NULL;
		struct evidence evidence;
		struct error error;

		assert_int_equal(explain_for_file(past,
						  &(struct window){ window.from_ns, window.to_ns },
						  NULL, selector, &cut, &error),
				 0);
		assert_int_equal(cut->all.count, 1);
		assert_ptr_equal(cut->all.items->kind, whole->all.items->kind);
		assert_string_equal(cut->all.items->function.name, whole->all.items->function.name);
		assert_span_equal(cut->all.items->span, window);
		assert_float_equal(cut->all.items->size, 12, 1e-3);
		evidence = cut->all.items->kind->evidence(cut->all.items);
		assert_span_equal(evidence.span, window);
		assert_int_equal(evidence.against_ns, 0);
	}
}

TEST(the_last_moments_of_an_earlier_trouble_come_last)
{
	struct scenario scenario = with(900, (struct incident){ INCIDENT_JOB, 0, 300, 405, 3 });
	AUTO_FINDINGS *findings = NULL;
	AUTO_PAST *past = NULL;

	scenario.incidents[1] = (struct incident){ INCIDENT_JOB, 0, 500, 520, 0.2, .job = 1 };
	past = scenario_past(&scenario);
	findings = past_findings(past, API, scenario_span(400, 600), NULL);
	assert_int_equal(findings->all.count, 2);
	assert_span_equal(findings->all.items[0].span, scenario_span(500, 520));
}

static struct findings *around(struct past *past, int second)
{
	AUTO_FREE char *time = xprintf("@%" PRIu64, DAWN / SECOND + second);
	AUTO(selector_free) struct selector *selector = selector_of_path(API);
	struct findings *findings;
	struct window window;
	struct error error;

	assert_int_equal(
		window_parse(&(struct typed_window){ .around = time }, DAWN + DAY, &window, &error),
		0);
	assert_int_equal(explain(past, &window, NULL, selector, &findings, &error), 0);
	return findings;
}

TEST(around_any_time_the_nearest_finding_comes_first)
{
	struct scenario scenario = with(600, (struct incident){});
	AUTO_PAST *past = NULL;

	for (int n = 0; n < 4; n++)
		scenario.incidents[n] = (struct incident){ INCIDENT_JOB,  0,
							   100 * (n + 1), 100 * (n + 1) + 21,
							   0.1 * (n + 1), .job = n };
	past = scenario_past(&scenario);
	random_seed(1);
	for (int round = 0; round < 20; round++) {
		int second = 70 + (int)random_below(380), nearest = (second + 39) / 100 * 100;
		AUTO_FINDINGS *findings = around(past, second);

		assert_int_equal(findings->all.count, 4);
		assert_span_equal(findings->all.items->span, scenario_span(nearest, nearest + 21));
	}
}

TEST(any_window_has_a_finding_just_if_it_holds_some_of_the_trouble)
{
	static const enum incident_kind kinds[] = { INCIDENT_JOB, INCIDENT_LOAD, INCIDENT_LOCK };

	random_seed(2);
	for (int round = 0; round < 12; round++) {
		int from = 600 + (int)random_below(900), to = from + 10 + (int)random_below(1500);
		const struct scenario scenario = { to + 700, .seed = round, .no_stacks = true,
						   .services = { { 0.5, 0.01, 0.02 } },
						   .incidents = { { kinds[round % LENGTH(kinds)], 0,
								    from, to, 0.8 } } };
		AUTO_PAST *past = scenario_past(&scenario);

		for (int question = 0; question < 6; question++) {
			int since = question % 2 ? from + (int)random_below(to - from - 5)
						 : to + (int)random_below(400);
			int until = since + 5 + (int)random_below(290);
			AUTO_FINDINGS *findings =
				past_findings(past, API, scenario_span(since, until), NULL);

			assert_int_equal(findings->all.count, question % 2);
			if (findings->all.count)
				assert_span_equal(findings->all.items->span,
						  scenario_span(from, MIN(to, until)));
		}
	}
}
