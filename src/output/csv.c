/* One line for each cgroup, after those for the system, idle and unattributed. An unknown figure is
 * an empty field. A path always begins with a slash, so no spreadsheet takes it for a formula. */
#include "output/json.h"
#include "output/quote.h"
#include "output/stream.h"

static void put_heading(struct buffer *out, const char *prefix, const char *name,
			const char *suffix)
{
	AUTO_FREE char *heading = xprintf("%s%s%s", prefix, name, suffix);

	buffer_putc(out, ',');
	quote_csv(out, heading, ",");
}

static void put_headings(struct buffer *out, const struct schema *schema, const char *prefix)
{
	for (int column = 0; column < fixed_columns(schema); column++)
		put_heading(out, prefix, column_keys[column], "");
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++) {
		if (event->measured)
			put_heading(out, prefix, event->name, "");
		if (event->measured && event->group != NO_GROUP)
			put_heading(out, prefix, event->name, "_estimate");
	}
}

static void put_field(struct buffer *out, bool known, uint64_t number)
{
	buffer_putc(out, ',');
	if (known)
		buffer_put_u64(out, number);
}

static void put_usage(struct buffer *out, const struct schema *schema, const uint64_t *usage)
{
	for (int column = 0; column < fixed_columns(schema); column++)
		put_field(out, true, usage[column]);
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++) {
		uint64_t estimate = 0;
		bool known = usage_value(event, usage, &estimate);

		if (event->measured)
			put_field(out, true, usage[event->column]);
		if (event->measured && event->group != NO_GROUP)
			put_field(out, known, estimate);
	}
}

static void put_figures(struct buffer *out, const struct schema *schema, const uint64_t *total,
			const uint64_t *self, const struct delays *delays)
{
	struct culprit ranked[MAX_RANKED];

	put_usage(out, schema, total);
	put_usage(out, schema, self);
	if (schema->waits) {
		bool any = delays_rank(delays, MAX_CULPRITS, ranked);

		buffer_putc(out, ',');
		if (any)
			quote_csv(out,
				  ranked->path ? ranked->path->text
					       : culprit_kind_names[ranked->kind],
				  ",");
	}
	buffer_putc(out, '\n');
}

static void put_header(struct buffer *out, const struct snapshot_header *header)
{
	const char *const names[] = { "system", "idle", "unattributed" };
	const uint64_t *const usages[] = { header->system, header->idle, header->unattributed };

	buffer_puts(out, "path,id,parent,removed");
	put_headings(out, &header->schema, "");
	put_headings(out, &header->schema, "self_");
	buffer_puts(out, header->schema.waits ? ",top_culprit\n" : "\n");
	for (size_t i = 0; i < LENGTH(names); i++) {
		buffer_printf(out, "%s,,,", names[i]);
		put_figures(out, &header->schema, usages[i], usages[i], NULL);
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
		put_figures(out, &snapshot->header.schema, row->total, row->self, row->delays);
	}
	return cursor->row < snapshot->n_rows;
}
