#include "host.h"

static const struct series_policy one_level = { .depth = 1 };

/* /a, /a/b, /a/b/c and /ab, which have run for 1, 20, 300 and 4000 ns. */
static struct host *small_host(void)
{
	struct host *host =
		host_new(SOFTWARE, &(struct host_options){ RETAIN, .policy = &one_level });

	host_add(host, 2, ROOT, "a");
	host_add(host, 3, 2, "b");
	host_add(host, 4, 3, "c");
	host_add(host, 5, ROOT, "ab");
	host_run(host, 2, 1);
	host_run(host, 3, 20);
	host_run(host, 4, 300);
	host_run(host, 5, 4000);
	return host;
}

TEST(a_window_holds_only_what_happened_in_it)
{
	AUTO_HOST *host = small_host();

	tree_remove(host->tree, 5, 0);
	host_wait(host, 3, CULPRIT_IDLE, 0, 500);
	AUTO_SNAPSHOT *before = host_snapshot(host, SECOND);
	host_add(host, 6, ROOT, "new");
	host_run(host, 6, 7);
	host_run(host, 3, 80);
	host_wait(host, 3, CULPRIT_CGROUP, 6, 9);
	AUTO_SNAPSHOT *after = host_snapshot(host, 2 * SECOND),
		      *window = view_window(before, after, 0);

	assert_sums(window);
	assert_int_equal(window->header.elapsed_ns, 2 * SECOND);
	assert_int_equal(window->header.system[COLUMN_CPU_NS], 87);
	assert_int_equal(row_at(window, "/a")->total[COLUMN_CPU_NS], 80);
	assert_int_equal(row_at(window, "/a/b")->waits->total_ns[REASON_CPU], 9);
	assert_int_equal(row_at(window, "/new")->self[COLUMN_CPU_NS], 7);
	assert_null(row_find(window, "/ab"));
	assert_true(window->header.window);
	assert_false(after->header.window);
}

TEST(a_cgroup_that_departs_in_a_window_brings_only_its_share)
{
	AUTO_HOST *host = small_host();
	AUTO_SNAPSHOT *before = host_snapshot(host, SECOND);

	host_run(host, 4, 5);
	tree_remove(host->tree, 4, host->now);
	AUTO_SNAPSHOT *after = host_snapshot(host, RETAIN), *window = view_window(before, after, 0);

	assert_sums(window);
	assert_int_equal(row_at(after, "/a/b")->departed[COLUMN_CPU_NS], 305);
	assert_int_equal(row_at(window, "/a/b")->departed[COLUMN_CPU_NS], 5);
}

TEST(hidden_rows_count_in_their_parent_before_and_after_they_depart)
{
	AUTO_HOST *host = small_host();

	for (uint64_t id = 4; id >= 3; id--) {
		tree_remove(host->tree, id, host->now);
		for (int round = 0; round < 2; round++) {
			AUTO_SNAPSHOT *snapshot = host_snapshot(host, RETAIN / 2);
			AUTO_SNAPSHOT *series = host_series(host, snapshot);

			assert_int_equal(series->n_rows, 3);
			assert_int_equal(row_at(series, "/a")->self[COLUMN_CPU_NS], 321);
			assert_int_equal(row_at(series, "/a")->total[COLUMN_CPU_NS], 321);
		}
	}
}

TEST(depth_counts_from_the_selected_cgroup)
{
	AUTO_HOST *host = small_host();
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, SECOND);
	AUTO(selector_free) struct selector *selector = selector_new("a", NULL);
	struct error error;

	assert_int_equal(view_resolve(snapshot, selector, &error), 0);
	AUTO_SNAPSHOT *all = view_select(snapshot, selector, ANY_DEPTH, false);
	AUTO_SNAPSHOT *cut = view_select(snapshot, selector, 1, false);
	AUTO_SNAPSHOT *absorbed = view_select(snapshot, NULL, 1, true);

	assert_int_equal(all->n_rows, 3);
	assert_true(all->header.filtered);
	assert_int_equal(cut->n_rows, 2);
	assert_int_equal(row_at(cut, "/a/b")->self[COLUMN_CPU_NS], 20);
	assert_int_equal(row_at(cut, "/a/b")->total[COLUMN_CPU_NS], 320);
	assert_int_equal(row_at(absorbed, "/a")->self[COLUMN_CPU_NS], 321);
	assert_sums(absorbed);
}

static uint64_t blamed_on(const struct waits *waits, const char *path)
{
	struct culprit ranked[MAX_RANKED];

	for (int i = waits_rank(waits, REASON_CPU, ranked); i--;)
		if (ranked[i].path && streq(ranked[i].path->text, path))
			return ranked[i].wait_ns;
	return 0;
}

TEST(a_parent_knows_who_delayed_its_descendants_even_the_departed)
{
	AUTO_HOST *host = small_host();

	host_wait(host, 3, CULPRIT_CGROUP, 5, 7);
	host_wait(host, 4, CULPRIT_CGROUP, 5, 100);
	AUTO_SNAPSHOT *before = host_snapshot(host, SECOND);
	host_wait(host, 4, CULPRIT_CGROUP, ROOT, 20);
	tree_remove(host->tree, 4, host->now);
	AUTO_SNAPSHOT *after = host_snapshot(host, RETAIN), *window = view_window(before, after, 0);
	AUTO_SNAPSHOT *ever = view_total_waits(after), *lately = view_total_waits(window);
	AUTO_SNAPSHOT *absorbed = view_select(ever, NULL, 1, true);

	assert_null(row_find(after, "/a/b/c"));
	assert_int_equal(blamed_on(row_at(ever, "/a")->total_waits, "/ab"), 107);
	assert_int_equal(blamed_on(row_at(absorbed, "/a")->waits, "/ab"), 107);
	assert_int_equal(blamed_on(row_at(lately, "/a")->total_waits, "/ab"), 0);
	assert_int_equal(blamed_on(row_at(lately, "/a")->total_waits, "/"), 20);
}

TEST(a_removed_cgroup_lingers_from_its_removal)
{
	AUTO_HOST *host = small_host();

	tree_remove(host->tree, 5, SECOND);
	AUTO_SNAPSHOT *before = host_snapshot(host, 3 * SECOND);
	tree_remove(host->tree, 4, host->now);
	AUTO_SNAPSHOT *after = host_snapshot(host, SECOND), *none = view_window(before, after, 0);
	AUTO_SNAPSHOT *brief = view_window(before, after, 2 * SECOND - 1);
	AUTO_SNAPSHOT *enough = view_window(before, after, 2 * SECOND + 1);

	assert_true(row_at(none, "/a/b/c")->removed);
	assert_null(row_find(brief, "/ab"));
	assert_int_equal(row_at(enough, "/ab")->total[COLUMN_CPU_NS], 0);
	assert_sums(enough);
}

TEST(a_window_by_path_spans_ids_and_survives_a_fall)
{
	AUTO_HOST *host = small_host();
	AUTO_SNAPSHOT *before = host_snapshot(host, SECOND);

	host_run(host, 5, 2);
	tree_remove(host->tree, 5, host->now);
	host_add(host, 6, ROOT, "ab");
	host_run(host, 6, 7);
	AUTO_SNAPSHOT *after = host_snapshot(host, RETAIN), *series = host_series(host, after);
	AUTO_SNAPSHOT *continued = view_window_by_path(before, series);
	AUTO_SNAPSHOT *restarted = view_window_by_path(before, after);

	assert_int_equal(row_at(continued, "/ab")->total[COLUMN_CPU_NS], 9);
	assert_int_equal(row_at(restarted, "/ab")->total[COLUMN_CPU_NS], 7);
}

TEST(a_quota_counts_only_the_periods_of_the_time_that_is_covered)
{
	AUTO_HOST *host = small_host();

	tree_set_readings(host->tree, 2, ALL_READINGS, MADE_QUOTA(10, 100, 9000, 800, 70000));
	tree_set_readings(host->tree, 2, ALL_READINGS, MADE_QUOTA(10, 100, 9010, 804, 70100));
	AUTO_SNAPSHOT *before = host_snapshot(host, SECOND);
	tree_set_readings(host->tree, 2, ALL_READINGS, MADE_QUOTA(20, 100, 9030, 805, 70150));
	AUTO_SNAPSHOT *after = host_snapshot(host, SECOND), *window = view_window(before, after, 0);

	assert_true(readings_equal(row_at(after, "/a")->readings, MADE_QUOTA(20, 100, 30, 5, 150)));
	assert_true(readings_equal(row_at(window, "/a")->readings, MADE_QUOTA(20, 100, 20, 1, 50)));
}

TEST(a_quota_stays_with_its_own_cgroup_until_it_is_lifted)
{
	AUTO_HOST *host = small_host();

	tree_set_readings(host->tree, 2, ALL_READINGS, MADE_QUOTA(10, 100, 9000, 800, 70000));
	AUTO_SNAPSHOT *limited = host_snapshot(host, SECOND);
	tree_set_readings(host->tree, 2, ALL_READINGS, &(struct readings){});
	AUTO_SNAPSHOT *lifted = host_snapshot(host, SECOND);
	AUTO_FREE char *json = written(json_write, lifted);

	assert_true(readings_quota(row_at(limited, "/a")->readings) == 0.1);
	assert_null(row_at(limited, "/")->readings);
	assert_null(row_at(limited, "/a/b")->readings);
	assert_lacks(json, "cpu_max");
}
