/* What findings say, for one planted cause each. */
#include "analysis/explain/explain.h"
#include "analysis/explain/search/episodes.h"
#include "client/findings_json.h"
#include "fuzz.h"
#include "output/findings/json_findings.h"
#include "output/findings/text_findings.h"
#include "scenario.h"

#define API "/app.slice/svc-0.service"
#define ID "feed11110123456789abcdef0123456789abcdef0123456789abcdef01234567"
#define AUTO_FINDINGS AUTO(findings_free) struct findings

static struct scenario quiet(int length, double cpus, int n_services)
{
	struct scenario scenario = { length, .seed = 1 };

	for (int n = 0; n < n_services; n++)
		scenario.services[n] = (struct service){ cpus, 0.02, 0.02 };
	return scenario;
}

static const char *text_of(const struct findings *findings, size_t index)
{
	assert_true(index < findings->all.count);
	return findings->all.items[index].wording.sentence;
}

static struct findings *only_one(const struct scenario *scenario, const char *cgroup,
				 const struct finding_kind *kind)
{
	struct findings *findings = scenario_findings(scenario, cgroup);

	assert_int_equal(findings->all.count, 1);
	assert_ptr_equal(findings->all.items->kind, kind);
	return findings;
}

TEST(a_delay_has_its_very_seconds_and_explains_the_fall_in_cpu)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 312, 353, 0.4 };
	findings = only_one(&scenario, API, &delayed_kind);
	assert_span_equal(findings->all.items->span, scenario_span(312, 353));
	assert_float_equal(findings->all.items->level, 0.41, 0.03);
	assert_contains(text_of(findings, 0), "svc-0.service waited 4");
	assert_contains(text_of(findings, 0),
			"% of the time (usually 0.8%); job-0.service held its CPU for 98% "
			"of that, mostly in lzma_code (xz, pid 108).");
}

TEST(a_long_window_still_has_a_short_delay_to_the_second)
{
	struct scenario scenario = quiet(3 * 4320 + 1, 0.5, 1);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 9001, 9011, 0.6 };
	findings = only_one(&scenario, API, &delayed_kind);
	assert_int_equal(findings->step_ns, 4 * SECOND);
	assert_span_equal(findings->all.items->span, scenario_span(9001, 9011));
	assert_float_equal(findings->all.items->level, 0.61, 0.1);
}

TEST(the_culprit_is_who_came_and_not_who_always_holds_the_cpu)
{
	struct scenario scenario = quiet(600, 0.2, 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 0, 600, 0.5, .job = 1 };
	scenario.incidents[1] = (struct incident){ INCIDENT_JOB, 0, 300, 400, 0.4 };
	findings = scenario_findings(&scenario, API);
	assert_contains(text_of(findings, 0), "job-0.service held its CPU for 4");
	assert_lacks(text_of(findings, 0), "job-1");
}

TEST(many_small_jobs_are_their_slice_and_a_second_large_one_is_named)
{
	for (int jobs = 2; jobs <= 4; jobs += 2) {
		struct scenario scenario = quiet(600, 0.5, 2);
		AUTO_FINDINGS *findings = NULL;

		for (int n = 0; n < jobs; n++)
			scenario.incidents[n] = (struct incident){ INCIDENT_JOB,  0,	   300, 400,
								   n ? 0.2 : 0.3, .job = n };
		findings = only_one(&scenario, API, &delayed_kind);
		assert_contains(text_of(findings, 0),
				jobs == 2 ? "), and job-1.service for "
					  : "; batch.slice held its CPU for 99%");
	}
}

TEST(siblings_with_one_cause_and_its_repeats_are_one_finding)
{
	struct scenario scenario = quiet(600, 0.5, 4);
	AUTO_FINDINGS *findings = NULL;

	for (int n = 0; n < 3; n++)
		scenario.incidents[n] =
			(struct incident){ INCIDENT_JOB, n, 50, 60, 0.6 - 0.2 * n, 120 };
	findings = only_one(&scenario, NULL, &delayed_kind);
	assert_string_equal(findings->all.items->worst, API);
	assert_contains(text_of(findings, 0),
			"This also hit svc-1.service and svc-2.service. This was the largest of 5 "
			"times within 8m10s, about every 2m00s, which cost ");
}

TEST(a_quota_has_its_owner_and_its_size)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_QUOTA, 0, 100, 600, 0.5 };
	findings = only_one(&scenario, API, &throttled_kind);
	assert_true(findings->all.items->lasts);
	assert_contains(text_of(findings, 0),
			"has been throttled 50% of the time (usually 0%) by the quota of "
			"0.5 CPUs on app.slice");
}

TEST(a_new_function_more_load_and_too_few_samples_are_told_apart)
{
	static const struct {
		enum incident_kind kind;
		double cpus;
		int from;
		const char *text;
	} cases[] = {
		{ INCIDENT_FUNCTION, 0.5, 150,
		  "uses 1.00 CPUs, up from 0.50; the mix is different: " },
		{ INCIDENT_FUNCTION, 0.5, 150, " of the rise is in validate_email (server)." },
		{ INCIDENT_LOAD, 0.5, 150, "; it is more of the same work, and " },
		{ INCIDENT_LOAD, 0.03, 580, "; there are too few samples (" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct scenario scenario = quiet(600, cases[i].cpus, 2);
		AUTO_FINDINGS *findings = NULL;

		scenario.incidents[0] =
			(struct incident){ cases[i].kind, 0, cases[i].from, 600, cases[i].cpus };
		scenario.services->born = cases[i].from > 500 ? 500 : 0;
		findings = only_one(&scenario, API, &more_cpu_kind);
		assert_contains(text_of(findings, 0), cases[i].text);
	}
}

TEST(a_rise_shows_although_the_longest_usual_stretch_was_a_delay)
{
	struct scenario scenario = quiet(100, 0.2, 1);
	AUTO_FINDINGS *findings = NULL;
	bool found = false;

	scenario.incidents[0] = (struct incident){ INCIDENT_LOAD, 0, 12, 17, 0.2 };
	scenario.incidents[1] = (struct incident){ INCIDENT_LOAD, 0, 30, 35, 0.2 };
	scenario.incidents[2] = (struct incident){ INCIDENT_LOAD, 0, 48, 74, 0.2 };
	scenario.incidents[3] = (struct incident){ INCIDENT_JOB, 0, 53, 69, 0.8 };
	scenario.incidents[4] = (struct incident){ INCIDENT_FUNCTION, 0, 74, 100, 0.6 };
	findings = scenario_findings(&scenario, API);
	FOR_EACH(finding, findings->all)
		found |= finding->kind == &more_cpu_kind && finding->lasts;
	assert_true(found);
}

TEST(a_rise_shows_although_hardly_any_time_was_usual)
{
	static const int percents[] = { 9, 9,  9,  10, 8,  9,  16, 16, 16, 9,  8,  8,  8,  8,  9, 9,
					9, 16, 14, 10, 25, 72, 69, 76, 72, 71, 70, 46, 44, 67, 73 };
	AUTO(episodes_release) struct episodes episodes = {};
	AUTO_FREE curve points = {};

	for (uint32_t i = 0; i < LENGTH(percents); i++)
		PUSH(points, ((struct point){ percents[i] / 100.0, 1, i }));
	episodes = episodes_find(&points, &(struct threshold){ 0.02, 0.2, 0.5, 1.5 });
	assert_true(episodes.all.count);
	assert_int_equal(episodes.all.items[episodes.all.count - 1].end, points.count);
}

TEST(without_stacks_no_function_is_named)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.no_stacks = true;
	scenario.incidents[0] = (struct incident){ INCIDENT_FUNCTION, 0, 300, 600, 0.5 };
	findings = only_one(&scenario, API, &more_cpu_kind);
	assert_null(findings->all.items->function.name);
	assert_contains(text_of(findings, 0), "no stacks of that time");
	assert_string_equal(findings->all.items->wording.evidence.command, "timeline");
}

TEST(lower_ipc_lists_who_rose_with_it_as_a_correlation)
{
	struct scenario scenario = quiet(600, 0.5, 3);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_CACHE, 0, 300, 360, 0.4 };
	scenario.incidents[1] = (struct incident){ INCIDENT_LOAD, 1, 100, 160, 1 };
	findings = only_one(&scenario, API, &lower_ipc_kind);
	assert_contains(text_of(findings, 0),
			"down from 1.50; that correlates with more CPU for job-0.service (r = 0.9");
	assert_lacks(text_of(findings, 0), "svc-1");
}

TEST(first_and_last_moments_and_habits_are_no_findings)
{
	struct scenario scenario = quiet(600, 0.5, 3);
	AUTO_FINDINGS *findings = NULL;

	scenario.services[1].born = 200;
	scenario.services[1].dies = 400;
	scenario.incidents[0] = (struct incident){ INCIDENT_LOAD, 1, 385, 400, -0.45 };
	scenario.incidents[1] = (struct incident){ INCIDENT_LOAD, 2, 20, 25, 1, 50 };
	findings = scenario_findings(&scenario, NULL);
	assert_int_equal(findings->all.count, 0);
}

TEST(a_window_that_is_all_incident_shows_against_another)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	const struct span before = scenario_span(100, 200);
	AUTO_FINDINGS *within = NULL, *against = NULL, *steady = NULL;
	AUTO_PAST *past = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 300, 500, 0.4 };
	past = scenario_past(&scenario);
	within = past_findings(past, API, scenario_span(350, 450), NULL);
	against = past_findings(past, API, scenario_span(350, 450), &before);
	steady = past_findings(past, API, scenario_span(500, 600), &before);
	assert_int_equal(steady->all.count, 0);
	assert_int_equal(within->all.count, 1);
	assert_span_equal(against->all.items->span, scenario_span(350, 450));
	assert_int_equal(against->all.count, 1);
	assert_contains(text_of(against, 0), "job-0.service held its CPU");
}

TEST(a_wait_that_was_always_there_leads_to_blame)
{
	struct scenario scenario = quiet(100, 0.5, 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 0, 100, 0.4 };
	findings = scenario_findings(&scenario, API);
	assert_int_equal(findings->all.count, 0);
	assert_string_equal(findings->steady.evidence.command, "blame");
}

TEST(a_window_without_records_is_an_error)
{
	struct scenario scenario = quiet(60, 0.5, 1);
	AUTO_PAST *past = scenario_past(&scenario);
	struct findings *findings;
	struct error error;

	assert_int_equal(explain(past, &(struct window){ DAWN - HOUR, DAWN - MINUTE }, NULL, NULL,
				 &findings, &error),
			 -ENOENT);
	assert_contains(error.text, "nothing was recorded from");
}

static const char *write_text(const struct findings *findings, int width, uint64_t now_ns,
			      struct buffer *text)
{
	const struct text_options options = { &(struct source){ .history = "a b" }, width, SIZE_MAX,
					      now_ns };

	text->size = 0;
	text_write_findings(findings, &options, text);
	findings_add_coverage(text, findings);
	return buffer_text(text);
}

/* Frees the findings. */
static void assert_same_text_through_json(struct findings *taken, const char *part)
{
	AUTO_FINDINGS *findings = taken, *read = NULL;
	AUTO_BUFFER struct buffer json = {}, text = {}, again = {};
	struct error error;

	json_write_findings(findings, &json);
	assert_int_equal(json_read_findings(json.data, json.size, &read, &error), 0);
	assert_non_null(read);
	assert_string_equal(write_text(read, 0, DAWN, &again),
			    write_text(findings, 0, DAWN, &text));
	assert_contains(text.data, part);
}

TEST(the_answer_of_a_daemon_reads_as_a_local_one)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	const struct span before = scenario_span(20, 120);
	AUTO_PAST *past = NULL;

	scenario.services[1].identity =
		(struct identity){ "/docker/" ID,
				   { [LABEL_RUNTIME] = "docker", [LABEL_CONTAINER] = "web" } };
	scenario.jobs[0].path = "/app.slice";
	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 132, 173, 0.4 };
	scenario.incidents[1] = (struct incident){ INCIDENT_FUNCTION, 1, 400, 600, 0.5 };
	past = scenario_past(&scenario);
	assert_same_text_through_json(past_findings(past, API, scenario_span(-60, 600), NULL),
				      " --own ");
	assert_same_text_through_json(past_findings(past, NULL, scenario_span(0, 600), NULL),
				      " -G docker:web ");
	assert_same_text_through_json(past_findings(past, NULL, scenario_span(200, 300), &before),
				      "Nothing changed");
}

TEST(the_text_has_local_times_and_commands_and_survives_a_damaged_answer)
{
	struct scenario scenario = quiet(600, 0.5, 2);
	AUTO_BUFFER struct buffer json = {}, text = {};
	AUTO_FINDINGS *findings = NULL;

	setenv("TZ", "CET-1", true);
	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, 132, 173, 0.4 };
	scenario.incidents[1] = (struct incident){ INCIDENT_FUNCTION, 0, 400, 600, 0.5 };
	findings = scenario_findings(&scenario, API);
	json_write_findings(findings, &json);
	assert_int_equal(findings->all.count, 2);
	write_text(findings, 0, DAWN + HOUR, &text);
	assert_contains(buffer_text(&text), "01:02:12-01:02:53  svc-0");
	assert_contains(buffer_text(&text), "T01:02:53\n\nsince 01:06:40     svc-0.service uses");
	assert_contains(buffer_text(&text), "T01:10:00 --against 2024-10-04T01:03:20\n");
	assert_contains(buffer_text(&text),
			"\n                   cgprofd profile -G /batch.slice/job-0.service "
			"--callers --history 'a b' --since 2024-10-04T01:02:12 --until");
	write_text(findings, 80, DAWN + DAY, &text);
	assert_contains(buffer_text(&text), "\nFri 2024-10-04     ");
	fuzz_seed();
	for (int round = 0; round < 2000; round++) {
		AUTO_FREE char *broken = xmemdup(json.data, json.size);
		AUTO_FINDINGS *read = NULL;
		struct error error;

		broken[random_below(json.size)] = (char)random_below(128);
		if (json_read_findings(broken, json.size, &read, &error) == 0)
			assert_lacks(write_text(read, (int)random_below(100), DAWN, &text), "\x1b");
		else
			assert_contains(error.text, "not a list of findings");
	}
}

#define STEADY_WITH(command) "{\"steady\":{\"evidence\":{\"command\":\"" command "\"}}}"

TEST(an_answer_cannot_put_its_own_words_in_a_command)
{
	const char *sound = STEADY_WITH("blame"), *forged = STEADY_WITH("blame; ls");
	AUTO_FINDINGS *findings = NULL;
	struct error error;

	assert_int_equal(json_read_findings(forged, strlen(forged), &findings, &error), -EPROTO);
	assert_int_equal(json_read_findings(sound, strlen(sound), &findings, &error), 0);
}
