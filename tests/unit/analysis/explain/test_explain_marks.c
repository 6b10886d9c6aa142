/* Kills, crashes and the outages that they cause; and what coincides with a finding. */
#include <signal.h>

#include "analysis/explain/file_scope.h"
#include "analysis/explain/grouping/grouping.h"
#include "analysis/explain/grouping/ranking.h"
#include "analysis/explain/marks/coincidences.h"
#include "analysis/explain/marks/deaths.h"
#include "analysis/explain/marks/outages.h"
#include "client/findings_json.h"
#include "history/past_marks.h"
#include "output/findings/json_findings.h"
#include "output/findings/text_findings.h"
#include "output/findings/wording.h"
#include "scenario.h"

#define AUTO_FINDINGS AUTO(findings_free) struct findings
#define LENGTH_S 300
#define BUILDS 500

enum {
	NGINX,
	API,
	REDIS,
	CRON
};

static const char *const paths[] = { "/web/nginx", "/web/api", "/db/redis", "/jobs/cron" };

static void set_zone(const char *zone)
{
	setenv("TZ", zone, 1);
	tzset();
}

/* nginx calls the API, which calls redis. cron has nothing to do with them. */
static struct scenario shop(void)
{
	struct scenario scenario = { LENGTH_S, .exact = true,
				     .services = {
					     { 0.1, .requests = 100, .reply_time = 0.001,
					       .calls = { { API, CALL_EVENT_LOOP } } },
					     { 0.5, .reply_time = 0.005, .calls = { { REDIS } } },
					     { 0.1, .reply_time = 0.001 },
					     { 0.1 } } };

	for (size_t i = 0; i < LENGTH(paths); i++)
		scenario.services[i].identity.path = paths[i];
	set_zone("UTC");
	return scenario;
}

static struct mark ended_by(int signal)
{
	return (struct mark){ MARK_FATAL_SIGNAL, .signal = signal };
}

static struct mark oom_kill(void)
{
	return (struct mark){ MARK_OOM_KILL, .limit = "memory.max", .after = "268435456" };
}

static void check_texts(const struct scenario *scenario, const char *cgroup, const char *expected)
{
	AUTO_FINDINGS *findings = scenario_findings(scenario, cgroup);
	AUTO_BUFFER struct buffer all = {};

	FOR_EACH(finding, findings->all)
		buffer_printf(&all, "%s%s", all.size ? "\n" : "", finding->wording.sentence);
	assert_string_equal(buffer_text(&all), expected);
}

static void check_json(const struct findings *findings, const char *part)
{
	AUTO_BUFFER struct buffer json = {}, dense = {};

	json_write_findings(findings, &json);
	for (const char *at = buffer_text(&json); *at; at++)
		if (*at != ' ' && *at != '\n')
			buffer_putc(&dense, (char)(*at == '"' ? '\'' : *at));
	if (!strstr(buffer_text(&dense), part))
		assert_string_equal(dense.data, part);
}

TEST(a_kill_names_the_process_the_limit_and_the_function_that_grew)
{
	struct scenario scenario = shop();
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_MEMORY_MAX, CRON, 140, 150, 0.5 };
	scenario.events[0] = (struct scenario_event){ 149, CRON, oom_kill() };
	findings = scenario_findings(&scenario, paths[CRON]);
	check_json(findings, "'kind':'killed','cgroup':'/jobs/cron'");
	check_json(findings, "'culprit':'/jobs/cron'");
	check_json(findings, "'size_seconds':5.0,");
	check_json(findings, "'pid':103,");
	check_json(findings, "'line':'cgprofdprofile-G/jobs/cron--memory");
	check_texts(&scenario, paths[CRON],
		    "cron was hit by the OOM killer: server (103) was killed at its memory.max, "
		    "256MiB. Meanwhile cron lost 5.00s. The inferred cause is the growth of cron, "
		    "in load_table (server).");
}

TEST(a_kill_for_the_hosts_memory_names_who_grew)
{
	struct scenario scenario = shop();

	scenario.incidents[0] = (struct incident){ INCIDENT_GROWTH, CRON, 140, 150, 0.001 };
	scenario.events[0] = (struct scenario_event){ 149, CRON, { MARK_OOM_KILL } };
	check_texts(&scenario, paths[CRON],
		    "cron was hit by the OOM killer: server (103) was killed as the host ran out "
		    "of memory. The inferred cause is the growth of job-0.service, in load_table "
		    "(xz).");
}

TEST(a_kill_needs_no_usual_level)
{
	struct scenario scenario = shop();
	const struct span against = scenario_span(10, 12);
	AUTO_PAST *past = NULL;

	scenario.events[0] = (struct scenario_event){ 150, CRON, oom_kill() };
	past = scenario_past(&scenario);
	for (int compared = 0; compared < 2; compared++) {
		AUTO_FINDINGS *in = past_findings(past, paths[CRON], scenario_span(150, 152),
						  compared ? &against : NULL);
		AUTO_FINDINGS *after = past_findings(past, paths[CRON], scenario_span(151, 153),
						     compared ? &against : NULL);

		assert_int_equal(in->all.count, 1);
		assert_ptr_equal(in->all.items->kind, &killed_kind);
		assert_true(in->all.items->harmed && !in->all.items->size);
		assert_int_equal(after->all.count, 0);
	}
}

TEST(a_crash_loop_is_one_finding_with_the_work_of_its_restarts)
{
	struct scenario scenario = shop();

	scenario.events[0] = (struct scenario_event){ 150, CRON, ended_by(SIGABRT), 7, 190 };
	scenario.events[1] = (struct scenario_event){ 151, CRON, { MARK_RESTART }, 7, 190 };
	scenario.incidents[0] = (struct incident){ INCIDENT_FUNCTION, CRON, 150, 187, 0.6 };
	scenario.incidents[1] = (struct incident){ INCIDENT_OWN, CRON, 150, 170, 0.1 };
	check_texts(&scenario, paths[CRON],
		    "cron crashed: server ended by SIGABRT, 6 times. It was restarted 6 times. "
		    "Meanwhile cron lost 2.00s.");
}

TEST(crashes_far_apart_are_repeats_only_if_they_end_alike)
{
	struct scenario scenario = shop();

	scenario.events[0] = (struct scenario_event){ 50, API, ended_by(SIGSEGV), 60, 200 };
	scenario.events[1] = (struct scenario_event){ 250, API, ended_by(SIGABRT) };
	scenario.events[2] = (struct scenario_event){ 251, API, ended_by(SIGKILL) };
	check_texts(&scenario, NULL,
		    "api crashed: server (101) ended by SIGSEGV. This was one of 3 times within "
		    "2m00s, about every 60.0s.\napi crashed: server (101) ended by SIGABRT; 1 more "
		    "ended in another way.");
}

TEST(it_takes_three_restarts_to_make_a_loop)
{
	struct scenario scenario = shop();

	scenario.events[0] = (struct scenario_event){ 100, CRON, { MARK_RESTART }, 10, 115 };
	check_texts(&scenario, NULL, "");
	scenario.events[0].until = 125;
	check_texts(&scenario, NULL,
		    "cron keeps being started again: restarted after server exited, 3 times.");
}

TEST(a_program_that_is_asked_to_stop_is_in_a_loop_only_from_six_times)
{
	struct scenario scenario = shop();

	scenario.events[0] =
		(struct scenario_event){ 100, CRON, { MARK_RESTART, .signal = SIGTERM }, 10, 145 };
	check_texts(&scenario, NULL, "");
	scenario.events[0].until = 155;
	check_texts(&scenario, NULL,
		    "cron keeps being started again: restarted after server ended by SIGTERM, 6 "
		    "times.");
}

TEST(deployments_are_no_crashes)
{
	struct scenario scenario = shop();

	scenario.events[0] = (struct scenario_event){ 50, API, { MARK_RESTART }, 60, 250 };
	scenario.events[1] = (struct scenario_event){ 50, API, { MARK_NEW_PROGRAM }, 60, 250 };
	scenario.events[2] = (struct scenario_event){ 49, API, ended_by(SIGKILL) };
	check_texts(&scenario, NULL, "");
}

TEST(a_container_is_one_service_through_its_restarts)
{
	AUTO(mark_list_release) mark_list marks = {};
	AUTO(death_list_release) death_list deaths = {};

	for (int n = 0; n < 3; n++) {
		AUTO_FREE char *text = xprintf("/system.slice/docker-%064d.scope", n);
		struct mark mark = { MARK_RESTART, DAWN + n * MINUTE, DAWN + n * MINUTE, 1,
				     path_new(text) };

		path_amend(mark.cgroup, (const char *[LABEL_COUNT]){ [LABEL_CONTAINER] = "web" });
		PUSH(marks, mark);
	}
	deaths = deaths_find(&marks);
	assert_int_equal(deaths.count, 3);
	assert_true(deaths_are_alike(&(struct finding){ .death = deaths.items[0] },
				     &(struct finding){ .death = deaths.items[2] }));
}

TEST(a_jobs_sigkills_come_after_all_real_trouble)
{
	struct scenario scenario = shop();
	AUTO_FINDINGS *findings = NULL;

	scenario.events[0] = (struct scenario_event){ 20, CRON, ended_by(SIGKILL), 20, 290 };
	scenario.incidents[0] = (struct incident){ INCIDENT_JOB, NGINX, 105, 110, 0.2 };
	findings = scenario_findings(&scenario, NULL);
	assert_int_equal(findings->all.count, 2);
	assert_ptr_equal(findings->all.items[0].kind, &delayed_kind);
	assert_false(findings->all.items[1].harmed);
	assert_string_equal(findings->all.items[1].wording.sentence,
			    "cron lost a process: server (103) ended by SIGKILL. This was one of "
			    "14 times within 4m20s, about every 20.0s.");
}

/* redis gives no replies for 20 s, while the API spends its time on errors. */
static struct scenario outage(void)
{
	struct scenario scenario = shop();

	scenario.incidents[0] = (struct incident){ INCIDENT_SURGE, NGINX, 150, 170, -1 };
	scenario.incidents[1] = (struct incident){ INCIDENT_FUNCTION, API, 150, 170, 1.5 };
	scenario.events[0] = (struct scenario_event){ 150, REDIS, ended_by(SIGKILL) };
	return scenario;
}

TEST(an_outage_is_told_to_all_who_rely_on_the_service)
{
	const struct scenario scenario = outage();
	AUTO_FINDINGS *findings = scenario_findings(&scenario, paths[NGINX]);

	check_json(findings, "'culprit':'/db/redis','function':null");
	check_json(findings, "'via':['/web/api']");
	assert_int_equal(findings->all.items->span.to_ns, DAWN + 170 * SECOND);
	check_texts(&scenario, paths[CRON], "");
	check_texts(&scenario, paths[NGINX],
		    "nginx relies on api, which relies on redis, which was killed: server (102) "
		    "ended by SIGKILL. redis gave next to no replies for 20.0s.");
}

TEST(of_two_ways_to_the_service_the_busier_is_told)
{
	struct scenario scenario = outage();
	AUTO_FINDINGS *findings = NULL;

	scenario.services[NGINX].calls[1] = scenario.services[NGINX].calls[2] =
		(struct call){ CRON, CALL_EVENT_LOOP };
	scenario.services[4] = scenario.services[REDIS];
	scenario.services[REDIS] = (struct service){ 0.1, .identity.path = "/idle" };
	scenario.services[API].calls[0].to = scenario.services[CRON].calls[0].to = 4;
	scenario.services[API].requests = 500;
	scenario.events[0].service = 4;
	scenario.events[1] = (struct scenario_event){ 151, 4, { MARK_RESTART } };
	findings = scenario_findings(&scenario, paths[NGINX]);
	check_json(findings, "'via':['/jobs/cron']");
}

TEST(an_outage_takes_the_place_of_its_callers_own_changes)
{
	const struct scenario scenario = outage();

	check_texts(&scenario, paths[API],
		    "api relies on redis, which was killed: server (102) ended by SIGKILL. redis "
		    "gave next to no replies for 20.0s.");
}

TEST(an_outage_is_one_finding_of_the_host)
{
	const struct scenario scenario = outage();

	check_texts(&scenario, NULL,
		    "redis was killed: server (102) ended by SIGKILL. It gave next to no replies "
		    "for 20.0s. This also hit nginx and api.");
}

TEST(an_outage_that_began_before_the_window_is_told)
{
	struct scenario scenario = outage();
	AUTO_PAST *past = NULL;
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0].to = scenario.incidents[1].to = LENGTH_S;
	past = scenario_past(&scenario);
	findings = past_findings(past, paths[API], scenario_span(250, LENGTH_S), NULL);
	assert_int_equal(findings->all.count, 1);
	assert_string_equal(findings->all.items->wording.sentence,
			    "api relies on redis, which was killed: server (102) ended by SIGKILL. "
			    "redis has given next to no replies for 2m30s.");
}

TEST(a_change_in_the_middle_of_a_long_outage_is_its_own_finding)
{
	struct scenario scenario = shop();
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_SURGE, NGINX, 100, LENGTH_S, -1 };
	scenario.incidents[1] = (struct incident){ INCIDENT_FUNCTION, API, 200, 230, 3 };
	scenario.events[0] = (struct scenario_event){ 100, REDIS, ended_by(SIGKILL) };
	findings = scenario_findings(&scenario, paths[API]);
	assert_ptr_equal(findings->all.items->kind, &crashed_kind);
	check_json(findings, "'function':'" NEW_FUNCTION "'");
}

TEST(a_peer_behind_a_unix_socket_is_relied_on_too)
{
	struct scenario scenario = outage();

	scenario.services[API].calls->how = CALL_UNIX;
	scenario.events[1] = (struct scenario_event){ 169, REDIS, { MARK_RESTART } };
	check_texts(&scenario, paths[API],
		    "api relies on redis, which was killed: server (102) ended by SIGKILL. redis "
		    "was restarted.");
}

TEST(a_peer_that_goes_on_replying_has_no_outage)
{
	struct scenario scenario = shop();

	scenario.events[0] = (struct scenario_event){ 150, REDIS, ended_by(SIGSEGV) };
	check_texts(&scenario, paths[API], "");
}

TEST(a_rare_caller_does_not_rely_on_its_peer)
{
	struct scenario scenario = shop();

	scenario.services[NGINX].calls->to = REDIS;
	scenario.services[API].requests = 0.1;
	scenario.events[0] = (struct scenario_event){ 150, REDIS, ended_by(SIGSEGV) };
	scenario.events[1] = (struct scenario_event){ 151, REDIS, { MARK_RESTART } };
	check_texts(&scenario, paths[API], "");
	check_texts(&scenario, paths[NGINX],
		    "nginx relies on redis, which crashed: server (102) ended by SIGSEGV. redis "
		    "was restarted.");
}

static struct scenario deployment(int at)
{
	struct scenario scenario = shop();

	scenario.incidents[0] = (struct incident){ INCIDENT_FUNCTION, CRON, 150, LENGTH_S, 0.5 };
	scenario.events[0] = (struct scenario_event){ at, CRON, { MARK_RESTART } };
	scenario.events[1] =
		(struct scenario_event){ at, CRON, { MARK_NEW_PROGRAM, .file = "/bin/cron" } };
	return scenario;
}

static void check_end(const struct scenario *scenario, const char *cgroup, const char *end)
{
	AUTO_FINDINGS *findings = scenario_findings(scenario, cgroup);
	const char *sentence;

	assert_true(findings->all.count);
	sentence = findings->all.items->wording.sentence;
	if (!ends_with(sentence, end))
		assert_string_equal(sentence, end);
}

TEST(only_a_mark_at_the_start_is_mentioned)
{
	struct scenario scenario = deployment(148);

	check_end(&scenario, paths[CRON],
		  " This has gone on since the new version of 00:02:28 UTC (/bin/cron).");
	scenario.events[1].service = API;
	check_end(&scenario, paths[CRON],
		  " This has gone on since it was restarted at 00:02:28 UTC.");
	scenario = deployment(130);
	check_end(&scenario, paths[CRON], "(server).");
	scenario = deployment(160);
	check_end(&scenario, paths[CRON], "(server).");
}

TEST(an_ancestors_limit_is_mentioned_if_it_changed_just_then)
{
	for (int early = 0; early < 2; early++) {
		AUTO(mark_release)
		struct mark mark = { MARK_LIMIT_CHANGE, DAWN + MINUTE - (early ? 6 : 1) * SECOND,
				     .count = 1, .cgroup = path_new("/web"),
				     .limit = xstrdup("cpu.max") };
		struct finding finding = { &more_cpu_kind, .worst = xstrdup(paths[API]),
					   .span = scenario_span(60, 80) };

		coincidences_find(&(struct rates){ .bin_ns = SECOND, .marks = { &mark, 1 } },
				  &(size_t){ 0 }, &finding);
		assert_int_equal(finding.since.count, !early);
		finding_release(&finding);
	}
}

TEST(a_mark_further_down_the_chain_is_mentioned)
{
	struct scenario scenario = shop();

	scenario.incidents[0] = (struct incident){ INCIDENT_MEMORY_MAX, REDIS, 150, 170, 0.5 };
	scenario.events[0] = (struct scenario_event){ 150,
						      REDIS,
						      { MARK_LIMIT_CHANGE, .limit = "memory.max",
							.before = "max", .after = "268435456" } };
	check_end(&scenario, paths[NGINX],
		  " This had gone on since redis's memory.max changed from unlimited to 256MiB at "
		  "00:02:30 UTC.");
}

TEST(a_client_gives_a_marks_time_in_its_own_zone)
{
	const struct scenario scenario = deployment(148);
	AUTO_FINDINGS *findings = scenario_findings(&scenario, paths[CRON]), *read = NULL;
	AUTO_BUFFER struct buffer json = {}, text = {}, direct = {};
	struct error error;

	json_write_findings(findings, &json);
	set_zone("IST-5:30");
	assert_int_equal(json_read_findings(json.data, json.size, &read, &error), 0);
	text_write_findings(read, &(struct text_options){ .most = 1, .now_ns = DAWN }, &text);
	assert_non_null(after_prefix(buffer_text(&text), "since 05:32:30"));
	assert_true(ends_with(text.data, "since the new version of 05:32:28 (/bin/cron).\n"));
	text_write_findings(findings, &(struct text_options){ .most = 1, .now_ns = DAWN }, &direct);
	assert_string_equal(buffer_text(&direct), text.data);
}

/* The API gets slower for no measured reason, just as cron begins to call redis. */
static struct scenario mystery(void)
{
	struct scenario scenario = shop();
	struct service *services = scenario.services;

	services[CRON] = services[REDIS];
	services[REDIS] = (struct service){ 0.8,	   .born = 150,
					    .dies = 170,   .identity.path = paths[CRON],
					    .requests = 1, .calls = { { CRON } } };
	services[API].calls->to = CRON;
	scenario.incidents[0] = (struct incident){ INCIDENT_SLOW, CRON, 150, 170, 90 };
	return scenario;
}

TEST(what_else_began_is_told_of_an_unexplained_loss)
{
	struct scenario scenario = mystery();

	scenario.services[4] = (struct service){ 0.1, .identity.path = "/jobs/mail" };
	scenario.events[0] = (struct scenario_event){ 150, 4, { MARK_RESTART } };
	check_end(&scenario, paths[API],
		  " As it began, and perhaps by chance: cron, a rare caller of redis, had a "
		  "request open there 74% of the time; in mail, the service restarted after server "
		  "(104) exited; cron began to use 1.33 CPUs.");
}

TEST(nothing_else_is_told_of_a_loss_with_a_cause)
{
	struct scenario scenario = mystery();
	AUTO_FINDINGS *findings = NULL;

	scenario.incidents[0] = (struct incident){ INCIDENT_DISK, CRON, 150, 170, 0.5 };
	findings = scenario_findings(&scenario, paths[API]);
	check_json(findings, "'reason':'disk'");
	check_json(findings, "'coincidences':[]");
}

TEST(a_file_about_one_cgroup_names_no_bystander)
{
	struct scenario scenario = mystery();
	AUTO(selector_free) struct selector *subject = selector_of_path(paths[API]);
	AUTO_FINDINGS *whole = NULL, *scoped = NULL;
	AUTO_BUFFER struct buffer json = {};
	AUTO_PAST *past = NULL;

	scenario.events[0] = (struct scenario_event){ 150, REDIS, { MARK_NEW_PROGRAM } };
	past = scenario_past(&scenario);
	whole = past_findings(past, paths[API], scenario_span(0, LENGTH_S), NULL);
	check_json(whole, "'kind':'open_request','path':'/jobs/cron'");
	check_json(whole, "'kind':'mark','path':'/jobs/cron'");
	past->scope = file_scope(past, subject, whole, true);
	scoped = past_findings(past, paths[API], scenario_span(0, LENGTH_S), NULL);
	json_write_findings(scoped, &json);
	assert_int_equal(scoped->all.count, 1);
	assert_null(strstr(buffer_text(&json), "cron"));
}

TEST(missing_marks_may_hide_a_kill)
{
	struct scenario scenario = shop();
	AUTO_FINDINGS *recorded = scenario_findings(&scenario, paths[CRON]), *missing = NULL;
	AUTO_BUFFER struct buffer notes = {};

	scenario.no_marks = true;
	missing = scenario_findings(&scenario, paths[CRON]);
	findings_add_notes(&notes, missing);
	assert_non_null(after_prefix(recorded->steady.sentence, "Nothing changed"));
	assert_non_null(after_prefix(missing->steady.sentence, "A change cannot be ruled out"));
	assert_non_null(strstr(missing->steady.sentence, "may hide a kill or a crash"));
	assert_non_null(strstr(buffer_text(&notes), "kills, crashes and deployments were not"));
}

/* Each of these cgroups has no figures at all, and there are more than an answer can list. */
TEST(a_storm_of_crashes_does_not_hide_an_outage)
{
	const struct scenario scenario = outage();
	const struct span span = scenario_span(0, LENGTH_S);
	AUTO_PAST *past = scenario_past(&scenario);
	AUTO(rates_free)
	struct rates *rates = rates_read(past, &(struct window){ span.from_ns, span.to_ns }, NULL);
	AUTO(window_marks_release) struct window_marks marks = past_marks(past, span, NULL);
	AUTO(change_list_release) change_list changes = {};
	AUTO_FINDINGS *findings = NEW(struct findings);

	rates->marks = mark_list_copy(&marks.all);
	for (int n = 0; n < BUILDS; n++) {
		AUTO_FREE char *path = xprintf("/builds/docker-%064d.scope", n);
		uint64_t ns = DAWN + MINUTE + n * (SECOND / 10);

		PUSH(rates->marks, ((struct mark){ MARK_FATAL_SIGNAL, ns, ns, 1, path_new(path),
						   .signal = SIGABRT }));
	}
	outages_add(&(struct lookback){}, rates, &changes);
	changes_group(rates, NULL, &changes);
	changes_choose(&changes, findings);
	assert_string_equal(changes.items->finding.worst, paths[REDIS]);
	assert_int_equal(changes.count + findings->left_out, BUILDS + 1);
	assert_int_equal(findings->harm_left_out, 0);
}

TEST(only_a_lowered_limit_on_memory_is_what_a_kill_has_gone_on_since)
{
	static const struct {
		const char *limit, *before, *after;
		int count;
	} cases[] = { { "cpu.max", "max 100000", "50000 100000", 0 },
		      { "memory.max", "max", "1048576", 1 },
		      { "memory.max", "2097152", "1048576", 1 },
		      { "memory.max", "1048576", "2097152", 0 },
		      { "memory.max", "1048576", "max", 0 } };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO(mark_release)
		struct mark mark = { MARK_LIMIT_CHANGE,
				     DAWN + MINUTE - SECOND,
				     .count = 1,
				     .cgroup = path_new("/web"),
				     .limit = xstrdup(cases[i].limit),
				     .before = xstrdup(cases[i].before),
				     .after = xstrdup(cases[i].after) };
		struct finding finding = { &killed_kind, .worst = xstrdup(paths[API]),
					   .span = scenario_span(60, 61) };

		coincidences_find(&(struct rates){ .bin_ns = SECOND, .marks = { &mark, 1 } },
				  &(size_t){ 0 }, &finding);
		assert_int_equal(finding.since.count, cases[i].count);
		finding_release(&finding);
	}
}

/* The callers were seen in the usual time, before all that was searched. */
TEST(each_victim_of_an_outage_counts_even_if_it_did_nothing_in_the_window)
{
	const struct scenario scenario = shop();
	const struct span span = scenario_span(0, LENGTH_S);
	AUTO_PAST *past = scenario_past(&scenario);
	AUTO(rates_free)
	struct rates *rates = rates_read(past, &(struct window){ span.from_ns, span.to_ns }, NULL);
	AUTO(change_list_release) change_list changes = {};

	for (int n = 0; n < 5; n++) {
		AUTO_FREE char *text = xprintf("/idle/caller-%d", n);
		AUTO(path_unref) struct path *path = path_new(text);
		struct change change = { cgroup_table_add(&rates->cgroups, path),
					 { &crashed_kind, .span = scenario_span(60, 70),
					   .chain.n_links = 1,
					   .death = { xstrdup(paths[REDIS]), .hops = 1 } } };

		*change.finding.chain.links = (struct link){
			MEASURE_PEER, REASON_PEER, { { CULPRIT_CGROUP, xstrdup(paths[REDIS]) } }, 1
		};
		PUSH(changes, change);
	}
	changes_group(rates, NULL, &changes);
	assert_int_equal(changes.count, 1);
	assert_int_equal(changes.items->finding.n_others, 4);
}
