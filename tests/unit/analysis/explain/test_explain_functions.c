/* Which functions a finding names, in made-up histories. Their stacks are stored in steps of 10 s.
 */
#include "client/findings_json.h"
#include "output/advice.h"
#include "scenario.h"

#define API "/app.slice/svc-0.service"
#define AUTO_FINDINGS AUTO(findings_free) struct findings

/* A service that calls a database. */
static struct scenario shop(int length, struct incident incident)
{
	return (struct scenario){ length, .exact = true,
				  .services = { { 0.2, .requests = 100, .reply_time = 0.002,
						  .calls = { { 1 } } },
						{ 0.2, .reply_time = 0.002 } },
				  .incidents = { incident } };
}

static struct scenario alone(int length, double cpus)
{
	return (struct scenario){ length, .exact = true,
				  .services = { { cpus, .requests = 100, .reply_time = 0.003 } } };
}

static const struct finding *finding_at(const struct findings *findings, int second)
{
	FOR_EACH(finding, findings->all)
		if (spans_overlap(finding->span, scenario_span(second, second + 1)))
			return finding;
	assert_null("no finding has that time");
	return NULL;
}

#define assert_named(function, expected) assert_string_equal((function).name ?: "", expected)

TEST(each_link_has_its_own_function_and_each_ending_the_culprits)
{
	static const struct {
		enum incident_kind kind;
		const char *lost_in, *function, *text;
		enum origin shown;
	} cases[] = {
		{ INCIDENT_JOB, "", HOT_FUNCTION, "mostly in lzma_code (xz, pid 108)" },
		{ INCIDENT_LOCK, "take_lock", HOT_FUNCTION, "waited in take_lock (server) for a" },
		{ INCIDENT_DISK, "take_lock", HOT_FUNCTION, "of that disk, mostly in lzma_code" },
		{ INCIDENT_GROWTH, "take_lock", GROWING_FUNCTION, "ran short, mostly in load_table",
		  ORIGIN_GROWTH },
		{ INCIDENT_MEMORY_MAX, "take_lock", GROWING_FUNCTION,
		  "memory.max, and it took more memory in load_table" },
		{ INCIDENT_IO_MAX, "take_lock", "take_lock", "at the io.max of app.slice" },
		{ INCIDENT_STOPPED, "", "", "which was frozen" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const struct scenario scenario =
			shop(120, (struct incident){ cases[i].kind, 1, 60, 80, 1,
						     .function = "take_lock" });
		AUTO_FINDINGS *findings = scenario_findings(&scenario, API);
		const struct finding *finding = finding_at(findings, 70);

		assert_contains(finding->wording.sentence, cases[i].text);
		assert_named(finding->chain.links[0].lost_in, BLOCKED_FUNCTION);
		assert_named(finding->chain.links[1].lost_in, cases[i].lost_in);
		assert_named(finding->function, cases[i].function);
		assert_int_equal(finding->wording.evidence.origin, cases[i].shown);
	}
}

TEST(time_is_lost_where_it_rose_and_not_where_threads_always_block)
{
	struct scenario scenario = alone(120, 0.5);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] =
		(struct incident){ INCIDENT_DISK, 0, 0, 120, 1, .function = "tail" };
	scenario.incidents[1] = (struct incident){ INCIDENT_DISK, 0, 60, 80, 0.8, .job = 1 };
	findings = scenario_findings(&scenario, API);
	assert_named(finding_at(findings, 70)->chain.links->lost_in, BLOCKED_FUNCTION);
}

TEST(an_event_loop_loses_its_time_in_no_function)
{
	struct scenario scenario = shop(120, (struct incident){ INCIDENT_FUNCTION, 1, 60, 80, 1 });
	AUTO_FINDINGS *findings = NULL;

	scenario.services->calls->how = CALL_EVENT_LOOP;
	findings = scenario_findings(&scenario, API);
	assert_null(finding_at(findings, 70)->chain.links->lost_in.file);
	assert_named(finding_at(findings, 70)->function, NEW_FUNCTION);
}

TEST(a_peer_that_waits_inside_itself_is_told_by_where_it_sleeps)
{
	const struct scenario scenario =
		shop(120, (struct incident){ INCIDENT_SLEEP, 1, 60, 80, 3 });
	AUTO_FINDINGS *findings = scenario_findings(&scenario, API);
	const struct finding *finding = finding_at(findings, 70);

	assert_contains(
		finding->wording.sentence,
		"svc-1.service, which waited inside itself: it slept in ProcSleep (server), "
		"and usually sleeps in secure_read (server).");
	assert_int_equal(finding->wording.evidence.origin, ORIGIN_SLEEP);
}

TEST(slow_replies_without_a_new_sleep_name_no_function)
{
	const struct scenario scenario =
		shop(120, (struct incident){ INCIDENT_SLOW, 1, 60, 80, 3 });
	AUTO_FINDINGS *findings = scenario_findings(&scenario, API);

	assert_null(finding_at(findings, 70)->function.file);
	assert_string_equal(finding_at(findings, 70)->wording.evidence.command, "blame");
}

TEST(a_short_incident_in_a_short_history_has_its_function_wherever_the_steps_fall)
{
	for (int from = 11; from <= 20; from++) {
		struct scenario scenario = alone(30, 0.3);
		AUTO_FINDINGS *rise = NULL, *block = NULL;

		scenario.incidents[0] =
			(struct incident){ INCIDENT_FUNCTION, 0, from, from + 8, 0.7 };
		rise = scenario_findings(&scenario, API);
		assert_named(finding_at(rise, from)->function, NEW_FUNCTION);
		scenario.incidents->kind = INCIDENT_LOCK;
		block = scenario_findings(&scenario, API);
		assert_named(finding_at(block, from)->chain.links->lost_in, BLOCKED_FUNCTION);
		assert_named(finding_at(block, from)->function, HOT_FUNCTION);
	}
}

static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h" };

TEST(each_of_eight_incidents_in_a_row_has_its_own_function)
{
	struct scenario scenario = alone(400, 0.3);
	AUTO_FINDINGS *findings = NULL;

	for (int i = 0; i < 8; i++)
		scenario.incidents[i] =
			(struct incident){ INCIDENT_FUNCTION, 0,   203 + 18 * i,
					   211 + 18 * i,      0.7, .function = names[i] };
	findings = scenario_findings(&scenario, API);
	for (int i = 0; i < 8; i++)
		assert_named(finding_at(findings, 207 + 18 * i)->function, names[i]);
}

static const char *command_from(const char *stacks, struct buffer *line)
{
	AUTO_FREE char *json = xprintf("{\"steady\":{\"evidence\":{\"command\":\"profile\","
				       "\"stacks\":\"%s\",\"callers\":true}}}",
				       stacks);
	AUTO_FINDINGS *findings = NULL;
	struct error error;

	assert_int_equal(json_read_findings(json, strlen(json), &findings, &error), 0);
	line->size = 0;
	advice_add_evidence(line, &findings->steady.evidence, &(struct source){});
	return buffer_text(line);
}

TEST(an_answer_chooses_among_options_and_cannot_write_one)
{
	AUTO_BUFFER struct buffer line = {};

	assert_string_equal(command_from("disk", &line),
			    "cgprofd profile --blocked=disk --callers --last 5m");
	assert_string_equal(command_from("disk -o x", &line),
			    "cgprofd profile --callers --last 5m");
}
