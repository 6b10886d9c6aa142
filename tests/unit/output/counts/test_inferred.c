/* Every output says that the culprits for memory are inferred. */
#include "client/snapshot_json.h"
#include "host.h"
#include "output/counts/blame.h"
#include "output/counts/main_culprit.h"

#define MIB (UINT64_C(1) << 20)

enum {
	POD = ROOT + 1,
	API,
	HOG
};

static void set_memory(struct host *host, uint64_t id, uint64_t mib, uint64_t limit_mib)
{
	struct readings readings = {};

	readings_set(&readings, COLUMN_MEMORY_BYTES, mib * MIB);
	if (limit_mib)
		readings_set(&readings, COLUMN_LIMIT_BYTES, limit_mib * MIB);
	tree_set_readings(host->tree, id, MEMORY_COLUMNS, &readings);
}

static struct snapshot *short_of_memory(void)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *snapshot = NULL;

	host_add(host, POD, ROOT, "pod");
	host_add(host, API, POD, "api");
	host_add(host, HOG, POD, "hog");
	set_memory(host, ROOT, 1000, 0);
	set_memory(host, POD, 160, 160);
	set_memory(host, API, 10, 160);
	set_memory(host, HOG, 150, 160);
	host_block(host, API, REASON_GROWTH_AT_MAX, CULPRIT_CGROUP, HOG, 4 * SECOND);
	host_block(host, API, REASON_MEMORY, CULPRIT_CGROUP, HOG, 3 * SECOND);
	host_block(host, API, REASON_MEMORY_HIGH, CULPRIT_CGROUP, API, 2 * SECOND);
	host_block(host, API, REASON_MEMORY, CULPRIT_UNKNOWN, 0, SECOND);
	host_block(host, HOG, REASON_MEMORY_MAX, CULPRIT_CGROUP, POD, SECOND);
	snapshot = host_snapshot(host, 10 * SECOND);
	return view_total_waits(snapshot);
}

static char *blame(const struct snapshot *snapshot, const char *path)
{
	int row = (int)(row_at(snapshot, path) - snapshot->rows);
	struct buffer out = {};

	blame_write(snapshot, row, BLAME_CULPRITS, &out);
	blame_add_advice(snapshot, row, &(struct source){}, &out);
	return buffer_text(&out);
}

TEST(blame_names_the_grower_and_the_limit)
{
	AUTO_SNAPSHOT *snapshot = short_of_memory();
	AUTO_FREE char *api = blame(snapshot, "/pod/api"), *hog = blame(snapshot, "/pod/hog");

	assert_contains(api,
			" 40.0%  ####         4.00s  memory   /pod/hog (inferred: grew below a "
			"common memory.max)\n"
			" 30.0%  ###          3.00s  memory   /pod/hog (inferred: grew while the "
			"host was short)\n"
			" 20.0%  ##           2.00s  memory   memory.high of /pod/api (inferred)\n"
			" 10.0%  #            1.00s  memory   unknown (nothing tells who it was)\n"
			"\n"
			"memory.max of /pod is 160MiB; up to 160MiB was in use.\n"
			"\n"
			"The first cgroup probably took the memory. See what made it grow:\n"
			"  cgprofd profile --memory -G /pod/hog --last 5m\n");
	assert_contains(
		hog,
		"memory.max of /pod (inferred)\n"
		"\n"
		"memory.max of /pod is 160MiB; up to 160MiB was in use.\n"
		"\n"
		"That memory.max is probably too low. Raise it, or see where it was blocked:\n");
}

static void assert_main_culprit(const char *path, int width, const char *expected)
{
	AUTO_SNAPSHOT *snapshot = short_of_memory();
	AUTO_BUFFER struct buffer out = {};

	main_culprit_add(&out, row_at(snapshot, path), BLOCKED_COLUMNS, width);
	assert_string_equal(buffer_text(&out), expected);
}

TEST(a_main_culprit_keeps_its_question_mark_where_there_is_little_room)
{
	assert_main_culprit("/pod/api", 30, "memory: hog?");
	assert_main_culprit("/pod/api", 10, "hog?");
	assert_main_culprit("/pod/hog", 30, "memory: (memory.max)?");
	assert_main_culprit("/pod/hog", 20, "(memory.max)?");
}

TEST(json_tells_the_shortages_apart_and_is_read_back)
{
	AUTO_SNAPSHOT *snapshot = short_of_memory(), *read = NULL;
	AUTO_FREE char *json = written(json_write, snapshot), *again = NULL;
	struct error error;

	assert_contains(json,
			"\"blocked_by\":["
			"{\"reason\":\"memory\",\"kind\":\"cgroup\",\"shortage\":\"memory.max\","
			"\"inferred\":true,\"path\":\"/pod/hog\",\"blocked_ns\":4000000000},"
			"{\"reason\":\"memory\",\"kind\":\"cgroup\",\"shortage\":\"host\","
			"\"inferred\":true,\"path\":\"/pod/hog\",\"blocked_ns\":3000000000},"
			"{\"reason\":\"memory\",\"kind\":\"limit\",\"limit\":\"memory.high\","
			"\"inferred\":true,\"path\":\"/pod/api\",\"blocked_ns\":2000000000},"
			"{\"reason\":\"memory\",\"kind\":\"unknown\",\"path\":null,");
	assert_int_equal(json_read(json, strlen(json), &read, &error), 0);
	again = written(json_write, read);
	assert_string_equal(again, json);
}
