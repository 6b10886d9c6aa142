/* One made-up host, as each version of the format stored it. The files must never be made anew: a
 * failure here means that the format has changed, and needs another version. Release 0.1.0 wrote
 * those of version 3. */
#include "cgroup/left_out.h"
#include "output/profile_formats.h"
#include "plain_store.h"

#define DIRECTORY_V3 "tests/data/history-v3/directory-of-two-runs"
#define FIXTURES_V4 "tests/data/history-v4/"
#define STEP_NS (5 * SECOND)
#define STEPS 17
/* That of the highest bucket which has waits. The buckets' keys moved in version 5. */
#define LONGEST_WAITS_LIMIT (1 << 24)

/* Two runs, with one step missing between them. The first minute of the counts has its sum, and all
 * else is still to be thinned. The steps are alike, but only the first has a sample in generated
 * code, which the second names. */
static const struct span whole = { DAWN, DAWN + 90 * SECOND };

static void check_api(const struct snapshot *snapshot, uint64_t steps, const char *culprit)
{
	const struct event_info *faults = snapshot->header.schema.events;
	const struct snapshot_row *api = row_at(snapshot, "/api");
	struct culprit ranked[MAX_RANKED];

	assert_string_equal(snapshot->header.host, "shop-3");
	assert_string_equal(faults->name, "page-faults");
	assert_int_equal(api->self[COLUMN_CPU_NS], steps * 2 * SECOND);
	assert_int_equal(api->self[COLUMN_WAIT_NS], steps * 40 * MILLISECOND);
	assert_int_equal(api->self[faults->column], steps * 11);
	assert_int_equal(readings_get(api->readings, COLUMN_QUOTA_US), 50000);
	assert_int_equal(readings_get(api->readings, COLUMN_PERIODS), steps * 50);
	assert_int_equal(waits_count(api->waits), steps * 2);
	assert_int_equal(waits_quantile(api->waits, 1), LONGEST_WAITS_LIMIT);
	assert_int_equal(waits_rank(api->waits, REASON_CPU, ranked), 2);
	assert_string_equal(ranked[0].path->text, culprit);
	assert_int_equal(ranked[0].wait_ns, steps * 30 * MILLISECOND);
	assert_int_equal(ranked[1].kind, CULPRIT_THROTTLED);
	assert_int_equal(ranked[1].wait_ns, steps * 10 * MILLISECOND);
}

static void check_python_sample(const struct profile *profile)
{
	int found = 0;

	FOR_EACH(sum, profile->sums->all) {
		struct task_labels task = samples_task(profile->sums, sum->task);
		struct stack stack = profile_stack(profile, sum);
		struct frame inner = profile_frame(profile, stack.frames[stack.depth - 1]);

		if (!streq(task.comm, "python"))
			continue;
		found++;
		assert_true(task.pid == 4242 && task.ns_pid == 7);
		assert_int_equal(sum->value, 10 * MILLISECOND * STEPS);
		assert_string_equal(profile_frame(profile, stack.frames[0]).build_id, "ab12");
		assert_int_equal(inner.flags, FRAME_SCRIPT);
		assert_int_equal(inner.language, LANGUAGE_PYTHON);
	}
	assert_int_equal(found, 1);
}

static void assert_folded(struct past *past, const char *expected)
{
	AUTO(profile_free) struct profile *profile = profile_of(past, whole, NULL);
	AUTO_BUFFER struct buffer folded = {};

	assert_int_equal(profile->period, 10 * MILLISECOND);
	check_python_sample(profile);
	profile_write(&folded_format, profile, &folded);
	assert_string_equal(buffer_text(&folded), expected);
}

#define STACKS_OF_API \
	"/api;node;main (main.c:7);late 1\n/api;python;main (main.c:7);handle (app.py:300) 17\n"

/* What holds at any resolution. */
static void check_sums(struct past *past)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, whole);

	assert_holds(past, whole, STEP_NS);
	check_api(snapshot, STEPS, "/batch");
	assert_int_equal(row_at(snapshot, "/batch")->self[COLUMN_CPU_NS], 3 * SECOND * STEPS);
	assert_false(row_at(snapshot, "/idle")->removed);
	assert_int_equal(
		schema_columns(&snapshot->header.schema) & (BLOCKED_COLUMNS | REPLY_COLUMNS), 0);
	assert_folded(past, STACKS_OF_API "/batch;crunch;main (main.c:7);read_[k] 17\n");
	assert_string_equal(buffer_text(&past->notes), "");
}

static void check_whole(const char *path)
{
	AUTO_PAST *past = past_at(path);
	AUTO_SNAPSHOT *step =
		snapshot_of(past, (struct span){ DAWN + STEP_NS, DAWN + 2 * STEP_NS });

	check_sums(past);
	check_api(step, 1, "/batch");
	assert_false(row_at(step, "/idle")->removed);
}

/* How many blocks are of a version. */
static size_t count_of(const struct past *past, int version)
{
	size_t count = 0;

	FOR_EACH(each, past->blocks)
		count += each->block->version == version;
	return count;
}

TEST(a_directory_of_version_3)
{
	check_whole(DIRECTORY_V3);
}

TEST(a_directory_of_version_4)
{
	check_whole(FIXTURES_V4 "directory");
}

TEST(an_export_of_version_4)
{
	check_whole(FIXTURES_V4 "export");
}

TEST(an_export_of_one_cgroup_of_version_4)
{
	AUTO_PAST *past = past_at(FIXTURES_V4 "export-of-one");
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, whole);

	assert_true(snapshot->header.filtered);
	assert_int_equal(snapshot->header.system[COLUMN_CPU_NS], STEP_NS * STEPS);
	assert_int_equal(snapshot->n_rows, 1);
	check_api(snapshot, STEPS, LEFT_OUT_PATH);
	assert_folded(past, STACKS_OF_API);
	assert_string_equal(buffer_text(&past->notes), "");
}

static void check_newer(struct past *past)
{
	const struct span step = { DAWN, DAWN + STEP_NS };
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, step);
	AUTO(profile_free) struct profile *profile = profile_of(past, step, NULL);
	AUTO_FREE char *json = written(json_write, snapshot);
	AUTO_BUFFER struct buffer folded = {}, page = {};

	assert_holds(past, step, 0);
	assert_contains(json, "\"self\":{\"cpu_ns\":2000000000,\"wait_ns\":40000000,\"counts\"");
	assert_contains(json, "[{\"kind\":\"cgroup\",\"path\":\"/batch\",\"wait_ns\":30000000},"
			      "{\"kind\":\"idle\",\"path\":null,\"wait_ns\":10000000}]");
	assert_contains(json, "\"cpu_max\":{\"quota_us\":50000,\"period_us\":100000}");
	assert_lacks(json, "unheard");
	profile_write(&folded_format, profile, &folded);
	profile_write(profile_format_find("html"), profile, &page);
	assert_string_equal(buffer_text(&folded), "/api;app;main;handle 3\n");
	assert_int_equal(profile->lost, 0);
	assert_contains(buffer_text(&past->notes), "recorded other kinds of data");
	assert_int_equal(past->n_failed, 0);
}

/* The file was put together from docs/history-format.md, without cgprofd's encoders. It has a kind,
 * two columns, a reason, an origin, a language, a label and a loss that no version knows. */
TEST(an_export_by_a_newer_cgprofd_is_read_as_far_as_it_is_known)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);
	AUTO_PAST *past = past_at(FIXTURES_V4 "export-by-newer");
	AUTO_BUFFER struct buffer bytes = export_of(past, (struct span){}, NULL);
	AUTO_PAST *again = NULL;

	check_newer(past);
	file_save(path, bytes.data, bytes.size);
	again = past_at(path);
	check_newer(again);
}

/* A daemon that has started on a copy of the directory, two hours after the last one ended. */
static struct plain_store *started_on(const char *directory, uint64_t keep_ns)
{
	struct plain_store *plain = plain_store_new(1 << 30, keep_ns);
	AUTO_FREE char *pattern = xprintf("%s/*.db", directory);
	AUTO(globfree) glob_t files = {};

	assert_int_equal(glob(pattern, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		AUTO_BUFFER struct buffer bytes = scratch_load(files.gl_pathv[i]);
		AUTO_FREE char *copy =
			xprintf("%s%s", plain->scratch.path, strrchr(files.gl_pathv[i], '/'));

		file_save(copy, bytes.data, bytes.size);
	}
	plain_store_reopen(plain);
	plain->now_ns = DAWN + 2 * HOUR;
	return plain;
}

static void check_export_of_two_versions(const char *directory, int version)
{
	AUTO_STORE *plain = started_on(directory, 30 * DAY);
	AUTO_FREE char *path = xprintf("%s/export", plain->scratch.path);
	AUTO_PAST *mixed = NULL, *exported = NULL;
	AUTO_BUFFER struct buffer bytes = {};

	plain_store_run(plain, MINUTE, STEP_NS);
	mixed = past_at(plain->scratch.path);
	assert_true(count_of(mixed, version) && count_of(mixed, HISTORY_VERSION));
	bytes = export_of(mixed, (struct span){}, NULL);
	file_save(path, bytes.data, bytes.size);
	check_whole(path);
	exported = past_at(path);
	assert_int_equal(count_of(exported, HISTORY_VERSION), exported->blocks.count);
	assert_holds(exported, (struct span){ DAWN + 2 * HOUR, plain->now_ns }, 0);
}

TEST(an_export_of_two_versions_is_all_of_the_newer_one)
{
	check_export_of_two_versions(DIRECTORY_V3, 3);
	check_export_of_two_versions(FIXTURES_V4 "directory", 4);
}

static void check_thinning(const char *directory, int version)
{
	static const struct {
		uint64_t further_ns;
		size_t old_files; /* that are left; the last has the late name */
	} stages[] = { { MINUTE, 4 }, { 2 * HOUR, 2 }, { 2 * DAY, 1 }, { 8 * DAY, 1 } };
	AUTO_STORE *plain = started_on(directory, 30 * DAY);
	AUTO_PAST *last = NULL;

	for (size_t i = 0; i < LENGTH(stages); i++) {
		AUTO_PAST *past = NULL;

		plain_store_run(plain, stages[i].further_ns, stages[i].further_ns / 4);
		assert_int_equal(scratch_count(&plain->scratch, "history-0000000[0-3]-*.db"),
				 stages[i].old_files);
		past = past_at(plain->scratch.path);
		check_sums(past);
		plain_store_reopen(plain);
	}
	plain_store_run(plain, 24 * DAY, 2 * DAY);
	last = plain_store_past(plain);
	assert_int_equal(count_of(last, version), 0);
	assert_true(past_extent(last, BLOCK_COUNTS).from_ns > whole.to_ns);
	assert_int_equal(plain->losses[LOSS_HISTORY_DAMAGED] + plain->losses[LOSS_HISTORY_DROPPED],
			 0);
}

TEST(older_versions_are_thinned_through_every_tier_and_then_expire)
{
	check_thinning(DIRECTORY_V3, 3);
	check_thinning(FIXTURES_V4 "directory", 4);
}
