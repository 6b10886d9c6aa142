/* The counters of marks, as a scraper gets them. */
#include "counts/ledgers.h"
#include "host.h"
#include "made_marks.h"

#define OWN "cgprofd_cgroup_own_marks_total{cgroup=\""
#define CRASHES "\",kind=\"fatal_signal\"} "

struct scene {
	struct host *host;
	ledger_list ledgers;
	mark_list all;
};

static void scene_release(struct scene *scene)
{
	ledgers_release(&scene->ledgers);
	mark_list_release(&scene->all);
	host_free(scene->host);
}
DEFINE_CLEANUP_IN_PLACE(struct scene, scene_release)

static struct scene scene_make(void)
{
	struct scene scene = { host_new(SOFTWARE, NULL) };

	host_add(scene.host, 2, ROOT, "pod");
	host_add(scene.host, 3, 2, "a\"pi");
	return scene;
}

static void crash(struct scene *scene, const char *cgroup)
{
	AUTO_MARKS one = {};

	add_crash(&one, SECOND, cgroup, "worker");
	ledgers_add_mark(&scene->ledgers, one.items);
	marks_add(&scene->all, one.items);
}

/* The lines about marks. */
static void assert_scrape(struct scene *scene, uint64_t scraper, int depth, const char *expected)
{
	AUTO_SNAPSHOT *snapshot = host_snapshot(scene->host, SECOND), *view = NULL;
	AUTO(series_capture_unref)
	struct series_capture *capture = series_capture(scene->host->series);
	const struct ledger_request request = {
		{ scraper, scraper }, NULL, depth, scene->all, 1U << MARK_FATAL_SIGNAL
	};
	AUTO_BUFFER struct buffer lines = {};
	const struct ledger *ledger;
	AUTO_FREE char *text = NULL;
	struct error error;
	uint64_t had;

	assert_int_equal(ledgers_scrape(&scene->ledgers, NULL, snapshot, capture, &request, &ledger,
					&had, &error),
			 0);
	view = ledger_view(ledger, had, true, NULL);
	text = written(prometheus_write, view);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line != '#' && strstr(line, "marks_total"))
			buffer_printf(&lines, "%s\n", line);
	assert_string_equal(buffer_text(&lines), expected);
}

#define HOST(count) "cgprofd_marks_total{kind=\"fatal_signal\"} " #count "\n"
#define API(count) OWN "/pod/a\\\"pi" CRASHES #count "\n"
#define POD(count) OWN "/pod" CRASHES #count "\n"

TEST(each_scraper_sees_a_first_mark_as_growth)
{
	AUTO(scene_release) struct scene scene = scene_make();

	assert_scrape(&scene, 1, ANY_DEPTH, HOST(0));
	assert_scrape(&scene, 2, ANY_DEPTH, HOST(0));
	crash(&scene, "/pod/a\"pi");
	assert_scrape(&scene, 1, ANY_DEPTH, HOST(1) API(0));
	assert_scrape(&scene, 1, ANY_DEPTH, HOST(1) API(1));
	assert_scrape(&scene, 2, ANY_DEPTH, HOST(1) API(0));
	crash(&scene, "/pod/a\"pi");
	assert_scrape(&scene, 2, ANY_DEPTH, HOST(2) API(2));
}

TEST(a_cgroup_without_series_counts_in_its_nearest_ancestor)
{
	AUTO(scene_release) struct scene scene = scene_make();

	crash(&scene, "/pod/a\"pi");
	crash(&scene, "/pod/a\"pi-gone/below");
	assert_scrape(&scene, 1, ANY_DEPTH, HOST(2) POD(1) API(1));
	assert_scrape(&scene, 1, 1, HOST(2) POD(2));
}

TEST(the_series_of_a_removed_cgroup_waits_for_its_scraper)
{
	AUTO(scene_release) struct scene scene = scene_make();

	assert_scrape(&scene, 1, ANY_DEPTH, HOST(0));
	crash(&scene, "/pod/a\"pi");
	tree_remove(scene.host->tree, 3, scene.host->now);
	snapshot_unref(host_snapshot(scene.host, 2 * RETAIN));
	assert_scrape(&scene, 1, ANY_DEPTH, HOST(1) API(0));
	assert_scrape(&scene, 1, ANY_DEPTH, HOST(1) API(1));
}
