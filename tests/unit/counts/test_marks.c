/* The folding of marks. */
#include "fuzz.h"
#include "made_marks.h"

TEST(like_marks_that_are_near_are_a_storm_in_whatever_order_they_come)
{
	AUTO_MARKS list = {};

	add_crash(&list, 14 * SECOND, "/api", "worker");
	add_mark(&list, 10 * SECOND, "/api", NULL,
		 (struct mark){ MARK_FATAL_SIGNAL, .pid = 5, .process = "worker", .signal = 6 });
	add_crash(&list, 19 * SECOND, "/api", "worker");
	assert_int_equal(list.count, 1);
	assert_int_equal(list.items->count, 3);
	assert_int_equal(list.items->pid, 5);
	assert_int_equal(list.items->first_ns, 10 * SECOND);
	assert_int_equal(list.items->last_ns, 19 * SECOND);
	add_crash(&list, 24 * SECOND + 1, "/api", "worker");
	add_crash(&list, 12 * SECOND, "/api", "other");
	add_crash(&list, 12 * SECOND, "/api/below", "worker");
	assert_int_equal(list.count, 4);
	marks_fold(&list, MINUTE);
	assert_int_equal(list.count, 3);
	assert_int_equal(list.items->count, 4);
}

TEST(a_mark_that_stands_apart_from_a_crash_loop_keeps_its_time)
{
	AUTO_MARKS list = {};

	add_crash(&list, SECOND, "/api", "worker");
	for (uint64_t i = 0; i < 2000; i++)
		assert_int_equal(add_crash(&list, HOUR + i * MINUTE, "/api", "worker"), 0);
	assert_int_equal(marks_shrink(&list, 10), 0);
	assert_int_equal(list.count, 10);
	assert_int_equal(list.items->last_ns, SECOND);
	assert_int_equal(count_marks(&list, "/"), 2001);
}

TEST(thousands_of_cgroups_and_names_leave_a_neighbours_marks_alone)
{
	const char *const quiet[] = { "/pods/a-b", "/pods/a.b/c", "/pods", "/pods/ab", "/" };
	AUTO_MARKS list = {};
	uint64_t lost = 0, mixed = 0;

	for (size_t i = 0; i < LENGTH(quiet); i++)
		add_crash(&list, SECOND, quiet[i], "rare");
	for (int i = 0; i < 6000; i++) {
		AUTO_FREE char *cgroup = xprintf("/pods/a/%d/x", i % 3000),
			       *name = xprintf("p%d", i);

		lost += add_crash(&list, SECOND, i % 2 ? cgroup : "/pods/a", name);
		assert_in_range(list.count, 1, MAX_LISTED_MARKS);
	}
	lost += marks_shrink(&list, 12);
	for (size_t i = 0; i < LENGTH(quiet); i++)
		assert_string_equal(mark_at(&list, quiet[i])->process, "rare");
	assert_int_equal(count_marks(&list, "/pods/a"), 6000);
	FOR_EACH(mark, list)
		mixed += mark->mixed ? mark->count : 0;
	assert_int_equal(lost, mixed);
}

TEST(a_storm_of_one_kind_leaves_the_others_alone)
{
	AUTO_MARKS list = {};

	add_mark(&list, SECOND, "/5", NULL, (struct mark){ MARK_OOM_KILL, .process = "rare" });
	for (int i = 0; i < 2000; i++) {
		AUTO_FREE char *cgroup = xprintf("/%d", i);

		add_crash(&list, 2 * SECOND, cgroup, "worker");
	}
	marks_shrink(&list, 1);
	assert_int_equal(list.count, 2);
	assert_string_equal(list.items[0].process, "rare");
	assert_string_equal(list.items[1].cgroup->text, "/");
	assert_true(list.items[1].descendants && list.items[1].mixed);
	assert_int_equal(list.items[1].count, 2000);
}

static bool stands_for(const struct mark *sum, const struct mark *mark)
{
	return sum->kind == mark->kind && sum->first_ns <= mark->first_ns &&
	       sum->last_ns >= mark->last_ns &&
	       (sum->mixed || streq(sum->process, mark->process)) &&
	       (sum->descendants ? path_is_within(mark->cgroup->text, sum->cgroup->text)
				 : path_equal(mark->cgroup, sum->cgroup));
}

TEST(a_shrunk_list_fits_and_tells_the_truth_about_every_mark)
{
	const char *const cgroups[] = { "/",	 "/a", "/a/a",	 "/a/b",   "/a-", "/a/a/a",
					"/a/ab", "/b", "/b/c/d", "/b/c/e", "/ab" };
	char *const names[] = { "x", "y", "z" };

	fuzz_seed();
	for (int round = 0; round < 300; round++) {
		AUTO_MARKS all = {}, shrunk = {};
		size_t most = MARK_KINDS + random_below(40);

		for (uint64_t left = random_below(120); left; left--)
			add_mark(&all, random_below(HOUR), PICK(cgroups), NULL,
				 (struct mark){ random_below(1 + round % MARK_KINDS),
						.process = PICK(names) });
		shrunk = mark_list_copy(&all);
		marks_shrink(&shrunk, most);
		assert_int_equal(shrunk.count, MIN(most, all.count));
		assert_int_equal(count_marks(&shrunk, "/"), count_marks(&all, "/"));
		FOR_EACH(mark, all) {
			bool found = false;

			FOR_EACH(sum, shrunk)
				found |= stands_for(sum, mark);
			assert_true(found);
		}
	}
}

TEST(a_long_text_is_cut_between_characters_and_a_long_path_at_an_ancestor)
{
	AUTO_BUFFER struct buffer path = {}, file = {};
	AUTO_MARKS list = {};

	for (int i = 0; i < MAX_MARK_TEXT; i++) {
		buffer_puts(&path, "/abcd");
		buffer_puts(&file, "\xc3\xa9");
	}
	add_mark(&list, 1, buffer_text(&path), NULL,
		 (struct mark){ MARK_NEW_PROGRAM, .file = buffer_text(&file) });
	assert_int_equal(list.items->cgroup->length, MAX_MARK_TEXT / 5 * 5);
	assert_true(list.items->descendants);
	assert_int_equal(strlen(list.items->file), MAX_MARK_TEXT - 1);
	assert_true(ends_with(list.items->file, "\xc3\xa9..."));
	assert_int_equal(add_mark(&list, 1, path.data, path.data, (struct mark){ MARK_OOM_KILL }),
			 1);
	assert_null(list.items[1].limit_cgroup);
}
