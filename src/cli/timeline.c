#include <errno.h>

#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "client/timeline_json.h"
#include "output/advice.h"
#include "output/counts/absence.h"
#include "output/counts/host_text.h"
#include "output/counts/table.h"
#include "output/counts/timeline_table.h"
#include "output/marks/mark_notes.h"

/* In threads. Less is not worth a look. */
#define NOTABLE_LOSS 0.01

static const char *const format_names[] = { "table", "json", "csv", NULL };

static void add_advice(const struct timeline *timeline, const struct client *client,
		       struct buffer *out)
{
	const struct timeline_step *worst = timeline_worst_step(timeline);
	uint64_t lost_ns = worst ? usage_sum(worst->total, LOST_COLUMNS) : 0;

	if (!worst || (double)lost_ns < NOTABLE_LOSS * (double)worst->elapsed_ns)
		return;
	buffer_printf(out, "\nSee the step with the most %s:\n",
		      worst->total[COLUMN_WAIT_NS] >= lost_ns / 2 ? "waiting" : "blocked time");
	advice_add_command(out, "blame", timeline->name ?: timeline->cgroup, &client->source,
			   &worst->span);
}

static int print_table(struct reply *reply, const struct client *client, enum figure_set set,
		       struct error *error)
{
	AUTO(timeline_free) struct timeline *timeline = NULL;
	AUTO_BUFFER struct buffer out = {};
	int r = json_read_timeline(buffer_text(&reply->body), reply->body.size, &timeline, error);

	if (r != 0)
		return r;
	timeline_table_write(timeline, set, terminal_width(), terminal_has_colour(), &out);
	if (set == FIGURES_USUAL && !timeline->of_host)
		add_advice(timeline, client, &out);
	table_add_loss_notes(&reply->notes, &timeline->header);
	if (timeline->of_host)
		host_add_notes(&reply->notes, &timeline->header);
	else
		absence_note_of_timeline(&reply->notes, timeline, set);
	marks_add_notes(&reply->notes, &timeline->marks, &timeline->header);
	return terminal_print_styled(&out, error);
}

int timeline_run(struct options *options, struct error *error)
{
	const char *format = format_names[options_format(options->format ?: "table", format_names)];
	const struct query query = { route_at("/v1/timeline"),
				     .cgroup = options->cgroup,
				     .format = streq(format, "csv") ? format : NULL,
				     .step_ns = options->step_ns,
				     .of_host = options->of_host,
				     .disk = options->disk };
	AUTO(client_close) struct client client = {};
	AUTO(reply_release) struct reply reply = {};
	int r;

	if (options->columns != FIGURES_USUAL && !streq(format, "table"))
		usage_error("--columns is for the table; --format %s has all columns without it",
			    format);
	r = ask_open(&client, options, error);
	if (r == 0)
		r = ask_past(&client, options, query, &reply, error);
	if (r < 0)
		return r;
	if (streq(format, "table"))
		r = print_table(&reply, &client, options->columns, error);
	else
		r = terminal_print(&reply.body, error);
	log_lines(buffer_text(&reply.notes));
	return r;
}
