/* Walks the table of columns, so that a new row is tested as soon as it is written. The tests of
 * the tables and of the page do the same for their titles. */
#include "analysis/timeline.h"
#include "client/snapshot_json.h"
#include "client/timeline_json.h"
#include "counts/ledger.h"
#include "history/counts_codec.h"
#include "plain_past.h"

#define CHILD 2

/* The rows of the table are all columns but those of events. */
static const struct column_info *column_in(int row)
{
	return &column_table[row < COLUMN_EVENTS ? row : row + EVENT_COLUMNS];
}

static bool adds_up(const struct column_info *column)
{
	return column->over_tree == TREE_ADDS_UP;
}

/* A source gives /a these in turn, in millions. Of a kernel's sum, it gives the running total. */
static const uint64_t given[] = { 0, 3, 9, 5 };

static uint64_t expected(const struct column_info *column)
{
	return (uint64_t[]){
		[TIME_SUM] = 17, [TIME_LAST] = 5, [TIME_MOST] = 9
	}[column->over_time] *
	       1000000;
}

/* Returns the live snapshot at the end. Each step becomes a block. */
static struct snapshot *measure(struct host *host, const struct column_info *column,
				block_list *blocks)
{
	static const enum scaling_mode exact[MAX_EVENTS];
	uint64_t so_far = 0;

	host_add(host, CHILD, ROOT, "a");
	for (size_t i = 0; i < LENGTH(given); i++) {
		AUTO(counts_encoder_release) struct counts_encoder encoder;
		uint64_t value = given[i] * 1000000, usage[MAX_WIDTH] = {};
		AUTO(step_unref) struct step *step = NULL;
		struct readings readings = {};

		so_far += value;
		if (adds_up(column)) {
			host->header.system[column->index] += usage[column->index] = value;
			tree_charge(host->tree, CHILD, usage);
		} else {
			readings_set(&readings, column->index,
				     column->over_time == TIME_SUM ? so_far : value);
			tree_set_readings(host->tree, CHILD, readings.present, &readings);
		}
		host->header.elapsed_ns += SECOND;
		tree_settle(host->tree, exact, host->header.elapsed_ns);
		step = tree_take_step(host->tree, &host->header);
		step->header.started_ns = DAWN + i * SECOND;
		step->header.time_ns = step->header.started_ns + SECOND;
		counts_encoder_init(&encoder);
		counts_encoder_add(&encoder, step);
		PUSH(*blocks, counts_encoder_pack(&encoder, 1, 0));
	}
	return tree_snapshot(host->tree, &host->header);
}

static void assert_has(const struct snapshot *snapshot, const struct column_info *column)
{
	const struct snapshot_row *root = row_at(snapshot, "/"), *row = row_at(snapshot, "/a");

	if (adds_up(column)) {
		assert_int_equal(row->self[column->index], expected(column));
		assert_int_equal(root->total[column->index], expected(column));
		assert_int_equal(root->self[column->index], 0);
	} else {
		assert_int_equal(row->readings->present, COLUMN_BIT(column->index));
		assert_int_equal(readings_get(row->readings, column->index), expected(column));
		assert_null(root->readings);
	}
}

static struct snapshot *through_json(const struct snapshot *snapshot)
{
	AUTO_FREE char *json = written(json_write, snapshot);
	struct snapshot *copy = NULL;
	struct error error;

	assert_int_equal(json_read(json, strlen(json), &copy, &error), 0);
	return copy;
}

/* The field of /a under a heading, for the caller to free; NULL if there is no such heading. */
static char *csv_field(const struct snapshot *snapshot, const char *prefix, const char *name)
{
	AUTO_FREE char *csv = written(csv_write, snapshot), *wanted = xprintf("%s%s", prefix, name);
	char *fields = strstr(csv, "\n/a,") + 1, *rest = csv, *headings = strsep(&rest, "\n");

	for (const char *heading; (heading = strsep(&headings, ","));) {
		const char *field = strsep(&fields, ",\n");

		if (streq(heading, wanted))
			return xstrdup(field);
	}
	return NULL;
}

static void assert_in_csv(const struct snapshot *snapshot, const struct column_info *column)
{
	for (int own = 0; own <= adds_up(column); own++) {
		AUTO_FREE char *field = csv_field(snapshot, own ? "self_" : "", column->name);

		assert_int_equal(field == NULL, column->csv == CSV_NONE);
		if (field)
			assert_int_equal(strtoull(field, NULL, 10), expected(column));
	}
}

/* A sample of /a, up to its value. */
static char *series_of(const struct column_info *column)
{
	const struct column_info *first = column;
	AUTO_FREE char *member = NULL;

	while (first > column_table && first[-1].metric && streq(first[-1].metric, column->metric))
		first--;
	if (first->family.label)
		member = xprintf(",%s=\"%s\"", first->family.label, strchr(column->name, '.') + 1);
	return xprintf("\ncgprofd_cgroup_%s%s{cgroup=\"/a\"%s} ", column->metric,
		       column->over_time == TIME_SUM ? "_total" : "", member ?: "");
}

/* A scraper's second scrape has the true values. */
static void assert_in_metrics(struct host *host, struct snapshot *live,
			      const struct column_info *column)
{
	AUTO(series_capture_unref) struct series_capture *capture = series_capture(host->series);
	AUTO_FREE char *sample = series_of(column);
	AUTO(ledger_free) struct ledger *ledger = ledger_new();
	uint64_t had, unit_ns = column_unit_ns(column->index);
	struct error error;

	for (int i = 0; i < 2; i++)
		assert_int_equal(ledger_scrape(ledger, live, capture,
					       &(struct ledger_request){ .depth = ANY_DEPTH }, &had,
					       &error),
				 0);
	AUTO_SNAPSHOT *view = ledger_view(ledger, had, true, NULL);
	AUTO_FREE char *text = written(prometheus_write, view);

	assert_contains(text, sample);
	assert_true(
		strtod(strstr(text, sample) + strlen(sample), NULL) ==
		(unit_ns ? (double)(expected(column) * unit_ns) / 1e9 : (double)expected(column)));
}

TEST(each_column_reaches_the_store_and_every_format_by_its_rules)
{
	for (int row = 0; row < N_COLUMNS - EVENT_COLUMNS; row++) {
		const struct column_info *column = column_in(row);
		AUTO_HOST *host = host_new(SOFTWARE, &(struct host_options){ .names = true });
		AUTO(block_list_release) block_list blocks = {};
		AUTO_SNAPSHOT *live = measure(host, column, &blocks);
		AUTO_PAST *past = past_new(&blocks, NULL, NULL);
		AUTO_SNAPSHOT *stored = snapshot_of(past, (struct span){});
		AUTO_SNAPSHOT *copy = through_json(stored);

		assert_has(live, column);
		assert_has(stored, column);
		assert_has(copy, column);
		assert_in_csv(copy, column);
		if (column->metric)
			assert_in_metrics(host, live, column);
	}
}

TEST(a_column_that_was_not_measured_has_no_figure_anywhere)
{
	for (int index = 0; index < COLUMN_EVENTS; index++) {
		const struct column_info *column = &column_table[index];
		AUTO_HOST *host = host_new(SOFTWARE, &(struct host_options){ .names = true });
		AUTO(block_list_release) block_list blocks = {};

		host->header.schema.absent = COLUMN_BIT(index);
		AUTO_SNAPSHOT *live = measure(host, column, &blocks);
		AUTO_PAST *past = past_new(&blocks, NULL, NULL);
		AUTO_SNAPSHOT *stored = snapshot_of(past, (struct span){});
		AUTO_SNAPSHOT *copy = through_json(stored);
		AUTO_FREE char *field = csv_field(copy, "", column->name);
		AUTO_FREE char *metrics = written(prometheus_write, live);
		AUTO_FREE char *sample = series_of(column);

		assert_int_equal(copy->header.schema.absent, COLUMN_BIT(index));
		assert_string_equal(field ?: "", "");
		assert_lacks(metrics, sample);
	}
}

/* A step without waits need not list their columns as absent, and one of format 3 does not. */
TEST(a_sum_lacks_a_column_that_its_steps_lack_for_different_reasons)
{
	for (int untimed = 0; untimed < 2; untimed++) {
		AUTO(step_unref) struct step *sum = step_new(NULL);

		for (int i = 0; i < 2; i++) {
			AUTO(step_unref)
			struct step *step = plain_step(
				(struct span){ DAWN + i * SECOND, DAWN + (i + 1) * SECOND }, 0);

			step->header.schema.waits = i != untimed;
			step->header.schema.absent =
				i == untimed ? 0 : COLUMN_BIT(COLUMN_VOLUNTARY);
			step_add(sum, step);
		}
		assert_int_equal(schema_columns(&sum->header.schema),
				 COLUMN_BIT(COLUMN_EVENTS) - 1 - COLUMN_BIT(COLUMN_VOLUNTARY));
	}
}

TEST(a_timeline_tells_in_which_steps_a_column_was_absent)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO(timeline_free) struct timeline *made = NULL, *copy = NULL;
	AUTO_BUFFER struct buffer json = {}, csv = {};
	struct error error;

	for (uint64_t run = 0; run < 2; run++) {
		AUTO(step_unref)
		struct step *step = plain_step(
			(struct span){ DAWN + run * SECOND, DAWN + (run + 1) * SECOND }, 0);
		AUTO(counts_encoder_release) struct counts_encoder encoder;

		step->header.schema.absent = run ? 0 : COLUMN_BIT(COLUMN_SWITCHES);
		counts_encoder_init(&encoder);
		counts_encoder_add(&encoder, step);
		PUSH(blocks, counts_encoder_pack(&encoder, 1 + run, 0));
	}
	AUTO_PAST *past = past_new(&blocks, NULL, NULL);

	assert_int_equal(timeline_make(past, &(struct window){}, NULL, SECOND, &made, &error), 0);
	assert_false(json_write_timeline(made, &(struct cursor){}, &json));
	assert_int_equal(json_read_timeline(json.data, json.size, &copy, &error), 0);
	assert_false(csv_write_timeline(copy, &(struct cursor){}, &csv));
	assert_contains(buffer_text(&csv), "01.000000Z,false,1000000000,1000000000,");
	assert_int_equal(occurrences(csv.data, ",false,1000000000,1000000000,0"), 1);
	assert_contains(csv.data, "02.000000Z,false,1000000000,1000000000,0");
}

TEST(the_rows_keep_the_rules_of_the_table)
{
	for (int row = 0; row < N_COLUMNS - EVENT_COLUMNS; row++) {
		const struct column_info *column = column_in(row);
		size_t object = strcspn(column->name, ".") + 1;

		assert_in_range(strlen(column->name), 1, 63);
		assert_true(!adds_up(column) || (column->over_time == TIME_SUM && column->metric));
		assert_true(column->csv != CSV_EARLY || column->index <= COLUMN_INVOLUNTARY);
		for (const struct column_info *other = column_table; other < column; other++) {
			assert_string_not_equal(other->name, column->name);
			if (!strncmp(other->name, column->name, object))
				assert_memory_equal(column[-1].name, column->name, object);
		}
	}
}

TEST(the_released_fields_of_csv_keep_their_places)
{
	AUTO_SNAPSHOT *snapshot = hostile_snapshot(SCALING_EXACT);
	AUTO_FREE char *csv = written(csv_write, snapshot);

	assert_non_null(after_prefix(
		csv,
		"path,id,parent,removed,cpu_ns,switches,wait_ns,throttled_ns,voluntary_switches,"
		"involuntary_switches,page-faults,cycles,cycles_estimate,instructions,"
		"instructions_estimate,self_cpu_ns,self_switches,self_wait_ns,self_throttled_ns,"
		"self_voluntary_switches,self_involuntary_switches,self_page-faults,self_cycles,"
		"self_cycles_estimate,self_instructions,self_instructions_estimate,top_culprit"));
}
