#include "base/json_writer.h"
#include "client/snapshot_json.h"
#include "host.h"
#include "json_tree.h"

#define WITH_ROW(row) \
	"{\"version\":1,\"events\":[],\"system\":{\"cpu_ns\":0},\"cgroups\":[" row "]}"
#define WITH_COUNT(count) WITH_ROW("{\"id\":1,\"path\":\"/\",\"self\":{\"cpu_ns\":" count "}}")

static struct error error;

static struct json *parsed(const char *text)
{
	struct json *document = NULL;

	assert_int_equal(json_parse_whole(text, strlen(text), &document), JSON_WHOLE);
	return document;
}

/* Follows keys and indexes, as in "events 1 status". */
static const struct json *at(const struct json *value, const char *way)
{
	AUTO_FREE char *copy = xstrdup(way);

	for (char *rest = copy, *key; (key = strsep(&rest, " "));) {
		if (value->type == JSON_ARRAY) {
			unsigned long index = strtoul(key, NULL, 10);

			assert_true(index < value->count);
			for (value++; index--;)
				value += value->span;
		} else {
			value = json_member(value, key);
		}
		assert_non_null(value);
	}
	return value;
}

TEST(a_parser_finds_the_documented_fields)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_SHARED);
	AUTO_FREE char *text = written(json_write, snapshot);
	AUTO_FREE struct json *document = parsed(text);
	const struct json *row = at(document, "cgroups 3");

	assert_string_equal(at(document, "time")->text, "2023-11-14T22:13:21.000000Z");
	assert_string_equal(at(document, "events 1 status")->text, "not supported");
	assert_null(json_member(at(document, "system counts"), "bus-cycles"));
	assert_int_equal(at(document, "cgroups 0 parent")->type, JSON_NULL);
	assert_string_equal(at(document, "cgroups 1 path")->text, HOSTILE_PATH);
	assert_string_equal(at(row, "labels unit")->text, "a\\x2db.service");
	assert_int_equal(at(row, "self counts cycles")->count, 300 * MILLISECOND);
	assert_int_equal(at(row, "self estimates cycles")->count, 600 * MILLISECOND);
	assert_string_equal(at(row, "delayed_by 0 path")->text, HOSTILE_PATH);
	assert_int_equal(at(row, "delayed_by 0 wait_ns")->count, 3 * MILLISECOND);
	for (const struct json *value = document; value < document + document->span; value++)
		JSON_FOR_EACH(member, value->type == JSON_OBJECT ? value : NULL)
			assert_ptr_equal(json_member(value, member->key), member);
}

static void assert_round_trip(struct snapshot *taken)
{
	AUTO_SNAPSHOT *snapshot = taken, *copy = NULL;
	AUTO_FREE char *text = written(json_write, snapshot), *again = NULL;

	assert_int_equal(json_read(text, strlen(text), &copy, &error), 0);
	assert_sums(copy);
	assert_int_equal(copy->n_rows, snapshot->n_rows);
	for (int i = 0; i < copy->n_rows; i++) {
		size_t size = sizeof(uint64_t) * copy->header.schema.width;

		assert_memory_equal(copy->rows[i].self, snapshot->rows[i].self, size);
		assert_memory_equal(copy->rows[i].departed, snapshot->rows[i].departed, size);
		assert_memory_equal(copy->rows[i].total, snapshot->rows[i].total, size);
	}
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

	for (size_t size = 1; size <= (size_t)(strrchr(text, '}') - text); size++) {
		AUTO_FREE char *part = xmemdup(text, size);

		assert_int_equal(json_read(part, size, &copy, &error), -EPROTO);
		assert_contains(error.text, "cut short");
	}
}

TEST(other_replies_are_refused)
{
	const char *const replies[] = {
		"",
		"\n",
		"<html>\n",
		"{\"version\":2,\"cgroups\":[\n]}\n",
		"{\"version\":1,\"cgroups\":[\n{\"path\":\"relative\"}\n]}\n",
		"[]",
		"1",
		"{}",
		"{\"version\":1}",
		"{\"version\":2,\"events\":[],\"system\":{},\"cgroups\":[]}",
		WITH_ROW("{\"id\":1,\"path\":\"relative\"}"),
		WITH_ROW("7"),
		WITH_ROW("") "{}",
		WITH_ROW("],\"cgroups\":[{\"id\":1,\"path\":\"/\"}"),
		WITH_COUNT("18446744073709551616"),
		WITH_COUNT("-1"),
		WITH_COUNT("1.5"),
		WITH_COUNT("\"1\""),
	};
	AUTO_SNAPSHOT *copy = NULL;

	for (size_t i = 0; i < LENGTH(replies); i++) {
		assert_int_equal(json_read(replies[i], strlen(replies[i]), &copy, &error), -EPROTO);
		assert_contains(error.text, "not a snapshot");
	}
}

static struct snapshot *read_text(const char *text)
{
	struct snapshot *snapshot = NULL;

	assert_int_equal(json_read(text, strlen(text), &snapshot, &error), 0);
	assert_non_null(snapshot);
	return snapshot;
}

/* Writes each object's members in reverse, after one that no reader knows. */
static void put_reversed(struct buffer *out, const char *key, const struct json *value)
{
	ARRAY(const struct json *) children = {};

	JSON_FOR_EACH(child, value)
		PUSH(children, child);
	if (value->type == JSON_OBJECT) {
		json_open_object(out, key);
		buffer_puts(out, "\"\\u00e9\":{\"cgroups\":[-1,{}]}");
		for (size_t i = children.count; i--;)
			put_reversed(out, children.items[i]->key, children.items[i]);
		json_close_object(out);
	} else if (value->type == JSON_ARRAY) {
		json_open_array(out, key);
		FOR_EACH(child, children)
			put_reversed(out, NULL, *child);
		json_close_array(out);
	} else if (value->type == JSON_COUNT) {
		json_put_count(out, key, value->count);
	} else if (value->type == JSON_TRUE || value->type == JSON_FALSE) {
		json_put_bool(out, key, value->type == JSON_TRUE);
	} else {
		json_put_string(out, key, value->type == JSON_STRING ? value->text : NULL);
	}
	free(children.items);
}

TEST(neither_layout_nor_order_of_keys_matters)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_SHARED);
	AUTO_FREE char *text = written(json_write, snapshot);
	AUTO_FREE struct json *document = parsed(text);
	AUTO_BUFFER struct buffer reversed = {}, indented = {};

	put_reversed(&reversed, NULL, document);
	json_indent(&indented, &reversed);
	for (int i = 0; i < 2; i++) {
		AUTO_SNAPSHOT *copy = read_text(buffer_text(i ? &indented : &reversed));
		AUTO_FREE char *again = written(json_write, copy);

		assert_string_equal(again, text);
	}
}

TEST(the_largest_counts_are_exact)
{
	AUTO_SNAPSHOT *half = read_text(WITH_COUNT("9223372036854775808"));
	AUTO_SNAPSHOT *full = read_text(WITH_COUNT("18446744073709551615"));
	AUTO_FREE char *again = written(json_write, full);

	assert_int_equal(half->rows[0].self[COLUMN_CPU_NS], UINT64_C(1) << 63);
	assert_int_equal(full->rows[0].self[COLUMN_CPU_NS], UINT64_MAX);
	assert_contains(again, "\"cpu_ns\":18446744073709551615,");
}

TEST(a_filtered_window_is_read_back)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_SNAPSHOT *window = view_window(snapshot, snapshot, HOUR);
	AUTO(selector_free) struct selector *selector = selector_new("/system.slice/*", NULL);

	assert_int_equal(view_resolve(window, selector, &error), 0);
	AUTO_SNAPSHOT *part = view_select(window, selector, ANY_DEPTH, false);
	AUTO_FREE char *text = written(json_write, part);
	AUTO_SNAPSHOT *copy = read_text(text);
	AUTO_FREE char *again = written(json_write, copy);

	assert_true(copy->header.filtered && copy->header.window);
	assert_int_equal(copy->n_rows, 2);
	assert_int_equal(copy->rows[0].parent, NO_ROW);
	assert_int_equal(copy->rows[0].depth, 2);
	assert_string_equal(again, text);
}

TEST(culprits_share_the_path_and_labels_of_their_row)
{
	AUTO_SNAPSHOT *snapshot = read_text(WITH_ROW(
		"{\"id\":1,\"path\":\"/a\",\"delayed_by\":[{\"kind\":\"cgroup\",\"path\":\"/"
		"b\",\"wait_ns\":1}]},"
		"{\"id\":2,\"path\":\"/b\",\"labels\":{\"unit\":\"late.service\"}},"
		"{\"id\":3,\"path\":\"/b\"}"));
	AUTO_SNAPSHOT *paths = view_by_path(snapshot);
	const struct path *path = snapshot->rows[1].path;

	assert_ptr_equal(snapshot->rows[0].waits->names.items[0].path, path);
	assert_string_equal(labels_get(path_labels(path), LABEL_UNIT), "late.service");
	assert_int_equal(paths->n_rows, 2);
}

TEST(folded_culprits_and_those_of_the_departed_survive)
{
	AUTO_HOST *host = host_new(SOFTWARE, &(struct host_options){ RETAIN });

	host_add(host, 2, ROOT, "victim");
	for (uint64_t id = 3; id < 3 + 2 * MAX_CULPRITS; id++) {
		AUTO_FREE char *name = xprintf("job%d", (int)id);

		host_add(host, id, ROOT, name);
		host_wait(host, 2, CULPRIT_CGROUP, id, 100 + id);
	}
	tree_remove(host->tree, 2, 0);
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, RETAIN);
	AUTO_FREE char *text = written(json_write, snapshot);
	AUTO_SNAPSHOT *read = read_text(text);
	AUTO_FREE char *again = written(json_write, read);

	assert_contains(text, "\"departed_waits\":{\"delayed_by\":[{\"kind\":\"cgroup\","
			      "\"path\":\"/\",\"descendants\":true,");
	assert_string_equal(text, again);
}
