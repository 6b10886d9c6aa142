/* Peers, and the culprits of blocked time, from the tree to JSON. */
#include "client/snapshot_json.h"
#include "fuzz.h"
#include "host.h"
#include "query/bodies.h"

#define DATABASE "10.0.0.7:5432"

static struct host *host_with_steps(void)
{
	return host_new(SOFTWARE, &(struct host_options){ RETAIN, .names = true });
}

TEST(addresses_are_read_as_they_are_written)
{
	const char *const sound[] = { DATABASE, "0.0.0.0:0", "[::1]:65535", "[2001:db8::7]:443",
				      "[1111:2222:3333:4444:5555:6666:7777:8888]:65535" };
	const char *const unsound[] = { "",
					":",
					"[:",
					"10.0.0.7",
					"10.0.0.7:",
					"10.0.0.7:65536",
					"10.0.0.7:-1",
					"10.0.0.7:80x",
					"::1:80",
					"[::1:80",
					"[10.0.0.7]:80",
					"db:80" };
	struct address address = address_make("\x0a\0\0\7", IPV4_SIZE, 5432);

	assert_string_equal(address_text(&address).text, DATABASE);
	for (size_t i = 0; i < LENGTH(sound); i++) {
		assert_true(address_parse(sound[i], &address));
		assert_string_equal(address_text(&address).text, sound[i]);
	}
	for (size_t i = 0; i < LENGTH(unsound); i++)
		assert_false(address_parse(unsound[i], &address));
	fuzz_seed();
	for (int round = 0; round < 2000; round++) {
		const char *text = PICK(sound);
		size_t size = strlen(text);
		AUTO_FREE char *bytes = damaged(text, &size), *copy = xstrndup(bytes, size);

		if (address_parse(copy, &address))
			assert_string_equal(address_text(&address).text, copy);
	}
}

static void ask_many(struct host *host, uint64_t victim, int first, int count)
{
	for (int i = first; i < first + count; i++) {
		const struct address address = address_make(&i, IPV4_SIZE, 80);

		tree_add_peer(host->tree, victim, &address, 0, &(struct peer_figures){ 1, 10 });
	}
}

static void assert_database_leads(const struct waits *waits, uint64_t reply_ns, uint64_t small)
{
	const struct peer *ranked[MAX_PEERS];
	int count = waits_rank_peers(waits, ranked);

	assert_true(count > 2);
	assert_string_equal(address_text(&ranked[0]->address).text, DATABASE);
	assert_int_equal(ranked[0]->figures.reply_ns, reply_ns);
	assert_true(address_is_none(&ranked[1]->address));
	assert_int_equal(peers_total(waits).reply_ns, reply_ns + 10 * small);
	assert_int_equal(peers_total(waits).replies, reply_ns / MILLISECOND + small);
}

TEST(a_large_peer_keeps_its_name_among_50000_small_ones)
{
	AUTO_HOST *host = host_with_steps();
	AUTO_SNAPSHOT *before = NULL, *after = NULL, *window = NULL, *stored = NULL;
	AUTO(step_unref) struct step *step = NULL;

	for (int round = 0; round < 50; round++) {
		if (round == 10) {
			before = host_snapshot(host, SECOND);
			step_unref(tree_take_step(host->tree, &host->header));
		}
		ask_many(host, ROOT, 1000 * round, 1000);
		host_ask(host, ROOT, DATABASE, 0, MILLISECOND);
	}
	after = host_snapshot(host, SECOND);
	window = view_window(before, after, 0);
	step = tree_take_step(host->tree, &host->header);
	stored = step_snapshot(step);
	assert_database_leads(after->rows[0].waits, 50 * MILLISECOND, 50000);
	assert_database_leads(window->rows[0].waits, 40 * MILLISECOND, 40000);
	assert_database_leads(stored->rows[0].waits, 40 * MILLISECOND, 40000);
	/* Each peer is either listed or counted. One entry is for those, and one for the database.
	 */
	assert_int_equal(after->header.losses[LOSS_PEER_FOLDED] +
				 after->rows[0].waits->peers.count - 2,
			 50000);
}

TEST(all_cgroups_together_list_a_bounded_number_and_get_the_room_back)
{
	const uint64_t last = ROOT + MAX_ALL_PEERS / MAX_PEERS + 20;
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *full = NULL, *later = NULL;

	for (uint64_t id = ROOT + 1; id <= last; id++) {
		AUTO_FREE char *name = xprintf("c%d", (int)id);

		host_add(host, id, ROOT, name);
		ask_many(host, id, 0, MAX_PEERS);
	}
	full = host_snapshot(host, SECOND);
	assert_int_equal(full->rows[1].waits->peers.count, MAX_PEERS);
	assert_in_range(full->rows[full->n_rows - 1].waits->peers.count, 2, FEW_PEERS);
	assert_int_equal(peers_total(full->rows[full->n_rows - 1].waits).replies, MAX_PEERS);
	for (uint64_t id = ROOT + 1; id <= last; id++)
		tree_remove(host->tree, id, host->now);
	snapshot_unref(host_snapshot(host, RETAIN));
	ask_many(host, ROOT, 0, MAX_PEERS);
	later = host_snapshot(host, SECOND);
	assert_int_equal(later->rows[0].waits->peers.count, MAX_PEERS);
	assert_int_equal(peers_total(later->rows[0].departed_waits).replies,
			 (last - ROOT) * MAX_PEERS);
}

TEST(json_spells_out_limits_and_addresses)
{
	AUTO_SNAPSHOT *snapshot = blocked_snapshot(), *copy = NULL;
	AUTO_FREE char *text = written(json_write, snapshot), *again = NULL;
	struct error error;

	assert_contains(
		text,
		"\"delayed_by\":[],\"wait_histogram\":[],\"blocked_by\":["
		"{\"reason\":\"lock\",\"kind\":\"cgroup\",\"path\":\"/db\",\"blocked_ns\":700},"
		"{\"reason\":\"disk\",\"kind\":\"limit\",\"limit\":\"io.max\",\"path\":\"/"
		"api\",\"blocked_ns\":600},"
		"{\"reason\":\"peer\",\"kind\":\"address\",\"address\":\"[2001:db8::7]:443\","
		"\"path\":null,\"blocked_ns\":500},"
		"{\"reason\":\"peer\",\"kind\":\"cgroup\",\"path\":\"/db\",\"blocked_ns\":400},"
		"{\"reason\":\"stopped\",\"kind\":\"freezer\",\"path\":null,\"blocked_ns\":300},"
		"{\"reason\":\"peer\",\"kind\":\"other\",\"path\":null,\"blocked_ns\":200},"
		"{\"reason\":\"disk\",\"kind\":\"unknown\",\"path\":null,\"blocked_ns\":100}],"
		"\"peers\":["
		"{\"address\":\"[2001:db8::7]:443\",\"path\":null,\"replies\":1,\"reply_ns\":500},"
		"{\"address\":\"127.0.0.1:5432\",\"path\":\"/db\",\"replies\":1,\"reply_ns\":400},"
		"{\"address\":null,\"path\":null,\"replies\":3,\"reply_ns\":30}]");
	assert_int_equal(json_read(text, strlen(text), &copy, &error), 0);
	assert_sums(copy);
	again = written(json_write, copy);
	assert_string_equal(again, text);
}

static struct snapshot *as_a_client_gets_it(struct host *host)
{
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, SECOND);
	AUTO_FREE char *text = written(json_write, snapshot);
	struct snapshot *copy = NULL;
	struct error error;

	assert_int_equal(json_read(text, strlen(text), &copy, &error), 0);
	return copy;
}

TEST(a_client_s_window_has_only_its_own_replies_when_a_blocking_peer_is_folded)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *before = NULL, *after = NULL, *window = NULL;
	struct blocker ranked[MAX_BLOCKERS];

	ask_many(host, ROOT, 0, MAX_PEERS - 1);
	host_ask(host, ROOT, "10.0.0.8:80", 0, 5);
	before = as_a_client_gets_it(host);
	host_ask(host, ROOT, DATABASE, 0, 3);
	after = as_a_client_gets_it(host);
	window = view_window(before, after, 0);
	assert_int_equal(peers_total(window->rows[0].waits).replies, 1);
	assert_int_equal(peers_total(window->rows[0].waits).reply_ns, 3);
	assert_int_equal(waits_rank_blockers(window->rows[0].waits, ranked), 1);
	assert_non_null(ranked[0].address);
	assert_string_equal(address_text(ranked[0].address).text, DATABASE);
}

TEST(json_lacks_the_lists_that_were_not_measured)
{
	AUTO_SNAPSHOT *snapshot = blocked_snapshot();

	for (int off = 0; off < 8; off++) {
		AUTO_FREE char *text = NULL;

		snapshot->header.schema.waits = !(off & 1);
		snapshot->header.schema.absent =
			(off & 2 ? BLOCKED_COLUMNS : 0) | (off & 4 ? REPLY_COLUMNS : 0);
		text = written(json_write, snapshot);
		assert_int_equal(occurrences(text, "\"delayed_by\""), off & 1 ? 0 : 3);
		assert_int_equal(occurrences(text, "\"blocked_by\""), off & 3 ? 0 : 3);
		assert_int_equal(occurrences(text, "\"peers\""), off & 4 ? 0 : 3);
	}
}

/* The two come from different maps, so a collection can see the one before the other. */
TEST(addresses_get_no_more_time_than_was_blamed_on_them)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *snapshot = NULL;
	struct blocker ranked[MAX_BLOCKERS];
	struct address address;

	host_ask(host, ROOT, DATABASE, 0, 100);
	assert_true(address_parse(DATABASE, &address));
	tree_add_peer(host->tree, ROOT, &address, 0, &(struct peer_figures){ .blocked_ns = 50 });
	snapshot = host_snapshot(host, SECOND);
	assert_int_equal(waits_rank_blockers(snapshot->rows[0].waits, ranked), 1);
	assert_int_equal(ranked[0].blocked_ns, 100);
}

TEST(descendants_that_a_snapshot_leaves_out_were_blocked_by_others)
{
	AUTO_SNAPSHOT *snapshot = blocked_snapshot(), *root = view_select(snapshot, NULL, 0, false);
	AUTO_SNAPSHOT *totals = view_total_waits(root);

	assert_int_equal(totals->n_rows, 1);
	assert_culprits_add_up(totals->rows[0].total_waits, totals->rows[0].total);
	assert_int_equal(
		waits_amount(totals->rows[0].total_waits, reason_key(REASON_DISK, CULPRIT_OTHER)),
		700);
}

TEST(the_reply_with_a_timeline_knows_what_its_peers_take)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *snapshot = NULL;
	struct timeline *timeline = NEW(struct timeline);
	struct body *body;

	ask_many(host, ROOT, 0, MAX_PEERS);
	snapshot = host_snapshot(host, SECOND);
	for (int i = 0; i < 100; i++)
		PUSH(timeline->steps,
		     (struct timeline_step){ .waits = waits_ref(snapshot->rows[0].waits) });
	body = timeline_body_new(timeline, false);
	assert_true(body->size >= sizeof(struct peer) * MAX_PEERS * 100);
	assert_true(body->bulky);
	body->destroy(body);
}

TEST(a_cgroup_that_lost_nothing_has_no_row_in_a_step)
{
	AUTO_HOST *host = host_with_steps();
	AUTO(step_unref) struct step *step = NULL;

	host_add(host, 2, ROOT, "idle");
	step_unref(tree_take_step(host->tree, &host->header));
	host_block(host, 2, REASON_LOCK, CULPRIT_UNKNOWN, 0, 0);
	tree_add_peer(host->tree, 2, NULL, 0, &(struct peer_figures){});
	step = tree_take_step(host->tree, &host->header);
	assert_int_equal(step->rows.count, 0);
}

TEST(shrinking_spares_cgroups_that_were_only_blocked_or_only_asked)
{
	static const char *const spared[] = { "/blocked", "/asking", "/asked", "/replying" };
	AUTO_HOST *host = host_with_steps();
	AUTO(step_unref) struct step *step = NULL;
	AUTO_SNAPSHOT *snapshot = NULL;

	for (uint64_t id = 10; id < 1000; id++) {
		AUTO_FREE char *name = xprintf("c%d", (int)id);

		host_add(host, id, ROOT, name);
		host_run(host, id, MILLISECOND);
	}
	for (size_t i = 0; i < LENGTH(spared); i++)
		host_add(host, 2 + i, ROOT, spared[i] + 1);
	host_block(host, 2, REASON_STOPPED, CULPRIT_FREEZER, 0, SECOND);
	tree_add_peer(host->tree, 3, NULL, 4, &(struct peer_figures){ 1, SECOND });
	tree_charge(host->tree, 5, (uint64_t[MAX_WIDTH]){ [COLUMN_REPLY_NS] = SECOND });
	step = tree_take_step(host->tree, &host->header);
	step_shrink(step, step_memory(step) / 4);
	snapshot = step_snapshot(step);
	assert_in_range(snapshot->n_rows, 1, 500);
	for (size_t i = 0; i < LENGTH(spared); i++)
		assert_non_null(row_find(snapshot, spared[i]));
	assert_string_equal(row_at(snapshot, "/asking")->waits->peers.items->path->text, "/asked");
}
