/* Whom a loss is put down to, given its culprits. */
#include "analysis/explain/chains/culprits.h"
#include "unit.h"

/* The victim lost 100 in all, and `own` of that to its own threads. */
static void check_main_cause(enum measure loss, uint64_t own, const char *expected)
{
	struct rates rates = {};
	AUTO_FREE culprit_list during = {};
	struct link link = { loss };
	uint32_t api, cron;

	cgroup_table_init(&rates.cgroups);
	api = cgroup_table_child(&rates.cgroups, ROOT_CGROUP, "api", strlen("api"));
	cron = cgroup_table_child(&rates.cgroups, ROOT_CGROUP, "cron", strlen("cron"));
	culprits_add(&during, cgroup_key(measure_table[loss].reason, api, false), own);
	culprits_add(&during, cgroup_key(measure_table[loss].reason, cron, false), 100 - own);
	culprits_choose(&rates, api, &(struct rise){ during }, &link);
	assert_string_equal(link.causes->path, expected);
	assert_int_equal(link.causes->own, streq(expected, "/api"));
	link_release(&link);
	cgroup_table_release(&rates.cgroups);
}

TEST(threads_that_queued_for_a_lock_are_not_the_cause_of_their_queue)
{
	check_main_cause(MEASURE_LOCK, 70, "/cron");
}

TEST(a_cgroup_that_hardly_held_the_lock_is_not_blamed)
{
	check_main_cause(MEASURE_LOCK, 90, "/api");
}

TEST(for_a_cpu_the_largest_share_decides)
{
	check_main_cause(MEASURE_DELAY, 70, "/api");
}
