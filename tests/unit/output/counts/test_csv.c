#include "output/quote.h"
#include "shop.h"

/* Counts the records, each of which must have as many fields as the first. */
static int count_records(const char *text)
{
	int records = 0, commas = 0, expected = 0;
	bool quoted = false;

	for (; *text; text++) {
		quoted ^= *text == '"';
		commas += !quoted && *text == ',';
		if (quoted || *text != '\n')
			continue;
		expected = records++ ? expected : commas;
		assert_int_equal(commas, expected);
		commas = 0;
	}
	assert_false(quoted);
	return records;
}

TEST(hostile_names_stay_in_their_fields)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);

	snprintf(snapshot->header.schema.events[FAULTS].name, EVENT_NAME_SIZE, "cpu/a=1,b=2/");
	AUTO_SNAPSHOT *totals = view_total_waits(snapshot);
	AUTO_FREE char *text = written(csv_write, totals);

	assert_int_equal(count_records(text), 4 + snapshot->n_rows);
	assert_contains(text,
			"\n\"/a\"\"b\\c\nd,e\r\033[2J" REPLACEMENT "ff\",2,1,false,100000000,1,");
	assert_contains(text, ",\"self_cpu/a=1,b=2/\",");
	assert_contains(text, "\n/system.slice/gone,5,3,true,");
	assert_lacks(text, "bus-cycles");
}

TEST(an_unknown_estimate_is_an_empty_field)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_STARVED);
	AUTO_FREE char *text = written(csv_write, snapshot);

	assert_contains(text, "page-faults,cycles,cycles_estimate,");
	assert_contains(text, "\nidle,,,,400000000,1,0,0,0,0,40000000,0,,0,,");
}

TEST(blocked_time_and_its_largest_culprit_follow_the_released_fields)
{
	AUTO_SNAPSHOT *snapshot = shop_snapshot(0),
		      *without = shop_snapshot(BLOCKED_COLUMNS | REPLY_COLUMNS);
	AUTO_FREE char *text = written(csv_write, snapshot), *empty = written(csv_write, without);

	assert_int_equal(count_records(text), 4 + snapshot->n_rows);
	assert_contains(text, ",top_culprit,blocked_ns.disk,self_blocked_ns.disk,");
	assert_contains(
		text,
		",self_blocked_ns.other,top_blocker_reason,top_blocker_limit,top_blocker,top_"
		"blocker_ns,replies,self_replies,reply_ns,self_reply_ns,stolen_ns,self_stolen_ns");
	assert_contains(text, ",peer,,/shop.slice/db.service,6000000000,45,45,9000000000,");
	assert_contains(text, ",disk,io.max,/backup.service,2000000000,0,");
	assert_contains(text, ",stopped,,freezer,10000000000,0,");
	assert_memory_equal(text, empty, strcspn(text, "\n") + 1);
	assert_contains(empty, ",stolen,,,,,,,,,,,,,,,,,,,,,200000000,");
}

TEST(pieces_join_without_a_gap)
{
	AUTO_SNAPSHOT *snapshot = large_snapshot();
	AUTO_FREE char *text = written(csv_write, snapshot);

	assert_true(strlen(text) > PIECE_SIZE);
	assert_int_equal(count_records(text), 4 + LARGE_ROWS);
}

TEST(no_separator_frees_a_formula)
{
	const char *const cases[][3] = {
		{ "", "/a;=1+1", "\"/a;=1+1\"" },
		{ "", "/a\t=1+1", "\"/a\t=1+1\"" },
		{ "1,", "/a;=1+1;b", "1,\"/a;'=1+1;b\"" },
		{ "1,", "/a\r \"@b", "1,\"/a\r' \"\"@b\"" },
		{ "1,", "/a;b,-c", "1,\"/a;b,-c\"" },
		{ "1,", "=1+1", "1,'=1+1" },
		{ "1,", "/a-b=c", "1,/a-b=c" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		AUTO_BUFFER struct buffer out = {};

		buffer_puts(&out, cases[i][0]);
		quote_csv(&out, cases[i][1], ",");
		assert_string_equal(buffer_text(&out), cases[i][2]);
	}
}
