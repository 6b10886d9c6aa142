/* What scrapers make of the metrics' text: the growth of each series between two of its samples. */
#include "base/hash.h"
#include "counts/delays.h"
#include "counts/ledgers.h"
#include "host.h"

#define SEEDS 16
#define STEPS 700
#define OWN_CPU "cgprofd_cgroup_own_cpu_seconds_total{"
#define DELAYED "cgprofd_cgroup_delayed_seconds{"
#define WAIT_COUNT "cgprofd_cgroup_own_wait_duration_seconds_count{"
#define WAIT_SUM "cgprofd_cgroup_own_wait_duration_seconds_sum{"
#define BLOCKED "cgprofd_cgroup_blocked_seconds_total{"
#define BLOCKED_BY "cgprofd_cgroup_blocked_by_seconds_total{"
#define PEER_REPLIES "cgprofd_cgroup_peer_replies_total{"
#define PEER_TIME "cgprofd_cgroup_peer_reply_seconds_total{"
#define AUTO_READER AUTO(reader_release) struct reader
#define AUTO_LEDGERS AUTO(ledgers_release) ledger_list

struct seen {
	char *series;
	uint64_t value, growth; /* nanoseconds, or a count */
	int scrape;
	UT_hash_handle hh;
};

struct reader {
	struct scraper_id id;
	bool reconnects, restricted;
	const char *cgroup;
	int depth; /* 0 for any */
	int scrapes;
	struct seen *seen;
};

static void seen_free(struct seen *seen)
{
	free(seen->series);
	free(seen);
}

static void reader_release(struct reader *reader)
{
	HASH_DESTROY(reader->seen, seen_free);
}

DEFINE_CLEANUP_IN_PLACE(struct reader, reader_release)
DEFINE_CLEANUP_IN_PLACE(ledger_list, ledgers_release)

static void reconnect(struct reader *reader)
{
	static uint64_t connections;

	reader->id.connection = ++connections;
}

static int try_view(struct host *host, ledger_list *ledgers, struct reader *reader,
		    uint64_t after_ns, struct snapshot **view)
{
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, MAX(after_ns, 1));
	AUTO(series_capture_unref) struct series_capture *capture = series_capture(host->series);
	AUTO(selector_free)
	struct selector *selector = reader->cgroup ? selector_new(reader->cgroup, NULL) : NULL;
	const struct ledger *ledger;
	struct error error;
	uint64_t had;
	int r;

	if (reader->reconnects || !reader->id.connection)
		reconnect(reader);
	r = ledgers_scrape(
		ledgers, reader->cgroup, snapshot, capture,
		&(struct ledger_request){ reader->id, selector, reader->depth ?: ANY_DEPTH },
		&ledger, &had, &error);
	*view = r == 0 ? ledger_view(ledger, had, !reader->restricted, TAKE(snapshot)) : NULL;
	return r;
}

/* A scrape that the reader does not take in. */
static struct snapshot *view_of(struct host *host, ledger_list *ledgers, struct reader *reader,
				uint64_t after_ns)
{
	struct snapshot *view;

	assert_int_equal(try_view(host, ledgers, reader, after_ns, &view), 0);
	return view;
}

static void take_sample(struct reader *reader, const char *series, const char *number)
{
	char *end;
	uint64_t value = strtoull(number, &end, 10);
	struct seen *seen;

	if (*end == '.')
		value = value * SECOND + strtoull(end + 1, NULL, 10);
	HASH_FIND_STR(reader->seen, series, seen);
	if (!seen) {
		seen = NEW(struct seen);
		seen->series = xstrdup(series);
		HASH_ADD_STR(reader->seen, series, seen);
	} else if (seen->scrape == reader->scrapes - 1) {
		assert_in_range(value, seen->value, UINT64_MAX);
		seen->growth += value - seen->value;
	} else {
		/* Prometheus bridges a gap or not, by its length, so it must hide no growth. */
		assert_int_not_equal(seen->scrape, reader->scrapes);
		assert_true(value == seen->value || value == 0);
	}
	seen->value = value;
	seen->scrape = reader->scrapes;
}

static void scrape(struct host *host, ledger_list *ledgers, struct reader *reader,
		   uint64_t after_ns)
{
	AUTO_SNAPSHOT *view = view_of(host, ledgers, reader, after_ns);
	AUTO_FREE char *text = written(prometheus_write, view);

	reader->scrapes++;
	for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		char *space = memrchr(line, ' ', end - line);

		*space = '\0';
		if (after_prefix(line, "cgprofd_cgroup_") || after_prefix(line, "cgprofd_system_"))
			take_sample(reader, line, space + 1);
	}
}

/* Of all series that begin with `start` and end with `end`. */
static uint64_t growth_between(const struct reader *reader, const char *start, const char *end)
{
	uint64_t sum = 0;

	for (const struct seen *seen = reader->seen; seen; seen = seen->hh.next)
		if (after_prefix(seen->series, start) && ends_with(seen->series, end))
			sum += seen->growth;
	return sum;
}

static uint64_t growth(const struct reader *reader, const char *start)
{
	return growth_between(reader, start, "");
}

static int count_present(const struct reader *reader, const char *start)
{
	int count = 0;

	for (const struct seen *seen = reader->seen; seen; seen = seen->hh.next)
		count += seen->scrape == reader->scrapes && after_prefix(seen->series, start);
	return count;
}

static void add_numbered(struct host *host, uint64_t id, uint64_t parent)
{
	AUTO_FREE char *name = xprintf("c%d", (int)id);

	host_add(host, id, parent, name);
}

static void run_job(struct host *host, uint64_t id, const char *name)
{
	host_add(host, id, ROOT, name);
	host_run(host, id, 700);
	host_wait(host, id, CULPRIT_CGROUP, ROOT, 90);
	tree_remove(host->tree, id, host->now);
}

static void block(struct host *host, uint64_t victim, enum reason reason, enum culprit_kind kind,
		  uint64_t culprit, uint64_t ns)
{
	usage_add_lost(host->header.system, reason, kind, ns);
	tree_blame(host->tree, victim, reason, kind, culprit, ns);
}

/* One reply from port 80 of 10.0.0.0 plus `number`. A remote peer blocks the victim meanwhile. */
static void await_reply(struct host *host, uint64_t victim, unsigned number, uint64_t other,
			uint64_t ns)
{
	struct address address = { { [10] = 0xff, 0xff, 10, 0, number >> 8, number & 0xff }, 80 };

	if (!other)
		block(host, victim, REASON_PEER, CULPRIT_ADDRESS, 0, ns);
	tree_add_peer(host->tree, victim, &address, other,
		      &(struct peer_figures){ 1, ns, other ? 0 : ns });
}

static void serve(struct host *host, uint64_t id, uint64_t ns)
{
	uint64_t usage[MAX_WIDTH] = { [COLUMN_REPLIES] = 1, [COLUMN_REPLY_NS] = ns };

	usage_add(host->header.system, usage, COLUMN_EVENTS);
	tree_charge(host->tree, id, usage);
}

static void assert_saw_job(const struct reader *reader)
{
	assert_int_equal(growth(reader, OWN_CPU), 700);
	assert_int_equal(growth(reader, OWN_CPU "cgroup=\"/job\""), 700);
	assert_int_equal(growth(reader, "cgprofd_cgroup_cpu_seconds_total{cgroup=\"/job\""), 700);
	assert_int_equal(growth(reader, WAIT_COUNT "cgroup=\"/job\""), 1);
	assert_int_equal(growth(reader, DELAYED "cgroup=\"/job\",kind=\"cgroup\",culprit=\"/\"}"),
			 90);
}

TEST(a_job_between_two_scrapes_shows_under_its_name_and_then_goes)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	scrape(host, &ledgers, &reader, SECOND);
	run_job(host, 2, "job");
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, HOUR);
	assert_saw_job(&reader);
	for (int i = 0; i < 2; i++)
		scrape(host, &ledgers, &reader, HOUR);
	assert_int_equal(count_present(&reader, OWN_CPU), 1);
	assert_int_equal(count_present(&reader, WAIT_COUNT "cgroup=\"/job\""), 0);
}

TEST(twins_that_connect_anew_each_time_both_see_it)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER first = { .reconnects = true }, second = { .reconnects = true };

	for (int round = 0; round < 4; round++) {
		scrape(host, &ledgers, &first, RETAIN / 2);
		scrape(host, &ledgers, &second, RETAIN / 2);
		if (round == 1)
			run_job(host, 2, "job");
	}
	assert_saw_job(&first);
	assert_saw_job(&second);
}

TEST(a_run_of_scrapes_that_time_out_loses_nothing)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	scrape(host, &ledgers, &reader, SECOND);
	run_job(host, 2, "job");
	for (int i = 0; i < 20; i++) {
		snapshot_unref(view_of(host, &ledgers, &reader, RETAIN / 2));
		reconnect(&reader);
	}
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_saw_job(&reader);
}

TEST(a_crowd_of_strangers_does_not_push_out_a_regular)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER regular = { .cgroup = "/" };

	scrape(host, &ledgers, &regular, SECOND);
	scrape(host, &ledgers, &regular, SECOND);
	run_job(host, 2, "job");
	for (int n = 1; n <= 2 * MAX_SCRAPERS; n++) {
		struct reader stranger = { { n }, .cgroup = "/" }, deep = { .depth = n };

		snapshot_unref(view_of(host, &ledgers, &stranger, 1));
		snapshot_unref(view_of(host, &ledgers, &deep, 1));
	}
	assert_in_range(ledgers.count, 2, 64);
	scrape(host, &ledgers, &regular, MINUTE);
	scrape(host, &ledgers, &regular, MINUTE);
	assert_saw_job(&regular);
}

TEST(too_many_selections_in_use_are_refused_but_never_the_whole)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	struct snapshot *view;

	for (int visit = 0; visit < 2 * 64; visit++)
		snapshot_unref(
			view_of(host, &ledgers, &(struct reader){ .depth = 1 + visit / 2 }, 1));
	assert_int_equal(try_view(host, &ledgers, &(struct reader){ .depth = 99 }, 1, &view),
			 -EAGAIN);
	assert_int_equal(try_view(host, &ledgers, &(struct reader){ .cgroup = "/x" }, 1, &view),
			 -ENOENT);
	snapshot_unref(view_of(host, &ledgers, &(struct reader){}, 1));
	snapshot_unref(view_of(host, &ledgers, &(struct reader){ .depth = 99 },
			       SCRAPER_PATIENCE_NS + SECOND));
}

TEST(endless_churn_levels_off_and_loses_nothing)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	struct reader fast = { { 1 } }, slow = { { 2 } };
	uint64_t id = ROOT, sum = 0;

	snapshot_unref(view_of(host, &ledgers, &slow, SECOND));
	for (int round = 0; round < 8; round++) {
		for (int n = 0; n < MAX_REMOVED_CGROUPS / 2; n++) {
			add_numbered(host, ++id, ROOT);
			host_run(host, id, 1);
			tree_remove(host->tree, id, host->now);
		}
		snapshot_unref(view_of(host, &ledgers, &fast, RETAIN / 2 + 1));
	}
	snapshot_unref(view_of(host, &ledgers, &slow, RETAIN));
	AUTO_SNAPSHOT *view = view_of(host, &ledgers, &slow, SECOND);

	assert_int_equal(view->n_rows, 1 + MAX_REMOVED_SERIES);
	for (int i = 0; i < view->n_rows; i++)
		sum += view->rows[i].self[COLUMN_CPU_NS];
	assert_int_equal(sum, id - ROOT);
}

TEST(a_new_victim_is_ranked_at_once_with_its_present_waits_alone)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	for (uint64_t id = 2; id < 2 * RANKED_VICTIMS; id++) {
		add_numbered(host, id, ROOT);
		host_wait(host, id, CULPRIT_CGROUP, ROOT, id == 2 ? SECOND : HOUR);
	}
	scrape(host, &ledgers, &reader, 30 * DAY);
	assert_int_equal(count_present(&reader, WAIT_COUNT), RANKED_VICTIMS + 1);
	assert_int_equal(count_present(&reader, WAIT_COUNT "cgroup=\"/c2\""), 0);
	host_wait(host, 2, CULPRIT_CGROUP, 3, 5 * SECOND);
	scrape(host, &ledgers, &reader, MINUTE);
	scrape(host, &ledgers, &reader, MINUTE);
	assert_int_equal(growth(&reader, DELAYED), 5 * SECOND);
	assert_int_equal(growth_between(&reader, DELAYED "cgroup=\"/c2\"", "\"/c3\"}"), 5 * SECOND);
	assert_int_equal(growth(&reader, WAIT_SUM "cgroup=\"/c2\""), 5 * SECOND);
}

TEST(a_culprit_that_overtakes_others_moves_none_of_their_time)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	for (uint64_t id = 2; id < 12; id++) {
		add_numbered(host, id, ROOT);
		host_wait(host, 2, CULPRIT_CGROUP, id, HOUR + id);
	}
	scrape(host, &ledgers, &reader, DAY);
	host_wait(host, 2, CULPRIT_CGROUP, 3, 50);
	scrape(host, &ledgers, &reader, MINUTE);
	scrape(host, &ledgers, &reader, MINUTE);
	assert_int_equal(growth(&reader, DELAYED), 50);
	assert_int_equal(growth_between(&reader, DELAYED, "culprit=\"/c3\"}"), 50);
	for (int i = 0; i < 5; i++)
		scrape(host, &ledgers, &reader, MINUTE);
	assert_int_equal(
		count_present(&reader, DELAYED "cgroup=\"/c2\",kind=\"cgroup\",culprit=\"/c"), 0);
}

TEST(victims_and_culprits_that_keep_changing_stay_bounded_and_add_up)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = { { 1 } };
	const uint64_t last = 2 * MAX_VICTIMS;
	uint64_t waited = 0;

	for (uint64_t id = 2; id <= last; id++)
		add_numbered(host, id, ROOT);
	scrape(host, &ledgers, &reader, SECOND);
	for (uint64_t round = 0; round < 18; round++) {
		uint64_t wait_ns = UINT64_C(1) << 2 * round;

		for (uint64_t n = 0; n < RANKED_VICTIMS; n++, waited += 2 * wait_ns) {
			host_wait(host, 3 + (round * RANKED_VICTIMS + n) % (last - 2),
				  CULPRIT_CGROUP, 2, wait_ns);
			host_wait(host, 2, CULPRIT_CGROUP, 3 + round * 9 + n % 9, wait_ns);
		}
		/* It keeps all series from ending for the first half. */
		if (round == 0)
			snapshot_unref(view_of(host, &ledgers, &(struct reader){ { 2 } }, 1));
		scrape(host, &ledgers, &reader, SCRAPER_PATIENCE_NS / 9);
		assert_in_range(count_present(&reader, WAIT_COUNT), 1, MAX_VICTIMS + 1);
		assert_in_range(count_present(&reader, DELAYED "cgroup=\"/c2\""), 1,
				MAX_SHOWN_CULPRITS + 1);
	}
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(growth(&reader, DELAYED), waited);
	assert_int_equal(growth(&reader, WAIT_SUM), waited);
}

TEST(only_a_cgroup_that_was_blocked_has_series_and_they_show_its_first_block)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	for (uint64_t id = 2; id < 5; id++) {
		add_numbered(host, id, ROOT);
		host_run(host, id, SECOND);
	}
	for (int i = 0; i < 3; i++)
		scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(count_present(&reader, BLOCKED), 0);
	assert_int_equal(count_present(&reader, "cgprofd_cgroup_repl"), 0);
	assert_int_equal(count_present(&reader, "cgprofd_cgroup_stolen"), 0);
	block(host, 2, REASON_LOCK, CULPRIT_CGROUP, 3, 70);
	serve(host, 3, 9);
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(count_present(&reader, BLOCKED), 2);
	assert_int_equal(growth(&reader, BLOCKED "cgroup=\"/c2\",reason=\"lock\"}"), 70);
	assert_int_equal(growth(&reader, BLOCKED "cgroup=\"/\",reason=\"lock\"}"), 70);
	assert_int_equal(count_present(&reader, "cgprofd_cgroup_own_repl"), 2);
	assert_int_equal(growth(&reader, "cgprofd_cgroup_own_reply_seconds_total{cgroup=\"/c3\""),
			 9);
}

TEST(each_culprit_is_in_the_family_of_its_reason)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	for (uint64_t id = 2; id < 5; id++)
		add_numbered(host, id, ROOT);
	scrape(host, &ledgers, &reader, SECOND);
	host_wait(host, 4, CULPRIT_STOLEN, 0, 1);
	block(host, 2, REASON_DISK, CULPRIT_CGROUP, 3, 20);
	block(host, 2, REASON_IO_MAX, CULPRIT_CGROUP, 3, 300);
	block(host, 2, REASON_STOPPED, CULPRIT_FREEZER, 0, 4000);
	await_reply(host, 2, 7, 0, 50000);
	await_reply(host, 2, 8, 3, 6);
	await_reply(host, 2, 9, 3, 6);
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(count_present(&reader, DELAYED), 1);
	assert_int_equal(count_present(&reader, WAIT_COUNT "cgroup=\"/c2\""), 0);
	assert_int_equal(growth(&reader, DELAYED "cgroup=\"/c4\",kind=\"stolen\"}"), 1);
	assert_int_equal(count_present(&reader, BLOCKED_BY), 4);
	assert_int_equal(
		growth_between(&reader, BLOCKED_BY, "\"disk\",kind=\"cgroup\",culprit=\"/c3\"}"),
		20);
	assert_int_equal(
		growth_between(&reader, BLOCKED_BY,
			       "\"disk\",kind=\"limit\",limit=\"io.max\",culprit=\"/c3\"}"),
		300);
	assert_int_equal(growth_between(&reader, BLOCKED_BY, "\"stopped\",kind=\"freezer\"}"),
			 4000);
	assert_int_equal(growth_between(&reader, BLOCKED_BY,
					"\"peer\",kind=\"address\",address=\"10.0.0.7:80\"}"),
			 50000);
	assert_int_equal(count_present(&reader, PEER_REPLIES), 2);
	assert_int_equal(growth_between(&reader, PEER_REPLIES, "kind=\"cgroup\",peer=\"/c3\"}"), 2);
	assert_int_equal(growth_between(&reader, PEER_TIME, "address=\"10.0.0.7:80\"}"), 50000);
}

TEST(one_grower_has_a_series_for_each_kind_of_shortage)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	for (uint64_t id = 2; id < 5; id++)
		add_numbered(host, id, ROOT);
	scrape(host, &ledgers, &reader, SECOND);
	block(host, 2, REASON_MEMORY, CULPRIT_CGROUP, 3, 20);
	block(host, 2, REASON_GROWTH_AT_MAX, CULPRIT_CGROUP, 3, 300);
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(
		growth_between(&reader, BLOCKED_BY,
			       "\"memory\",kind=\"cgroup\",shortage=\"host\",culprit=\"/c3\"}"),
		20);
	assert_int_equal(
		growth_between(
			&reader, BLOCKED_BY,
			"\"memory\",kind=\"cgroup\",shortage=\"memory.max\",culprit=\"/c3\"}"),
		300);
}

TEST(many_addresses_stay_bounded_and_a_restricted_scraper_sees_only_their_sum)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER full = { { 1 } }, restricted = { { 2 }, .restricted = true };
	uint64_t waited = 0;

	add_numbered(host, 2, ROOT);
	for (unsigned round = 0; round < 52; round++) {
		scrape(host, &ledgers, &full, SECOND);
		scrape(host, &ledgers, &restricted, SECOND);
		assert_in_range(count_present(&full, PEER_REPLIES), 0, MAX_SHOWN_CULPRITS + 2);
		assert_in_range(count_present(&full, BLOCKED_BY), 0, MAX_SHOWN_CULPRITS + 2);
		for (unsigned n = 1000 * round; n < 1000 * (round + 1) && n < 50000; n++) {
			await_reply(host, 2, n, 0, 1 + n * n);
			waited += 1 + n * n;
		}
	}
	assert_int_not_equal(growth_between(&full, PEER_TIME, ":80\"}"), 0);
	for (const struct seen *seen = restricted.seen; seen; seen = seen->hh.next)
		assert_lacks(seen->series, "10.0.");
	for (int i = 0; i < 2; i++) {
		assert_int_equal(growth(i ? &full : &restricted, PEER_REPLIES), 50000);
		assert_int_equal(growth(i ? &full : &restricted, PEER_TIME), waited);
		assert_int_equal(growth(i ? &full : &restricted, BLOCKED_BY), waited);
	}
}

TEST(an_unknown_estimate_has_no_sample_and_its_first_figure_is_growth)
{
	const char *series = "cgprofd_cgroup_own_estimated_events_total{cgroup=\"/c2\"";
	AUTO_HOST *host = host_new(HARDWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	add_numbered(host, 2, ROOT);
	host->mode = SCALING_STARVED;
	host_run(host, 2, 100);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(count_present(&reader, series), 0);
	assert_int_equal(count_present(&reader, "cgprofd_system_estimated_events_total"), 0);
	host->mode = SCALING_EXACT;
	host_run(host, 2, 10);
	scrape(host, &ledgers, &reader, SECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(growth_between(&reader, series, "\"cycles\"}"), 30);
	assert_int_equal(growth(&reader, "cgprofd_system_estimated_events_total{event=\"cycles\""),
			 30);
}

/* A random tree, whose paths come back often, under scrapers of every kind. */
struct world {
	struct host *host;
	ledger_list ledgers;
	struct node {
		uint64_t parent, cpu_ns;
		char *path;
		bool alive;
	} nodes[ROOT + 1 + STEPS];
	uint64_t count, waits, replies, reply_ns;
	struct visitor {
		struct reader reader;
		uint64_t period_ns, due;
		bool unlucky, lost_last; /* its replies time out now and then */
	} visitors[6];
};

static uint64_t live_id(const struct world *world)
{
	for (;;) {
		uint64_t id = ROOT + random_below(world->count - ROOT);

		if (world->nodes[id].alive)
			return id;
	}
}

static void create(struct world *world)
{
	uint64_t parent = live_id(world);
	const char name[] = { "abc"[random_below(3)], '\0' };
	AUTO_FREE char *path =
		xprintf("%s/%s", parent == ROOT ? "" : world->nodes[parent].path, name);

	for (uint64_t id = ROOT; id < world->count; id++)
		if (world->nodes[id].alive && streq(world->nodes[id].path, path))
			return;
	host_add(world->host, world->count, parent, name);
	world->nodes[world->count++] = (struct node){ parent, 0, TAKE(path), true };
}

static void remove_subtree(struct world *world, uint64_t id)
{
	for (uint64_t child = id + 1; child < world->count; child++)
		if (world->nodes[child].alive && world->nodes[child].parent == id)
			remove_subtree(world, child);
	world->nodes[id].alive = id == ROOT;
	tree_remove(world->host->tree, id, world->host->now);
}

static void visit_next(struct world *world)
{
	struct visitor *next = world->visitors;
	uint64_t after_ns;

	for (size_t i = 1; i < LENGTH(world->visitors); i++)
		if (world->visitors[i].due < next->due)
			next = &world->visitors[i];
	after_ns = next->due - MIN(next->due, world->host->now);
	next->due += next->period_ns;
	next->lost_last = next->unlucky && !next->lost_last && !random_below(3);
	if (next->lost_last) {
		snapshot_unref(view_of(world->host, &world->ledgers, &next->reader, after_ns));
		reconnect(&next->reader);
	} else {
		scrape(world->host, &world->ledgers, &next->reader, after_ns);
	}
}

static void step(struct world *world)
{
	uint64_t dice = random_below(100), ns = 1 + random_below(MILLISECOND), id = live_id(world);

	if (dice < 22) {
		create(world);
	} else if (dice < 30) {
		remove_subtree(world, id);
	} else if (dice < 40) {
		block(world->host, id, REASON_DISK + random_below(N_REASONS - REASON_DISK),
		      random_below(3) ? CULPRIT_CGROUP : CULPRIT_UNKNOWN, live_id(world), ns);
	} else if (dice < 48) {
		uint64_t other = random_below(2) ? live_id(world) : 0;

		await_reply(world->host, id, random_below(40), other, ns);
		serve(world->host, live_id(world), ns);
		world->replies++;
		world->reply_ns += ns;
	} else if (dice < 67) {
		host_run(world->host, id, ns);
		world->nodes[id].cpu_ns += ns;
	} else if (dice < 87) {
		host_wait(world->host, id,
			  random_below(2) ? CULPRIT_CGROUP : random_below(CULPRIT_KINDS),
			  live_id(world), ns);
		world->waits++;
	} else if (dice < 88) {
		snapshot_unref(view_of(world->host, &world->ledgers,
				       &(struct reader){ { 100 + random_below(3) } }, 0));
	} else {
		visit_next(world);
		world->host->mode = random_below(SCALING_STARVED + 1);
	}
}

static void assert_sums_seen(const struct world *world, const struct reader *reader)
{
	const struct snapshot_header *header = &world->host->header;
	const uint64_t *used = header->system;
	uint64_t blocked_ns = 0;

	assert_int_equal(growth(reader, OWN_CPU), used[COLUMN_CPU_NS]);
	assert_int_equal(growth(reader, "cgprofd_cgroup_own_wait_seconds_total"),
			 used[COLUMN_WAIT_NS]);
	assert_int_equal(growth(reader, "cgprofd_cgroup_switches_total{cgroup=\"/\""),
			 used[COLUMN_SWITCHES]);
	assert_int_equal(growth(reader, DELAYED), used[COLUMN_WAIT_NS]);
	assert_int_equal(growth_between(reader, DELAYED, "kind=\"throttled\"}"),
			 used[COLUMN_THROTTLED_NS]);
	assert_int_equal(growth(reader, WAIT_SUM), used[COLUMN_WAIT_NS]);
	assert_int_equal(growth(reader, WAIT_COUNT), world->waits);
	assert_int_equal(
		growth_between(reader, "cgprofd_cgroup_own_wait_dur", "le=\"0.001048576\"}"),
		world->waits);
	assert_int_equal(growth(reader, PEER_REPLIES), world->replies);
	assert_int_equal(growth(reader, PEER_TIME), world->reply_ns);
	assert_int_equal(growth(reader, "cgprofd_cgroup_own_replies_total"), world->replies);
	for (enum reason reason = REASON_DISK; reason <= REASON_OTHER; reason++) {
		AUTO_FREE char *series =
			xprintf(BLOCKED "cgroup=\"/\",reason=\"%s\"}", reason_table[reason].name);

		assert_int_equal(growth(reader, series), used[reason_table[reason].column]);
		blocked_ns += used[reason_table[reason].column];
	}
	assert_int_equal(growth(reader, BLOCKED_BY), blocked_ns);
	for (int i = 0; i < header->schema.n_events; i++) {
		const struct event_info *event = &header->schema.events[i];
		AUTO_FREE char *label = xprintf("event=\"%s\"}", event->name);

		assert_int_equal(growth_between(reader, "cgprofd_cgroup_own_events_total", label),
				 used[event->column]);
		if (event->group != NO_GROUP)
			assert_int_equal(growth_between(reader, "cgprofd_cgroup_own_estim", label),
					 used[event->column + EVENT_ESTIMATE]);
	}
}

static void assert_names_seen(const struct world *world, const struct reader *reader)
{
	for (uint64_t id = ROOT; id < world->count; id++) {
		const char *path = world->nodes[id].path;
		AUTO_FREE char *own = xprintf(OWN_CPU "cgroup=\"%s\"", path);
		AUTO_FREE char *total =
			xprintf("cgprofd_cgroup_cpu_seconds_total{cgroup=\"%s\"", path);
		uint64_t own_ns = 0, total_ns = 0;

		for (const struct node *node = world->nodes + ROOT;
		     node < world->nodes + world->count; node++) {
			own_ns += streq(node->path, path) ? node->cpu_ns : 0;
			total_ns += path_is_within(node->path, path) ? node->cpu_ns : 0;
		}
		assert_int_equal(growth(reader, own), own_ns);
		assert_int_equal(growth(reader, total), total_ns);
	}
}

static void run_world(int seed)
{
	static const char *const excluded[] = { "c" };
	static const struct series_policy hiding = { 2, excluded, LENGTH(excluded) };
	const uint64_t retain_ns[] = { 5 * MINUTE, 0, RETAIN };
	struct host_options options = { retain_ns[seed % 3], .policy = seed & 2 ? &hiding : NULL };
	AUTO_HOST *host = host_new(seed & 1 ? HARDWARE : SOFTWARE, &options);
	struct world world = { host, .nodes[ROOT] = { .path = xstrdup("/"), .alive = true },
			       .count = ROOT + 1,
			       .visitors = { { { { 1 } } },
					     { { { 1 } } },
					     { { { 2 }, .reconnects = true, .restricted = true } },
					     { { { 3 } }, .unlucky = true },
					     { { { 4 }, .depth = 1 } },
					     { { { 4 }, .cgroup = "/" } } } };

	random_seed(seed);
	for (size_t i = 0; i < LENGTH(world.visitors); i++) {
		world.visitors[i].period_ns = (15 + random_below(135)) * SECOND;
		scrape(host, &world.ledgers, &world.visitors[i].reader, 0);
	}
	for (int i = 0; i < STEPS; i++)
		step(&world);
	for (size_t i = 0; i < LENGTH(world.visitors); i++) {
		struct reader *reader = &world.visitors[i].reader;

		for (int round = 0; round < 3; round++)
			scrape(host, &world.ledgers, reader, 0);
		assert_sums_seen(&world, reader);
		if (options.retain_ns == 5 * MINUTE && !options.policy && !reader->depth)
			assert_names_seen(&world, reader);
		reader_release(reader);
	}
	for (uint64_t id = ROOT; id < world.count; id++)
		free(world.nodes[id].path);
	ledgers_release(&world.ledgers);
}

TEST(every_scraper_sees_all_that_was_used_once)
{
	for (int seed = 0; seed < SEEDS; seed++)
		run_world(seed);
}

static void give_memory(struct host *host, uint64_t id, uint64_t refaults)
{
	struct readings now = {};

	readings_set(&now, COLUMN_MEMORY_BYTES, 4096);
	readings_set(&now, COLUMN_REFAULTS, refaults);
	tree_set_readings(host->tree, id, MEMORY_COLUMNS, &now);
}

TEST(a_sum_from_the_kernel_is_whole_and_never_falls_as_a_path_is_used_again)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	tree_end_walk(host->tree, 0);
	scrape(host, &ledgers, &reader, SECOND);
	for (uint64_t id = 2; id < 8; id++) {
		host_add(host, id, ROOT, "job");
		give_memory(host, id, 100);
		scrape(host, &ledgers, &reader, SECOND);
		give_memory(host, id, 110);
		tree_remove(host->tree, id, host->now);
		for (uint64_t n = 0; n < id; n++)
			scrape(host, &ledgers, &reader, RETAIN / 4);
		assert_int_equal(count_present(&reader, "cgprofd_cgroup_memory_bytes"), 0);
	}
	assert_int_equal(growth(&reader, "cgprofd_cgroup_memory_refaults"), 6 * 110);
}

TEST(a_cgroup_that_departs_between_two_scrapes_leaves_no_level)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_LEDGERS ledgers = {};
	AUTO_READER reader = {};

	host_add(host, 2, ROOT, "job");
	give_memory(host, 2, 0);
	scrape(host, &ledgers, &reader, SECOND);
	host_run(host, 2, MILLISECOND);
	scrape(host, &ledgers, &reader, SECOND);
	assert_int_equal(count_present(&reader, "cgprofd_cgroup_memory_bytes"), 1);
	tree_remove(host->tree, 2, host->now);
	scrape(host, &ledgers, &reader, 2 * RETAIN);
	assert_int_equal(count_present(&reader, "cgprofd_cgroup_memory_bytes"), 0);
}
