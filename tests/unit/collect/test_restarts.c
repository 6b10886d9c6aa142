#include <signal.h>
#include <sys/wait.h>

#include "collect/restarts.h"
#include "unit.h"

#define ID(digit) digit "123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "/kubepods/pod01234567-89ab-cdef-0123-456789abcdef/"
#define UNIT "/system.slice/api.service"
#define FAILED W_EXITCODE(1, 0)
#define LONG_AGO (-3600)

struct host {
	struct restarts restarts;
	mark_list marks;
};

static void host_release(struct host *host)
{
	restarts_release(&host->restarts);
	mark_list_release(&host->marks);
}
DEFINE_CLEANUP_IN_PLACE(struct host, host_release)

static uint64_t at(double seconds)
{
	return (uint64_t)((seconds + 86400) * SECOND);
}

static void begin(struct host *host, struct path *cgroup, uint64_t id, double time)
{
	struct mark_record record = { id, at(time), .kind = RECORD_POPULATED };

	restarts_settle(&host->restarts, at(time), &host->marks);
	restarts_note_start(&host->restarts, cgroup, &record, at(time));
}

static struct mark_record end_record(uint64_t id, double from, double to, int status)
{
	return (struct mark_record){ id,
				     at(to),
				     .kind = RECORD_EMPTIED,
				     .pid = 100 + id,
				     .process = "main",
				     .end = { at(from), status } };
}

static void run(struct host *host, struct path *cgroup, uint64_t id, double from, double to,
		int status)
{
	struct mark_record record = end_record(id, from, to, status);

	begin(host, cgroup, id, from);
	restarts_settle(&host->restarts, at(to), &host->marks);
	restarts_note_end(&host->restarts, cgroup, &record, &host->marks);
}

static size_t count_at(struct host *host, double time)
{
	restarts_settle(&host->restarts, at(time), &host->marks);
	return host->marks.count;
}

static struct path *container(const char *text, const char *name, const char *image)
{
	const char *labels[LABEL_COUNT] = { [LABEL_CONTAINER] = name, [LABEL_IMAGE] = image };
	struct path *path = path_new(text);

	if (path->pod_end) {
		labels[LABEL_NAMESPACE] = "shop";
		labels[LABEL_POD] = "cart-0";
	}
	path_amend(path, labels);
	return path;
}

TEST(what_follows_a_run)
{
	static const struct {
		const char *path;
		double length, pause;
		int status;
		bool same_cgroup, is_restart;
	} cases[] = {
		{ UNIT, 3600, 0.1, 0, false, true },
		{ UNIT, 3600, 29, 0, false, true },
		{ UNIT, 3600, 31, SIGSEGV, false, false },
		{ UNIT, 0.05, 5, FAILED, false, true },
		{ UNIT, 0.05, 5, SIGTERM, false, true },
		/* Timers. */
		{ UNIT, 0.05, 5, 0, false, false },
		{ UNIT, 50, 10, 0, false, false },
		{ UNIT, 0.05, 60, FAILED, false, false },
		/* A unit's next command. */
		{ UNIT, 3600, 0.01, 0, true, false },
		{ UNIT, 0.05, 0.01, FAILED, true, false },
		{ UNIT, 3600, 0.01, SIGTERM, true, false },
		{ UNIT, 3600, 0.1, SIGSEGV | WCOREFLAG, true, true },
		{ "/runit/api", 3600, 1, 0, true, true },
		{ "/system.slice/docker-" ID("0") ".scope", 3600, 1, 0, false, true },
		{ "/system.slice", 3600, 1, SIGKILL, true, false },
		{ "/user.slice/session-4.scope", 3600, 1, SIGKILL, false, false },
		{ "/user.slice/user@1000.service", 3600, 1, 0, false, false },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO(path_unref) struct path *cgroup = path_new(cases[i].path);
		AUTO(host_release) struct host host = {};

		run(&host, cgroup, 1, -cases[i].length, 0, cases[i].status);
		begin(&host, cgroup, cases[i].same_cgroup ? 1 : 2, cases[i].pause);
		/* With the case's number, for a failure to show. */
		assert_int_equal(i << 4 | count_at(&host, 1000), i << 4 | cases[i].is_restart);
		assert_null(host.restarts.runs);
	}
}

TEST(a_units_short_commands_do_not_count)
{
	AUTO(path_unref) struct path *unit = path_new(UNIT);
	AUTO(host_release) struct host host = {};

	run(&host, unit, 1, LONG_AGO, 0, SIGSEGV);
	run(&host, unit, 1, 0.01, 0.02, 0);
	run(&host, unit, 2, 2, 2.01, 0);
	assert_int_equal(count_at(&host, 2.02), 0);
	begin(&host, unit, 2, 2.25);
	assert_int_equal(count_at(&host, 10), 1);
	assert_int_equal(host.marks.items[0].first_ns, at(2.25));
	assert_int_equal(host.marks.items[0].pid, 101);
	assert_int_equal(host.marks.items[0].signal, SIGSEGV);
}

TEST(each_turn_of_a_crash_loop_counts_once)
{
	AUTO(path_unref) struct path *unit = path_new(UNIT);
	AUTO(host_release) struct host host = {};

	for (int i = 0; i < 10; i++)
		run(&host, unit, i + 1, 5 * i, 5 * i + (i % 2 ? 3 : 0.1), FAILED);
	assert_int_equal(count_at(&host, 1000), 9);
}

TEST(a_cgroup_that_was_emptied_by_a_move_has_not_ended)
{
	AUTO(path_unref) struct path *cgroup = path_new("/parked");
	AUTO(host_release) struct host host = {};

	restarts_note_end(&host.restarts, cgroup,
			  &(struct mark_record){ 1, at(0), .kind = RECORD_EMPTIED }, &host.marks);
	begin(&host, cgroup, 1, 0.1);
	assert_int_equal(count_at(&host, 10), 0);
}

TEST(a_service_gets_the_only_mark_of_its_subtree)
{
	static const char *const paths[] = { "/apps/api.service/main", "/apps/api.service",
					     "/apps" };
	AUTO(host_release) struct host host = {};

	for (size_t i = 0; i < LENGTH(paths); i++) {
		AUTO(path_unref) struct path *cgroup = path_new(paths[i]);
		struct mark_record record = end_record(i, LONG_AGO, 0, SIGKILL);

		record.end.below = i > 0;
		restarts_note_end(&host.restarts, cgroup, &record, &host.marks);
	}
	for (size_t i = 0; i < LENGTH(paths); i++) {
		AUTO(path_unref) struct path *cgroup = path_new(paths[i]);

		begin(&host, cgroup, 10 + i, 1);
	}
	assert_int_equal(count_at(&host, 10), 1);
	assert_string_equal(host.marks.items[0].cgroup->text, paths[1]);
}

TEST(a_pods_container_comes_back_by_its_name_and_with_its_image)
{
	AUTO(path_unref) struct path *old = container(POD ID("0"), "web", "web:1");
	AUTO(path_unref) struct path *other = container(POD ID("1"), "proxy", "proxy:1");
	AUTO(path_unref) struct path *new = container(POD ID("2"), "web", "web:2");
	AUTO(host_release) struct host host = {};

	run(&host, old, 1, 0, 0.1, 0);
	begin(&host, other, 2, 1);
	begin(&host, new, 3, 300);
	assert_int_equal(count_at(&host, 310), 2);
	assert_int_equal(host.marks.items[0].kind, MARK_RESTART);
	assert_ptr_equal(host.marks.items[0].cgroup, new);
	assert_int_equal(host.marks.items[1].kind, MARK_NEW_PROGRAM);
	assert_string_equal(host.marks.items[1].before, "web:1");
	assert_string_equal(host.marks.items[1].after, "web:2");
}

TEST(the_table_is_bounded_and_counts_what_it_forgets)
{
	AUTO(host_release) struct host host = {};

	for (int i = 0; i < MAX_ENDED_RUNS + 5; i++) {
		AUTO_FREE char *text = xprintf("/jobs/%d", i);
		AUTO(path_unref) struct path *cgroup = path_new(text);
		struct mark_record record = end_record(i, LONG_AGO, 0, 0);

		restarts_note_end(&host.restarts, cgroup, &record, &host.marks);
	}
	assert_int_equal(host.restarts.forgotten, 5);
}
