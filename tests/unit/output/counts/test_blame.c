#include "output/counts/blame.h"

#include "cgroup/left_out.h"
#include "shop.h"

#define WEB "/shop.slice/web.service"

static char *blame(const struct snapshot *snapshot, const char *path, size_t most)
{
	int row = (int)(row_at(snapshot, path) - snapshot->rows);
	struct buffer out = {};

	blame_write(snapshot, row, most, &out);
	blame_add_advice(snapshot, row, &(struct source){}, &out);
	return buffer_text(&out);
}

static char *blame_in_shop(const char *path, column_set absent, size_t most)
{
	AUTO_SNAPSHOT *snapshot = shop_snapshot(absent);

	return blame(snapshot, path, most);
}

TEST(a_service_that_was_mostly_blocked_shows_that_first)
{
	AUTO_FREE char *text = blame_in_shop(WEB, 0, BLAME_CULPRITS);

	assert_string_equal(
		text, WEB
		"\n"
		"In 10.0s it ran for 1.00s and waited 1.00s for a CPU.\n"
		"1 waits, p50 < 1.07s, p99 < 1.07s; preempted 0 times, slept 0 times.\n"
		"It was blocked for 8.00s: peer 7.50s, lock 400ms, memory 80.0ms, stopped 20.0ms.\n"
		"It gave 45 replies (4.5 a second), after 200ms on average.\n"
		"\n"
		" SHARE             BLOCKED  ON       BY\n"
		" 75.0%  ########     6.00s  peer     /shop.slice/db.service\n"
		" 18.8%  ##           1.50s  peer     [2001:db8::7]:443\n"
		"  5.0%  #            400ms  lock     " WEB " (its own tasks)\n"
		"  1.0%              80.0ms  memory   unknown (nothing tells who it was)\n"
		"  0.2%              20.0ms  stopped  signal (a stop signal, or a debugger)\n"
		"\n"
		"REPLIES    MEAN     IN ALL  FROM PEER\n"
		"    500  12.0ms      6.00s  /shop.slice/db.service at 127.0.0.1:5432\n"
		"      3   500ms      1.50s  [2001:db8::7]:443\n"
		"\n"
		" SHARE                WAIT  DELAYED BY\n"
		"100.0%  ##########   1.00s  /batch.service\n"
		"\n"
		"See what held up the first cgroup in turn:\n"
		"  cgprofd blame -G /shop.slice/db.service --last 5m\n"
		"\n"
		"See where it was blocked:\n"
		"  cgprofd profile --blocked=peer -G " WEB " --last 5m\n"
		"\n"
		"See what kept it from a CPU:\n"
		"  cgprofd profile -G /batch.service --last 5m\n");
}

TEST(an_event_loop_is_never_blocked_and_leads_to_its_slow_peer)
{
	AUTO_FREE char *text = blame_in_shop("/shop.slice/proxy.service", 0, BLAME_CULPRITS);

	assert_string_equal(text, "/shop.slice/proxy.service\n"
				  "In 10.0s it ran for 100ms and waited 0 for a CPU.\n"
				  "It was not blocked. It gave no replies on TCP.\n"
				  "\n"
				  "REPLIES    MEAN     IN ALL  FROM PEER\n"
				  "     45   200ms      9.00s  " WEB " at 127.0.0.1:8080\n"
				  "\n"
				  "See what held up the first cgroup in turn:\n"
				  "  cgprofd blame -G " WEB " --last 5m\n");
}

TEST(requests_without_a_reply_are_a_stall_at_both_ends)
{
	AUTO_SNAPSHOT *snapshot = shop_snapshot(0);
	struct snapshot_row *row =
		&snapshot->rows[row_at(snapshot, "/frozen.scope") - snapshot->rows];
	struct peer peer = { .figures.reply_ns = SECOND };
	AUTO_FREE char *text = NULL;

	row->total[COLUMN_REPLY_NS] = 3 * SECOND;
	assert_true(address_parse("10.0.0.7:5432", &peer.address));
	waits_add_peer(&row->total_waits, &peer, MAX_PEERS);
	text = blame(snapshot, "/frozen.scope", BLAME_CULPRITS);
	assert_contains(text,
			"It gave no replies, though requests waited 3.00s in all: a stall.\n");
	assert_contains(text, "FROM PEER\n      0   stall      1.00s  10.0.0.7:5432\n");
}

TEST(a_limit_and_the_freezer_are_culprits)
{
	AUTO_FREE char *limited = blame_in_shop("/backup.service", 0, BLAME_CULPRITS);
	AUTO_FREE char *frozen = blame_in_shop("/frozen.scope", 0, BLAME_CULPRITS);

	assert_contains(limited, " BY\n"
				 "100.0%  ##########   2.00s  disk     io.max of /backup.service\n"
				 "\n"
				 "Raise that io.max, or see where it was blocked:\n"
				 "  cgprofd profile --blocked=disk -G /backup.service --last 5m\n");
	assert_contains(frozen, "10.0s  stopped  freezer (its cgroup or one above was frozen)\n");
}

TEST(no_cgroup_is_blamed_for_stolen_time)
{
	AUTO_FREE char *text = blame_in_shop("/batch.service", 0, BLAME_CULPRITS);

	assert_contains(text, "it ran for 4.00s (200ms stolen) and waited 40.0ms for a CPU.\n");
	assert_contains(
		text, "DELAYED BY\n"
		      " 75.0%  ########    30.0ms  stolen (by the hypervisor, not by a cgroup)\n");
	assert_contains(text, "Look at the load on the hypervisor.\n");
	assert_lacks(text, "cgprofd");
}

TEST(what_was_not_measured_takes_one_line_and_is_not_zero)
{
	AUTO_FREE char *text = blame_in_shop(WEB, BLOCKED_COLUMNS | REPLY_COLUMNS, BLAME_CULPRITS);

	assert_contains(text, " times.\n"
			      "Blocked time was not measured. Replies were not timed.\n"
			      "\n"
			      " SHARE                WAIT  DELAYED BY\n"
			      "100.0%  ##########   1.00s  /batch.service\n"
			      "\n"
			      "See what the first cgroup was running:\n");
}

TEST(the_culprits_and_peers_that_do_not_fit_share_a_line)
{
	AUTO_SNAPSHOT *snapshot = shop_snapshot(0);
	AUTO_FREE char *text = NULL;

	waits_add_peer(&snapshot->rows->total_waits, &(struct peer){ .figures = { 2, SECOND / 2 } },
		       MAX_PEERS);
	text = blame(snapshot, "/", 2);
	assert_contains(
		text,
		" 24.0%  ##           6.00s  peer     /shop.slice/db.service (its own tasks)\n"
		" 36.0%  ####         9.00s  6 smaller culprits\n\n");
	assert_contains(text, "127.0.0.1:5432\n      5   400ms      2.00s  2 smaller peers\n\n");
}

/* One cgroup that was blocked by, and had replies from, the cgroup at `other`. */
static char *blame_with(const char *other)
{
	AUTO_SNAPSHOT *snapshot = shop_snapshot(0);
	AUTO(path_unref) struct path *path = path_new(other);
	struct snapshot_row *row =
		&snapshot->rows[row_at(snapshot, "/frozen.scope") - snapshot->rows];

	row->total[COLUMN_BLOCKED_LOCK_NS] = MINUTE;
	waits_add(&row->total_waits, &(struct culprit){ path, MINUTE, .reason = REASON_LOCK });
	waits_add_peer(&row->total_waits, &(struct peer){ .path = path, .figures = { 1, SECOND } },
		       MAX_PEERS);
	return blame(snapshot, "/frozen.scope", BLAME_CULPRITS);
}

TEST(hostile_blockers_and_peers_cannot_steer_the_terminal)
{
	AUTO_FREE char *text = blame_with("/a\033[2J\nb");

	assert_null(strchr(text, '\033'));
	assert_int_equal(occurrences(text, "  /a\\x1b[2J\\x0ab\n"), 2);
}

TEST(blockers_and_peers_that_a_file_leaves_out_are_called_that)
{
	AUTO_FREE char *text = blame_with(LEFT_OUT_PATH);

	assert_int_equal(occurrences(text, "  cgroups that are not in this file\n"), 2);
	assert_contains(text, "On its host, see who the cgroups are that are not in this file:\n"
			      "  cgprofd blame -G /frozen.scope ");
}
