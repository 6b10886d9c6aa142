/* A fault somewhere among services that call each other, and what the first of them is told. `make
 * bench BENCH=causes` scores random ones. */
#include "scenario_graphs.h"

#define AUTO_FINDINGS AUTO(findings_free) struct findings
#define REQUESTS 100
#define OWN_TIME 0.002
#define FROM 120
#define TO 160
#define LENGTH_S 240

/* Each service calls the next, and takes OWN_TIME itself, all of it on a CPU. */
static struct scenario row_of(int count, int how)
{
	struct scenario scenario = { LENGTH_S, .exact = true };

	for (int n = 0; n < count; n++)
		scenario.services[n] =
			(struct service){ REQUESTS * OWN_TIME, .requests = n ? 0 : REQUESTS,
					  .reply_time = OWN_TIME,
					  .calls = { { n + 1 < count ? n + 1 : 0, how } } };
	return scenario;
}

/* The last service loses two seconds in each second, which is 80 s in all. */
static struct scenario row_with(int count, int how, enum incident_kind kind)
{
	struct scenario scenario = row_of(count, how);

	scenario.incidents[0] = (struct incident){ kind, count - 1, FROM, TO, 2 };
	return scenario;
}

static void check_outline(const struct findings *findings, size_t index, const char *expected)
{
	AUTO_FREE char *outline = finding_outline(findings, index);

	assert_string_equal(outline, expected);
}

/* One incident is one finding. */
static struct findings *only_finding(const struct scenario *scenario, const char *outline,
				     double seconds)
{
	struct findings *findings = scenario_findings(scenario, FRONT_SERVICE);

	check_outline(findings, 0, outline);
	check_outline(findings, 1, "nothing");
	assert_span_equal(findings->all.items->span, scenario_span(FROM, TO));
	assert_float_equal(findings->all.items->size, seconds, 0.01);
	return findings;
}

static const char *text_of(const struct findings *findings)
{
	return findings->all.items->wording.sentence;
}

static const char *function_of(const struct findings *findings)
{
	return findings->all.items->function.name ?: "";
}

static const char *blocked_in(const struct findings *findings, int link)
{
	return findings->all.items->chain.links[link].lost_in.name ?: "";
}

static const struct {
	enum incident_kind kind;
	const char *own, *called; /* the outlines if the first service has it, and if the second */
	const char *function, *words;
} endings[] = {
	{ INCIDENT_JOB, "delayed cpu by job-0", "blocked peer via svc-1 by job-0", HOT_FUNCTION,
	  "job-0.service held its CPU" },
	{ INCIDENT_QUOTA, "throttled cpu by app.slice", "blocked peer via svc-1 by app.slice", NULL,
	  "quota of 0.5 CPUs" },
	{ INCIDENT_FUNCTION, "more_cpu", "blocked peer by svc-1", NEW_FUNCTION, "2.20 CPUs" },
	{ INCIDENT_SLEEP, "slow_replies", "blocked peer by svc-1", SLEEP_FUNCTION, SLEEP_FUNCTION },
	{ INCIDENT_SLOW, "slow_replies", "blocked peer by svc-1", "", "had no rise" },
	{ INCIDENT_LOCK, "blocked lock by job-0", "blocked peer via svc-1 by job-0", HOT_FUNCTION,
	  "a lock held by job-0.service" },
	{ INCIDENT_DISK, "blocked disk by job-0", "blocked peer via svc-1 by job-0", HOT_FUNCTION,
	  "the disk " BUSY_DISK },
	{ INCIDENT_IO_MAX, "blocked disk by app.slice", "blocked peer via svc-1 by app.slice", NULL,
	  "the io.max of app.slice" },
	{ INCIDENT_PEER, "blocked peer by job-0", "blocked peer via svc-1 by job-0", HOT_FUNCTION,
	  "for job-0.service" },
	{ INCIDENT_REMOTE, "blocked peer at " REMOTE_PEER, "blocked peer via svc-1 at " REMOTE_PEER,
	  "", "for " REMOTE_PEER },
	{ INCIDENT_STOPPED, "blocked stopped", "blocked peer by svc-1", NULL, "frozen" },
	{ INCIDENT_MEMORY_MAX, "blocked memory by svc-0", "blocked peer by svc-1", NULL,
	  "its own memory.max" },
	{ INCIDENT_MEMORY_HIGH, "blocked memory by svc-0", "blocked peer by svc-1", NULL,
	  "its own memory.high" },
	{ INCIDENT_GROWTH, "blocked memory by job-0", "blocked peer via svc-1 by job-0",
	  GROWING_FUNCTION, "job-0.service, which grew" },
};

static void check_endings(int count, int how)
{
	for (size_t i = 0; i < LENGTH(endings); i++) {
		const struct scenario scenario = row_with(count, how, endings[i].kind);
		AUTO_FINDINGS *findings = only_finding(
			&scenario, count == 1 ? endings[i].own : endings[i].called, 80);

		assert_contains(text_of(findings), endings[i].words);
		if (endings[i].function)
			assert_string_equal(function_of(findings), endings[i].function);
	}
}

TEST(each_cause_of_slow_replies_is_named)
{
	check_endings(1, CALL_BLOCKING);
}

TEST(each_cause_is_named_behind_a_thread_that_blocks)
{
	check_endings(2, CALL_BLOCKING);
}

TEST(each_cause_is_named_behind_an_event_loop)
{
	check_endings(2, CALL_EVENT_LOOP);
}

TEST(each_cause_is_named_behind_a_unix_socket)
{
	check_endings(2, CALL_UNIX);
}

TEST(a_chain_names_every_cgroup_in_between)
{
	static const char *const outlines[] = { "blocked disk by job-0",
						"blocked peer via svc-1 by job-0",
						"blocked peer via svc-1 svc-2 by job-0",
						"blocked peer via svc-1 svc-2 svc-3 by job-0" };

	for (int count = 1; count <= 4; count++) {
		const struct scenario scenario = row_with(count, CALL_BLOCKING, INCIDENT_DISK);
		AUTO_FINDINGS *findings = only_finding(&scenario, outlines[count - 1], 80);
		const struct finding *finding = findings->all.items;

		assert_int_equal(finding->chain.n_links, count);
		FOR_EACH_LINK(link, finding)
			assert_float_equal(link->seconds, 80, 0.01);
		assert_float_equal(finding->replies.usual_seconds, count * OWN_TIME, 1e-6);
		assert_float_equal(finding->replies.seconds, count * OWN_TIME + 0.02, 1e-6);
		assert_float_equal(finding->unexplained, 0, 0.01);
	}
}

TEST(the_victims_own_function_is_the_one_that_lost_the_time)
{
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_LOCK);
	AUTO_FINDINGS *findings = NULL;

	/* It always spends more time on the first call than the incident adds to the second. */
	scenario.services[0].calls[0] = (struct call){ 1, .function = "render_page" };
	scenario.services[0].calls[1] = (struct call){ 2 };
	scenario.services[1] = (struct service){ 0.2, .reply_time = 0.025 };
	findings = only_finding(&scenario, "blocked peer via svc-2 by job-0", 80);
	assert_string_equal(blocked_in(findings, 0), BLOCKED_FUNCTION);
}

TEST(an_event_loop_is_blocked_in_no_function)
{
	const struct scenario scenario = row_with(3, CALL_EVENT_LOOP, INCIDENT_DISK);
	AUTO_FINDINGS *findings =
		only_finding(&scenario, "blocked peer via svc-1 svc-2 by job-0", 80);

	assert_string_equal(blocked_in(findings, 0), "");
}

TEST(a_caller_loses_only_its_share)
{
	struct scenario scenario = row_with(2, CALL_BLOCKING, INCIDENT_DISK);

	scenario.services[1].requests = 3 * REQUESTS;
	findings_free(only_finding(&scenario, "blocked peer via svc-1 by job-0", 20));
}

TEST(time_in_a_queue_is_lost_to_the_same_cause)
{
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);

	scenario.services[0].queueing = 1;
	scenario.services[2].queueing = 4;
	findings_free(only_finding(&scenario, "blocked peer via svc-1 svc-2 by job-0", 800));
}

TEST(a_circle_is_followed_once)
{
	const struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_CIRCLE);
	AUTO_FINDINGS *findings = scenario_findings(&scenario, FRONT_SERVICE);

	check_outline(findings, 0, "blocked peer via svc-1 svc-2 by svc-0");
	assert_int_equal(findings->all.items->chain.ending, ENDING_CIRCLE);
	assert_contains(text_of(findings), "circle");
}

TEST(a_circle_further_on_has_no_cgroup_twice)
{
	struct scenario scenario = row_with(4, CALL_BLOCKING, INCIDENT_CIRCLE);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0].job = 2;
	findings = only_finding(&scenario, "blocked peer via svc-1 svc-3 by svc-2", 80);
	assert_int_equal(findings->all.items->chain.ending, ENDING_CIRCLE);
}

TEST(a_remote_peer_that_gets_slower_is_named_by_its_address)
{
	for (int how = CALL_BLOCKING; how <= CALL_EVENT_LOOP; how++) {
		struct scenario scenario = row_with(3, how, INCIDENT_SLOW);

		scenario.services[2] = (struct service){ .reply_time = 0.01, .remote = true };
		findings_free(
			only_finding(&scenario, "blocked peer via svc-1 at " REMOTE_PEER, 80));
	}
}

TEST(a_total_stall_is_harm_and_not_less_work)
{
	for (int how = CALL_BLOCKING; how <= CALL_UNIX; how++) {
		struct scenario scenario = row_with(3, how, INCIDENT_STOPPED);
		AUTO_FINDINGS *findings = NULL;

		scenario.incidents[0].stall = true;
		findings = only_finding(&scenario, "blocked peer via svc-1 by svc-2", 80);
		assert_contains(text_of(findings), "stalled");
		assert_contains(text_of(findings), "frozen");
	}
}

/* Four seconds in five have no replies, which makes a mean of 200 s in a trouble of 40 s. */
TEST(requests_that_pile_up_are_a_stall_even_if_some_get_replies)
{
	struct scenario scenario = row_of(1, CALL_BLOCKING);
	AUTO_PAST *past = NULL;
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] =
		(struct incident){ INCIDENT_STOPPED, 0, FROM, FROM + 4, 5000, 5, .stall = true };
	past = scenario_past(&scenario);
	findings = past_findings(past, FRONT_SERVICE, scenario_span(0, TO), NULL);
	assert_contains(text_of(findings), "stalled, and g");
}

/* Two connections are always in use, so the sum of the reply times hardly rises. */
TEST(a_stall_behind_a_fixed_pool_of_connections_is_found)
{
	struct scenario scenario = row_with(2, CALL_BLOCKING, INCIDENT_LOCK);

	scenario.services[1].reply_time = 0.017;
	scenario.incidents[0].stall = true;
	findings_free(only_finding(&scenario, "blocked peer via svc-1 by job-0", 80));
}

TEST(a_long_poll_that_outlasts_the_window_is_no_stall)
{
	struct scenario scenario = { 900, .exact = true };
	AUTO_PAST *past = NULL;
	AUTO_FINDINGS *findings = NULL;

	scenario.services[0] = (struct service){ 0.01, .requests = 1, .reply_time = OWN_TIME };
	scenario.incidents[0] = (struct incident){ INCIDENT_SLOW, 0, 0, 59, 1, 60, .stall = true };
	scenario.incidents[1] = (struct incident){ INCIDENT_SLOW, 0, 59, 60, 1, 60 };
	past = scenario_past(&scenario);
	findings = past_findings(past, NULL, scenario_span(790, 820), NULL);
	check_outline(findings, 0, "nothing");
	assert_null(findings->stalled);
}

TEST(a_small_loss_does_not_stand_in_for_a_large_unexplained_one)
{
	static const enum incident_kind kinds[] = { INCIDENT_OWN, INCIDENT_JOB, INCIDENT_DISK };

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		for (int count = 1; count <= 2; count++) {
			struct scenario scenario = row_with(count, CALL_BLOCKING, INCIDENT_SLOW);
			AUTO_FINDINGS *findings = NULL;

			scenario.incidents[1] =
				(struct incident){ kinds[i], count - 1, FROM, TO, 0.06 };
			findings = only_finding(
				&scenario, count == 1 ? "slow_replies" : "blocked peer by svc-1",
				82.4);
			assert_contains(text_of(findings), "had no rise");
			assert_contains(text_of(findings), "is unexplained");
			assert_in_range(findings->all.items->unexplained, 60, 80);
		}
	}
}

TEST(the_larger_of_two_slow_peers_is_followed)
{
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);

	scenario.services[0].calls[1].to = 2;
	scenario.services[1].calls[0].to = 0;
	scenario.incidents[1] = (struct incident){ INCIDENT_LOCK, 1, FROM, TO, 0.5, .job = 1 };
	findings_free(only_finding(&scenario, "blocked peer via svc-2 by job-0", 100));
}

/* The calls to svc-1 go to the new svc-2 from the time at which the trouble begins. */
static struct scenario with_new_pod(int how)
{
	struct scenario scenario = row_of(4, how);

	scenario.services[0].calls[0].until = scenario.services[1].dies = FROM;
	scenario.services[0].calls[1] = (struct call){ 2, how, .from = FROM };
	scenario.services[1].calls[0].to = 3;
	scenario.services[2].born = FROM;
	scenario.services[3].reply_time = 0.03;
	return scenario;
}

TEST(calls_that_move_to_a_new_pod_are_no_loss)
{
	for (int how = CALL_BLOCKING; how <= CALL_EVENT_LOOP; how++) {
		struct scenario scenario = with_new_pod(how);

		scenario.incidents[0] = (struct incident){ INCIDENT_DISK, 0, FROM, TO, 2 };
		findings_free(only_finding(&scenario, "blocked disk by job-0", 80));
	}
}

TEST(a_slow_new_pod_is_not_excused_by_a_peer_that_is_as_quick_as_ever)
{
	struct scenario scenario = with_new_pod(CALL_BLOCKING);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_FUNCTION, 2, FROM, TO, 2 };
	findings = only_finding(&scenario, "blocked peer by svc-2", 80);
	assert_float_equal(findings->all.items->chain.links->seconds, 80, 0.01);
	assert_string_equal(function_of(findings), NEW_FUNCTION);
	scenario.incidents[0] = (struct incident){ INCIDENT_DISK, 3, FROM, TO, 2 };
	findings_free(only_finding(&scenario, "blocked peer via svc-2 svc-3 by job-0", 80));
}

static void check_no_harm(const struct scenario *scenario, const char *cgroup)
{
	AUTO_FINDINGS *findings = scenario_findings(scenario, cgroup);

	FOR_EACH(finding, findings->all)
		if (finding_tells_of_harm(finding))
			assert_string_equal(finding->wording.sentence, "");
}

TEST(more_load_at_the_same_reply_time_is_no_harm)
{
	for (int how = CALL_BLOCKING; how <= CALL_UNIX; how++) {
		struct scenario scenario = row_of(3, how);

		for (int n = 0; n < 3; n++)
			scenario.services[n].waiting = 0.05;
		scenario.incidents[0] = (struct incident){ INCIDENT_SURGE, 0, FROM, TO, 4 };
		check_no_harm(&scenario, FRONT_SERVICE);
		check_no_harm(&scenario, NULL);
	}
}

TEST(a_caller_that_floods_a_shared_service_is_the_culprit)
{
	struct scenario scenario = row_of(3, CALL_BLOCKING);
	AUTO_FINDINGS *findings = NULL;

	scenario.services[0].calls[0].to = 2;
	scenario.services[1].requests = REQUESTS;
	scenario.services[1].worker = true;
	scenario.services[2].queueing = 4;
	scenario.incidents[0] = (struct incident){ INCIDENT_SURGE, 1, FROM, TO, 8 };
	/* The queue adds 6.4 s to each second's requests, of which a tenth are the victim's. */
	findings = only_finding(&scenario, "blocked peer via svc-2 by svc-1", 25.6);
	assert_contains(text_of(findings), "5.0 times");
	/* If it only passes on what comes from outside, no cgroup is to blame. */
	scenario.services[1].worker = false;
	findings_free(only_finding(&scenario, "blocked peer via svc-2 svc-1", 25.6));
}

TEST(two_incidents_are_two_findings)
{
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[1] = (struct incident){ INCIDENT_LOCK, 1, 190, 210, 2, .job = 1 };
	findings = scenario_findings(&scenario, FRONT_SERVICE);
	check_outline(findings, 0, "blocked peer via svc-1 svc-2 by job-0");
	check_outline(findings, 1, "blocked peer via svc-1 by job-1");
	check_outline(findings, 2, "nothing");
	assert_span_equal(findings->all.items[1].span, scenario_span(190, 210));
}

TEST(a_chain_is_followed_against_another_window)
{
	const struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);
	const struct span earlier = scenario_span(20, 60);
	AUTO_PAST *past = scenario_past(&scenario);
	AUTO_FINDINGS *findings =
		past_findings(past, FRONT_SERVICE, scenario_span(FROM, TO), &earlier);
	AUTO_FINDINGS *later =
		past_findings(past, FRONT_SERVICE, scenario_span(180, 220), &earlier);

	check_outline(findings, 0, "blocked peer via svc-1 svc-2 by job-0");
	check_outline(findings, 1, "nothing");
	assert_float_equal(findings->all.items->size, 80, 0.01);
	check_outline(later, 0, "nothing");
}

TEST(a_loss_is_not_set_against_a_time_in_which_it_was_not_measured)
{
	struct scenario scenario = row_of(2, CALL_BLOCKING);
	const struct span earlier = scenario_span(20, 60);
	AUTO_PAST *past = NULL;
	AUTO_FINDINGS *findings = NULL;

	scenario.services[1].reply_time = 0.03;
	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, 0, FROM, TO, 2 };
	scenario.upgraded = FROM - 20;
	past = scenario_past(&scenario);
	findings = past_findings(past, FRONT_SERVICE, scenario_span(FROM, TO), &earlier);
	check_outline(findings, 0, "delayed cpu by job-0");
	assert_float_equal(findings->all.items->other_seconds, 0, 0.01);
	scenario.gap_from = scenario.upgraded - 5;
	scenario.gap_to = scenario.upgraded;
	findings_free(only_finding(&scenario, "delayed cpu by job-0", 80));
}

TEST(a_long_window_has_the_same_answer)
{
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);
	AUTO_FINDINGS *findings = NULL;

	scenario.length = 2 * 3600;
	scenario.incidents[0].from = 4003;
	scenario.incidents[0].to = 4043;
	findings = scenario_findings(&scenario, FRONT_SERVICE);
	assert_true(findings->step_ns > SECOND);
	check_outline(findings, 0, "blocked peer via svc-1 svc-2 by job-0");
	assert_span_equal(findings->all.items->span, scenario_span(4003, 4043));
	assert_float_equal(findings->all.items->size, 80, 0.01);
}

/* The gap makes the window so long that it is read in steps of 10 s. */
TEST(a_chain_is_followed_in_thinned_history)
{
	const int start = 13 * 3600;
	struct scenario scenario = row_with(3, CALL_BLOCKING, INCIDENT_DISK);
	AUTO_HISTORY *history = history_in(NULL, DAY);
	AUTO_PAST *past = NULL;
	AUTO_FINDINGS *findings = NULL;

	scenario.gap_from = 60;
	scenario.gap_to = start;
	scenario.length = start + 400;
	scenario.incidents[0].from = start + 203;
	scenario.incidents[0].to = start + 243;
	scenario_record(&scenario, history);
	past = history_past(history, &(struct present){});
	findings = past_findings(past, FRONT_SERVICE, scenario_span(0, scenario.length), NULL);
	assert_true(findings->step_ns >= 10 * SECOND);
	check_outline(findings, 0, "blocked peer via svc-1 svc-2 by job-0");
	check_outline(findings, 1, "nothing");
	assert_span_equal(findings->all.items->span, scenario_span(start + 203, start + 243));
	assert_float_equal(findings->all.items->size, 80, 0.01);
}

TEST(a_fault_in_a_random_graph_comes_first)
{
	uint64_t random = 1;

	for (int round = 0; round < 3; round++) {
		for (const struct graph_fault *fault = graph_faults; fault->name; fault++) {
			struct scenario graph = random_graph(&random);
			const struct graph_truth truth = graph_plant(&graph, fault, 150, &random);
			AUTO_FINDINGS *findings = NULL;

			graph.length = 300;
			findings = scenario_findings(&graph, FRONT_SERVICE);
			check_outline(findings, 0, truth.outline);
			assert_ptr_equal(finding_during(findings, truth.span), findings->all.items);
			assert_float_equal(findings->all.items->size, truth.seconds,
					   truth.seconds / 4);
			if (truth.function)
				assert_string_equal(function_of(findings), truth.function);
		}
	}
}

static void check_printable(const char *text)
{
	AUTO_BUFFER struct buffer printable = {};

	text_add_printable(&printable, text);
	assert_string_equal(buffer_text(&printable), text);
}

static void check_no_cgroup_twice(const struct finding *finding)
{
	const struct chain *chain = &finding->chain;

	for (int i = 1; i < chain->n_links; i++)
		for (int earlier = 0; earlier < i; earlier++)
			assert_true(chain->links[i - 1].causes->own ||
				    !streq(chain_party(finding, i).path,
					   chain_party(finding, earlier).path));
}

/* Faults that coincide, and circles, have no one right answer. */
TEST(any_faults_among_hostile_names_give_printable_chains_without_repeats)
{
	static const char *const paths[MOST_SERVICES] = {
		"/a/\x1b[2J", "/a/%s%n", "/a/\xe2\x80\xaez", "/b\r/c", "/b\r/c/\a",
		"/\"'$(x)",   "/\x7f"
	};
	uint64_t random = 2;
	size_t count = 0;

	for (int round = 0; graph_faults[round].name; round++) {
		struct scenario graph = random_graph(&random);
		AUTO_FINDINGS *findings = NULL;

		graph.length = LENGTH_S;
		graph.jobs[0] = (struct identity){ "/jobs/\x1b]0;x\a", .script = "\x1b[1m.py" };
		for (int n = 0; n < MOST_SERVICES; n++)
			graph.services[n].identity =
				(struct identity){ paths[n], .script = "a\nb.py" };
		for (int i = 0; i < 2; i++) {
			graph_plant(&graph, &graph_faults[i ? round / 2 : round], 100, &random);
			graph.incidents[i].function = "f\x1b[0m\n";
		}
		graph.incidents[2] =
			(struct incident){ INCIDENT_CIRCLE, 1, 100, 200, round % 2 * 20 };
		findings = scenario_findings(&graph, NULL);
		FOR_EACH(finding, findings->all) {
			check_printable(finding->wording.sentence);
			check_no_cgroup_twice(finding);
			count += finding_is_loss(finding);
		}
	}
	assert_true(count >= 12);
}
