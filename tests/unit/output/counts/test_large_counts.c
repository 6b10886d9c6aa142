/* The largest count keeps every digit, in every format that has digits to keep. */
#include "client/snapshot_json.h"
#include "host.h"
#include "output/counts/stat_format.h"
#include "output/counts/table.h"

#define LARGEST "18446744073709551615"

/* As a client gets it. */
static struct snapshot *full_snapshot(void)
{
	AUTO_HOST *host = host_new(SOFTWARE, NULL);
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, SECOND);
	const int columns[] = { COLUMN_CPU_NS, snapshot->header.schema.events[FAULTS].column };
	AUTO_FREE char *text = NULL;
	struct snapshot *read;
	struct error error;

	for (size_t i = 0; i < LENGTH(columns); i++) {
		snapshot->header.system[columns[i]] = UINT64_MAX;
		snapshot->rows->self[columns[i]] = snapshot->rows->total[columns[i]] = UINT64_MAX;
	}
	text = written(json_write, snapshot);
	assert_int_equal(json_read(text, strlen(text), &read, &error), 0);
	return read;
}

TEST(in_json_csv_and_metrics)
{
	AUTO_SNAPSHOT *snapshot = full_snapshot();
	AUTO_FREE char *json = written(json_write, snapshot), *csv = written(csv_write, snapshot);
	AUTO_FREE char *metrics = written(prometheus_write, snapshot);

	assert_int_equal(occurrences(json, ":" LARGEST), 6);
	assert_int_equal(occurrences(csv, "," LARGEST), 8);
	assert_contains(metrics, "{cgroup=\"/\",event=\"page-faults\"} " LARGEST "\n");
	assert_contains(metrics, "cpu_seconds_total{cgroup=\"/\"} 18446744073.709551615\n");
}

TEST(in_stat)
{
	AUTO_SNAPSHOT *snapshot = full_snapshot();
	const struct schema *schema = &snapshot->header.schema;
	const struct stat_line line = { &schema->events[FAULTS], "", snapshot->rows->total };
	AUTO_BUFFER struct buffer out = {};

	stat_format_line(&out, &(struct stat_format){ .schema = schema }, &line);
	stat_format_line(&out, &(struct stat_format){ .schema = schema, .separator = "," }, &line);
	stat_format_line(&out, &(struct stat_format){ .schema = schema, .json = true }, &line);
	assert_contains(buffer_text(&out), LARGEST "      page-faults");
	assert_contains(out.data, "\n" LARGEST ",,page-faults," LARGEST ",");
	assert_contains(out.data, "\"" LARGEST ".000000\"");
}

TEST(rounded_in_the_table)
{
	AUTO_SNAPSHOT *snapshot = full_snapshot();
	AUTO_BUFFER struct buffer out = {};

	table_write(snapshot, &(struct table_options){ CPU_FIELD }, &out);
	assert_contains(buffer_text(&out), " 18.4E ");
	assert_contains(out.data, " 584y ");
}
