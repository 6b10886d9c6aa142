/* Who is in a report or an export. Each file is unpacked, and searched for those who must not be.
 */
#include <signal.h>

#include "cgroup/left_out.h"
#include "counts/views.h"
#include "history/export_file.h"
#include "history/past_counts.h"
#include "output/counts/blame.h"
#include "output/findings/json_findings.h"
#include "output/findings/wording.h"
#include "query/answer.h"
#include "scenario.h"

#define VICTIM "/app.slice/svc-0.service"
#define DATABASE "/db.slice/db.service"
#define LENGTH_S 600
#define SERVICES                                      \
	{                                             \
		{ 1, 0.02, 0.02 }, { 1, 0.02, 0.02 }, \
		{                                     \
			1, 0.02, 0.02                 \
		}                                     \
	}
/* A job of the culprits' slice delays another service, which also gets a new function. */
#define BYSTANDERS                                    \
	{ INCIDENT_JOB, 1, 300, 360, 0.5, .job = 3 }, \
	{                                             \
		INCIDENT_FUNCTION, 2, 100, 200, 1     \
	}

static const struct scenario one_job = { LENGTH_S, .seed = 1, .services = SERVICES,
					 .incidents = { BYSTANDERS,
							{ INCIDENT_JOB, 0, 300, 360, 0.5 } } };
static const struct scenario three_jobs = {
	LENGTH_S, .seed = 1, .services = SERVICES,
	.incidents = { BYSTANDERS,
		       { INCIDENT_JOB, 0, 300, 360, 0.2 },
		       { INCIDENT_JOB, 0, 300, 360, 0.2, .job = 1 },
		       { INCIDENT_JOB, 0, 300, 360, 0.2, .job = 2 } }
};
static const struct scenario quota = { LENGTH_S, .seed = 1, .services = SERVICES,
				       .incidents = { BYSTANDERS,
						      { INCIDENT_QUOTA, 0, 300, 360, 0.5 } } };
static const struct scenario cache = { LENGTH_S, .seed = 1, .services = SERVICES,
				       .incidents = { { INCIDENT_CACHE, 0, 300, 400, 0.5 } } };

struct made {
	struct buffer bytes, notes;
	struct error error;
	int result;
};

static void made_release(struct made *made)
{
	buffer_release(&made->bytes);
	buffer_release(&made->notes);
}
DEFINE_CLEANUP_IN_PLACE(struct made, made_release)
#define AUTO_MADE AUTO(made_release) struct made

/* Takes over the past. */
static struct made ask(struct past *past, struct query query)
{
	AUTO(answer_release)
	struct answer answer = { &query, past,
				 .selector =
					 query.cgroup ? selector_new(query.cgroup, NULL) : NULL };
	struct made made = {};

	made.result = answer_make(&answer, &made.error);
	while (made.result == 0 && answer.body->next(answer.body, &made.bytes))
		;
	buffer_puts(&made.notes, buffer_text(&answer.notes));
	return made;
}

static const char *saved(const struct scratch *scratch, const struct made *made)
{
	static char path[sizeof(scratch->path) + 8];

	snprintf(path, sizeof(path), "%s/export", scratch->path);
	assert_int_equal(made->result, 0);
	file_save(path, made->bytes.data, made->bytes.size);
	return path;
}

/* All that a file has, with dots for NULs. A small report's data is not packed. */
static char *unpacked(struct made *made, const struct route *route)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *past = route->streams ? past_at(saved(&scratch, made)) : NULL;
	struct buffer all = {};

	assert_int_equal(made->result, 0);
	if (!past) {
		assert_contains(buffer_text(&made->bytes), "\"report\":{");
		return xstrdup(made->bytes.data);
	}
	FOR_EACH(each, past->blocks) {
		for (const struct block *block = each->block; block; block = block->dictionary) {
			struct reader content;
			struct error error;

			assert_int_equal(
				block_reader_load(&past->reader, block, &content, NULL, &error), 0);
			buffer_add(&all, content.next, content.end - content.next);
		}
	}
	for (size_t i = 0; i < all.size; i++)
		all.data[i] = (char)(all.data[i] ?: '.');
	return buffer_text(&all);
}

/* Both kinds of file have each word of `there`, and none of `absent`. */
static void check_files(const struct scenario *scenario, struct query query, const char *note,
			const char *const *there, const char *const *absent)
{
	static const char *const routes_asked[] = { "/v1/export", "/page/report" };

	for (size_t i = 0; i < LENGTH(routes_asked); i++) {
		AUTO_MADE made = {};
		AUTO_FREE char *all = NULL;

		query.route = route_at(routes_asked[i]);
		made = ask(scenario_past(scenario), query);
		all = unpacked(&made, query.route);
		assert_contains(buffer_text(&made.notes), note);
		for (const char *const *word = there; *word; word++)
			assert_contains(all, *word);
		for (const char *const *word = absent; *word; word++) {
			assert_null(strstr(all, *word));
			assert_lacks(made.notes.data, *word);
		}
	}
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define OTHERS "svc-1", "svc-2", "job-3", NEW_FUNCTION

TEST(a_file_of_one_cgroup_holds_its_culprit_and_no_bystander)
{
	check_files(&one_job, (struct query){ .cgroup = VICTIM },
		    FILE_HOLDS VICTIM
		    ", and the causes in its findings: /batch.slice/job-0.service; ",
		    WORDS("svc-0", "job-0", HOT_FUNCTION, LEFT_OUT_NAME), WORDS(OTHERS));
}

TEST(hidden_culprits_leave_no_trace)
{
	const struct scenario *scenarios[] = { &one_job, &three_jobs, &cache };

	for (size_t i = 0; i < LENGTH(scenarios); i++)
		check_files(scenarios[i], (struct query){ .cgroup = VICTIM, .hide_culprits = true },
			    FILE_HOLDS VICTIM "; all other", WORDS("svc-0", LEFT_OUT_NAME),
			    WORDS(OTHERS, "job-0", "job-1", "batch.slice", HOT_FUNCTION));
}

/* How the addresses of a scenario begin in a file. */
#define LOCAL_BYTES "\x7f..\x01"
#define REMOTE_BYTES "\x20\x01\x0d\xb8"

static void check_peers(const struct scenario *scenario, const char *const *there,
			const char *const *absent)
{
	const struct query query = { route_at("/v1/export"), .cgroup = VICTIM };
	AUTO_MADE made = ask(scenario_past(scenario), query);
	AUTO_FREE char *all = unpacked(&made, query.route);

	for (; *there; there++)
		assert_non_null(strstr(all, *there));
	for (; *absent; absent++)
		assert_null(strstr(all, *absent));
}

/* What never changed is in no finding. */
TEST(a_file_names_no_cgroup_that_always_blocked_its_own_and_no_other_cgroups_peers)
{
	static const struct scenario own = {
		LENGTH_S, .seed = 1, .services = SERVICES,
		.incidents = { { INCIDENT_LOCK, 0, 0, LENGTH_S, 0.5, .job = 1 },
			       { INCIDENT_PEER, 0, 0, LENGTH_S, 0.5, .job = 2 },
			       { INCIDENT_REMOTE, 0, 0, LENGTH_S, 0.5 } }
	};
	static const struct scenario of_others = { LENGTH_S, .seed = 1, .services = SERVICES,
						   .incidents = {
							   { INCIDENT_REMOTE, 1, 300, 360, 0.5 },
							   { INCIDENT_PEER, 1, 300, 360, 0.5 } } };

	check_files(&own, (struct query){ .cgroup = VICTIM }, FILE_HOLDS VICTIM "; all other",
		    WORDS("svc-0"), WORDS(OTHERS, "job-1", "job-2", "batch.slice"));
	check_peers(&own, WORDS(REMOTE_BYTES), WORDS(LOCAL_BYTES));
	check_peers(&of_others, WORDS("svc-0"), WORDS(LOCAL_BYTES, REMOTE_BYTES));
}

TEST(a_culprit_that_is_held_keeps_its_peers_to_itself)
{
	AUTO(selector_free) struct selector *subject = selector_of_path("/app.slice/svc-1.service");
	const struct scenario scenario = { 10, .exact = true, .services = SERVICES,
					   .incidents = { { INCIDENT_REMOTE, 0, 0, 10, 0.5 },
							  { INCIDENT_PEER, 0, 0, 10, 0.25 },
							  { INCIDENT_IO_MAX, 1, 0, 10, 0.5 } } };
	AUTO_PAST *past = scenario_past(&scenario);
	AUTO_SNAPSHOT *snapshot = NULL;
	AUTO_FREE char *json = NULL;

	past->scope = scope_new(subject);
	scope_add(past->scope, VICTIM, HOLD_TASKS);
	snapshot = snapshot_of(past, scenario_span(0, 10));
	json = written(json_write, snapshot);
	assert_contains(json, "\"peers\":[{\"address\":null,\"path\":null,\"replies\":100,\"reply_"
			      "ns\":5000000000},"
			      "{\"address\":null,\"path\":\"" LEFT_OUT_PATH
			      "\",\"replies\":100,\"reply_ns\":2500000000}]");
	assert_contains(json, "\"limit\":\"io.max\",\"path\":\"/app.slice\"");
	assert_lacks(json, REMOTE_PEER);
	assert_culprits_add_up(row_at(snapshot, VICTIM)->waits, row_at(snapshot, VICTIM)->self);
}

TEST(the_whole_host_is_there_when_it_is_asked_for)
{
	const struct query queries[] = { { .cgroup = VICTIM, .whole_host = true },
					 { .cgroup = "/" },
					 {} };

	for (size_t i = 0; i < LENGTH(queries); i++)
		check_files(&one_job, queries[i], FILE_HOLDS "every cgroup of the host",
			    WORDS(OTHERS, "job-0"), WORDS("\"filtered\":true"));
}

TEST(of_a_slice_that_is_blamed_only_those_are_held_who_had_a_part)
{
	check_files(&three_jobs, (struct query){ .cgroup = VICTIM },
		    "/job-1.service and /batch.slice/job-2.service; ",
		    WORDS("job-0", "job-1", "job-2", HOT_FUNCTION), WORDS(OTHERS));
}

TEST(an_ancestors_quota_brings_no_sibling_along)
{
	check_files(&quota, (struct query){ .cgroup = VICTIM }, "a part of /app.slice; ",
		    WORDS("svc-0"), WORDS(OTHERS));
}

/* What a host's findings say of other cgroups that changed at the time is left out of a file. */
static struct findings *without_bystanders(struct past *past)
{
	struct findings *findings = past_findings(past, VICTIM, scenario_span(0, LENGTH_S), NULL);

	FOR_EACH(finding, findings->all)
		for (int i = 0; i < N_COINCIDENCES && !past->partial; i++)
			if (finding->coincidences[i].path)
				coincidence_release(&finding->coincidences[i]);
	findings_put_in_words(findings);
	return findings;
}

static char *first_finding(struct past *past)
{
	AUTO(findings_free) struct findings *findings = without_bystanders(past);

	assert_true(findings->all.count);
	return xstrdup(findings->all.items->wording.sentence);
}

static char *finding_from_export(const struct scenario *scenario, bool hide)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_MADE made = ask(
		scenario_past(scenario),
		(struct query){ route_at("/v1/export"), .cgroup = VICTIM, .hide_culprits = hide });
	AUTO_PAST *past = past_at(saved(&scratch, &made));

	return first_finding(past);
}

TEST(an_export_gives_the_findings_of_its_host)
{
	const struct scenario *scenarios[] = { &one_job, &quota, &cache };
	AUTO_FREE char *of_slice = finding_from_export(&three_jobs, false);

	for (size_t i = 0; i < LENGTH(scenarios); i++) {
		AUTO_PAST *host = scenario_past(scenarios[i]);
		AUTO_FREE char *wanted = first_finding(host);
		AUTO_FREE char *got = finding_from_export(scenarios[i], false);

		assert_string_equal(got, wanted);
	}
	assert_contains(of_slice, "batch.slice held its CPU");
	assert_contains(of_slice, HOT_FUNCTION);
}

TEST(findings_say_that_a_hidden_cause_is_not_in_the_file)
{
	AUTO_FREE char *delay = finding_from_export(&one_job, true);
	AUTO_FREE char *ipc = finding_from_export(&cache, true);

	assert_contains(delay, "cgroups that are not in this file held its CPU");
	assert_contains(ipc, "not in this file");
}

/* The victim calls svc-1, which calls the database. The fourth service shares the database's slice,
 * and has troubles of its own at the same time. */
static struct scenario chain_with(struct incident incident, int n_jobs)
{
	struct scenario scenario = {
		120,
		.seed = 1,
		.exact = true,
		.services = { { 0.2, .requests = 100, .reply_time = 0.001,
				.calls = { { 1, CALL_EVENT_LOOP } } },
			      { 0.2, .reply_time = 0.002, .calls = { { 2 } } },
			      { 0.2, .reply_time = 0.003, .identity = { DATABASE } },
			      { 1, 0.02, .identity = { "/db.slice/bystander.service" } } },
		.incidents = { { INCIDENT_JOB, 3, 60, 80, 0.5, .job = 3 },
			       { INCIDENT_FUNCTION, 3, 60, 80, 1, .function = "bystanders_work" } },
		.events = { { 60, 3, { MARK_NEW_PROGRAM, .file = "/bin/bystander" } } },
	};

	for (; incident.job < n_jobs; incident.job++)
		scenario.incidents[2 + incident.job] = incident;
	return scenario;
}

static struct scenario chain_to(enum incident_kind kind)
{
	return chain_with((struct incident){ kind, 2, 60, 80, 1.5 }, 1);
}

/* The JSON of the victim's findings, without the notes. */
static char *all_findings(struct past *past)
{
	AUTO(findings_free) struct findings *findings = without_bystanders(past);
	struct buffer json = {};

	json_write_findings(findings, &json);
	*strstr(buffer_text(&json), "\"notes\"") = '\0';
	return json.data;
}

/* Both kinds of file give the host's findings, which have `words`, and name none of `absent`. */
static void check_chain(const struct scenario *scenario, const char *words,
			const char *const *absent)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_MADE made = ask(scenario_past(scenario),
			     (struct query){ route_at("/v1/export"), .cgroup = VICTIM });
	AUTO_MADE report = ask(scenario_past(scenario),
			       (struct query){ route_at("/page/report"), .cgroup = VICTIM });
	AUTO_PAST *host = scenario_past(scenario), *file = past_at(saved(&scratch, &made));
	AUTO_FREE char *wanted = all_findings(host), *got = all_findings(file);
	AUTO_FREE char *sentence = first_finding(host);
	AUTO_FREE char *export = unpacked(&made, route_at("/v1/export"));
	AUTO_FREE char *page = unpacked(&report, route_at("/page/report"));

	assert_contains(wanted, words);
	assert_string_equal(got, wanted);
	assert_contains(page, sentence);
	for (; *absent; absent++) {
		assert_null(strstr(export, *absent));
		assert_null(strstr(page, *absent));
	}
}

#define BESIDE_CHAIN "bystander", "job-3"

TEST(a_file_holds_each_link_of_a_chain_and_no_bystander)
{
	static const struct {
		enum incident_kind kind;
		const char *words;
	} ends[] = {
		{ INCIDENT_JOB, "job-0.service held its CPU" },
		{ INCIDENT_QUOTA, "0.5 CPUs on db.slice" },
		{ INCIDENT_FUNCTION, NEW_FUNCTION },
		{ INCIDENT_SLEEP, "db.service" },
		{ INCIDENT_LOCK, "a lock held by job-0.service" },
		{ INCIDENT_DISK, "job-0.service had 100% of that disk" },
		{ INCIDENT_IO_MAX, "the io.max of db.slice" },
		{ INCIDENT_REMOTE, REMOTE_PEER },
		{ INCIDENT_MEMORY_MAX, "memory.max" },
		{ INCIDENT_GROWTH, "job-0.service, which grew" },
	};

	for (size_t i = 0; i < LENGTH(ends); i++) {
		const struct scenario scenario = chain_to(ends[i].kind);

		check_chain(&scenario, ends[i].words, WORDS(BESIDE_CHAIN));
	}
}

static struct scenario chain_to_slice(enum incident_kind kind)
{
	return chain_with((struct incident){ kind, 2, 60, 80, 0.5 }, 3);
}

TEST(of_a_slice_at_the_end_of_a_chain_only_those_are_held_who_had_a_part)
{
	const struct scenario cpu = chain_to_slice(INCIDENT_JOB),
			      disk = chain_to_slice(INCIDENT_DISK);
	const struct scenario peer = chain_to_slice(INCIDENT_PEER);
	AUTO_FREE char *of_peer = finding_from_export(&peer, false);

	check_chain(&cpu, "batch.slice held its CPU", WORDS(BESIDE_CHAIN));
	check_chain(&disk, "batch.slice had 100% of that disk", WORDS(BESIDE_CHAIN));
	assert_contains(of_peer, "batch.slice, which used 3.00 CPUs");
}

/* The database is slow only because the victim passes on more requests. Without it, the file would
 * blame those who are not in it. */
TEST(a_file_holds_the_cgroups_that_show_a_surge_to_be_the_cause)
{
	struct scenario scenario = chain_with((struct incident){ INCIDENT_SURGE, 0, 60, 80, 9 }, 1);

	scenario.services[2].queueing = 4;
	check_chain(&scenario, "times as many replies", WORDS(BESIDE_CHAIN));
}

static struct scenario host_runs_out(void)
{
	struct scenario scenario =
		chain_with((struct incident){ INCIDENT_GROWTH, 0, 60, 80, 0.001 }, 1);

	scenario.events[1] = (struct scenario_event){ 79, 0, { MARK_OOM_KILL } };
	return scenario;
}

TEST(a_file_holds_a_peer_that_crashed_and_who_grew_before_a_kill)
{
	struct scenario crash = chain_with((struct incident){}, 0);
	const struct scenario kill = host_runs_out();

	crash.events[1] =
		(struct scenario_event){ 60, 2, { MARK_FATAL_SIGNAL, .signal = SIGSEGV } };
	crash.events[2] = (struct scenario_event){ 62, 2, { MARK_RESTART } };
	check_chain(&crash, "db.service, which crashed", WORDS(BESIDE_CHAIN));
	check_chain(&kill, "the growth of job-0.service", WORDS(BESIDE_CHAIN, "svc-1", "db.s"));
}

TEST(a_victim_that_grew_a_little_is_not_blamed_for_a_hidden_cgroups_growth)
{
	struct scenario scenario = host_runs_out();
	AUTO_FREE char *sentence = NULL;

	scenario.incidents[2].from = 30;
	scenario.incidents[3] = (struct incident){ INCIDENT_MEMORY_HIGH, 0, 70, 80, 0.001 };
	sentence = finding_from_export(&scenario, true);
	assert_contains(sentence, "as the host ran out of memory");
	assert_lacks(sentence, "the growth of");
}

TEST(a_file_holds_the_change_of_a_limit_that_coincides)
{
	struct scenario scenario = chain_to(INCIDENT_FUNCTION);

	scenario.services[4] = (struct service){ 0.01, .identity = { "/db.slice" } };
	scenario.events[1] = (struct scenario_event){
		60, 4, { MARK_LIMIT_CHANGE, .limit = "memory.max", .after = "1048576" }
	};
	check_chain(&scenario, "memory.max changed", WORDS(BESIDE_CHAIN));
}

TEST(with_hidden_culprits_a_chain_stops_at_the_first_other_cgroup)
{
	static const enum incident_kind kinds[] = { INCIDENT_DISK, INCIDENT_IO_MAX,
						    INCIDENT_REMOTE };

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		const struct scenario scenario = chain_to(kinds[i]);
		AUTO_FREE char *sentence = finding_from_export(&scenario, true);

		assert_contains(sentence, "waiting for cgroups that are not in this file.");
		check_files(&scenario, (struct query){ .cgroup = VICTIM, .hide_culprits = true },
			    FILE_HOLDS VICTIM "; all other", WORDS("svc-0"),
			    WORDS(BESIDE_CHAIN, "svc-1", "db.s", "job-0", HOT_FUNCTION, REMOTE_PEER,
				  REMOTE_BYTES));
	}
}

TEST(an_export_says_if_it_lacks_the_time_before_a_trouble)
{
	const struct scenario scenario = chain_to(INCIDENT_DISK);
	const struct span trouble = scenario_span(60, 80);
	struct query query = { route_at("/v1/export"), { trouble.from_ns, trouble.to_ns }, VICTIM };
	AUTO_MADE narrow = ask(scenario_past(&scenario), query), wide = {};

	query.window.since_ns -= 40 * SECOND;
	wide = ask(scenario_past(&scenario), query);
	assert_contains(buffer_text(&narrow.notes), "explain will miss a trouble in this file");
	assert_contains(buffer_text(&narrow.notes), "job-0.service");
	assert_lacks(buffer_text(&wide.notes), "explain will miss");
}

TEST(what_is_left_out_still_adds_up_and_is_called_so)
{
	static const char *const routes_asked[] = { "/v1/snapshot",	    "/v1/timeline",
						    "/debug/pprof/profile", "/v1/explain",
						    "/page/counts",	    "/v1/export",
						    "/page/report" };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_MADE made = ask(scenario_past(&one_job),
			     (struct query){ route_at("/v1/export"), .cgroup = VICTIM });
	const char *path = saved(&scratch, &made);
	AUTO_PAST *host = scenario_past(&one_job), *file = past_at(path);
	AUTO_SNAPSHOT *all = snapshot_of(host, scenario_span(0, LENGTH_S));
	AUTO_SNAPSHOT *part = snapshot_of(file, scenario_span(0, LENGTH_S));
	AUTO_SNAPSHOT *totals = view_total_waits(part);
	const struct snapshot_row *wanted = row_find(all, VICTIM), *got = row_find(totals, VICTIM);
	AUTO_BUFFER struct buffer blame = {};

	assert_int_equal(part->n_rows, 2);
	assert_memory_equal(got->total, wanted->total, all->header.schema.width * sizeof(uint64_t));
	assert_int_equal(got->waits->total_ns[REASON_CPU], wanted->waits->total_ns[REASON_CPU]);
	assert_int_equal(waits_amount(got->total_waits, CULPRIT_OTHER), 0);
	blame_write(totals, (int)(got - totals->rows), BLAME_CULPRITS, &blame);
	assert_contains(buffer_text(&blame), "  cgroups that are not in this file\n");
	for (size_t i = 0; i < LENGTH(routes_asked); i++) {
		AUTO_MADE absent = ask(past_at(path), (struct query){ route_at(routes_asked[i]),
								      .cgroup = "svc-1" });
		AUTO_MADE rest = ask(past_at(path), (struct query){ route_at(routes_asked[i]) });

		assert_int_equal(absent.result, -ENOENT);
		assert_contains(absent.error.text, "'svc-1' is not in this file");
		assert_int_equal(occurrences(buffer_text(&rest.notes), FILE_HOLDS
					     "only " VICTIM " and /batch.slice/job-0.service; "),
				 1);
	}
}

/* Of an export that lacks nothing. */
#define END_SIZE 64

static bool ends_damaged(const struct made *made, struct damage *damage)
{
	*damage = export_file_read_end(made->bytes.data, made->bytes.size);
	return damage->any;
}

TEST(an_export_of_a_damaged_one_never_passes_for_whole)
{
	AUTO_SCRATCH scratch = scratch_make();
	const struct scenario stacks_last = { LENGTH_S, .seed = 1, .no_marks = true,
					      .services = SERVICES };
	AUTO_MADE sound =
		ask(scenario_past(&stacks_last), (struct query){ route_at("/v1/export") });
	AUTO_MADE again = {}, third = {}, of_cut = {};
	const char *path = saved(&scratch, &sound);
	AUTO_PAST *copy = NULL;
	struct damage damage;

	assert_false(ends_damaged(&sound, &damage));
	sound.bytes.data[sound.bytes.size - END_SIZE - 10] ^= 1;
	again = ask(past_at(saved(&scratch, &sound)), (struct query){ route_at("/v1/export") });
	assert_true(ends_damaged(&again, &damage));
	assert_int_equal(damage.spans[BLOCK_COUNTS].to_ns, 0);
	assert_span_equal(damage.spans[BLOCK_STACKS], scenario_span(400, LENGTH_S));

	copy = past_at(saved(&scratch, &again));
	assert_contains(buffer_text(&copy->notes), "lacks what could not be read, such as stacks");
	third = ask(past_at(path), (struct query){ route_at("/v1/export"), .cgroup = VICTIM });
	assert_true(ends_damaged(&third, &damage));

	sound.bytes.size -= END_SIZE + 20;
	of_cut = ask(past_at(saved(&scratch, &sound)), (struct query){ route_at("/v1/export") });
	assert_true(ends_damaged(&of_cut, &damage));
}

/* The file must never be made anew: users keep such files, and each of its marks must stay. */
TEST(a_stored_export_of_one_cgroup_still_says_what_it_lacks)
{
	const char *path = "tests/data/history-v3/export-of-one";
	AUTO_MADE made = ask(past_at(path), (struct query){ route_at("/v1/snapshot") });

	assert_contains(buffer_text(&made.bytes), "\"wait_ns\":176077327");
	assert_contains(buffer_text(&made.bytes), LEFT_OUT_PATH);
	assert_contains(buffer_text(&made.notes),
			FILE_HOLDS "only a part of /app.slice and " VICTIM);
	assert_contains(buffer_text(&made.notes), "lacks what could not be read, such as stacks");
}
