/* Blocks of counts from other versions, which have other columns, reasons and kinds. They are put
 * together here by hand, as docs/history-format.md describes them. */
#include "base/bit_packing.h"
#include "client/snapshot_json.h"
#include "history/counts_codec.h"
#include "plain_past.h"

#define PUT(out, ...) \
	put_all(out, (uint64_t[]){ __VA_ARGS__ }, LENGTH(((uint64_t[]){ __VA_ARGS__ })))

static const struct span first_second = { DAWN, DAWN + SECOND };

static void put_all(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		varint_put(out, numbers[i]);
}

static void put_name(struct buffer *out, const char *name)
{
	varint_put_bytes(out, name, strlen(name));
}

static void put_head(struct buffer *out)
{
	static const struct column_info columns[] = {
		{ "unheard_of_ns" },
		{ "wait_ns" },
		{ "unheard.of", .over_time = TIME_MOST, .over_tree = TREE_FROM_KERNEL },
		{ "cpu_ns" },
		{ "switches", .over_time = TIME_LAST },
		{ "cpu_max.periods", .over_tree = TREE_FROM_KERNEL },
		{ "throttled_ns" },
		{ "blocked_ns.disk" },
		{ "replies" },
	};
	/* The last is a limit that is a part of the disk. */
	static const char *const reasons[] = { "weather", "cpu", "disk", "unheard.max" };
	static const char *const kinds[] = { "cgroup", "idle", "throttled", "other", "gremlin" };

	PUT(out, STEPS_HAVE_WAITS, 0, 0, LENGTH(columns));
	for (size_t i = 0; i < LENGTH(columns); i++) {
		put_name(out, columns[i].name);
		PUT(out, columns[i].over_time, columns[i].over_tree);
	}
	PUT(out, LENGTH(reasons));
	for (size_t i = 0; i < LENGTH(reasons); i++) {
		put_name(out, reasons[i]);
		PUT(out, MIN(i, 2));
	}
	PUT(out, LENGTH(kinds));
	for (size_t i = 0; i < LENGTH(kinds); i++)
		put_name(out, kinds[i]);
	PUT(out, 0, 0); /* It has no labels, and no cgroup but the root. */
}

static void put_culprit(struct buffer *out, uint64_t reason, uint64_t key, uint64_t amount)
{
	PUT(out, 1, reason, key);
	bits_put(out, &amount, 1);
}

/* The root has one culprit for each of the two `keys`, under the reason "cpu". Its list of peers is
 * given as numbers, which makes each byte of an address one. */
static struct block *block_with_peers(const uint64_t keys[2], const uint64_t *peers, size_t count)
{
	const uint64_t cpu = 1 << 0 | 1 << 1 | 1 << 3 | 1 << 4, disk = 1 << 7, replies = 1 << 8;
	AUTO_BUFFER struct buffer content = {}, body = {}, row = {};

	PUT(&row, cpu | disk, 99, 30, SECOND, 99, 7);
	put_culprit(&row, 0, 5000, 99);
	put_culprit(&row, 1, keys[0], 10);
	put_culprit(&row, 1, keys[1], 20);
	put_culprit(&row, 2, 4, 1);
	put_culprit(&row, 2, FIRST_CGROUP_KEY, 2);
	put_culprit(&row, 3, FIRST_CGROUP_KEY, 4);
	PUT(&row, 0);
	put_all(&row, peers, count);
	PUT(&row, 1 << 2 | 1 << 5, 99, 7);
	/* The step has no throttled_ns, though the block lists that column. */
	PUT(&body, SECOND, cpu | disk | replies);
	PUT(&body, cpu | disk, 99, 30, SECOND, 99, 7, 0, 0);
	PUT(&body, 0, ROOT_CGROUP, ROW_HAS_SELF | ROW_HAS_READINGS);
	varint_put_bytes(&body, row.data, row.size);
	put_head(&content);
	PUT(&content, 1, SECOND / MILLISECOND);
	varint_put_bytes(&content, body.data, body.size);
	return block_pack(&(struct block_info){ BLOCK_COUNTS, 0, 1, first_second, first_second },
			  &content);
}

static struct block *foreign_block(const uint64_t keys[2])
{
	static const uint64_t peers[] = { 1, 4, 10, 0, 0, 7, 5432, 1, 2, 300, 0 };

	return block_with_peers(keys, peers, LENGTH(peers));
}

static const uint64_t idle_and_root[] = { CULPRIT_IDLE, FIRST_CGROUP_KEY };

TEST(unknown_columns_and_reasons_are_skipped_and_missing_columns_are_absent)
{
	AUTO(block_list_release) block_list blocks = {};

	PUSH(blocks, foreign_block(idle_and_root));
	AUTO_PAST *past = past_new(&blocks, NULL, NULL);
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, first_second);
	AUTO_FREE char *json = written(json_write, snapshot), *csv = written(csv_write, snapshot);

	assert_contains(json, "\"self\":{\"cpu_ns\":1000000000,\"wait_ns\":30,"
			      "\"blocked_ns\":{\"disk\":7},\"replies\":0,\"counts\"");
	/* An unknown kind and an unknown limit have no name, but their time is not lost. */
	assert_contains(
		json, "[{\"reason\":\"disk\",\"kind\":\"other\",\"path\":null,\"blocked_ns\":5},"
		      "{\"reason\":\"disk\",\"kind\":\"cgroup\",\"path\":\"/\",\"blocked_ns\":2}]");
	assert_contains(
		json,
		"[{\"address\":\"10.0.0.7:5432\",\"path\":\"/\",\"replies\":2,\"reply_ns\":300}]");
	assert_contains(json, "[{\"kind\":\"cgroup\",\"path\":\"/\",\"wait_ns\":20},"
			      "{\"kind\":\"idle\",\"path\":null,\"wait_ns\":10}]");
	assert_contains(json, "\"cpu_max\":{\"periods\":7}}");
	assert_lacks(json, "partly_measured_ns");
	assert_contains(csv, "removed,cpu_ns,wait_ns,self_cpu_ns,self_wait_ns,top_culprit");
}

TEST(a_window_across_two_versions_says_for_how_long_each_column_was_measured)
{
	const struct span both = { DAWN, DAWN + 3 * SECOND };
	AUTO(block_list_release) block_list blocks = {};
	AUTO_SNAPSHOT *copy = NULL;
	struct error error;

	PUSH(blocks, foreign_block(idle_and_root));
	PUSH(blocks, plain_block(2, (struct span){ DAWN + SECOND, both.to_ns }, 0));
	AUTO_PAST *past = past_new(&blocks, NULL, NULL);
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, both);
	AUTO_FREE char *json = written(json_write, snapshot);

	assert_contains(json,
			"\"partly_measured_ns\":{\"switches\":2000000000,\"wait_ns\":1000000000");
	assert_int_equal(snapshot->header.measured_ns[COLUMN_CPU_NS], 3 * SECOND);
	assert_int_equal(json_read(json, strlen(json), &copy, &error), 0);
	assert_memory_equal(copy->header.measured_ns, snapshot->header.measured_ns,
			    sizeof(copy->header.measured_ns));
}

TEST(keys_that_do_not_rise_or_name_no_cgroup_are_damage)
{
	static const uint64_t keys[][2] = {
		{ CULPRIT_OTHER, CULPRIT_IDLE },
		{ CULPRIT_IDLE, CULPRIT_IDLE },
		{ CULPRIT_IDLE, FIRST_CGROUP_KEY + 2 },
		{ CULPRIT_IDLE, (UINT64_C(1) << 32) + FIRST_CGROUP_KEY },
	};

	for (size_t i = 0; i < LENGTH(keys); i++) {
		AUTO(block_list_release) block_list blocks = {};

		PUSH(blocks, foreign_block(keys[i]));
		AUTO_PAST *past = past_new(&blocks, NULL, NULL);

		assert_holds(past, first_second, SECOND);
	}
}

TEST(peers_that_mean_nothing_are_damage)
{
	static const uint64_t peers[][11] = {
		{ 1, 3, 10, 0, 7, 5432, 0, 1, 1, 1, 0 },
		{ 1, 4, 10, 0, 0, 7, 65536, 0, 1, 1, 1 },
		{ 1, 4, 10, 0, 0, 7, 5432, 3, 1, 1, 1 },
		{ MAX_PEERS + 1 },
	};

	for (size_t i = 0; i < LENGTH(peers); i++) {
		AUTO(block_list_release) block_list blocks = {};

		PUSH(blocks, block_with_peers(idle_and_root, peers[i], LENGTH(peers[i])));
		AUTO_PAST *past = past_new(&blocks, NULL, NULL);

		assert_holds(past, first_second, SECOND);
	}
}

static size_t encoded_size(column_set absent)
{
	AUTO(step_unref) struct step *step = plain_step(first_second, 0);
	AUTO(counts_encoder_release) struct counts_encoder encoder;

	step->header.schema.waits = true;
	step->header.schema.absent = absent;
	counts_encoder_init(&encoder);
	counts_encoder_add(&encoder, step);
	return encoder.steps.size;
}

/* Only the step's mask of what was measured is longer. */
TEST(columns_that_are_zero_take_no_room)
{
	assert_in_range(encoded_size(0) - encoded_size(BLOCKED_COLUMNS | REPLY_COLUMNS), 0, 2);
}
