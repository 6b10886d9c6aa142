#include <locale.h>

#include "output/counts/main_culprit.h"
#include "output/counts/table.h"
#include "shop.h"

static struct figure_inputs only(const uint64_t *usage)
{
	return (struct figure_inputs){ usage };
}

static char *table(enum scaling_mode mode, struct table_options options)
{
	AUTO_SNAPSHOT *measured = hostile_snapshot(mode), *snapshot = view_total_waits(measured);
	struct buffer out = {};

	table_write(snapshot, &options, &out);
	return buffer_text(&out);
}

static char *shop_table(column_set absent, const char *cgroup, const char *sort, int width)
{
	AUTO_SNAPSHOT *whole = shop_snapshot(absent), *shown = NULL;
	AUTO(selector_free) struct selector *selector = selector_new(cgroup, NULL);
	struct table_options options = { .width = width };
	struct buffer out = {};
	struct fields fields;
	struct error error;

	assert_int_equal(view_resolve(whole, selector, &error), 0);
	shown = view_select(whole, selector, ANY_DEPTH, false);
	fields_list(&fields, &shown->header);
	options.sort = sort ? fields_find(&fields, sort, &error) : fields_default_sort(&fields);
	assert_true(options.sort >= 0);
	table_write(shown, &options, &out);
	return buffer_text(&out);
}

TEST(hostile_names_cannot_steer_the_terminal)
{
	AUTO_FREE char *text = table(SCALING_EXACT, (struct table_options){ CPU_FIELD });

	assert_null(strpbrk(text, "\033\r"));
	assert_int_equal(occurrences(text, "\n"), 9);
	/* Once as a row and once as a culprit. */
	assert_int_equal(occurrences(text, "a\"b\\c\\x0ad,e\\x0d\\x1b[2J"), 2);
	/* The longest wait is also that of two ancestors. */
	assert_int_equal(occurrences(text, "(idle)"), 3);
	assert_contains(text, "gone (removed)");
	assert_lacks(text, "bus-cycles");
}

TEST(figures_descend_and_names_ascend)
{
	AUTO_FREE char *by_cpu = table(SCALING_EXACT, (struct table_options){ CPU_FIELD });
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
		AUTO_FREE char *shop = shop_table(0, "/", NULL, width),
			       *both = xprintf("%s%s", text, shop);

		for (char *rest = both, *line; (line = strsep(&rest, "\n"));)
			assert_in_range(text_width(line), 0, width);
	}
}

TEST(each_column_with_a_title_is_a_field_unless_it_was_not_measured)
{
	for (enum column column = 0; column < N_COLUMNS; column++) {
		const struct column_info *info = &column_table[column];
		struct snapshot_header header = { .schema.waits = true };
		uint64_t usage[MAX_WIDTH] = {};
		struct fields fields;
		struct error error;
		int index;

		if (!info->title)
			continue;
		assert_true(column < COLUMN_EVENTS);
		usage[column] =
			column_unit_ns(column) ? 12 * MILLISECOND / column_unit_ns(column) : 12000;
		fields_list(&fields, &header);
		index = fields_find(&fields, info->title, &error);
		assert_true(index > 0 && fields.items[index].figure.columns == COLUMN_BIT(column));
		assert_string_equal(field_text(&fields, index, only(usage)).text,
				    column_unit_ns(column)     ? "12.0ms"
				    : info->unit == UNIT_BYTES ? "11.7KiB"
							       : "12.0k");
		header.schema.absent = COLUMN_BIT(column);
		fields_list(&fields, &header);
		assert_int_equal(fields_find(&fields, info->title, &error), -ENOENT);
	}
}

TEST(a_narrow_table_keeps_the_field_that_it_is_sorted_by)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_FREE char *by_cpu = table(SCALING_EXACT, (struct table_options){ CPU_FIELD, 80 });
	struct fields fields;

	assert_lacks(by_cpu, "SWITCHES");
	fields_list(&fields, &snapshot->header);
	for (int sort = 0; sort < fields.count; sort++) {
		AUTO_FREE char *text = table(SCALING_EXACT, (struct table_options){ sort, 80 });

		assert_contains(text, fields.items[sort].title ?: "CPU%");
		assert_in_range(strcspn(text, "\n"), 0, 80);
	}
}

TEST(a_column_that_was_measured_for_a_part_of_the_window_gets_a_note)
{
	struct snapshot_header header = { .elapsed_ns = 9 * SECOND, .gaps = &(struct gaps){} };
	AUTO_BUFFER struct buffer notes = {};

	header.measured_ns[COLUMN_CPU_NS] = 9 * SECOND;
	header.measured_ns[COLUMN_SWITCHES] = 4 * SECOND;
	table_add_loss_notes(&notes, &header);
	assert_string_equal(buffer_text(&notes),
			    "switches was measured for only 4.00s of these 9.00s\n");
}

TEST(columns_that_began_together_share_a_note)
{
	struct snapshot_header header = { .schema.waits = true,
					  .elapsed_ns = 9 * SECOND,
					  .gaps = &(struct gaps){} };
	AUTO_BUFFER struct buffer notes = {};

	for (int column = 0; column < COLUMN_EVENTS; column++)
		header.measured_ns[column] = COLUMN_BIT(column) & (BLOCKED_COLUMNS | REPLY_COLUMNS)
						     ? 4 * SECOND
						     : 9 * SECOND;
	header.measured_ns[COLUMN_STOLEN_NS] = SECOND;
	table_add_loss_notes(&notes, &header);
	assert_string_equal(
		buffer_text(&notes),
		"blocked_ns, replies, reply_ns were measured for only 4.00s of these 9.00s\n"
		"stolen_ns was measured for only 1.00s of these 9.00s\n");
}

TEST(blocked_time_and_replies_that_have_no_cgroup_get_a_note)
{
	struct snapshot_header header = {
		.system = { [COLUMN_BLOCKED_DISK_NS] = 300,
			    [COLUMN_BLOCKED_LOCK_NS] = 100,
			    [COLUMN_REPLIES] = 10 },
		.unattributed = { [COLUMN_BLOCKED_LOCK_NS] = 100, [COLUMN_REPLIES] = 1 },
	};
	AUTO_BUFFER struct buffer notes = {};

	table_add_loss_notes(&notes, &header);
	assert_string_equal(buffer_text(&notes), "25% of the host's blocked time has no cgroup\n"
						 "10% of the host's replies have no cgroup\n");
}

TEST(eighty_columns_tell_who_was_blocked_on_what_and_by_whom)
{
	assert_non_null(setlocale(LC_CTYPE, "C"));
	AUTO_FREE char *text = shop_table(0, "/", NULL, 80);

	assert_string_equal(
		text,
		"CGROUP              CPU%   TIME   WAIT BLOCKED  REPLY  DELAYED BY\n"
		"busy                60.0  6.00s  1.04s   25.0s 27.5ms\n"
		"idle               140.0  14.0s      0       0      -\n"
		"/                   60.0  6.00s  1.04s   25.0s 27.5ms  stopped: (freezer)\n"
		"|-shop.slice        17.0  1.70s  1.00s   13.0s 27.5ms  peer: db.service\n"
		"| |-web.service     10.0  1.00s  1.00s   8.00s  200ms  peer: db.service\n"
		"| |-db.service       6.0  600ms      0   5.00s 12.0ms  disk: backup.service\n"
		"| `-proxy.service    1.0  100ms      0       0      -\n"
		"|-frozen.scope       0.0      0      0   10.0s      -  stopped: (freezer)\n"
		"|-batch.service     40.0  4.00s 40.0ms       0      -  (stolen)\n"
		"`-backup.service     3.0  300ms      0   2.00s      -  disk: (io.max)\n");
}

TEST(a_field_takes_room_only_if_it_was_measured_and_the_rows_have_something)
{
	static const struct {
		column_set absent;
		const char *cgroup, *sort, *titles;
	} cases[] = {
		{ 0, "/", NULL, "WAIT  BLOCKED       ON   REPLY  REPLY/S  STOLEN  page-faults" },
		{ 0, "db", NULL, "WAIT  BLOCKED       ON   REPLY  REPLY/S  page-faults" },
		{ 0, "batch", NULL, "WAIT  BLOCKED  STOLEN  page-faults" },
		{ 0, "proxy", "reply", "WAIT  BLOCKED   REPLY  page-faults" },
		{ BLOCKED_COLUMNS, "db", NULL, "WAIT   REPLY  REPLY/S  page-faults" },
		{ REPLY_COLUMNS, "db", NULL, "WAIT  BLOCKED       ON  page-faults" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_FREE char *text =
			shop_table(cases[i].absent, cases[i].cgroup, cases[i].sort, 0);

		assert_contains(text, cases[i].titles);
	}
}

TEST(each_order_has_its_first_row_and_its_culprits)
{
	static const char *const cases[][4] = {
		{ "cpu", "batch", "shop", "10.0M         1\n" },
		{ "blocked", "frozen", "backup", "100M         1  peer: db.service\n" },
		{ "wait", "batch", "backup", "100M         1  batch.service\n" },
		{ "reply", "web", "db", "4.5" },
		{ "replies", "db", "web", "50.0" },
	};

	assert_non_null(setlocale(LC_CTYPE, "C"));
	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_FREE char *text = shop_table(0, "/", cases[i][0], 0);
		AUTO_FREE char *earlier = xprintf("-%s.", cases[i][1]),
			       *later = xprintf("-%s.", cases[i][2]);

		assert_contains(strstr(text, earlier), later);
		assert_contains(text, cases[i][3]);
	}
}

TEST(a_rate_is_of_the_time_in_which_it_was_measured)
{
	struct snapshot_header header = { .elapsed_ns = HOUR,
					  .measured_ns[COLUMN_REPLIES] = 4 * SECOND };
	const uint64_t usage[MAX_WIDTH] = { [COLUMN_REPLIES] = 10 };
	struct fields fields;
	struct error error;
	int rate;

	fields_list(&fields, &header);
	rate = fields_find(&fields, "replies", &error);
	assert_string_equal(field_text(&fields, rate, only(usage)).text, "2.5");
	header.measured_ns[COLUMN_REPLIES] = 0;
	assert_string_equal(field_text(&fields, rate, only(usage)).text, "<0.1");
}

TEST(a_server_that_leaves_requests_open_has_the_slowest_replies)
{
	const uint64_t stalled[MAX_WIDTH] = { [COLUMN_REPLY_NS] = SECOND },
		       slow[MAX_WIDTH] = { [COLUMN_REPLIES] = 1, [COLUMN_REPLY_NS] = HOUR };
	struct snapshot_header header = { .elapsed_ns = HOUR };
	struct fields fields;
	struct error error;
	int mean;

	fields_list(&fields, &header);
	mean = fields_find(&fields, "reply", &error);
	assert_string_equal(field_text(&fields, mean, only(stalled)).text, "stall");
	assert_true(field_value(&fields, mean, only(stalled)) >
		    field_value(&fields, mean, only(slow)));
}

TEST(an_address_stays_whole_at_the_cost_of_its_reason)
{
	static const char *const texts[] = { [17] = "[2001:db8::7]:443",
					     [22] = "[2001:db8::7]:443",
					     [23] = "peer: [2001:db8::7]:443" };
	AUTO(waits_unref) struct waits *waits = NULL;
	uint64_t total[MAX_WIDTH] = { [COLUMN_BLOCKED_PEER_NS] = SECOND };
	struct peer peer = { .figures.blocked_ns = SECOND };

	assert_true(address_parse(texts[17], &peer.address));
	waits_add(&waits,
		  &(struct culprit){ NULL, SECOND, CULPRIT_ADDRESS, .reason = REASON_PEER });
	waits_add_peer(&waits, &peer, MAX_PEERS);
	for (int width = 1; width < (int)LENGTH(texts); width++) {
		AUTO_BUFFER struct buffer out = {};

		assert_int_equal(main_culprit_add(&out,
						  &(struct snapshot_row){ .total = total,
									  .total_waits = waits },
						  LOST_COLUMNS, width),
				 SECOND);
		assert_in_range(text_width(buffer_text(&out)), 1, width);
		if (texts[width])
			assert_string_equal(buffer_text(&out), texts[width]);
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
	assert_string_equal(field_text(&fields, CPU_FIELD, row_inputs(shared->rows)).text, "35.0");
	assert_string_equal(field_text(&fields, ipc, row_inputs(shared->rows)).text, "2.00");
	assert_string_equal(field_text(&fields, ipc, row_inputs(starved->rows)).text, "-");
	assert_int_equal(fields_find(&fields, "bus-cycles", &error), -ENOENT);
	assert_contains(error.text, "page-faults");
}

TEST(notes_name_missing_events_and_losses)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_BUFFER struct buffer notes = {};

	table_add_notes(&notes, &snapshot->header);
	assert_int_equal(occurrences(buffer_text(&notes), "\n"), 2);
	assert_contains(buffer_text(&notes), "bus-cycles: not supported: no such counter\n");
	assert_contains(buffer_text(&notes), "was noticed late (late_move: 7)\n");
}

TEST(untimed_waits_get_a_note_once_they_matter)
{
	static const uint64_t cases[][3] = { { 20, 8, false },
					     { 1000000, 9000, false },
					     { 1000000, 11000, true } };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct snapshot_header header = { .system[COLUMN_SWITCHES] = cases[i][0],
						  .losses[LOSS_WAIT_UNTIMED] = cases[i][1] };
		AUTO_BUFFER struct buffer notes = {};

		table_add_loss_notes(&notes, &header);
		assert_int_equal(notes.size > 0, cases[i][2]);
	}
}

TEST(figures_have_three_digits)
{
	assert_string_equal(human_count(999).text, "999");
	assert_string_equal(human_count(12345).text, "12.3k");
	assert_string_equal(human_count(999999).text, "1.00M");
	assert_string_equal(human_duration(4560000).text, "4.56ms");
	assert_string_equal(human_count((double)UINT64_MAX).text, "18.4E");
}

TEST(long_durations_have_two_units)
{
	assert_string_equal(human_duration(119 * SECOND).text, "119s");
	assert_string_equal(human_duration(245 * SECOND).text, "4m05s");
	assert_string_equal(human_duration(HOUR - 1).text, "59m59s");
	assert_string_equal(human_duration(3 * HOUR).text, "3h00m");
	assert_string_equal(human_duration(50 * HOUR).text, "2d02h");
	assert_string_equal(human_duration(2400 * HOUR).text, "100d");
}

TEST(the_load_leaves_idle_out)
{
	struct snapshot_header header = { .elapsed_ns = SECOND };
	AUTO_BUFFER struct buffer text = {};

	header.system[COLUMN_CPU_NS] = 8 * SECOND - MILLISECOND;
	header.idle[COLUMN_CPU_NS] = 6 * SECOND;
	table_add_load(&text, &header);
	assert_string_equal(buffer_text(&text), "25% busy on 8 CPUs");
}
