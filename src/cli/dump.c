#include <errno.h>

#include "base/clock.h"
#include "base/wall_time.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "counts/views.h"
#include "output/counts/absence.h"
#include "output/counts/host_formats.h"
#include "output/counts/host_text.h"
#include "output/counts/stream.h"
#include "output/counts/table.h"

/* Below the table of cgroups. */
#define FEW_DISKS 3

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PROMETHEUS,
};

static const char *const format_names[] = { "table", "json", "csv", "prometheus", NULL };
static stream_writer *const writers[] = { NULL, json_write, csv_write, prometheus_write };

static void add_length(struct buffer *out, const struct snapshot_header *header)
{
	if (header->gaps)
		buffer_printf(out, "%s\n", time_span(header->started_ns, header->time_ns).text);
	buffer_printf(out, "Over %s, ", human_duration(header->elapsed_ns).text);
	table_add_load(out, header);
}

static int print_table(const struct snapshot *snapshot, const struct options *options,
		       struct error *error)
{
	struct table_options table = { .width = terminal_width(),
				       .colour = terminal_has_colour(),
				       .set = options->columns };
	AUTO_BUFFER struct buffer out = {};
	struct fields fields;
	int hidden, r;

	fields_list(&fields, &snapshot->header);
	fields.set = table.set;
	table.sort = fields_default_sort(&fields);
	if (options->sort && (table.sort = fields_find(&fields, options->sort, error)) < 0)
		usage_error("--sort: %s", error->text);
	add_length(&out, &snapshot->header);
	buffer_puts(&out, table.set == FIGURES_USUAL
				  ? ". 100% is one CPU; rows include descendants.\n"
				  : ". Rows include descendants.\n");
	hidden = table_write(snapshot, &table, &out);
	if (snapshot->header.host_use.present) {
		buffer_putc(&out, '\n');
		host_add_summary(&out, &snapshot->header.host_use, FEW_DISKS, table.width);
	}
	r = terminal_print_styled(&out, error);
	if (hidden)
		log_line("%d more column(s) did not fit; widen the terminal, or pipe the output",
			 hidden);
	return r;
}

static int print_stream(const struct snapshot *snapshot, stream_writer *write, struct error *error)
{
	AUTO_BUFFER struct buffer out = {};
	struct cursor cursor = {};
	int r = 0;

	for (bool more = true; more && r == 0;) {
		more = write(snapshot, &cursor, &out);
		r = terminal_print(&out, error);
	}
	return r;
}

static int print_host(const struct snapshot_header *header, enum format format, struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *rowless = snapshot_new(header, 0);
	AUTO_BUFFER struct buffer out = {}, notes = {};
	int r;

	rowless->header.filtered = true;
	if (format == FORMAT_JSON)
		return print_stream(rowless, json_write, error);
	if (format == FORMAT_CSV) {
		r = print_stream(rowless, host_csv_write, error);
	} else {
		add_length(&out, header);
		buffer_puts(&out, ".\n");
		host_add_summary(&out, &header->host_use, MAX_HOST_DISKS, terminal_width());
		r = terminal_print(&out, error);
		ask_add_coverage(&notes, header);
	}
	host_add_notes(&notes, header);
	table_add_loss_notes(&notes, header);
	log_lines(buffer_text(&notes));
	return r;
}

/* Only the daemon knows what continues a series, so its own text is passed on. */
static int print_metrics(const struct client *client, const struct options *options,
			 struct error *error)
{
	const struct query query = { route_at("/metrics"), .cgroup = options->cgroup,
				     .present = true, .levels = options->depth + 1, .once = true };
	AUTO(reply_release) struct reply reply = {};
	int r = client_ask(client, &query, &reply, error);

	return r < 0 ? r : terminal_print(&reply.body, error);
}

static struct snapshot *view_for(enum format format, struct snapshot *measured,
				 const struct selector *selector, int depth)
{
	AUTO(snapshot_unref) struct snapshot *totals = NULL, *merged = NULL;

	if (format == FORMAT_JSON)
		return view_select(measured, selector, depth, false);
	totals = view_total_waits(measured);
	merged = format == FORMAT_CSV ? snapshot_ref(totals) : view_by_path(totals);
	return view_select(merged, selector, depth, format == FORMAT_PROMETHEUS);
}

int dump_run(struct options *options, struct error *error)
{
	enum format format = options_format(options->format ?: "table", format_names);
	AUTO(client_close) struct client client = {};
	AUTO(selector_free) struct selector *selector = NULL;
	AUTO(snapshot_unref) struct snapshot *measured = NULL, *shown = NULL;
	AUTO_BUFFER struct buffer notes = {};
	int r;

	if (options->sort && format != FORMAT_TABLE)
		usage_error("--sort orders the table; leave it out with --format %s",
			    format_names[format]);
	if (options->columns != FIGURES_USUAL && format != FORMAT_TABLE)
		usage_error("--columns is for the table; --format %s has all columns without it",
			    format_names[format]);
	if (options->of_host && format == FORMAT_PROMETHEUS)
		usage_error("the metrics always have the host's figures; leave out --host");
	r = ask_open(&client, options, error);
	if (r < 0)
		return r;
	if (format == FORMAT_PROMETHEUS && !options->duration_ns && !client.own_daemon &&
	    !client.source.history && !window_is_typed(&options->typed_window))
		return print_metrics(&client, options, error);
	r = ask_counts(&client, options, SECOND, &measured, &selector, error);
	/* JSON can say that all of it is a gap. */
	if (r < 0 && !(r == -ENODATA && measured && format == FORMAT_JSON && !options->cgroup))
		return r;
	if (options->of_host)
		return print_host(&measured->header, format, error);
	shown = view_for(format, measured, selector, (int)options->depth);
	r = writers[format] ? print_stream(shown, writers[format], error)
			    : print_table(shown, options, error);
	if (shown->header.gaps && format != FORMAT_TABLE && format != FORMAT_JSON)
		log_line("this covers %s",
			 time_span(shown->header.started_ns, shown->header.time_ns).text);
	if (format == FORMAT_TABLE)
		ask_add_coverage(&notes, &shown->header);
	if (format == FORMAT_TABLE || format == FORMAT_CSV ||
	    (shown->header.gaps && format == FORMAT_PROMETHEUS))
		table_add_notes(&notes, &shown->header);
	if (format == FORMAT_TABLE || format == FORMAT_CSV)
		absence_note_of_snapshot(&notes, shown, options->columns);
	log_lines(buffer_text(&notes));
	return r;
}
