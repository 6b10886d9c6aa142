#include <jansson.h>

#include "host.h"
#include "output/json.h"

static struct error error;

TEST(a_parser_finds_the_documented_fields)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_SHARED);
	AUTO_FREE char *text = written(json_write, snapshot);
	json_auto_t *document = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
	const char *time, *status, *path, *unit, *culprit;
	json_int_t cycles, estimate, wait_ns;
	json_t *counts;

	assert_int_equal(json_unpack(document, "{s:s, s:[{}, {s:s}], s:{s:o}}", "time", &time,
				     "events", "status", &status, "system", "counts", &counts),
			 0);
	assert_string_equal(time, "2023-11-14T22:13:21.000000Z");
	assert_string_equal(status, "not supported");
	assert_null(json_object_get(counts, "bus-cycles"));
	assert_int_equal(
		json_unpack(json_object_get(document, "cgroups"),
			    "[{s:n}, {s:s}, {}, {s:{s:s}, s:{s:{s:I}, s:{s:I}}, s:[{s:s, s:I}]}]",
			    "parent", "path", &path, "labels", "unit", &unit, "self", "counts",
			    "cycles", &cycles, "estimates", "cycles", &estimate, "delayed_by",
			    "path", &culprit, "wait_ns", &wait_ns),
		0);
	assert_string_equal(path, HOSTILE_PATH);
	assert_string_equal(unit, "a\\x2db.service");
	assert_int_equal(cycles, 300 * MILLISECOND);
	assert_int_equal(estimate, 600 * MILLISECOND);
	assert_string_equal(culprit, HOSTILE_PATH);
	assert_int_equal(wait_ns, 3 * MILLISECOND);
}

static void assert_round_trip(struct snapshot *taken)
{
	AUTO_SNAPSHOT *snapshot = taken, *copy = NULL;
	AUTO_FREE char *text = written(json_write, snapshot), *again = NULL;

	assert_int_equal(json_read(text, strlen(text), &copy, &error), 0);
	assert_sums(copy);
	assert_int_equal(copy->n_rows, snapshot->n_rows);
	assert_memory_equal(copy->usages, snapshot->usages,
			    sizeof(uint64_t) * 3 * copy->header.schema.width * copy->n_rows);
	again = written(json_write, copy);
	assert_string_equal(again, text);
}

TEST(what_was_written_is_read_back)
{
	assert_round_trip(hostile_snapshot(SCALING_EXACT));
	assert_round_trip(hostile_snapshot(SCALING_SHARED));
	assert_round_trip(hostile_snapshot(SCALING_STARVED));
	assert_round_trip(large_snapshot());
}

TEST(a_reply_that_was_cut_short_is_refused)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT), *copy = NULL;
	AUTO_FREE char *text = written(json_write, snapshot);

	for (size_t size = 1; size < strlen(text); size += 13) {
		AUTO_FREE char *part = xmemdup(text, size);

		assert_int_equal(json_read(part, size, &copy, &error), -EPROTO);
	}
}

TEST(other_replies_are_refused)
{
	const char *const replies[] = {
		"", "\n", "<html>\n", "{\"version\":2,\"cgroups\":[\n]}\n",
		"{\"version\":1,\"cgroups\":[\n{\"path\":\"relative\"}\n]}\n"
	};
	AUTO_SNAPSHOT *copy = NULL;

	for (size_t i = 0; i < LENGTH(replies); i++)
		assert_int_equal(json_read(replies[i], strlen(replies[i]), &copy, &error), -EPROTO);
}
