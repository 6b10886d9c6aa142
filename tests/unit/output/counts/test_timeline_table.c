#include "output/counts/timeline_table.h"
#include "plain_past.h"
#include "shop.h"

/* Of two steps, the first has `column` at a rate of 0.25 CPUs or of 250 a second. The second did
 * not measure it. */
static char *table_of(enum column column, int width)
{
	uint64_t totals[2][MAX_WIDTH] = {};
	struct timeline_step steps[] = {
		{ { DAWN, DAWN + SECOND }, SECOND, totals[0] },
		{ { DAWN + SECOND, DAWN + 2 * SECOND },
		  SECOND,
		  totals[1],
		  .absent = COLUMN_BIT(column) },
	};
	struct timeline timeline = { .header = { .gaps = &(struct gaps){} },
				     .cgroup = "/",
				     .step_ns = SECOND,
				     .steps = { .items = steps, .count = LENGTH(steps) } };
	struct buffer out = {};

	totals[0][column] = column_unit_ns(column) ? SECOND / 4 / column_unit_ns(column) : 250;
	timeline_table_write(&timeline, FIGURES_USUAL, width, false, &out);
	return buffer_text(&out);
}

static void assert_cell(const char *line, size_t end, const char *text)
{
	assert_true(strlen(line) >= end);
	assert_memory_equal(line + end - strlen(text), text, strlen(text));
}

TEST(each_column_with_a_title_stands_under_it_and_is_a_dash_where_it_was_not_measured)
{
	for (enum column column = 0; column < N_COLUMNS; column++) {
		const char *title = column_table[column].timeline_title;

		for (int width = 80; title && width <= 120; width += 40) {
			AUTO_FREE char *text = table_of(column, width);
			char *rest = strstr(text, "\nTIME") + 1, *titles = strsep(&rest, "\n");
			size_t end;

			assert_true(column < COLUMN_EVENTS);
			assert_contains(titles, title);
			assert_in_range(strlen(titles), 0, width);
			end = strstr(titles, title) - titles + strlen(title);
			assert_cell(strsep(&rest, "\n"), end,
				    column_unit_ns(column)		      ? " 25.0"
				    : column_table[column].unit == UNIT_BYTES ? " 250B"
									      : " 250");
			assert_cell(strsep(&rest, "\n"), end, " -");
		}
	}
}

/* Each of the shop's cgroups is a step. The last did not measure the `absent` columns. */
static char *shop_timeline(const char *const *paths, column_set absent, int width, bool csv)
{
	AUTO_SNAPSHOT *shop = shop_snapshot(0), *without = shop_snapshot(absent);
	struct timeline_step steps[4];
	struct timeline timeline = { shop->header, "/x", .step_ns = 10 * SECOND,
				     .steps.items = steps };
	struct buffer out = {};

	timeline.header.gaps = &(struct gaps){};
	for (uint64_t at = DAWN; *paths; paths++, at += timeline.step_ns) {
		const struct snapshot_row *row = row_at(paths[1] ? shop : without, *paths);

		steps[timeline.steps.count++] =
			(struct timeline_step){ { at, at + timeline.step_ns },
						timeline.step_ns,
						row->total,
						row->total_waits,
						.absent = paths[1] ? 0 : absent };
	}
	setenv("TZ", "UTC", true);
	tzset();
	if (csv)
		csv_write_timeline(&timeline, &(struct cursor){}, &out);
	else
		timeline_table_write(&timeline, FIGURES_USUAL, width, false, &out);
	return buffer_text(&out);
}

static const char *const troubles[] = { "/batch.service", "/shop.slice/web.service",
					"/backup.service", "/shop.slice/web.service", NULL };

TEST(blocked_time_replies_and_the_main_culprit_fit_in_eighty_columns)
{
	AUTO_FREE char *text = shop_timeline(troubles, BLOCKED_COLUMNS | REPLY_COLUMNS, 80, false);

	assert_string_equal(
		strstr(text, "a full bar"),
		"a full bar is 40%.\n"
		"In BLOCK%, 100% is one thread; a full bar is 80%.\n"
		"TIME       CPU%        WAIT%       BLOCK%        REPLY  DELAYED BY\n"
		"00:00:00   40.0 #####    0.4          0.0            -   75% (stolen)\n"
		"00:00:10   10.0 #       10.0 #       80.0 #####  200ms   67% peer: db.service\n"
		"00:00:20    3.0          0.0         20.0 #          -  100% disk: (io.max)\n"
		"00:00:30   10.0 #       10.0 #          -            -  100% batch.service\n");
}

TEST(figures_that_no_step_has_take_no_room)
{
	AUTO_FREE char *unmeasured =
		shop_timeline(troubles + 3, BLOCKED_COLUMNS | REPLY_COLUMNS, 80, false);
	AUTO_FREE char *no_server =
		shop_timeline((const char *[]){ "/backup.service", NULL }, 0, 80, false);

	assert_lacks(unmeasured, "BLOCK%");
	assert_lacks(unmeasured, "REPLY");
	assert_contains(no_server, "BLOCK%");
	assert_lacks(no_server, "REPLY");
}

TEST(csv_has_the_largest_blocker_of_each_step_after_the_released_fields)
{
	AUTO_FREE char *text = shop_timeline(troubles, BLOCKED_COLUMNS | REPLY_COLUMNS, 0, true);

	assert_contains(text, ",top_culprit,top_culprit_wait_ns,blocked_ns.disk,");
	assert_contains(
		text,
		",/batch.service,1000000000,0,80000000,400000000,7500000000,20000000,0,peer,,/"
		"shop.slice/db.service,6000000000,45,9000000000,0");
	assert_contains(text, ",/batch.service,1000000000,,,,,,,,,,,,,0");
}
