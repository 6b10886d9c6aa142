/* Which changes are one finding, and in what order findings come. */
#include "analysis/explain/explain.h"
#include "analysis/explain/grouping/incidents.h"
#include "analysis/explain/grouping/ranking.h"
#include "client/findings_json.h"
#include "fuzz.h"
#include "output/findings/json_findings.h"
#include "output/findings/text_findings.h"
#include "output/findings/wording.h"
#include "scenario.h"

#define SERVICE(n) "/app.slice/svc-" #n ".service"
#define JOB(n) "/batch.slice/job-" #n ".service"
#define AUTO_FINDINGS AUTO(findings_free) struct findings

enum {
	PROXY,
	API,
	DATABASE,
	WORKER
};

#define WITH(...) ((struct scenario){ 300, .exact = true, .incidents = { __VA_ARGS__ } })

/* A proxy calls an API, which calls a database. A worker gives no replies. */
static struct scenario shop(struct scenario scenario)
{
	scenario.services[PROXY] = (struct service){ 0.1, .requests = 50, .reply_time = 0.002,
						     .calls = { { API, CALL_EVENT_LOOP } } };
	scenario.services[API] =
		(struct service){ 0.5, .reply_time = 0.01, .calls = { { DATABASE } } };
	scenario.services[DATABASE] = (struct service){ 0.2, .reply_time = 0.004 };
	scenario.services[WORKER] = (struct service){ 0.5 };
	return scenario;
}

static struct scenario workers(struct scenario scenario, int count)
{
	for (int n = 0; n < count; n++)
		scenario.services[n] = (struct service){ 0.5 };
	return scenario;
}

static struct findings *find(struct scenario scenario, const char *cgroup, size_t count)
{
	struct findings *findings = scenario_findings(&scenario, cgroup);

	if (findings->all.count != count)
		FOR_EACH(finding, findings->all)
			print_message("%s\n", finding->wording.sentence);
	assert_int_equal(findings->all.count, count);
	return findings;
}

static const char *culprit_of(const struct finding *finding)
{
	return finding_culprit(finding) ? finding_culprit(finding)->path : "";
}

static void assert_told(const struct finding *finding, const char *victim, const char *culprit,
			int from, int to)
{
	assert_string_equal(finding->worst, victim);
	assert_string_equal(culprit_of(finding), culprit);
	assert_span_equal(finding->span, scenario_span(from, to));
}

TEST(a_chain_is_one_finding_whose_time_counts_once)
{
	static const char *const asked[] = { NULL, "/app.slice" };

	for (size_t i = 0; i < LENGTH(asked); i++) {
		AUTO_FINDINGS *findings =
			find(shop(WITH({ INCIDENT_DISK, DATABASE, 100, 130, 3 })), asked[i], 1);
		const struct finding *finding = findings->all.items;

		assert_told(finding, SERVICE(0), JOB(0), 100, 130);
		assert_float_equal(finding->size, 90, 0.01);
		assert_float_equal(finding->total, 90, 0.01);
		assert_int_equal(finding->n_others, 0);
	}
}

TEST(victims_of_one_culprit_add_up_whatever_they_waited_for)
{
	AUTO_FINDINGS *findings = find(shop(WITH({ INCIDENT_DISK, DATABASE, 100, 130, 3 },
						 { INCIDENT_JOB, WORKER, 100, 130, 0.4 })),
				       NULL, 1);
	const struct finding *finding = findings->all.items;

	assert_told(finding, SERVICE(0), JOB(0), 100, 130);
	assert_float_equal(finding->size, 90, 0.01);
	assert_float_equal(finding->total, 102, 0.01);
	assert_contains(finding->wording.sentence, ". This also hit svc-3.service.");
}

TEST(two_culprits_at_one_time_are_two_findings)
{
	AUTO_FINDINGS *findings =
		find(shop(WITH({ INCIDENT_DISK, DATABASE, 100, 130, 3 },
			       { INCIDENT_JOB, WORKER, 100, 130, 0.4, .job = 1 })),
		     NULL, 2);

	assert_told(&findings->all.items[1], SERVICE(3), JOB(1), 100, 130);
}

TEST(one_culprit_at_two_times_is_not_said_to_hit_both_victims_at_once)
{
	AUTO_FINDINGS *findings = find(workers(WITH({ INCIDENT_JOB, 0, 40, 60, 0.4, 160 },
						    { INCIDENT_JOB, 1, 120, 140, 0.4 }),
					       2),
				       NULL, 2);

	FOR_EACH(finding, findings->all)
		assert_int_equal(finding->n_others, 0);
}

TEST(the_culprits_own_changes_are_part_of_its_victims_finding)
{
	struct scenario scenario = workers(
		WITH({ INCIDENT_JOB, 0, 100, 130, 0.3 }, { INCIDENT_OWN, 1, 100, 130, 3 }), 2);
	AUTO_FINDINGS *findings = NULL;

	scenario.jobs[0].path = SERVICE(1);
	findings = find(scenario, NULL, 1);
	assert_told(findings->all.items, SERVICE(0), SERVICE(1), 100, 130);
	assert_float_equal(findings->all.items->total, 9, 0.01);
	assert_int_equal(findings->all.items->n_others, 0);
}

TEST(a_newcomer_is_the_culprit_of_those_whom_it_waits_for)
{
	struct scenario scenario = workers(WITH({ INCIDENT_JOB, 0, 100, 130, 0.5 },
						{ INCIDENT_JOB, 1, 100, 130, 0.9, .job = 1 }),
					   2);
	AUTO_FINDINGS *findings = NULL;

	scenario.services[0].cpus = 8;
	scenario.services[1].cpus = 0.01;
	scenario.jobs[0].path = SERVICE(1);
	scenario.jobs[1].path = SERVICE(0);
	findings = find(scenario, NULL, 1);
	assert_string_equal(findings->all.items->worst, SERVICE(0));
	assert_string_equal(culprit_of(findings->all.items), SERVICE(1));
}

TEST(work_that_dries_up_is_part_of_the_stall)
{
	AUTO_FINDINGS *findings =
		find(shop(WITH({ INCIDENT_LOCK, API, 100, 120, 8, .stall = true })), NULL, 1);

	assert_told(findings->all.items, SERVICE(0), JOB(0), 100, 120);
}

TEST(a_fall_at_another_time_is_not)
{
	AUTO_FINDINGS *findings = find(shop(WITH({ INCIDENT_LOCK, API, 100, 120, 8, .stall = true },
						 { INCIDENT_LOAD, WORKER, 110, 150, -0.4 })),
				       NULL, 2);

	assert_ptr_equal(findings->all.items[1].kind, &less_cpu_kind);
	assert_told(&findings->all.items[1], SERVICE(3), "", 110, 150);
}

TEST(a_dropped_index_and_a_table_lock_are_two_findings)
{
	AUTO_FINDINGS *findings = find(shop(WITH({ INCIDENT_FUNCTION, DATABASE, 100, 130, 0.7 },
						 { INCIDENT_SLEEP, DATABASE, 200, 220, 4 })),
				       NULL, 2);

	assert_told(&findings->all.items[0], SERVICE(0), SERVICE(2), 200, 220);
	assert_told(&findings->all.items[1], SERVICE(0), SERVICE(2), 100, 130);
	assert_string_equal(findings->all.items[1].function.name, NEW_FUNCTION);
}

TEST(rises_are_repeats_only_in_the_same_function)
{
	AUTO_FINDINGS *findings =
		find(workers(WITH({ INCIDENT_FUNCTION, 0, 60, 80, 1, .function = "validate" },
				  { INCIDENT_FUNCTION, 0, 120, 140, 0.9, .function = "compress" },
				  { INCIDENT_LOAD, 0, 180, 200, 0.8 },
				  { INCIDENT_FUNCTION, 0, 240, 260, 0.7, .function = "validate" }),
			     1),
		     NULL, 3);
	const struct finding *all = findings->all.items;

	assert_string_equal(all[0].function.name, "validate");
	assert_int_equal(all[0].occurrences, 2);
	assert_span_equal(all[0].times.items[1].span, scenario_span(240, 260));
	assert_string_equal(all[1].function.name, "compress");
	assert_int_equal(all[2].verdict, VERDICT_SAME_MIX);
}

TEST(a_deployment_parts_repeats)
{
	for (int service = 0; service < 2; service++) {
		struct scenario scenario =
			workers(WITH({ INCIDENT_FUNCTION, 0, 100, 120, 1, 100 }), 2);

		scenario.events[0] = (struct scenario_event){
			160, service, { MARK_NEW_PROGRAM, .file = "server" }
		};
		findings_free(find(scenario, NULL, service ? 1 : 2));
	}
}

TEST(without_stacks_only_several_like_rises_are_repeats)
{
	struct scenario twice = workers(WITH({ INCIDENT_FUNCTION, 0, 100, 120, 1, 100 }), 1);
	struct scenario often = workers(WITH({ INCIDENT_FUNCTION, 0, 50, 60, 1, 60 },
					     { INCIDENT_FUNCTION, 0, 130, 150, 4 }),
					1);
	AUTO_FINDINGS *findings = NULL;

	twice.no_stacks = often.no_stacks = true;
	findings_free(find(twice, NULL, 2));
	findings = find(often, NULL, 2);
	assert_int_equal(findings->all.items[0].occurrences, 1);
	assert_int_equal(findings->all.items[1].occurrences, 5);
}

TEST(repeats_are_one_finding_although_the_worst_victim_differs)
{
	AUTO_FINDINGS *findings = find(
		workers(WITH({ INCIDENT_JOB, 0, 100, 120, 0.8 }, { INCIDENT_JOB, 1, 100, 120, 0.3 },
			     { INCIDENT_JOB, 0, 200, 220, 0.3 },
			     { INCIDENT_JOB, 1, 200, 220, 0.5 }),
			2),
		NULL, 1);

	assert_told(findings->all.items, SERVICE(0), JOB(0), 100, 120);
	assert_float_equal(findings->all.items->size, 22, 0.01);
	assert_float_equal(findings->all.items->total, 38, 0.01);
}

TEST(bursts_are_one_occurrence_whose_figures_are_of_its_whole_span)
{
	AUTO_FINDINGS *findings = find(
		shop(WITH({ INCIDENT_LOCK, API, 100, 104, 2 }, { INCIDENT_LOCK, API, 110, 114, 4 },
			  { INCIDENT_LOCK, API, 120, 124, 3 })),
		SERVICE(1), 1);
	const struct finding *finding = findings->all.items;

	assert_told(finding, SERVICE(1), JOB(0), 100, 124);
	assert_int_equal(finding->times.count, 1);
	assert_float_equal(finding->size, 36, 0.01);
	assert_float_equal(finding->replies.seconds, 0.014 + 36.0 / (24 * 50), 1e-4);
	assert_contains(finding->wording.sentence, " It came in 3 bursts.");
}

TEST(a_stall_every_three_seconds_is_one_occurrence)
{
	struct scenario scenario = shop(WITH({}));
	AUTO_FINDINGS *findings = NULL;

	for (int n = 0; n < 7; n++)
		scenario.incidents[n] = (struct incident){ INCIDENT_STOPPED, DATABASE, 100 + 3 * n,
							   101 + 3 * n, 4 };
	findings = find(scenario, NULL, 1);
	assert_told(findings->all.items, SERVICE(0), SERVICE(2), 100, 119);
	assert_int_equal(findings->all.items->times.count, 1);
	assert_float_equal(findings->all.items->size, 28, 0.01);
}

TEST(a_limit_and_an_address_each_join_their_victims)
{
	static const enum incident_kind kinds[] = { INCIDENT_IO_MAX, INCIDENT_REMOTE };

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		AUTO_FINDINGS *findings = find(
			workers(WITH({ kinds[i], 0, 100, 130, 0.5 }, { kinds[i], 1, 105, 140, 1 }),
				2),
			NULL, 1);

		assert_told(findings->all.items, SERVICE(1), i ? "" : "/app.slice", 105, 140);
		assert_float_equal(findings->all.items->total, 50, 0.01);
		assert_contains(findings->all.items->wording.sentence,
				" This also hit svc-0.service; together they lost at least 50.0s.");
	}
}

TEST(a_lock_is_not_lost_in_a_slow_release_of_the_same_database)
{
	AUTO_FINDINGS *findings = find(shop(WITH({ INCIDENT_FUNCTION, DATABASE, 100, 300, 0.6 },
						 { INCIDENT_SLEEP, DATABASE, 200, 210, 5 })),
				       NULL, 2);

	assert_string_equal(findings->all.items[0].function.name, NEW_FUNCTION);
	assert_told(&findings->all.items[1], SERVICE(0), SERVICE(2), 200, 210);
}

TEST(mild_waiting_does_not_water_down_a_sharp_incident)
{
	AUTO_FINDINGS *findings = find(workers(WITH({ INCIDENT_JOB, 0, 100, 160, 0.05 },
						    { INCIDENT_JOB, 0, 160, 170, 0.5 }),
					       1),
				       NULL, 1);

	assert_told(findings->all.items, SERVICE(0), JOB(0), 160, 170);
	assert_contains(findings->all.items->wording.sentence,
			" This was the largest part of a stretch of 70.0s with the same cause");
}

TEST(harm_comes_before_what_is_only_large)
{
	AUTO_FINDINGS *findings =
		find(shop(WITH({ INCIDENT_LOAD, WORKER, 40, 80, 4 },
			       { INCIDENT_OWN, WORKER, 100, 120, 5 },
			       { INCIDENT_LOCK, WORKER, 140, 150, 0.3 },
			       { INCIDENT_DISK, API, 180, 190, 1, .job = 1 },
			       { INCIDENT_DISK, WORKER, 210, 280, 0.08, .job = 2 })),
		     NULL, 5);
	static const int starts[] = { 180, 140, 40, 100, 210 };

	for (size_t i = 0; i < LENGTH(starts); i++) {
		assert_int_equal(findings->all.items[i].span.from_ns, DAWN + starts[i] * SECOND);
		assert_int_equal(findings->all.items[i].harmed, i < 2);
	}
}

static const struct finding_kind fatal_kind = { "fatal", .is_fatal = true };

static struct change *add_change(change_list *changes, uint32_t cgroup, enum measure symptom,
				 double size)
{
	const struct finding finding = { &delayed_kind, symptom, .span = scenario_span(0, 10),
					 .size = size, .harmed = symptom == MEASURE_REPLY_TIME };

	return PUSH(*changes, ((struct change){ cgroup, finding }));
}

static void add_link(struct change *change, enum measure loss, const char *culprit)
{
	struct chain *chain = &change->finding.chain;

	chain->links[chain->n_links++] =
		(struct link){ loss, .causes = { { CULPRIT_CGROUP, xstrdup(culprit) } }, 1 };
}

TEST(a_link_that_seems_far_longer_is_the_same_incident_unless_it_lost_more)
{
	for (int more = 0; more < 2; more++) {
		AUTO(change_list_release) change_list changes = {};
		AUTO(incident_list_release) incident_list incidents = {};
		struct change *change = add_change(&changes, 1, MEASURE_REPLY_TIME, 50);

		change->finding.worst = xstrdup(SERVICE(0));
		add_link(change, MEASURE_PEER, SERVICE(1));
		add_link(change, MEASURE_DISK, JOB(0));
		change = add_change(&changes, 2, MEASURE_DISK, more ? 200 : 50);
		change->finding.worst = xstrdup(SERVICE(1));
		change->finding.span = scenario_span(0, 100);
		add_link(change, MEASURE_DISK, JOB(0));
		incidents = incidents_find(&(struct rates){ .bin_ns = SECOND }, &changes);
		assert_int_equal(incidents.count, 1 + more);
	}
}

TEST(one_loss_is_one_incident_although_two_chains_chose_different_culprits)
{
	AUTO(change_list_release) change_list changes = {};
	AUTO(incident_list_release) incident_list incidents = {};
	struct change *change = add_change(&changes, 1, MEASURE_REPLY_TIME, 50);

	change->finding.worst = xstrdup(SERVICE(0));
	add_link(change, MEASURE_PEER, SERVICE(1));
	add_link(change, MEASURE_DISK, JOB(0));
	change = add_change(&changes, 2, MEASURE_REPLY_TIME, 45);
	change->finding.worst = xstrdup(SERVICE(1));
	add_link(change, MEASURE_DISK, JOB(1));
	incidents = incidents_find(&(struct rates){ .bin_ns = SECOND }, &changes);
	assert_int_equal(incidents.count, 1);
}

TEST(too_many_changes_are_cut_by_the_same_rank)
{
	AUTO(change_list_release) change_list changes = {};

	for (uint32_t id = 2; id < 5000; id++)
		add_change(&changes, id, MEASURE_CPU, id);
	add_change(&changes, 0, MEASURE_CPU, 0)->finding.kind = &fatal_kind;
	add_change(&changes, 1, MEASURE_REPLY_TIME, 0.5);
	assert_int_equal(changes_limit(&changes), 5000 - 2048);
	assert_int_equal(changes.items[0].cgroup, 0);
	assert_int_equal(changes.items[1].cgroup, 1);
	assert_int_equal(changes.items[2].cgroup, 4999);
}

TEST(only_harm_makes_the_list_longer_and_the_rest_is_counted)
{
	static const struct {
		uint32_t harmful, listed;
		const char *note;
	} cases[] = {
		{ 3, USUAL_FINDINGS, "13 more findings are left out (none with harm)" },
		{ 15, 15, "20 more findings are left out (none with harm)" },
		{ 32, MAX_FINDINGS, "22 more findings are left out (2 with harm)" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO(change_list_release) change_list changes = {};
		AUTO_FINDINGS *findings = find(workers(WITH({}), 1), NULL, 0);
		AUTO_BUFFER struct buffer notes = {};

		for (uint32_t id = 0; id < 20 + cases[i].harmful; id++)
			add_change(&changes, id, id < 20 ? MEASURE_CPU : MEASURE_REPLY_TIME, 1);
		changes_choose(&changes, findings);
		findings_add_notes(&notes, findings);
		assert_int_equal(changes.count, cases[i].listed);
		assert_contains(buffer_text(&notes), cases[i].note);
	}
}

TEST(a_job_with_a_new_cgroup_for_each_run_pushes_no_other_incident_out)
{
	AUTO(change_list_release) change_list changes = {};
	struct findings findings = {};

	for (int run = 0; run <= 50; run++) {
		AUTO_BUFFER struct buffer path = {};

		buffer_printf(&path, run < 50 ? "/cron.slice/run-%d.scope" : "/backup", run);
		add_link(add_change(&changes, 1, MEASURE_REPLY_TIME, 100 - run), MEASURE_DELAY,
			 buffer_text(&path));
	}
	add_change(&changes, 2, MEASURE_CPU, 1);
	changes_choose(&changes, &findings);
	assert_int_equal(changes.count, MAX_FINDINGS);
	assert_string_equal(culprit_of(&changes.items[MAX_FINDINGS - 2].finding), "/backup");
	assert_int_equal(changes.items[MAX_FINDINGS - 1].cgroup, 2);
}

static void assert_text_has(const struct findings *findings, const char *part)
{
	AUTO_BUFFER struct buffer json = {}, text = {};
	AUTO_FINDINGS *read = NULL;
	struct error error;

	json_write_findings(findings, &json);
	assert_int_equal(json_read_findings(json.data, json.size, &read, &error), 0);
	text_write_findings(read, &(struct text_options){ .most = 1, DAWN }, &text);
	assert_contains(buffer_text(&text), part);
}

TEST(the_times_of_repeats_are_listed_in_the_readers_zone)
{
	AUTO_FINDINGS *few = find(workers(WITH({ INCIDENT_JOB, 0, 50, 60, 0.4, 100 },
					       { INCIDENT_JOB, 0, 150, 160, 0.4 }),
					  1),
				  NULL, 1);
	AUTO_FINDINGS *many = find(workers(WITH({ INCIDENT_JOB, 0, 40, 45, 0.5, 30 }), 1), NULL, 1);
	AUTO_BUFFER struct buffer json = {};

	setenv("TZ", "CET-1", true);
	assert_text_has(
		few, "about every 100s, which cost 16.0s in all. Also at 01:00:50 and 01:04:10.\n");
	assert_text_has(many, " The latest other times: 01:02:10, 01:02:40, 01:03:10, 01:03:40, "
			      "01:04:10 and 01:04:40.\n");
	setenv("TZ", "ODD0:02", true);
	assert_text_has(few, "Also at Thu 2024-10-03 23:58:50 and Fri 2024-10-04 00:02:10.\n");
	json_write_findings(few, &json);
	assert_int_equal(occurrences(buffer_text(&json), "\"size_seconds\""), 1 + 3);
}

TEST(the_list_of_times_is_bounded_and_the_count_is_not)
{
	struct scenario scenario = workers(WITH({ INCIDENT_JOB, 0, 20, 24, 0.9, 20 }), 1);
	AUTO_FINDINGS *findings = NULL;

	scenario.length = 20 * 121;
	scenario.no_stacks = true;
	findings = find(scenario, NULL, 1);
	assert_int_equal(findings->all.items->occurrences, 120);
	assert_int_equal(findings->all.items->times.count, 100);
	assert_float_equal(findings->all.items->size, 120 * 4 * 0.9, 0.01);
}

TEST(a_stall_that_fills_the_history_is_called_one)
{
	AUTO_FINDINGS *named =
		find(shop(WITH({ INCIDENT_LOCK, API, 0, 300, 8, .stall = true })), SERVICE(1), 0);
	struct scenario frozen = workers(WITH({ INCIDENT_STOPPED, 1, 0, 300, 1 }), 2);
	AUTO_FINDINGS *host = NULL, *healthy = find(shop(WITH({})), NULL, 0);

	assert_contains(named->steady.sentence, "svc-1.service was stalled throughout: it used ");
	frozen.services[1].cpus = 1e-6;
	host = find(frozen, NULL, 0);
	assert_contains(host->steady.sentence,
			"svc-1.service was stalled throughout. In all, the host");
	assert_string_equal(host->steady.evidence.cgroup, SERVICE(1));
	assert_contains(healthy->steady.sentence, "Nothing changed: ");
}

#define SLOT_S 70

/* No two of these are one cause in one service. A job's number makes each further cause. */
static const enum incident_kind causes[] = { INCIDENT_JOB,	INCIDENT_LOCK,	INCIDENT_DISK,
					     INCIDENT_FUNCTION, INCIDENT_SLEEP, INCIDENT_STOPPED,
					     INCIDENT_IO_MAX,	INCIDENT_REMOTE };

static bool is_planted(const struct scenario *scenario, int count, const struct incident *incident)
{
	for (const struct incident *each = scenario->incidents; each < scenario->incidents + count;
	     each++)
		if (each->kind == incident->kind && each->service == incident->service &&
		    each->job == incident->job)
			return true;
	return false;
}

static struct scenario random_shop(int count)
{
	struct scenario scenario = shop((struct scenario){ (count + 1) * SLOT_S, .exact = true });

	for (int n = 0; n < count;) {
		int from = (n + 1) * SLOT_S - 20 + (int)random_below(15);
		struct incident incident = { PICK(causes), (int)random_below(WORKER), from,
					     from + 10 + (int)random_below(20),
					     1 + (double)random_below(30) / 10 };

		if (incident.kind == INCIDENT_JOB || incident.kind == INCIDENT_LOCK ||
		    incident.kind == INCIDENT_DISK)
			incident.job = (int)random_below(MOST_JOBS);
		if (!is_planted(&scenario, n, &incident))
			scenario.incidents[n++] = incident;
	}
	return scenario;
}

TEST(separate_incidents_with_distinct_causes_are_one_finding_each)
{
	fuzz_seed();
	for (int round = 0; round < 12; round++) {
		int count = 1 + round;
		const struct scenario scenario = random_shop(count);
		AUTO_FINDINGS *findings = find(scenario, round % 2 ? NULL : SERVICE(0), count);

		for (const struct incident *each = scenario.incidents; each->size; each++) {
			int found = 0;

			FOR_EACH(finding, findings->all) {
				if (!spans_overlap(finding->repeats_span,
						   scenario_span(each->from, each->to)))
					continue;
				found++;
				assert_float_equal(finding->total,
						   each->size * (each->to - each->from), 0.1);
			}
			assert_int_equal(found, 1);
		}
	}
}
