/* The families that have series for each cgroup. Each one is a section of the stream. */
#include <inttypes.h>

#include "output/counts/metrics.h"
#include "output/counts/stream.h"
#include "output/quote.h"

/* A ledger has chosen whose histograms and culprits are given. Otherwise it is those of the cgroups
 * that have waited most. */
#define DETAILED_CGROUPS 100
#define DETAILED_CULPRITS 5
#define OTHER_CGROUPS "[other]"
#define BUCKETS_PER_SERIES 4
#define ROWS_AHEAD 12

enum section {
	SECTION_HOST,
	SECTION_INFO,
	SECTION_QUOTA,
	SECTION_HISTOGRAM,
	SECTION_CULPRITS,
	SECTION_COLUMNS, /* two for each: with descendants, and own */
	SECTION_READINGS = SECTION_COLUMNS + 2 * COLUMN_READINGS,
};

struct writer {
	struct exposition to;
	const struct schema *schema;
	struct waits *other_waits;
	struct cursor *cursor;
	const struct column_info *column;
	column_set members; /* of its family */
	bool own;
	struct buffer start; /* the metric's name and its cgroup label */
	size_t name_size;    /* of that, up to the label's value */
};

static void set_name(struct writer *writer, const char *name)
{
	writer->start.size = 0;
	buffer_printf(&writer->start, "cgprofd_%s{cgroup=\"", name);
	writer->name_size = writer->start.size;
}

static void set_cgroup(struct writer *writer, const struct path *path)
{
	writer->start.size = writer->name_size;
	if (path->plain)
		buffer_add(&writer->start, path->text, path->length);
	else
		quote_label(&writer->start, path->text);
	buffer_putc(&writer->start, '"');
}

static struct buffer *begin_sample(struct writer *writer, const struct path *path)
{
	set_cgroup(writer, path);
	buffer_add(writer->to.out, writer->start.data, writer->start.size);
	return writer->to.out;
}

static void put_label(struct buffer *out, const char *name, const char *value)
{
	buffer_putc(out, ',');
	buffer_puts(out, name);
	buffer_puts(out, "=\"");
	quote_label(out, value);
	buffer_putc(out, '"');
}

static void end_with_seconds(struct buffer *out, uint64_t ns)
{
	buffer_putc(out, '}');
	metrics_put_value(out, UNIT_NANOSECONDS, ns);
}

static void put_info(struct writer *writer, const struct snapshot_row *row)
{
	const struct labels *labels = path_labels(row->path);

	if (!labels)
		return;
	begin_sample(writer, row->path);
	for (int label = 0; label < LABEL_COUNT; label++)
		if (*labels_get(labels, label))
			put_label(writer->to.out, label_names[label], labels_get(labels, label));
	buffer_puts(writer->to.out, "} 1\n");
}

static void put_histogram(struct writer *writer, const struct snapshot_row *row)
{
	struct buffer *out = writer->to.out;
	uint64_t count = 0;

	set_name(writer, "cgroup_own_wait_duration_seconds_bucket");
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS - 1; bucket++) {
		count += waits_amount(row->waits, FIRST_BUCKET_KEY + bucket);
		if (bucket % BUCKETS_PER_SERIES == 0)
			buffer_printf(begin_sample(writer, row->path),
				      ",le=\"%.11g\"} %" PRIu64 "\n",
				      (double)waits_bucket_limit(bucket) / 1e9, count);
	}
	count = waits_count(row->waits);
	buffer_printf(begin_sample(writer, row->path), ",le=\"+Inf\"} %" PRIu64 "\n", count);
	set_name(writer, "cgroup_own_wait_duration_seconds_count");
	buffer_printf(begin_sample(writer, row->path), "} %" PRIu64 "\n", count);
	set_name(writer, "cgroup_own_wait_duration_seconds_sum");
	begin_sample(writer, row->path);
	end_with_seconds(out, row->waits->total_ns[REASON_CPU]);
}

static void put_culprits(struct writer *writer, const struct snapshot_row *row)
{
	AUTO(waits_unref)
	struct waits *folded =
		writer->other_waits ? NULL : waits_fold(row->waits, DETAILED_CULPRITS);
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(folded ?: row->waits, REASON_CPU, ranked);

	for (int i = 0; i < count; i++) {
		struct buffer *out = begin_sample(writer, row->path);

		put_label(out, "kind", culprit_kind_names[ranked[i].kind]);
		if (ranked[i].path)
			put_label(out, "culprit", ranked[i].path->text);
		if (ranked[i].descendants)
			put_label(out, "descendants", "true");
		end_with_seconds(out, ranked[i].wait_ns);
	}
}

static void put_waits(struct writer *writer, const struct snapshot_row *row)
{
	(writer->cursor->section == SECTION_HISTOGRAM ? put_histogram : put_culprits)(writer, row);
}

static void put_other_waits(struct writer *writer)
{
	AUTO(path_unref) struct path *path = path_new(OTHER_CGROUPS);

	put_waits(writer, &(struct snapshot_row){ .path = path, .waits = writer->other_waits });
}

static void put_reading(struct writer *writer, const struct snapshot_row *row)
{
	const struct column_info *column = writer->column;

	if (!readings_have(row->readings, column->index))
		return;
	buffer_putc(begin_sample(writer, row->path), '}');
	metrics_put_value(writer->to.out, column->unit, readings_get(row->readings, column->index));
}

static void put_usage(struct writer *writer, const struct snapshot_row *row)
{
	const uint64_t *usage = writer->own ? row->self : row->total;
	column_set shown = writer->members;
	column_set doubtful = shown & ~(writer->own ? row->new_in_self : row->new_in_total);

	for (; writer->column->sparse && doubtful; doubtful &= doubtful - 1)
		if (!usage[__builtin_ctzll(doubtful)])
			shown &= ~COLUMN_BIT(__builtin_ctzll(doubtful));
	if (!shown)
		return;
	set_cgroup(writer, row->path);
	metrics_put_column(writer->to.out, &writer->start, true, writer->column, shown,
			   writer->schema, usage);
}

static void put_row(struct writer *writer, const struct snapshot_row *row)
{
	struct cursor *cursor = writer->cursor;

	if (cursor->section >= SECTION_READINGS) {
		put_reading(writer, row);
	} else if (cursor->section >= SECTION_COLUMNS) {
		put_usage(writer, row);
	} else if (cursor->section == SECTION_INFO) {
		put_info(writer, row);
	} else if (cursor->section == SECTION_QUOTA) {
		if (readings_quota(row->readings))
			buffer_printf(begin_sample(writer, row->path), "} %g\n",
				      readings_quota(row->readings));
	} else if (row->waits && (writer->other_waits ||
				  (row->waits->total_ns[REASON_CPU] >= cursor->least_wait_ns &&
				   cursor->detailed++ < DETAILED_CGROUPS))) {
		put_waits(writer, row);
	}
}

static void enter_family(struct writer *writer, const char *name, const char *type,
			 const char *help)
{
	set_name(writer, name);
	if (writer->cursor->row == 0)
		metrics_put_family(&writer->to, name, type, help);
}

static bool enter_column(struct writer *writer, int index)
{
	AUTO_FREE char *name = NULL, *help = NULL;
	bool counter = column_table[index / 2].over_time == TIME_SUM;

	writer->column = &column_table[index / 2];
	writer->own = index % 2;
	writer->members = metrics_family(writer->schema, writer->column);
	if (!writer->members)
		return false;
	if (writer->own && !writer->column->own_metric)
		return false;
	name = xprintf("cgroup_%s%s%s", writer->own ? "own_" : "", writer->column->metric,
		       counter ? "_total" : "");
	help = xprintf("%s of a cgroup %s.", writer->column->family.help ?: writer->column->help,
		       writer->own ? "alone; safe to sum" : "and its descendants");
	enter_family(writer, name, counter ? "counter" : "gauge", help);
	return true;
}

/* Returns false for a section that this snapshot does not have. */
static bool enter_section(struct writer *writer, int section)
{
	if (section >= SECTION_COLUMNS)
		return enter_column(writer, section - SECTION_COLUMNS);
	if (section == SECTION_INFO)
		enter_family(writer, "cgroup_info", "gauge",
			     "The labels that a cgroup's path implies.");
	else if (!writer->schema->waits)
		return false;
	else if (section == SECTION_QUOTA)
		enter_family(writer, "cgroup_cpu_quota_cores", "gauge",
			     "The cpu.max of a cgroup that has been throttled.");
	else if (section == SECTION_HISTOGRAM)
		enter_family(writer, "cgroup_own_wait_duration_seconds", "histogram",
			     "Single waits for a CPU, of the cgroups that wait most.");
	else
		enter_family(writer, "cgroup_delayed_seconds", "gauge",
			     "The own wait of the cgroups that wait most, by culprit.");
	return true;
}

/* Keeps the largest waits in descending order. Nearly every row fails the first comparison. */
static uint64_t least_detailed_wait(const struct snapshot *snapshot)
{
	uint64_t top[DETAILED_CGROUPS] = {};

	for (int i = 0; i < snapshot->n_rows; i++) {
		uint64_t wait_ns =
			snapshot->rows[i].waits ? snapshot->rows[i].waits->total_ns[REASON_CPU] : 0;

		for (int at = DETAILED_CGROUPS - 1; at >= 0 && top[at] < wait_ns; at--) {
			if (at + 1 < DETAILED_CGROUPS)
				top[at + 1] = top[at];
			top[at] = wait_ns;
		}
	}
	return top[DETAILED_CGROUPS - 1];
}

static bool is_about_waits(const struct cursor *cursor)
{
	return cursor->section == SECTION_HISTOGRAM || cursor->section == SECTION_CULPRITS;
}

/* Each section passes over all rows, and in a large snapshot none of them is still in the cache. */
static void prefetch(const struct writer *writer, const struct snapshot_row *row)
{
	const struct column_info *column = writer->column;

	__builtin_prefetch(row + ROWS_AHEAD);
	if (is_about_waits(writer->cursor)) {
		__builtin_prefetch(row->waits);
		return;
	}
	__builtin_prefetch(row->path);
	__builtin_prefetch(row->path->text + 32);
	if (column && column->over_tree == TREE_ADDS_UP)
		__builtin_prefetch((writer->own ? row->self : row->total) +
				   (column->of_events ? COLUMN_EVENTS + 1 : column->index));
}

static bool write_piece(const struct snapshot *snapshot, struct writer *writer)
{
	struct cursor *cursor = writer->cursor;
	size_t enough = writer->to.out->size + PIECE_SIZE;

	if (cursor->section == SECTION_HOST) {
		metrics_put_host(&writer->to, snapshot);
		if (!snapshot->other_waits)
			cursor->least_wait_ns = least_detailed_wait(snapshot);
		cursor->section++;
	}
	for (; cursor->section < SECTION_COLUMNS + 2 * N_COLUMNS; cursor->section++) {
		if (!enter_section(writer, cursor->section))
			continue;
		while (cursor->row < snapshot->n_rows) {
			if (cursor->row + 2 * ROWS_AHEAD < snapshot->n_rows)
				prefetch(writer, &snapshot->rows[cursor->row + ROWS_AHEAD]);
			put_row(writer, &snapshot->rows[cursor->row++]);
			if (writer->to.out->size >= enough)
				return true;
		}
		if (snapshot->other_waits && is_about_waits(cursor))
			put_other_waits(writer);
		cursor->row = cursor->detailed = 0;
	}
	if (writer->to.openmetrics)
		buffer_puts(writer->to.out, "# EOF\n");
	return false;
}

static bool write_dialect(const struct snapshot *snapshot, struct cursor *cursor,
			  struct exposition to)
{
	struct writer writer = { to, &snapshot->header.schema, snapshot->other_waits, cursor };
	bool more = write_piece(snapshot, &writer);

	buffer_release(&writer.start);
	return more;
}

bool prometheus_write(const struct snapshot *snapshot, struct cursor *cursor, struct buffer *out)
{
	return write_dialect(snapshot, cursor, (struct exposition){ out, false });
}

bool openmetrics_write(const struct snapshot *snapshot, struct cursor *cursor, struct buffer *out)
{
	return write_dialect(snapshot, cursor, (struct exposition){ out, true });
}
