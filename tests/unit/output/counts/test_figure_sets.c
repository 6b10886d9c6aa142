/* Memory and block IO in the tables, and in the formats of a timeline. */
#include <locale.h>

#include "client/timeline_json.h"
#include "output/counts/absence.h"
#include "output/counts/table.h"
#include "output/counts/timeline_table.h"
#include "plain_past.h"
#include "shop.h"

#define MIB (UINT64_C(1) << 20)

/* A limit of 0 is none. */
static struct readings memory(uint64_t mib, uint64_t limit_mib, uint64_t refaults)
{
	struct readings readings = {};

	readings_set(&readings, COLUMN_MEMORY_BYTES, mib * MIB);
	readings_set(&readings, COLUMN_PEAK_BYTES, (mib + 8) * MIB);
	readings_set(&readings, COLUMN_ANON_BYTES, mib * MIB * 3 / 4);
	readings_set(&readings, COLUMN_CACHE_BYTES, mib * MIB / 4);
	readings_set(&readings, COLUMN_SWAP_BYTES, refaults ? MIB : 0);
	readings_set(&readings, COLUMN_REFAULTS, refaults);
	if (limit_mib)
		readings_set(&readings, COLUMN_LIMIT_BYTES, limit_mib * MIB);
	return readings;
}

/* Each request moves 1 MiB, and takes 4 ms. */
static void add_io(uint64_t *usage, uint64_t reads, uint64_t writes)
{
	usage[COLUMN_READS] += reads;
	usage[COLUMN_WRITES] += writes;
	usage[COLUMN_READ_BYTES] += reads * MIB;
	usage[COLUMN_WRITTEN_BYTES] += writes * MIB;
	usage[COLUMN_IO_NS] += (reads + writes) * 4 * MILLISECOND;
}

/* Only some of its cgroups have the memory controller. */
static struct snapshot *full_shop(void)
{
	static const struct {
		const char *path;
		uint64_t mib, limit_mib, refaults, reads, writes;
	} cgroups[] = {
		{ "/", 3072, 0, 12000, 130, 2020 },
		{ "/shop.slice", 600, 0, 12000, 30, 20 },
		{ "/shop.slice/web.service", 100, 400, 0, 0, 0 },
		{ "/shop.slice/db.service", 500, 512, 12000, 30, 20 },
		{ "/backup.service", 20, 0, 0, 100, 2000 },
	};
	struct snapshot *shop = shop_snapshot(0);

	for (size_t i = 0; i < LENGTH(cgroups); i++) {
		struct snapshot_row *row = &shop->rows[row_at(shop, cgroups[i].path) - shop->rows];
		struct readings readings =
			memory(cgroups[i].mib, cgroups[i].limit_mib, cgroups[i].refaults);

		readings_add(&row->readings, &readings);
		add_io(row->total, cgroups[i].reads, cgroups[i].writes);
	}
	return shop;
}

static char *table_of(const struct snapshot *snapshot, enum figure_set set, const char *sort,
		      int width)
{
	struct table_options options = { .width = width, .set = set };
	struct buffer out = {};
	struct fields fields;
	struct error error;

	assert_non_null(setlocale(LC_CTYPE, "C"));
	fields_list(&fields, &snapshot->header);
	fields.set = set;
	options.sort = sort ? fields_find(&fields, sort, &error) : fields_default_sort(&fields);
	assert_true(options.sort >= 0);
	table_write(snapshot, &options, &out);
	return buffer_text(&out);
}

TEST(sizes_have_binary_units_and_only_nothing_is_zero)
{
	assert_string_equal(human_bytes(0).text, "0");
	assert_string_equal(human_bytes(0.2).text, "<1B");
	assert_string_equal(human_bytes(999).text, "999B");
	assert_string_equal(human_bytes(1023).text, "1.00KiB");
	assert_string_equal(human_bytes(12.3 * MIB).text, "12.3MiB");
	assert_string_equal(human_bytes((double)UINT64_MAX).text, "16.0EiB");
}

TEST(the_usual_table_has_memory_in_eighty_columns_and_io_in_more)
{
	AUTO_SNAPSHOT *shop = full_shop();
	AUTO_FREE char *narrow = table_of(shop, FIGURES_USUAL, NULL, 80),
		       *wide = table_of(shop, FIGURES_USUAL, NULL, 0);

	assert_string_equal(
		narrow,
		"CGROUP              CPU%   WAIT BLOCKED  REPLY     MEM  DELAYED BY\n"
		"busy                60.0  1.04s   25.0s 27.5ms       -\n"
		"idle               140.0      0       0      -       -\n"
		"/                   60.0  1.04s   25.0s 27.5ms 3.00GiB  stopped: (freezer)\n"
		"|-shop.slice        17.0  1.00s   13.0s 27.5ms  600MiB  peer: db.service\n"
		"| |-web.service     10.0  1.00s   8.00s  200ms  100MiB  peer: db.service\n"
		"| |-db.service       6.0      0   5.00s 12.0ms  500MiB  disk: backup.service\n"
		"| `-proxy.service    1.0      0       0      -       -\n"
		"|-frozen.scope       0.0      0   10.0s      -       -  stopped: (freezer)\n"
		"|-batch.service     40.0 40.0ms       0      -       -  (stolen)\n"
		"`-backup.service     3.0      0   2.00s      - 20.0MiB  disk: (io.max)\n");
	assert_contains(wide, "STOLEN      MEM     IO/S  page-faults");
}

TEST(memory_is_shown_against_its_limit_and_is_a_dash_where_it_was_not_measured)
{
	AUTO_SNAPSHOT *shop = full_shop();
	AUTO_FREE char *text = table_of(shop, FIGURES_MEMORY, NULL, 80);

	assert_string_equal(
		text,
		"CGROUP                MEM   LIMIT  FULL%    ANON   CACHE    SWAP REFAULTS\n"
		"/                 3.00GiB       -      - 2.25GiB  768MiB 1.00MiB    12.0k\n"
		"|-shop.slice       600MiB       -      -  450MiB  150MiB 1.00MiB    12.0k\n"
		"| |-db.service     500MiB  512MiB   97.7  375MiB  125MiB 1.00MiB    12.0k\n"
		"| |-web.service    100MiB  400MiB   25.0 75.0MiB 25.0MiB       0        0\n"
		"| `-proxy.service       -       -      -       -       -       -        -\n"
		"|-backup.service  20.0MiB       -      - 15.0MiB 5.00MiB       0        0\n"
		"|-batch.service         -       -      -       -       -       -        -\n"
		"`-frozen.scope          -       -      -       -       -       -        -\n");
}

TEST(io_has_its_rates_its_sums_and_the_mean_time_of_a_request)
{
	AUTO_SNAPSHOT *shop = full_shop();
	AUTO_FREE char *text = table_of(shop, FIGURES_IO, NULL, 0);

	assert_string_equal(text, "CGROUP                IO/S   READ/S  WRITE/S  R-IOPS  W-IOPS  "
				  "LATENCY     READ  WRITTEN\n"
				  "/                   215MiB  13.0MiB   202MiB    13.0     202   "
				  "4.00ms   130MiB  1.97GiB\n"
				  "|-backup.service    210MiB  10.0MiB   200MiB    10.0     200   "
				  "4.00ms   100MiB  1.95GiB\n"
				  "|-shop.slice       5.00MiB  3.00MiB  2.00MiB     3.0     2.0   "
				  "4.00ms  30.0MiB  20.0MiB\n"
				  "| |-db.service     5.00MiB  3.00MiB  2.00MiB     3.0     2.0   "
				  "4.00ms  30.0MiB  20.0MiB\n"
				  "| |-proxy.service        0        0        0       0       0    "
				  "    -        0        0\n"
				  "| `-web.service          0        0        0       0       0    "
				  "    -        0        0\n"
				  "|-batch.service          0        0        0       0       0    "
				  "    -        0        0\n"
				  "`-frozen.scope           0        0        0       0       0    "
				  "    -        0        0\n");
}

TEST(a_figure_of_any_set_can_order_any_table)
{
	static const char *const cases[][4] = {
		{ "memory", " MEM ", "-db.", "-web." },
		{ "memory.bytes", " MEM ", "-db.", "-web." },
		{ "memory.peak_bytes", " PEAK ", "-db.", "-web." },
		{ "full", " FULL% ", "-web.", "-proxy." },
		{ "io", " IO/S ", "-backup.", "-shop." },
		{ "written_bytes", " WRITTEN ", "-backup.", "-shop." },
		{ "wait", " WAIT ", "-batch.", "-backup." },
	};
	AUTO_SNAPSHOT *shop = full_shop();

	for (enum figure_set set = 0; set < FIGURE_SETS; set++)
		for (size_t i = 0; i < LENGTH(cases); i++) {
			AUTO_FREE char *text = table_of(shop, set, cases[i][0], 80);

			assert_contains(strstr(text, cases[i][2]), cases[i][3]);
			*strchr(text, '\n') = ' ';
			assert_contains(text, cases[i][1]);
		}
}

TEST(no_line_of_any_set_is_wider_than_the_terminal)
{
	AUTO_SNAPSHOT *shop = full_shop();

	for (enum figure_set set = 0; set < FIGURE_SETS; set++)
		for (int width = 10; width < 160; width++) {
			AUTO_FREE char *text = table_of(shop, set, NULL, width);

			for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
				assert_in_range(text_width(line), 0, width);
		}
}

TEST(what_was_not_measured_has_no_number_and_one_note)
{
	AUTO_SNAPSHOT *full = full_shop(), *bare = shop_snapshot(IO_COLUMNS);
	AUTO_FREE char *usual = table_of(bare, FIGURES_USUAL, NULL, 0),
		       *of_memory = table_of(bare, FIGURES_MEMORY, NULL, 0),
		       *of_io = table_of(bare, FIGURES_IO, NULL, 0);

	assert_lacks(usual, "MEM");
	assert_lacks(usual, "IO/S");
	assert_null(strpbrk(of_memory, "0123456789"));
	assert_lacks(of_io, "IO/S");
	for (int past = 0; past < 2; past++)
		for (enum figure_set set = 0; set < FIGURE_SETS; set++) {
			AUTO_BUFFER struct buffer notes = {};

			if (past && !bare->header.gaps)
				bare->header.gaps = gaps_new();
			absence_note_of_snapshot(&notes, full, set);
			assert_int_equal(notes.size, 0);
			absence_note_of_snapshot(&notes, bare, set);
			assert_int_equal(occurrences(buffer_text(&notes), "\n"), 1);
			assert_contains(notes.data, set == FIGURES_IO ? "block IO" : "memory");
			assert_int_equal(strstr(notes.data, "not recorded") != NULL, past);
		}
}

/* web.service leaks, and floods a disk in the third step. The first step measured neither. */
static struct timeline *leak(void)
{
	AUTO_SNAPSHOT *shop = shop_snapshot(0);
	const struct snapshot_row *web = row_at(shop, "/shop.slice/web.service");
	struct timeline *timeline = NEW(struct timeline);

	*timeline = (struct timeline){ shop->header, xstrdup("/web"), .step_ns = 10 * SECOND };
	timeline->header.gaps = gaps_new();
	for (uint64_t i = 0, at = DAWN; i < 4; i++, at += timeline->step_ns) {
		struct readings readings = memory(100 * i, 400, i == 3 ? 45 : 0);
		struct timeline_step step = {
			{ at, at + timeline->step_ns },
			timeline->step_ns,
			xmemdup(web->total, shop->header.schema.width * sizeof(uint64_t)),
			waits_ref(web->total_waits),
			.absent = i ? 0 : IO_COLUMNS,
		};

		readings_add(&step.readings, i ? &readings : NULL);
		add_io(step.total, i == 1 ? 5 : 0, i == 2 ? 900 : 0);
		PUSH(timeline->steps, step);
	}
	setenv("TZ", "UTC", true);
	tzset();
	return timeline;
}

/* The client draws the table from JSON. This is its part after the window's time. */
static void assert_timeline(enum figure_set set, int width, const char *expected)
{
	AUTO(timeline_free) struct timeline *timeline = leak(), *copy = NULL;
	AUTO_BUFFER struct buffer json = {}, out = {}, notes = {};
	struct error error;

	assert_false(json_write_timeline(timeline, &(struct cursor){}, &json));
	assert_int_equal(json_read_timeline(json.data, json.size, &copy, &error), 0);
	timeline_table_write(copy, set, width, false, &out);
	assert_string_equal(strstr(buffer_text(&out), ". ") + 2, expected);
	absence_note_of_timeline(&notes, copy, set);
	assert_int_equal(notes.size, 0);
}

TEST(the_usual_timeline_shows_a_leak_and_a_flood_and_gives_up_its_bars_for_them)
{
	assert_timeline(
		FIGURES_USUAL, 80,
		"100% is one CPU or thread.\n"
		"TIME       CPU%  WAIT% BLOCK%  REPLY     MEM    IO/S  DELAYED BY\n"
		"00:00:00   10.0   10.0   80.0  200ms       -       -   67% peer: db.service\n"
		"00:00:10   10.0   10.0   80.0  200ms  100MiB  512KiB   67% peer: db.service\n"
		"00:00:20   10.0   10.0   80.0  200ms  200MiB 90.0MiB   67% peer: db.service\n"
		"00:00:30   10.0   10.0   80.0  200ms  300MiB       0   67% peer: db.service\n");
}

TEST(the_timelines_of_memory_and_of_io_fit_in_eighty_columns)
{
	assert_timeline(
		FIGURES_MEMORY, 80,
		"A full bar is 300MiB.\n"
		"TIME         MEM          LIMIT  FULL%    PEAK    ANON   CACHE    SWAP REFAULT/S\n"
		"00:00:00       -              -      -       -       -       -       -         -\n"
		"00:00:10  100MiB ##      400MiB   25.0  108MiB 75.0MiB 25.0MiB       0         0\n"
		"00:00:20  200MiB ####    400MiB   50.0  208MiB  150MiB 50.0MiB       0         0\n"
		"00:00:30  300MiB ######  400MiB   75.0  308MiB  225MiB 75.0MiB 1.00MiB       "
		"4.5\n");
	assert_timeline(
		FIGURES_IO, 80,
		"A full bar is 90.0MiB a second.\n"
		"TIME        IO/S                       READ/S WRITE/S R-IOPS W-IOPS LATENCY\n"
		"00:00:00       -                            -       -      -      -       -\n"
		"00:00:10  512KiB                       512KiB       0    0.5      0  4.00ms\n"
		"00:00:20 90.0MiB ####################       0 90.0MiB      0   90.0  4.00ms\n"
		"00:00:30       0                            0       0      0      0       -\n");
}

TEST(a_timeline_without_memory_has_dashes_and_a_note)
{
	AUTO(timeline_free) struct timeline *timeline = leak();
	AUTO_BUFFER struct buffer out = {}, notes = {};

	FOR_EACH(step, timeline->steps)
		readings_unref(TAKE(step->readings));
	timeline_table_write(timeline, FIGURES_MEMORY, 80, false, &out);
	assert_contains(buffer_text(&out), ".\nTIME         MEM\n00:00:00       -\n");
	absence_note_of_timeline(&notes, timeline, FIGURES_USUAL);
	assert_contains(buffer_text(&notes), "memory was not recorded");
}

TEST(a_timeline_in_csv_ends_with_io_and_memory)
{
	AUTO(timeline_free) struct timeline *timeline = leak();
	AUTO_BUFFER struct buffer out = {};

	assert_false(csv_write_timeline(timeline, &(struct cursor){}, &out));
	assert_contains(buffer_text(&out),
			",stolen_ns,read_bytes,written_bytes,reads,writes,io_ns,memory.bytes,"
			"memory.peak_bytes,memory.limit_bytes,memory.anon_bytes,memory.cache_bytes,"
			"memory.swap_bytes,memory.refaults");
	assert_contains(out.data, ",9000000000,0,,,,,,,,,,,,");
	assert_contains(out.data, ",9000000000,0,5242880,0,5,0,20000000,104857600,113246208,"
				  "419430400,78643200,26214400,0,0");
}
