/* One line for each cgroup, after those for the system, idle and unattributed; or one for each step
 * and gap. An unknown figure is an empty field. */
#include "base/wall_time.h"
#include "counts/blockers.h"
#include "output/counts/stream.h"
#include "output/marks/mark_lines.h"
#include "output/quote.h"

/* The columns in the order of the table's rows, which is the order in which they were added. */
static const enum column columns_by_age[] = { FOR_ALL_COLUMNS(COLUMN_CONSTANT, COLUMN_CONSTANT) };

static bool is_early(const struct schema *schema, int column)
{
	return column_table[column].csv == CSV_EARLY &&
	       schema_has_column(schema, &column_table[column]);
}

static void put_heading(struct buffer *out, const char *prefix, const char *name,
			const char *suffix)
{
	AUTO_FREE char *heading = xprintf("%s%s%s", prefix, name, suffix);

	buffer_putc(out, ',');
	quote_csv(out, heading, ",");
}

static bool has_field(const struct event_info *event, enum event_column index)
{
	const struct column_info *column = event_column_info(index);

	return column->csv_suffix && event_has_column(event, column);
}

static void put_headings(struct buffer *out, const struct schema *schema, const char *prefix)
{
	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (is_early(schema, column))
			put_heading(out, prefix, column_table[column].name, "");
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++)
		for (int i = 0; i < EVENT_COLUMNS; i++)
			if (has_field(event, i))
				put_heading(out, prefix, event->name,
					    event_column_info(i)->csv_suffix);
}

static void put_field(struct buffer *out, bool known, uint64_t number)
{
	buffer_putc(out, ',');
	if (known)
		buffer_put_u64(out, number);
}

/* `known` is the same schema, with what was measured in this row; NULL for nothing. */
static void put_known(struct buffer *out, const struct schema *schema, const struct schema *known,
		      const uint64_t *usage)
{
	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (is_early(schema, column))
			put_field(out, known && schema_has_column(known, &column_table[column]),
				  usage[column]);
	for (int index = 0; index < schema->n_events; index++) {
		const struct event_info *event = &schema->events[index];
		bool measured = known && known->events[index].measured;
		uint64_t ignored;
		bool has_estimate = usage_value(event, usage, &ignored);

		for (int i = 0; i < EVENT_COLUMNS; i++)
			if (has_field(event, i))
				put_field(out, measured && (i != EVENT_ESTIMATE || has_estimate),
					  usage[event->column + i]);
	}
}

/* What one line has for the late columns. Each is there even if it was not measured, so that those
 * after it keep their places. */
struct late_figures {
	column_set measured;
	const uint64_t *total, *self;
	const struct readings *readings;
	const struct waits *waits;
	const struct timeline *timeline; /* for the marks of `span` */
	struct span span;
};

static void put_name(struct buffer *out, const struct culprit *culprit)
{
	AUTO_FREE char *name = xprintf(
		"%s%s", culprit->path ? culprit->path->text : culprit_kind_names[culprit->kind],
		culprit_suffix(culprit));

	quote_csv(out, name, ",");
}

/* The largest culprit of blocked time, or without `figures` the headings. */
static void put_top_blocker(struct buffer *out, const struct late_figures *figures)
{
	struct blocker ranked[MAX_BLOCKERS];

	if (!figures) {
		buffer_puts(out,
			    ",top_blocker_reason,top_blocker_limit,top_blocker,top_blocker_ns");
		return;
	}
	if (!waits_rank_blockers(figures->waits, ranked)) {
		buffer_puts(out, ",,,,");
		return;
	}
	buffer_printf(out, ",%s,%s,", reason_table[ranked->reason].name, ranked->limit ?: "");
	if (ranked->address)
		buffer_puts(out, address_text(ranked->address).text);
	else
		put_name(out,
			 &(struct culprit){ ranked->path, 0, ranked->kind, ranked->descendants });
	put_field(out, true, ranked->blocked_ns);
}

/* Ends a line, or without `figures` the headings. A timeline has only totals. */
static void end_line(struct buffer *out, bool of_timeline, const struct late_figures *figures)
{
	for (size_t i = 0; i < LENGTH(columns_by_age); i++) {
		int column = columns_by_age[i];
		bool adds_up = column_table[column].over_tree == TREE_ADDS_UP;
		int n_fields = 1 + (adds_up && !of_timeline);

		for (int own = 0; column_table[column].csv == CSV_LATE && own < n_fields; own++)
			if (!figures)
				put_heading(out, own ? "self_" : "", column_table[column].name, "");
			else if (adds_up)
				put_field(out, figures->measured & COLUMN_BIT(column),
					  (own ? figures->self : figures->total)[column]);
			else
				put_field(out, readings_have(figures->readings, column),
					  readings_get(figures->readings, column));
		if (column == COLUMN_BLOCKED_OTHER_NS)
			put_top_blocker(out, figures);
		if (column == COLUMN_REFAULTS && of_timeline && figures)
			marks_put_csv(out, figures->timeline, figures->span, !figures->measured);
		else if (column == COLUMN_REFAULTS && of_timeline)
			buffer_puts(out, MARK_CSV_HEADINGS);
	}
	buffer_putc(out, '\n');
}

static void put_top_culprit(struct buffer *out, const struct waits *waits)
{
	struct culprit ranked[MAX_RANKED];

	buffer_putc(out, ',');
	if (waits_rank(waits, REASON_CPU, ranked))
		put_name(out, ranked);
}

static void put_figures(struct buffer *out, const struct schema *schema, const uint64_t *total,
			const uint64_t *self, const struct waits *waits,
			const struct readings *readings)
{
	put_known(out, schema, schema, total);
	put_known(out, schema, schema, self);
	if (schema->waits)
		put_top_culprit(out, waits);
	end_line(out, false,
		 &(struct late_figures){ schema_columns(schema), total, self, readings, waits });
}

static void put_header(struct buffer *out, const struct snapshot_header *header)
{
	const char *const names[] = { "system", "idle", "unattributed" };
	const uint64_t *const usages[] = { header->system, header->idle, header->unattributed };

	buffer_puts(out, "path,id,parent,removed");
	put_headings(out, &header->schema, "");
	put_headings(out, &header->schema, "self_");
	buffer_puts(out, header->schema.waits ? ",top_culprit" : "");
	end_line(out, false, NULL);
	for (size_t i = 0; i < LENGTH(names); i++) {
		buffer_printf(out, "%s,,,", names[i]);
		put_figures(out, &header->schema, usages[i], usages[i], NULL, NULL);
	}
}

bool csv_write(const struct snapshot *snapshot, struct cursor *cursor, struct buffer *out)
{
	size_t enough = out->size + PIECE_SIZE;

	if (cursor->section++ == 0)
		put_header(out, &snapshot->header);
	for (; cursor->row < snapshot->n_rows && out->size < enough; cursor->row++) {
		const struct snapshot_row *row = &snapshot->rows[cursor->row];

		quote_csv(out, row->path->text, ",");
		put_field(out, true, row->id);
		put_field(out, row->parent_id, row->parent_id);
		buffer_puts(out, row->removed ? ",true" : ",false");
		put_figures(out, &snapshot->header.schema, row->total, row->self, row->total_waits,
			    row->readings);
	}
	return cursor->row < snapshot->n_rows;
}

/* Without a step, it is a gap. */
static void put_step(struct buffer *out, const struct timeline *timeline, struct span span,
		     const struct timeline_step *step)
{
	const struct schema *schema = &timeline->header.schema;
	struct culprit ranked[MAX_RANKED] = {};
	struct schema known = *schema;
	const uint64_t *total = step ? step->total : no_usage;

	buffer_printf(out, "%s,%s,%s", time_rfc3339(span.from_ns).text,
		      time_rfc3339(span.to_ns).text, step ? "false" : "true");
	put_field(out, step, step ? step->elapsed_ns : 0);
	if (step)
		timeline_step_schema(step, &known);
	put_known(out, schema, step ? &known : NULL, total);
	if (schema->waits) {
		bool waited = step && waits_rank(step->waits, REASON_CPU, ranked);

		put_top_culprit(out, step ? step->waits : NULL);
		put_field(out, waited, ranked->wait_ns);
	}
	end_line(out, true,
		 &(struct late_figures){ step ? schema_columns(&known) : 0, total,
					 .readings = step ? step->readings : NULL,
					 .waits = step ? step->waits : NULL, .timeline = timeline,
					 .span = span });
}

bool csv_write_timeline(const struct timeline *timeline, struct cursor *cursor, struct buffer *out)
{
	const struct schema *schema = &timeline->header.schema;
	struct timeline_walk *walk = &cursor->walk;
	size_t enough = out->size + PIECE_SIZE;

	if (cursor->section++ == 0) {
		buffer_puts(out, "start,end,gap,elapsed_ns");
		put_headings(out, schema, "");
		buffer_puts(out, schema->waits ? ",top_culprit,top_culprit_wait_ns" : "");
		end_line(out, true, NULL);
	}
	while (out->size < enough) {
		if (!timeline_walk_next(timeline, walk))
			return false;
		put_step(out, timeline, walk->span, walk->step);
	}
	return true;
}
