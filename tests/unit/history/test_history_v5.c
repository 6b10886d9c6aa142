/* Ten seconds of /shop/api, which is blocked in six ways. The files in tests/data/history-v5 must
 * never be made anew: a failure here means that the format has changed, and needs another version.
 */
#include <inttypes.h>

#include "cgroup/left_out.h"
#include "history/past_stacks.h"
#include "output/profile_formats.h"
#include "plain_past.h"

#define FIXTURES "tests/data/history-v5/"

static const struct span whole = { DAWN, DAWN + 10 * SECOND };

static const char *path_text(const struct path *path)
{
	return path ? path->text : "-";
}

static void assert_lists(const struct waits *waits, const char *expected)
{
	struct blocker blockers[MAX_BLOCKERS];
	const struct peer *peers[MAX_PEERS];
	int n_blockers = waits_rank_blockers(waits, blockers),
	    n_peers = waits_rank_peers(waits, peers);
	AUTO_BUFFER struct buffer out = {};

	for (const struct blocker *each = blockers; each < blockers + n_blockers; each++)
		buffer_printf(&out, "%s %s %s %" PRIu64 "\n", reason_table[each->reason].name,
			      each->limit ?: blocker_kind_name(each),
			      each->address ? address_text(each->address).text
					    : path_text(each->path),
			      each->blocked_ns);
	for (int i = 0; i < n_peers; i++)
		buffer_printf(&out, "%s %s %" PRIu64 " %" PRIu64 "\n",
			      address_is_none(&peers[i]->address)
				      ? "-"
				      : address_text(&peers[i]->address).text,
			      path_text(peers[i]->path), peers[i]->figures.replies,
			      peers[i]->figures.reply_ns);
	assert_string_equal(buffer_text(&out), expected);
}

#define LISTS(db, backup, address_of_db)              \
	"peer address [2001:db8::7]:443 7500000000\n" \
	"peer cgroup " db " 5000000000\n"             \
	"disk io.max /shop 2500000000\n"              \
	"lock cgroup " db " 1250000000\n"             \
	"disk cgroup " backup " 625000000\n"          \
	"stopped freezer - 312500000\n"               \
	"[2001:db8::7]:443 - 100 7500000000\n" address_of_db " " db " 100 5000000000\n"

static void check(const char *path, const char *lists)
{
	AUTO_PAST *past = past_at(path);
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, whole);
	const struct snapshot_row *api = row_at(snapshot, "/shop/api");
	AUTO(profile_free) struct profile *profile = profile_new();
	AUTO_BUFFER struct buffer folded = {};

	assert_int_equal(api->self[COLUMN_CPU_NS], 10 * SECOND);
	assert_int_equal(snapshot->header.system[COLUMN_REPLIES], 100);
	assert_culprits_add_up(api->waits, api->self);
	assert_lists(api->waits, lists);
	profile->origins = ORIGIN_BIT(ORIGIN_DISK);
	past_read_profile(past, &(struct window){ whole.from_ns, whole.to_ns }, NULL, profile);
	profile_write(&folded_format, profile, &folded);
	assert_string_equal(buffer_text(&folded), "/shop/api;server;main;fetch_cart 3125000\n");
	assert_string_equal(buffer_text(&past->notes), "");
}

TEST(a_directory)
{
	check(FIXTURES "directory", LISTS("/db", "/backup", "127.0.0.1:5432"));
}

TEST(an_export)
{
	check(FIXTURES "export", LISTS("/db", "/backup", "127.0.0.1:5432"));
}

TEST(an_export_of_one_cgroup)
{
	check(FIXTURES "export-of-one", LISTS(LEFT_OUT_PATH, LEFT_OUT_PATH, "-"));
}
