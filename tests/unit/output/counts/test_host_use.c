/* The host's pressure, memory and disks, from a history to each format. */
#include "analysis/timeline.h"
#include "client/snapshot_json.h"
#include "client/timeline_json.h"
#include "fuzz.h"
#include "history/host_codec.h"
#include "made_host_use.h"
#include "output/counts/host_formats.h"
#include "output/counts/host_text.h"
#include "output/counts/timeline_table.h"

/* The file must never be made anew: a failure with it means that the stored layout has changed. */
#define FIXTURE "tests/data/history-v5/export-with-host"
#define SUMMARY_START                                                             \
	"Host pressure: cpu 5.0%, memory 4.0% (full 3.0%), io 2.0% (full 1.0%)\n" \
	"Host memory: 6.00GiB of 8.00GiB available (least 1.00GiB), 512MiB in swap\n"
#define SUMMARY                                                                         \
	SUMMARY_START                                                                   \
	"DISK              BUSY%  READ/S WRITE/S READS/S WRITES/S PER READ PER WRITE\n" \
	"sda                  50  400KiB 50.0MiB     100     50.0   1.00ms    20.0ms\n" \
	"mapper/vg-tenant*    25  400KiB 50.0MiB     100     50.0   1.00ms    20.0ms\n" \
	"sdb                  10     51B       0     0.1        0    1.00s         -\n" \
	"* passes its requests on to other disks or to a file\n"

static const struct span ten = { DAWN, DAWN + 10 * SECOND };

static struct history *recorded(const struct scratch *scratch, struct span span)
{
	struct history *history = history_in(scratch, DAY);

	setenv("TZ", "UTC", true);
	tzset();
	history_begin_run(history, &(struct run){ .id = 1, .started_ns = DAWN });
	made_host_record(history, span);
	return history;
}

static char *summary_of(struct past *past, struct span span)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, span), *copy = NULL;
	AUTO_FREE char *json = written(json_write, snapshot);
	struct buffer out = {};
	struct error error;

	assert_int_equal(json_read(json, strlen(json), &copy, &error), 0);
	host_add_summary(&out, &copy->header.host_use, MAX_HOST_DISKS, 80);
	host_add_notes(&out, &copy->header);
	return buffer_text(&out);
}

TEST(a_stored_file_opens)
{
	AUTO_PAST *past = past_at(FIXTURE);
	AUTO_FREE char *text = summary_of(past, ten);

	assert_string_equal(text, SUMMARY);
}

TEST(an_older_file_has_none_and_says_so)
{
	AUTO_PAST *past = past_at("tests/data/history-v5/export");
	AUTO_FREE char *text = summary_of(past, ten);

	assert_string_equal(text, "the host's pressure, memory and disks were not recorded\n");
}

TEST(shares_are_of_the_time_that_was_measured)
{
	AUTO_HISTORY *history = recorded(NULL, ten);

	plain_record(history, (struct span){ ten.to_ns, DAWN + 20 * SECOND }, SECOND, 0);
	AUTO_PAST *past = history_past(history, &(struct present){});
	AUTO_FREE char *text = summary_of(past, (struct span){ DAWN, DAWN + 20 * SECOND });

	assert_string_equal(text, SUMMARY
			    "the host's pressure was measured for only 10.0s of these 20.0s\n"
			    "the host's disks were measured for only 10.0s of these 20.0s\n");
}

TEST(a_coarser_tier_has_the_same_figures)
{
	AUTO_SCRATCH scratch = scratch_make();

	history_free(recorded(&scratch, (struct span){ DAWN, DAWN + 70 * SECOND }));
	AUTO(globfree) glob_t fine = scratch_find(&scratch, "*-1s.db*");

	for (size_t i = 0; i < fine.gl_pathc; i++)
		assert_int_equal(remove(fine.gl_pathv[i]), 0);
	AUTO_PAST *past = past_at(scratch.path);
	AUTO_FREE char *text = summary_of(past, (struct span){ DAWN, DAWN + SECOND });

	assert_string_equal(text, SUMMARY);
}

TEST(an_export_of_one_cgroup_names_no_volume)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_HISTORY *history = recorded(NULL, ten);
	AUTO_PAST *past = history_past(history, &(struct present){});
	AUTO(selector_free) struct selector *selector = selector_in(past, ten, "/c0");
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);

	for (int scoped = 0; scoped < 2; scoped++) {
		AUTO_BUFFER struct buffer bytes = export_of(past, ten, scoped ? selector : NULL);

		file_save(path, bytes.data, bytes.size);
		AUTO_PAST *exported = past_at(path);
		AUTO_FREE char *text = summary_of(exported, ten);

		assert_contains(text, SUMMARY_START);
		assert_contains(text, "\nsda ");
		assert_int_equal(occurrences(text, "tenant"), !scoped);
	}
}

/* Of the ten seconds, and a gap of five. The table is made as the client does, from JSON. */
static char *timeline_text(const char *disk, bool csv)
{
	const struct window window = { DAWN, DAWN + 15 * SECOND };
	AUTO_HISTORY *history = recorded(NULL, ten);
	AUTO_PAST *past = history_past(history, &(struct present){});
	AUTO(timeline_free) struct timeline *timeline = NULL, *copy = NULL;
	AUTO_BUFFER struct buffer json = {};
	struct buffer out = {};
	struct error error;

	if (timeline_make_of_host(past, &window, disk, 5 * SECOND, &timeline, &error) < 0)
		return xstrdup(error.text);
	json_write_timeline(timeline, &(struct cursor){}, &json);
	assert_int_equal(json_read_timeline(json.data, json.size, &copy, &error), 0);
	if (csv)
		host_csv_write_timeline(copy, &(struct cursor){}, &out);
	else
		timeline_table_write(copy, FIGURES_USUAL, 80, false, &out);
	return buffer_text(&out);
}

TEST(a_timeline_of_the_host_or_of_one_disk)
{
	AUTO_FREE char *host = timeline_text(NULL, false), *sdb = timeline_text("/dev/sdb", false);
	AUTO_FREE char *volume = timeline_text("vg-tenant", false);
	AUTO_FREE char *unknown = timeline_text("sdc", false);

	assert_contains(
		host,
		"         ------ PRESSURE % ------\n"
		"TIME      CPU  MEM FULL   IO FULL   AVAIL    SWAP  READ/S WRITE/S BUSY% DISK\n"
		"00:00:00  5.0  4.0  3.0  2.0  1.0 1.00GiB  512MiB  400KiB 50.0MiB    50 sda\n"
		"00:00:05  5.0  4.0  3.0  2.0  1.0 6.00GiB  512MiB  400KiB 50.0MiB    50 sda\n"
		"00:00:10  -- nothing was recorded");
	assert_contains(sdb,
			"00:00:00    20    102B       0     0.2        0    1.00s         -\n"
			"00:00:05     0       0       0       0        0        -         -\n");
	assert_contains(volume, "The disk mapper/vg-tenant\n");
	assert_contains(unknown, "sda, mapper/vg-tenant, sdb");
}

TEST(a_disk_is_not_called_idle_where_no_disk_was_recorded)
{
	AUTO_PAST *past = past_at("tests/data/history-v5/export");
	struct timeline *timeline = NULL;
	struct error error;

	assert_true(timeline_make_of_host(past, &(struct window){ ten.from_ns, ten.to_ns }, "sda",
					  SECOND, &timeline, &error) < 0);
	assert_contains(error.text, "disks were not recorded");
}

TEST(csv_has_a_line_for_the_host_and_one_for_each_disk)
{
	AUTO_FREE char *csv = timeline_text(NULL, true);
	char *rest = csv;
	int fields = occurrences(strsep(&rest, "\n"), ",");

	assert_contains(rest, "Z,false,,,2048512,262144000,501,250,1500000000,5000000000,,"
			      "5000000000,250000000,");
	assert_contains(rest, "Z,false,sdb,false,512,0,1,0,1000000000,0,1000000000,,,,,,,,,,,,"
			      "5000000000\n");
	assert_int_equal(occurrences(rest, "\n"), 4 + 3 + 1);
	for (char *line; *(line = strsep(&rest, "\n"));)
		assert_int_equal(occurrences(line, ","), fields);
}

TEST(a_hostile_name_stays_text)
{
	AUTO_BUFFER struct buffer text = {}, metrics = {};
	struct host_use use;

	made_host_second(&use, DAWN);
	snprintf(use.disks->name, DISK_NAME_SIZE, "a\"b\n\033[2J%090d", 0);
	host_add_glance(&text, &use);
	buffer_putc(&text, '\n');
	host_add_summary(&text, &use, 1, 80);
	assert_lacks(buffer_text(&text), "\033");
	assert_contains(text.data, "\nand 1 more, which --host shows\n");
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		assert_in_range(text_width(line), 0, 80);
	host_put_metrics(&(struct exposition){ &metrics }, &use);
	assert_contains(buffer_text(&metrics), "cgprofd_disk_reads_total{disk=\"a\\\"b\\n");
	assert_contains(metrics.data, "{resource=\"io\",kind=\"full\"} 0.010000000\n");
	assert_contains(metrics.data, "\ncgprofd_host_swap_used_bytes 536870912\n");
}

TEST(a_sum_with_too_many_disks_counts_those_it_leaves_out)
{
	AUTO(step_unref) struct step *sum = step_new(NULL), *part = plain_step(ten, 0);

	for (int i = 0; i < MAX_HOST_DISKS + 1; i++) {
		made_host_second(&part->header.host_use, DAWN);
		snprintf(part->header.host_use.disks[1].name, DISK_NAME_SIZE, "loop%d", i);
		step_add(sum, part);
	}
	assert_int_equal(sum->header.losses[LOSS_TOO_MANY_DISKS], 2);
	assert_int_equal(sum->header.host_use.disks->values[DISK_READS],
			 100 * (MAX_HOST_DISKS + 1));
}

TEST(damaged_bytes_are_refused_or_give_figures_that_can_be_written_again)
{
	AUTO_BUFFER struct buffer sound = {};
	struct host_use use;
	int refused = 0;

	fuzz_seed();
	made_host_second(&use, DAWN + 3 * SECOND);
	host_use_encode(&sound, &use);
	for (int round = 0; round < 5000; round++) {
		size_t size = sound.size;
		AUTO_FREE char *bytes = damaged(sound.data, &size);
		struct reader in = { bytes, bytes + size };
		AUTO_BUFFER struct buffer out = {};

		host_use_decode(&in, &use);
		refused += in.failed;
		if (in.failed)
			continue;
		host_use_encode(&out, &use);
		in = (struct reader){ out.data, out.data + out.size };
		host_use_decode(&in, &use);
		assert_true(!in.failed && in.next == in.end);
		out.size = 0;
		host_add_summary(&out, &use, MAX_HOST_DISKS, 80);
		assert_true(text_is_valid(buffer_text(&out), out.size));
	}
	assert_in_range(refused, 1, 4999);
}
