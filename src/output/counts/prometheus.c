/* The families that have series for each cgroup. Each one is a section of the stream. */
#include <inttypes.h>

#include "counts/victims.h"
#include "output/counts/host_formats.h"
#include "output/counts/metrics.h"
#include "output/counts/stream.h"
#include "output/quote.h"

#define BUCKETS_PER_SERIES 4
#define ROWS_AHEAD 12
#define N_VICTIM_FAMILIES 5

enum section {
	SECTION_HOST,
	SECTION_INFO,
	SECTION_QUOTA,
	SECTION_MARKS,
	SECTION_VICTIMS, /* one for each of `victim_families` */
	SECTION_COLUMNS =
		SECTION_VICTIMS + N_VICTIM_FAMILIES, /* two for each: with descendants, and own */
	SECTION_READINGS = SECTION_COLUMNS + 2 * COLUMN_READINGS,
};

struct writer {
	struct exposition to;
	const struct schema *schema;
	struct cursor *cursor;
	bool of_ledger;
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

static void put_histogram(struct writer *writer, const struct victim *victim)
{
	struct buffer *out = writer->to.out;
	uint64_t count = 0;

	set_name(writer, "cgroup_own_wait_duration_seconds_bucket");
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS - 1; bucket++) {
		count += victim->counts.histogram[bucket];
		if (bucket % BUCKETS_PER_SERIES == 0)
			buffer_printf(begin_sample(writer, victim->path),
				      ",le=\"%.11g\"} %" PRIu64 "\n",
				      (double)waits_bucket_limit(bucket) / 1e9, count);
	}
	count += victim->counts.histogram[WAIT_BUCKETS - 1];
	buffer_printf(begin_sample(writer, victim->path), ",le=\"+Inf\"} %" PRIu64 "\n", count);
	set_name(writer, "cgroup_own_wait_duration_seconds_count");
	buffer_printf(begin_sample(writer, victim->path), "} %" PRIu64 "\n", count);
	set_name(writer, "cgroup_own_wait_duration_seconds_sum");
	begin_sample(writer, victim->path);
	end_with_seconds(out, victim->counts.wait_ns);
}

/* `role` is the label of a cgroup's path. */
static void put_who(struct buffer *out, const char *role, const struct portion *portion)
{
	const struct culprit *culprit = &portion->culprit;
	const struct reason_info *reason = &reason_table[culprit->reason];
	const char *shortage = culprit_shortage(culprit->reason, culprit->kind);

	put_label(out, "kind", reason->is_limit ? "limit" : culprit_kind_names[culprit->kind]);
	if (reason->is_limit)
		put_label(out, "limit", reason->name);
	if (shortage)
		put_label(out, "shortage", shortage);
	if (culprit->path)
		put_label(out, role, culprit->path->text);
	if (culprit->descendants)
		put_label(out, "descendants", "true");
	if (!address_is_none(&portion->address))
		put_label(out, "address", address_text(&portion->address).text);
}

static void put_culprits(struct writer *writer, const struct victim *victim)
{
	FOR_EACH(portion, victim->portions) {
		struct buffer *out = begin_sample(writer, victim->path);

		if (portion->culprit.reason != REASON_CPU)
			put_label(out, "reason",
				  reason_table[reason_shown(portion->culprit.reason)].name);
		put_who(out, "culprit", portion);
		end_with_seconds(out, portion->culprit.wait_ns);
	}
}

static void put_replies(struct writer *writer, const struct victim *victim)
{
	FOR_EACH(portion, victim->portions) {
		put_who(begin_sample(writer, victim->path), "peer", portion);
		buffer_printf(writer->to.out, "} %" PRIu64 "\n", portion->replies);
	}
}

static void put_reply_times(struct writer *writer, const struct victim *victim)
{
	FOR_EACH(portion, victim->portions) {
		put_who(begin_sample(writer, victim->path), "peer", portion);
		end_with_seconds(writer->to.out, portion->culprit.wait_ns);
	}
}

static const struct victim_family {
	const char *name, *type, *help;
	enum topic topic;
	column_set columns; /* it exists if any of these was measured */
	void (*put)(struct writer *writer, const struct victim *victim);
} victim_families[N_VICTIM_FAMILIES] = {
	{ "cgroup_own_wait_duration_seconds", "histogram",
	  "Single waits for a CPU, of the cgroups that wait most.", TOPIC_WAITS,
	  COLUMN_BIT(COLUMN_WAIT_NS), put_histogram },
	{ "cgroup_delayed_seconds", "gauge",
	  "The own wait of the cgroups that wait most, by culprit.", TOPIC_WAITS,
	  COLUMN_BIT(COLUMN_WAIT_NS), put_culprits },
	{ "cgroup_blocked_by_seconds_total", "counter",
	  "The own blocked time of the cgroups that are blocked most, by reason and culprit. "
	  "The culprits for memory are inferred.",
	  TOPIC_BLOCKS, BLOCKED_COLUMNS, put_culprits },
	{ "cgroup_peer_replies_total", "counter",
	  "The replies that a cgroup got from a peer, for those that wait most for replies.",
	  TOPIC_PEERS, REPLY_COLUMNS, put_replies },
	{ "cgroup_peer_reply_seconds_total", "counter",
	  "The time that a cgroup waited for a peer's replies, for those that wait most for them.",
	  TOPIC_PEERS, REPLY_COLUMNS, put_reply_times },
};

static void put_reading(struct writer *writer, const struct snapshot_row *row)
{
	const struct column_info *column = writer->column;

	if (!readings_have(row->readings, column->index))
		return;
	buffer_putc(begin_sample(writer, row->path), '}');
	metrics_put_value(writer->to.out, column->unit, readings_get(row->readings, column->index));
}

/* Which sparse columns a row has series of. */
static column_set sparse_series(const struct writer *writer, const struct snapshot_row *row)
{
	if (writer->of_ledger)
		return writer->own ? row->sparse_in_self : row->sparse_in_total;
	return usage_filled(writer->own ? row->self : row->total);
}

static void put_usage(struct writer *writer, const struct snapshot_row *row)
{
	const uint64_t *usage = writer->own ? row->self : row->total;
	column_set shown = writer->members;

	if (writer->column->sparse)
		shown &= sparse_series(writer, row);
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
	} else if (readings_quota(row->readings)) {
		buffer_printf(begin_sample(writer, row->path), "} %g\n",
			      readings_quota(row->readings));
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
	else
		enter_family(writer, "cgroup_cpu_quota_cores", "gauge",
			     "The cpu.max of a cgroup that has been throttled.");
	return true;
}

/* Each section passes over all rows, and in a large snapshot none of them is still in the cache.
 * GCC takes a call of this for one without effect, and drops it unless it is inlined. */
__attribute__((always_inline)) static inline void prefetch(const struct writer *writer,
							   const struct snapshot_row *row)
{
	const struct column_info *column = writer->column;

	__builtin_prefetch(row + ROWS_AHEAD);
	if (column && column->sparse && !(row->sparse_in_total & writer->members))
		return;
	__builtin_prefetch(row->path);
	__builtin_prefetch(row->path->text + 32);
	if (column && column->over_tree == TREE_ADDS_UP)
		__builtin_prefetch((writer->own ? row->self : row->total) +
				   (column->of_events ? COLUMN_EVENTS + 1 : column->index));
}

/* These two write on in a section. They return true if the piece has reached `enough` first. */
static bool write_rows(const struct snapshot *snapshot, struct writer *writer, size_t enough)
{
	struct cursor *cursor = writer->cursor;

	if (!enter_section(writer, cursor->section))
		return false;
	while (cursor->row < snapshot->n_rows) {
		if (cursor->row + 2 * ROWS_AHEAD < snapshot->n_rows)
			prefetch(writer, &snapshot->rows[cursor->row + ROWS_AHEAD]);
		put_row(writer, &snapshot->rows[cursor->row++]);
		if (writer->to.out->size >= enough)
			return true;
	}
	return false;
}

static bool write_victims(const struct snapshot *snapshot, struct writer *writer, size_t enough)
{
	struct cursor *cursor = writer->cursor;
	const struct victim_family *family = &victim_families[cursor->section - SECTION_VICTIMS];
	AUTO(victims_free) struct victims *of_rows = NULL;
	const struct victims *victims = snapshot->victims;

	if (!(schema_columns(writer->schema) & family->columns))
		return false;
	if (!victims)
		victims = of_rows = victims_of_rows(snapshot, family->topic);
	enter_family(writer, family->name, family->type, family->help);
	while ((size_t)cursor->row < victims->of[family->topic].count) {
		family->put(writer, &victims->of[family->topic].items[cursor->row++]);
		if (writer->to.out->size >= enough)
			return true;
	}
	return false;
}

static void put_mark_counts(struct writer *writer, const struct mark_counts *counts)
{
	struct buffer *out = writer->to.out;

	for (int kind = 0; kind < MARK_KINDS; kind++) {
		if (!(counts->kinds >> kind & 1))
			continue;
		if (counts->path)
			buffer_putc(begin_sample(writer, counts->path), ',');
		else
			buffer_puts(out, "cgprofd_marks_total{");
		buffer_printf(out, "kind=\"%s\"}", mark_kind_names[kind]);
		metrics_put_value(out, UNIT_COUNT, counts->of[kind]);
	}
}

static bool write_marks(const struct snapshot *snapshot, struct writer *writer, size_t enough)
{
	const struct victims *victims = snapshot->victims;
	struct cursor *cursor = writer->cursor;

	if (!victims || !victims->host_marks.kinds)
		return false;
	if (cursor->row == 0) {
		metrics_put_family(&writer->to, "marks_total", "counter",
				   "Kills, crashes, restarts, new programs and changed limits of "
				   "the whole host.");
		put_mark_counts(writer, &victims->host_marks);
	}
	enter_family(writer, "cgroup_own_marks_total", "counter",
		     "Kills, crashes, restarts, new programs and changed limits of a cgroup alone; "
		     "safe to sum.");
	while ((size_t)cursor->row < victims->marked.count) {
		put_mark_counts(writer, &victims->marked.items[cursor->row++]);
		if (writer->to.out->size >= enough)
			return true;
	}
	return false;
}

static bool write_piece(const struct snapshot *snapshot, struct writer *writer)
{
	struct cursor *cursor = writer->cursor;
	size_t enough = writer->to.out->size + PIECE_SIZE;

	if (cursor->section == SECTION_HOST) {
		metrics_put_host(&writer->to, snapshot);
		host_put_metrics(&writer->to, &snapshot->header.host_use);
		cursor->section++;
	}
	for (; cursor->section < SECTION_COLUMNS + 2 * N_COLUMNS; cursor->section++) {
		bool of_victims =
			cursor->section >= SECTION_VICTIMS && cursor->section < SECTION_COLUMNS;

		if (cursor->section == SECTION_MARKS
			    ? write_marks(snapshot, writer, enough)
			    : (of_victims ? write_victims : write_rows)(snapshot, writer, enough))
			return true;
		cursor->row = 0;
	}
	if (writer->to.openmetrics)
		buffer_puts(writer->to.out, "# EOF\n");
	return false;
}

static bool write_dialect(const struct snapshot *snapshot, struct cursor *cursor,
			  struct exposition to)
{
	struct writer writer = { to, &snapshot->header.schema, cursor, snapshot->victims != NULL };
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
