#include "output/counts/metrics.h"

#include "base/clock.h"
#include "output/quote.h"

static bool continues_family(const struct column_info *column)
{
	return column > column_table && column < column_table + N_COLUMNS && column->metric &&
	       column[-1].metric && streq(column->metric, column[-1].metric);
}

column_set metrics_family(const struct schema *schema, const struct column_info *column)
{
	column_set members = 0;

	if (!column->metric || continues_family(column))
		return 0;
	do
		members |=
			schema_has_column(schema, column) ? COLUMN_BIT(column - column_table) : 0;
	while (continues_family(++column));
	return members;
}

void metrics_put_value(struct buffer *out, enum column_unit unit, uint64_t value)
{
	buffer_putc(out, ' ');
	if (unit == UNIT_NANOSECONDS || unit == UNIT_MICROSECONDS)
		buffer_put_seconds(out, unit == UNIT_MICROSECONDS ? value * MICROSECOND : value);
	else
		buffer_put_u64(out, value);
	buffer_putc(out, '\n');
}

static void put_member(struct buffer *out, const struct buffer *start, bool labelled,
		       const char *label, const char *value)
{
	buffer_add(out, start->data, start->size);
	buffer_putc(out, labelled ? ',' : '{');
	buffer_puts(out, label);
	buffer_puts(out, "=\"");
	quote_label(out, value);
	buffer_puts(out, "\"}");
}

void metrics_put_column(struct buffer *out, const struct buffer *start, bool labelled,
			const struct column_info *column, column_set members,
			const struct schema *schema, const uint64_t *usage)
{
	if (column->family.label) {
		for (; members; members &= members - 1) {
			const struct column_info *member = &column_table[__builtin_ctzll(members)];

			put_member(out, start, labelled, column->family.label,
				   column_member(member->index));
			metrics_put_value(out, member->unit, usage[member->index]);
		}
		return;
	}
	if (!column->of_events) {
		buffer_add(out, start->data, start->size);
		if (labelled)
			buffer_putc(out, '}');
		metrics_put_value(out, column->unit, usage[column->index]);
		return;
	}
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++) {
		uint64_t estimate;

		if (!event_has_column(event, column) ||
		    (column->index == EVENT_ESTIMATE && !usage_value(event, usage, &estimate)))
			continue;
		put_member(out, start, labelled, "event", event->name);
		metrics_put_value(out, UNIT_COUNT, usage[event->column + column->index]);
	}
}

void metrics_put_family(const struct exposition *to, const char *name, const char *type,
			const char *help)
{
	int length = (int)strlen(name);

	if (to->openmetrics && streq(type, "counter"))
		length -= (int)strlen("_total");
	buffer_printf(to->out, "# HELP cgprofd_%.*s %s\n# TYPE cgprofd_%.*s %s\n", length, name,
		      help, length, name, type);
}

static void put_single(const struct exposition *to, const char *name, const char *help,
		       uint64_t value)
{
	metrics_put_family(to, name, ends_with(name, "_total") ? "counter" : "gauge", help);
	buffer_printf(to->out, "cgprofd_%s", name);
	metrics_put_value(to->out, strstr(name, "seconds") ? UNIT_NANOSECONDS : UNIT_COUNT, value);
}

static void put_scope(const struct exposition *to, const struct schema *schema, const char *scope,
		      const char *whose, bool counter, const uint64_t *usage)
{
	for (const struct column_info *column = column_table;
	     column < column_table + COLUMN_READINGS; column++) {
		AUTO_FREE char *name = NULL, *help = NULL;
		AUTO_BUFFER struct buffer start = {};
		column_set members = metrics_family(schema, column);

		if (!members)
			continue;
		name = xprintf("%s_%s%s", scope, column->metric, counter ? "_total" : "");
		help = xprintf("%s %s.", column->family.help ?: column->help, whose);
		metrics_put_family(to, name, counter ? "counter" : "gauge", help);
		buffer_printf(&start, "cgprofd_%s", name);
		metrics_put_column(to->out, &start, false, column, members, schema, usage);
	}
}

/* Were this part of the parents' own figures, each departure would look like a burst of work. It
 * falls when a path comes back, and when a new series goes from zero to its true value. */
static void put_departed(const struct exposition *to, const struct snapshot *snapshot)
{
	const struct schema *schema = &snapshot->header.schema;
	uint64_t departed[MAX_WIDTH] = {};

	usage_add(departed, snapshot->rows[0].total, schema->width);
	for (int i = 0; i < snapshot->n_rows; i++)
		for (int column = 0; column < schema->width; column++)
			departed[column] -= snapshot->rows[i].self[column];
	put_scope(to, schema, "departed", "that no cgroup's series holds at present", false,
		  departed);
}

/* Two events of different groups take turns at the PMU, so their ratio compares different moments.
 */
static bool is_ipc_skewed(const struct schema *schema)
{
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++)
		if (event->role == ROLE_INSTRUCTIONS && event->per != NO_EVENT &&
		    event->group != schema->events[event->per].group &&
		    (event->multiplexed || schema->events[event->per].multiplexed))
			return true;
	return false;
}

static void put_events(const struct exposition *to, const struct snapshot_header *header)
{
	const struct event_info *events = header->schema.events,
				*end = events + header->schema.n_events;

	metrics_put_family(to, "event_status", "gauge", "1 for each event's present status.");
	for (const struct event_info *event = events; event < end; event++) {
		buffer_puts(to->out, "cgprofd_event_status{event=\"");
		quote_label(to->out, event->name);
		buffer_printf(to->out, "\",status=\"%s\"} 1\n", event_status_names[event->status]);
	}
	metrics_put_family(to, "event_counted_ratio", "gauge",
			   "The share of time, since the start, for which each event has counted.");
	for (const struct event_info *event = events; event < end; event++) {
		if (!event->measured)
			continue;
		buffer_puts(to->out, "cgprofd_event_counted_ratio{event=\"");
		quote_label(to->out, event->name);
		buffer_printf(to->out, "\"} %.6f\n", usage_share(event, header->system));
	}
	put_single(to, "ipc_skewed",
		   "Whether instructions and cycles are counted at different moments.",
		   is_ipc_skewed(&header->schema));
}

static void put_daemon(const struct exposition *to, const struct snapshot_header *header)
{
	const struct daemon_figures *daemon = &header->daemon;

	metrics_put_family(to, "losses_total", "counter", "Detail that was lost, by cause.");
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		buffer_printf(to->out, "cgprofd_losses_total{cause=\"%s\"}", loss_names[loss]);
		metrics_put_value(to->out, UNIT_COUNT, header->losses[loss]);
	}
	put_single(to, "profiling", "Whether stacks are being sampled.", !*header->profiling);
	put_single(to, "recording", "Whether the history is being kept.", !*header->recording);
	if (!daemon->start_time_ns)
		return;
	put_single(to, "process_start_time_seconds", "When the daemon started, since the epoch.",
		   daemon->start_time_ns);
	put_single(to, "process_cpu_seconds_total", "CPU time of the daemon and its unwinder.",
		   daemon->cpu_ns);
	put_single(to, "process_resident_memory_bytes", "Memory of the daemon and its unwinder.",
		   daemon->resident_bytes);
	put_single(to, "samples_total", "Samples of stacks, with those that were lost.",
		   header->samples);
	put_single(to, "blocked_samples_total",
		   "Samples of threads that were not running, with those that were lost.",
		   header->blocked_samples);
	put_single(to, "scrapes_total", "Requests for snapshots and metrics.", daemon->scrapes);
	put_single(to, "scrape_seconds_total", "Time spent on making and writing their replies.",
		   daemon->scrape_ns);
}

void metrics_put_host(const struct exposition *to, const struct snapshot *snapshot)
{
	const struct snapshot_header *header = &snapshot->header;

	put_scope(to, &header->schema, "system", "of the whole host", true, header->system);
	put_scope(to, &header->schema, "idle", "of the idle task", true, header->idle);
	put_scope(to, &header->schema, "unattributed", "that could not be given to a cgroup", true,
		  header->unattributed);
	if (!header->filtered && snapshot->n_rows)
		put_departed(to, snapshot);
	put_events(to, header);
	put_daemon(to, header);
}
