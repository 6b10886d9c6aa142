#include <errno.h>

#include "base/clock.h"
#include "base/wall_time.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "counts/views.h"
#include "output/counts/absence.h"
#include "output/counts/stream.h"
#include "output/counts/table.h"

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PROMETHEUS,
};

static const char *const format_names[] = { "table", "json", "csv", "prometheus", NULL };
static stream_writer *const writers[] = { NULL, json_write, csv_write, prometheus_write };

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
	if (snapshot->header.gaps)
		buffer_printf(
			&out, "%s\n",
			time_span(snapshot->header.started_ns, snapshot->header.time_ns).text);
	buffer_printf(&out, "Over %s, ", human_duration(snapshot->header.elapsed_ns).text);
	table_add_load(&out, &snapshot->header);
	buffer_puts(&out, table.set == FIGURES_USUAL
				  ? ". 100% is one CPU; rows include descendants.\n"
				  : ". Rows include descendants.\n");
	hidden = table_write(snapshot, &table, &out);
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
