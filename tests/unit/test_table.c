#include <locale.h>

#include "host.h"
#include "output/table.h"

static char *table(enum scaling_mode mode, struct table_options options)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(mode);
	struct buffer out = {};

	table_write(snapshot, &options, &out);
	return buffer_text(&out);
}

TEST(hostile_names_cannot_steer_the_terminal)
{
	AUTO_FREE char *text = table(SCALING_EXACT, (struct table_options){ DEFAULT_SORT_FIELD });

	assert_null(strpbrk(text, "\033\r"));
	assert_int_equal(occurrences(text, "\n"), 9);
	/* Once as a row and once as a culprit. */
	assert_int_equal(occurrences(text, "a\"b\\c\\x0ad,e\\x0d\\x1b[2J"), 2);
	assert_contains(text, "gone (removed)");
	assert_lacks(text, "bus-cycles");
}

TEST(figures_descend_and_names_ascend)
{
	AUTO_FREE char *by_cpu = table(SCALING_EXACT, (struct table_options){ DEFAULT_SORT_FIELD });
	AUTO_FREE char *by_name = table(SCALING_EXACT, (struct table_options){ .colour = true });

	assert_true(strstr(by_cpu, "system.slice") < strstr(by_cpu, "a\"b"));
	assert_true(strstr(by_name, "system.slice") > strstr(by_name, "a\"b"));
	assert_int_equal(occurrences(by_name, "\033[0m\n"), 9);
}

TEST(no_line_is_wider_than_the_terminal)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int width = 10; width < 160; width++) {
		AUTO_FREE char *text =
			table(SCALING_EXACT, (struct table_options){ .width = width });

		for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
			assert_in_range(text_width(line), 0, width);
	}
}

TEST(an_unknown_figure_is_a_dash)
{
	AUTO_SNAPSHOT *shared = hostile_snapshot(SCALING_SHARED),
		      *starved = hostile_snapshot(SCALING_STARVED);
	struct fields fields;
	struct error error;
	int ipc;

	fields_list(&fields, &shared->header);
	ipc = fields_find(&fields, "IPC", &error);
	assert_true(ipc > 0);
	assert_string_equal(field_text(&fields, DEFAULT_SORT_FIELD, shared->rows->total).text,
			    "35.0");
	assert_string_equal(field_text(&fields, ipc, shared->rows->total).text, "2.00");
	assert_string_equal(field_text(&fields, ipc, starved->rows->total).text, "-");
	assert_int_equal(fields_find(&fields, "bus-cycles", &error), -ENOENT);
	assert_contains(error.text, "page-faults");
}

TEST(notes_name_missing_events_and_losses)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_BUFFER struct buffer notes = {};

	table_add_notes(&notes, &snapshot->header);
	assert_string_equal(buffer_text(&notes),
			    "bus-cycles: not supported: no such counter\nlosses: late_move 7\n");
}

TEST(figures_have_three_digits)
{
	assert_string_equal(human_count(999).text, "999");
	assert_string_equal(human_count(12345).text, "12.3k");
	assert_string_equal(human_count(999999).text, "1.00M");
	assert_string_equal(human_duration(4560000).text, "4.56ms");
	assert_string_equal(human_duration(3 * HOUR).text, "3.00h");
}
