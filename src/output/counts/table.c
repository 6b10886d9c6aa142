#include "output/counts/table.h"

#include "output/counts/main_culprit.h"
#include "output/counts/outline.h"
#include "output/gap_notes.h"
#include "output/loss_notes.h"

#define WIDE_GAP 2
#define NARROWEST_NAME 28
#define CULPRIT_TITLE "DELAYED BY"
#define CULPRIT_WIDTH 20
#define NARROWEST_WITH_CULPRITS 70

struct table {
	struct buffer *out;
	struct fields fields;
	int gap, name_width, n_hidden, culprit_width; /* the last is 0 if there is no such column */
	bool colour;
};

/* Without a usage, the line has the titles. */
static void put_line(const struct table *table, const char *style, const char *name,
		     struct figure_inputs inputs, const char *culprit)
{
	if (table->colour)
		buffer_printf(table->out, "\033[%sm", style);
	text_add_fitted(table->out, name, table->name_width);
	for (int i = 1; i < table->fields.count; i++)
		field_add_cell(table->out, &table->fields, i, table->gap, inputs);
	if (table->culprit_width && *culprit)
		buffer_printf(table->out, "%*s%s", WIDE_GAP, "", culprit);
	buffer_puts(table->out, table->colour ? "\033[0m\n" : "\n");
}

/* Names get the room they need, but give up all beyond NARROWEST_NAME before a field is dropped,
 * and so do the gaps. The culprits outlast the later fields, and get what is left over. */
static void fit(struct table *table, int sort, int width)
{
	int left;

	table->culprit_width = width < NARROWEST_WITH_CULPRITS
				       ? 0
				       : MIN(table->culprit_width, MAX(CULPRIT_WIDTH, width / 4));
	width -= table->culprit_width ? WIDE_GAP + table->culprit_width : 0;
	for (;; table->gap--) {
		left = width;
		table->n_hidden = fields_fit(&table->fields, sort, table->gap,
					     MIN(table->name_width, NARROWEST_NAME), &left);
		if (!table->n_hidden || table->gap == 1)
			break;
	}
	table->name_width = MAX(MIN(table->name_width, left), 1);
	if (table->culprit_width)
		table->culprit_width += left - table->name_width;
}

/* The rows that are no cgroups have no readings. */
static void put_host(const struct table *table, const struct snapshot_header *header)
{
	const uint64_t *unattributed = header->unattributed;
	bool usual = table->fields.set == FIGURES_USUAL;
	uint64_t busy[MAX_WIDTH] = {};

	usage_add(busy, header->system, header->schema.width);
	usage_subtract(busy, header->idle, header->schema.width);
	if (usual) {
		put_line(table, "36", "busy", (struct figure_inputs){ busy }, "");
		put_line(table, "36", "idle", (struct figure_inputs){ header->idle }, "");
	}
	if (usual ? unattributed[COLUMN_CPU_NS]
		  : table->fields.set == FIGURES_IO && usage_sum(unattributed, IO_COLUMNS))
		put_line(table, "33", "unattributed", (struct figure_inputs){ unattributed }, "");
}

int table_write(const struct snapshot *snapshot, const struct table_options *options,
		struct buffer *out)
{
	const struct snapshot_header *header = &snapshot->header;
	bool has_culprits = header->schema.waits && options->set == FIGURES_USUAL;
	struct table table = { .out = out,
			       .gap = WIDE_GAP,
			       .colour = options->colour,
			       .culprit_width = has_culprits ? (int)strlen(CULPRIT_TITLE) : 0,
			       .name_width = (int)strlen("unattributed") };
	AUTO(outline_release) struct outline outline = {};
	AUTO_BUFFER struct buffer name = {}, culprit = {};
	column_set lost;

	fields_list(&table.fields, header);
	table.fields.set = options->set;
	fields_hide_empty(&table.fields, fields_filled(snapshot), options->sort);
	lost = fields_lost_columns(&table.fields, options->sort);
	outline_make(&outline, snapshot, &(struct outline_options){ &table.fields, options->sort });
	FOR_EACH(line, outline.lines) {
		name.size = culprit.size = 0;
		outline_add_name(&name, snapshot, line);
		if (has_culprits)
			main_culprit_add(&culprit, &snapshot->rows[line->row], lost, INT32_MAX);
		table.culprit_width = MAX(table.culprit_width, text_width(buffer_text(&culprit)));
		table.name_width = MAX(table.name_width, text_width(buffer_text(&name)));
	}
	if (options->width)
		fit(&table, options->sort, options->width);

	put_line(&table, "1", table.fields.items[0].title, (struct figure_inputs){}, CULPRIT_TITLE);
	put_host(&table, header);
	FOR_EACH(line, outline.lines) {
		const struct snapshot_row *row = &snapshot->rows[line->row];

		name.size = culprit.size = 0;
		outline_add_name(&name, snapshot, line);
		if (table.culprit_width)
			main_culprit_add(&culprit, row, lost, table.culprit_width);
		put_line(&table, row->removed ? "2" : "0", buffer_text(&name), row_inputs(row),
			 buffer_text(&culprit));
	}
	return table.n_hidden + (has_culprits && !table.culprit_width);
}

void table_add_load(struct buffer *out, const struct snapshot_header *header)
{
	double all_ns = (double)header->system[COLUMN_CPU_NS];
	double busy_ns = all_ns - (double)header->idle[COLUMN_CPU_NS];
	/* A CPU that came or went counts for its part of the time. */
	double cpus = all_ns / (double)MAX(header->elapsed_ns, 1);
	unsigned long tenths = (unsigned long)MIN(10 * cpus + 0.5, 1e9);

	buffer_printf(out, "%.0f%% busy on %g CPU%s", 100 * busy_ns / MAX(all_ns, 1),
		      (double)tenths / 10, tenths == 10 ? "" : "s");
}

void table_add_event_notes(struct buffer *out, const struct snapshot_header *header)
{
	const struct event_info *events = header->schema.events,
				*end = events + header->schema.n_events;

	/* Neighbours with the same fate share a line. */
	for (const struct event_info *event = events; event < end; event++) {
		if (event->status == EVENT_COUNTED)
			continue;
		buffer_puts(out, event->name);
		if (event->status == EVENT_MULTIPLEXED)
			buffer_printf(out, " (%.0f%% of the time)",
				      100 * usage_share(event, header->system));
		else if (event->status == EVENT_PARTLY_COUNTED)
			buffer_printf(out, " (%s of %s)", human_duration(event->measured_ns).text,
				      human_duration(header->elapsed_ns).text);
		if (event + 1 < end && streq(event->reason, event[1].reason))
			buffer_puts(out, ", ");
		else
			buffer_printf(out, ": %s: %s\n", event_status_names[event->status],
				      event->reason);
	}
}

/* The columns that need waits share the note about those, if they began and ended with them. */
static bool is_partly_measured(const struct snapshot_header *header, enum column column)
{
	uint64_t measured_ns = header->measured_ns[column];

	return measured_ns &&
	       measured_ns < (column_table[column].needs_waits ? header->measured_ns[COLUMN_WAIT_NS]
							       : header->elapsed_ns);
}

/* Columns that were on for equally long share a line, and the members of an object its name. */
static void add_partly_measured(struct buffer *out, const struct snapshot_header *header)
{
	column_set told = 0;

	for (enum column first = 0; first < COLUMN_EVENTS; first++) {
		const char *previous = "";
		int count = 0;

		for (enum column column = first; column < COLUMN_EVENTS; column++) {
			const char *name = column_table[column].name;
			int length = (int)strcspn(name, ".");

			if (told & COLUMN_BIT(column) || !is_partly_measured(header, column) ||
			    header->measured_ns[column] != header->measured_ns[first])
				continue;
			told |= COLUMN_BIT(column);
			if (strncmp(name, previous, length + 1) != 0)
				buffer_printf(out, "%s%.*s", count++ ? ", " : "", length, name);
			previous = name;
		}
		if (count)
			buffer_printf(out, " %s measured for only %s of these %s\n",
				      count > 1 ? "were" : "was",
				      human_duration(header->measured_ns[first]).text,
				      human_duration(header->elapsed_ns).text);
	}
}

void table_add_loss_notes(struct buffer *out, const struct snapshot_header *header)
{
	gaps_add_notes(out, header->gaps, "nothing was recorded");
	if (header->gaps && header->schema.waits &&
	    header->measured_ns[COLUMN_WAIT_NS] < header->elapsed_ns)
		buffer_printf(out, "waits were timed for only %s of these %s\n",
			      human_duration(header->measured_ns[COLUMN_WAIT_NS]).text,
			      human_duration(header->elapsed_ns).text);
	if (header->gaps)
		add_partly_measured(out, header);
	if (*header->recording)
		buffer_printf(out, "not recording: %s\n", header->recording);
	losses_add_notes(out, header);
}

void table_add_notes(struct buffer *out, const struct snapshot_header *header)
{
	table_add_event_notes(out, header);
	table_add_loss_notes(out, header);
}
