#include "base/clock.h"
#include "host/slow_servers.h"
#include "unit.h"

#define CGROUP 7

static uint64_t now = DAY;

/* Returns whether the cgroup is slow at the end. */
static bool wait_for(struct slow_servers *servers, int seconds, uint64_t each_ns)
{
	for (int i = 0; i < seconds; i++)
		slow_servers_add(servers, CGROUP, each_ns, now += SECOND);
	return slow_servers_has(servers, CGROUP, now);
}

TEST(a_server_is_slow_only_while_others_wait_far_longer_than_usual)
{
	AUTO_FREE struct slow_servers *servers = NEW(struct slow_servers);

	assert_false(wait_for(servers, 5, 10 * MILLISECOND));
	assert_false(wait_for(servers, 900, SECOND));
	assert_false(wait_for(servers, 5, 2 * SECOND));
	assert_true(wait_for(servers, 1, 10 * SECOND));
	assert_true(wait_for(servers, 60, 10 * SECOND));
	assert_false(slow_servers_has(servers, CGROUP + 1, now));
	assert_false(wait_for(servers, 3, SECOND));
}

TEST(a_stall_does_not_hide_the_next_trouble)
{
	AUTO_FREE struct slow_servers *servers = NEW(struct slow_servers);

	assert_false(wait_for(servers, 900, 100 * MILLISECOND));
	assert_true(wait_for(servers, 20, 500 * SECOND));
	assert_false(wait_for(servers, 10, 100 * MILLISECOND));
	assert_true(wait_for(servers, 1, SECOND));
}
