/* Marks in words, in a timeline's table, in its JSON and in its CSV. */
#include "base/json_writer.h"
#include "client/marks_json.h"
#include "counts/mark_words.h"
#include "fuzz.h"
#include "made_marks.h"
#include "output/marks/json_marks.h"
#include "output/marks/mark_lines.h"
#include "output/marks/mark_notes.h"
#include "plain_past.h"

#define AUTO_FOUND AUTO(window_marks_release) struct window_marks
#define PROCESS .pid = 42, .process = "py"

static const struct {
	const char *words, *limit_cgroup;
	struct mark mark;
} cases[] = {
	{ "py (42) was killed at the memory.max of /pod, 64.0MiB",
	  "/pod",
	  { MARK_OOM_KILL, PROCESS, .limit = "memory.max", .after = "67108864" } },
	{ "py (42) was killed at its memory.max",
	  "/pod/api",
	  { MARK_OOM_KILL, PROCESS, .limit = "memory.max" } },
	{ "py (42) was killed at a memory.limit_in_bytes, 1.00KiB",
	  NULL,
	  { MARK_OOM_KILL, PROCESS, .limit = "memory.limit_in_bytes", .after = "1024" } },
	{ "py (42) was killed as the host ran out of memory", NULL, { MARK_OOM_KILL, PROCESS } },
	{ "py (42) was killed as the nodes in its cpuset.mems ran out of memory",
	  NULL,
	  { MARK_OOM_KILL, PROCESS, .limit = "cpuset.mems" } },
	{ "py (42) was killed for lack of memory",
	  NULL,
	  { MARK_OOM_KILL, PROCESS, .limit = "unknown" } },
	{ "a process was killed for lack of memory, 9 times",
	  NULL,
	  { MARK_OOM_KILL, .count = 9, .mixed = true } },
	{ "py ended by SIGSEGV, 6 times",
	  NULL,
	  { MARK_FATAL_SIGNAL, .count = 6, PROCESS, .signal = 11 } },
	{ "py (42) ended by signal 40", NULL, { MARK_FATAL_SIGNAL, PROCESS, .signal = 40 } },
	{ "\\x1b[2J\\x0a ended by SIGABRT",
	  NULL,
	  { MARK_FATAL_SIGNAL, .process = "\033[2J\n", .signal = 6 } },
	{ "restarted", NULL, { MARK_RESTART } },
	{ "restarted after py (42) exited", NULL, { MARK_RESTART, PROCESS } },
	{ "restarted after py (42) ended by SIGKILL",
	  NULL,
	  { MARK_RESTART, PROCESS, .signal = 9 } },
	{ "py (42) started from a new version of /bin/py",
	  NULL,
	  { MARK_NEW_PROGRAM, PROCESS, .file = "/bin/py" } },
	{ "the image changed from web:1 to web:2",
	  NULL,
	  { MARK_NEW_PROGRAM, .before = "web:1", .after = "web:2" } },
	{ "cpu.max changed from 1 CPU to unlimited",
	  NULL,
	  { MARK_LIMIT_CHANGE, .limit = "cpu.max", .before = "1000 1000", .after = "max 1000" } },
	{ "cpu.max changed from 1000 2000 to 2000 4000",
	  NULL,
	  { MARK_LIMIT_CHANGE, .limit = "cpu.max", .before = "1000 2000", .after = "2000 4000" } },
	{ "io.max changed from unlimited to wbps=5 riops=6 on 8:0",
	  NULL,
	  { MARK_LIMIT_CHANGE, .limit = "io.max",
	    .before = "8:0 rbps=max wbps=max riops=max wiops=max",
	    .after = "8:0 rbps=max wbps=5 riops=6 wiops=max" } },
	{ "a limit changed, 2 times", NULL, { MARK_LIMIT_CHANGE, .count = 2, .mixed = true } },
};

static struct window_marks all_cases(void)
{
	struct window_marks marks = { .unnoticed = 5, .above = 3 };

	PUSH(marks.unrecorded, ((struct span){ DAWN, DAWN + SECOND }));
	for (size_t i = 0; i < LENGTH(cases); i++)
		add_mark(&marks.all, DAWN + i * MINUTE, "/pod/api", cases[i].limit_cgroup,
			 cases[i].mark);
	return marks;
}

static bool visit(void *context, const struct json *document)
{
	*(struct window_marks *)context = json_get_marks(document, (struct span){ 1, 2 });
	return true;
}

static struct window_marks parsed(const char *text, size_t size)
{
	struct window_marks marks = {};

	json_parse(text, size, visit, NULL, NULL, &marks);
	return marks;
}

static struct buffer json_of(const struct window_marks *marks)
{
	struct buffer out = {};

	json_open_object(&out, NULL);
	json_put_marks(&out, marks);
	json_close_object(&out);
	return out;
}

TEST(each_has_its_words_also_after_a_trip_through_json)
{
	AUTO_FOUND marks = all_cases(), read = {};
	AUTO_BUFFER struct buffer json = json_of(&marks), again = {};

	read = parsed(json.data, json.size);
	assert_int_equal(read.all.count, LENGTH(cases));
	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_BUFFER struct buffer words = {};

		mark_add_words(&words, &read.all.items[i]);
		assert_string_equal(buffer_text(&words), cases[i].words);
	}
	again = json_of(&read);
	assert_string_equal(buffer_text(&again), buffer_text(&json));
}

TEST(an_older_daemon_has_recorded_none)
{
	AUTO_FOUND read = parsed("{}", 2);

	assert_int_equal(read.unrecorded.count, 1);
}

TEST(the_notes_tell_of_all_that_may_be_missing)
{
	AUTO_FOUND marks = all_cases();
	AUTO_BUFFER struct buffer notes = {};

	marks_add_notes(&notes, &(struct window_marks){}, &(struct snapshot_header){});
	assert_int_equal(notes.size, 0);
	marks_add_notes(&notes, &marks,
			&(struct snapshot_header){ .losses[LOSS_MARK_DROPPED] = 4 });
	assert_contains(buffer_text(&notes), "deployments were not recorded for 1.00s");
	assert_contains(notes.data, "\nOOM kills and restarts were not looked for");
	assert_contains(notes.data, "\nup to 3 marks may be missing");
	assert_contains(notes.data, "(mark_dropped: 4)\n");
}

/* With a line "row" for each of three rows. */
static char *table_of(const struct window_marks *marks, uint64_t step_ns, int width)
{
	const struct timeline timeline = { .header.started_ns = DAWN,
					   .step_ns = step_ns,
					   .marks = *marks };
	struct mark_lines lines = mark_lines_make(&timeline, width, false);
	struct buffer out = {};

	setenv("TZ", "UTC", true);
	tzset();
	for (uint64_t row = 0; row < 3; row++) {
		mark_lines_put(&lines, DAWN + row * step_ns, &out);
		buffer_puts(&out, "row\n");
	}
	mark_lines_finish(&lines, &out);
	mark_lines_release(&lines);
	return buffer_text(&out);
}

TEST(a_line_follows_its_row_and_has_a_date_only_on_another_day)
{
	AUTO_FOUND marks = {};
	AUTO_FREE char *table = NULL;

	add_crash(&marks.all, DAWN - SECOND, "/api", "a");
	add_crash(&marks.all, DAWN + SECOND, "/api", "a");
	add_crash(&marks.all, DAWN + MINUTE, "/api", "b");
	add_crash(&marks.all, DAWN + MINUTE + 4 * SECOND, "/api", "b");
	add_mark(&marks.all, DAWN + 2 * MINUTE, "/api", NULL,
		 (struct mark){ MARK_NEW_PROGRAM, PROCESS, .file = "/opt/some/deep/place/bin/py" });
	table = table_of(&marks, MINUTE, 70);
	assert_string_equal(table, "2024-10-03 23:59:59-2024-10-04 00:00:01  api: a ended by\n"
				   "          SIGABRT, 2 times\n"
				   "row\nrow\n"
				   "00:01:00-00:01:04  api: b ended by SIGABRT, 2 times\n"
				   "row\n"
				   "00:02:00  api: py (42) started from a new version of /opt/\n"
				   "          some/deep/place/bin/py\n");
}

TEST(a_long_window_has_a_line_for_a_crash_loop_and_at_most_sixty_in_all)
{
	AUTO_FOUND marks = {};
	AUTO_FREE char *table = NULL;

	for (int i = 0; i < 200; i++) {
		AUTO_FREE char *name = xprintf("p%d", i);

		add_crash(&marks.all, DAWN + i * (30 * SECOND), "/loop", "worker");
		add_crash(&marks.all, DAWN + i * (30 * SECOND), "/many", name);
	}
	add_crash(&marks.all, DAWN + HOUR, "/db", "rare");
	table = table_of(&marks, HOUR, 0);
	assert_contains(table, "\n00:00:00-01:39:30  loop: worker ended by SIGABRT, 200 times\n");
	assert_contains(table, "\nrow\n01:00:00  db: rare (7) ended by SIGABRT\n");
	assert_contains(table, "\nSome marks are only counted.");
	assert_int_equal(occurrences(table, " ended by "), 60);
}

TEST(a_field_of_csv_has_the_marks_that_begin_in_its_step)
{
	AUTO_FOUND marks = {};
	AUTO_BUFFER struct buffer out = {};

	PUSH(marks.unrecorded, ((struct span){ DAWN + 2 * SECOND, DAWN + MINUTE }));
	add_crash(&marks.all, DAWN, "/api", "a");
	add_crash(&marks.all, DAWN + SECOND, "/api", "a");
	add_crash(&marks.all, DAWN + MICROSECOND, "/api", "\",=1\n");
	for (uint64_t at_ns = DAWN; at_ns < DAWN + 3 * SECOND; at_ns += SECOND) {
		marks_put_csv(&out, &(struct timeline){ .marks = marks },
			      (struct span){ at_ns, at_ns + SECOND }, false);
		buffer_putc(&out, '\n');
	}
	assert_string_equal(
		buffer_text(&out),
		",true,\"2024-10-04T00:00:00.000000Z/2024-10-04T00:00:01.000000Z api: a ended by "
		"SIGABRT, 2 times; 2024-10-04T00:00:00.000001Z api: \"\",=1\\x0a (7) ended by "
		"SIGABRT\"\n"
		",true,\n,false,\n");
}

TEST(damaged_json_makes_a_harmless_table)
{
	AUTO_FOUND marks = all_cases();
	AUTO_BUFFER struct buffer json = json_of(&marks);
	int with_marks = 0;

	fuzz_seed();
	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *text = xmemdup(json.data, json.size), *table = NULL;
		AUTO_FOUND read = {};

		for (int j = 0; j < 3; j++)
			text[random_below(json.size)] = (char)('/' + random_below(12));
		read = parsed(text, json.size);
		table = table_of(&read, MINUTE, 80);
		assert_null(strchr(table, '\033'));
		with_marks += read.all.count > 0;
	}
	assert_true(with_marks);
}
