#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "client/naming/naming.h"

#define DEFAULT_LAST_NS MINUTE
#define DEFAULT_DURATION_NS (10 * SECOND)

static const char *const format_names[] = { "html", "pprof", "folded", "text", NULL };

static const char *choose_format(const struct options *options)
{
	static const char *const extensions[][2] = {
		{ ".html", "html" },	 { ".htm", "html" },	     { ".gz", "pprof" },
		{ ".pprof", "pprof" },	 { ".prof", "pprof" },	     { ".pb", "pprof" },
		{ ".folded", "folded" }, { ".collapsed", "folded" }, { ".txt", "folded" }
	};

	if (options->format)
		return format_names[options_format(options->format, format_names)];
	if (!options->output)
		return terminal_width() ? "text" : "folded";
	for (size_t i = 0; i < LENGTH(extensions); i++)
		if (strcasecmp(strrchr(options->output, '.') ?: "", extensions[i][0]) == 0)
			return extensions[i][1];
	usage_error("cannot tell a format from '%s'; end it in .html, .pb.gz or .folded, or give "
		    "--format",
		    options->output);
}

static void check_usage(const struct options *options, const char *format)
{
	if (window_is_typed(&options->typed_window) && kind_of_origins(options->origins)->traced)
		usage_error("--off-cpu traces only what comes next; give it a --duration, or see "
			    "the past with --blocked");
	if (options->view.own && !options->cgroup)
		usage_error("--own needs a cgroup; give / for the root's own tasks");
	if (options->duration_ns > LONGEST_AHEAD_NS)
		usage_error("--duration is at most 15m; for more, ask afterwards with --last");
	if (!options->output && terminal_width() && streq(format, "pprof"))
		usage_error("pprof is binary; give -o FILE, or redirect the output");
}

/* A private daemon has no past, so there --last stands for --duration. */
static void choose_window(const struct client *client, const struct options *options,
			  struct query *query)
{
	uint64_t last_ns = options->window.until_ns - options->window.since_ns;

	query->present = options->duration_ns || query_is_traced(query) || client->own_daemon;
	if (query->present)
		query->ahead_ns =
			options->duration_ns ?: MIN(last_ns ?: UINT64_MAX, DEFAULT_DURATION_NS);
	else if (window_is_typed(&options->typed_window) || client->source.history)
		query->window = options->window;
	else
		query->window = window_of_last(DEFAULT_LAST_NS, clock_ns(CLOCK_REALTIME));
	if (query->present && last_ns)
		log_line("only the daemon knows the past; profiling the next %.3g s instead",
			 (double)query->ahead_ns / 1e9);
}

int profile_run(struct options *options, struct error *error)
{
	const char *format = choose_format(options);
	struct query query = {
		route_at("/debug/pprof/profile"),
		.cgroup = options->cgroup,
		.format = format,
		.lines = options->lines,
		.interpreter = options->interpreter,
		.origins = options->origins,
		.view = options->view,
		.against_ns = options->against_ns,
	};
	AUTO(client_close) struct client client = {};
	AUTO(reply_release) struct reply reply = {};
	int r;

	check_usage(options, format);
	r = output_file_check(options->output, error);
	if (r == 0)
		r = naming_check(&options->naming, error);
	if (r == 0)
		r = ask_open(&client, options, error);
	if (r < 0)
		return r;
	choose_window(&client, options, &query);
	r = naming_ask(&client, &options->naming, &query, &reply, error);
	if (r == 0)
		r = options->output
			    ? output_file_save(options->output, FILE_PRIVATE, &reply.body, error)
			    : terminal_print(&reply.body, error);
	if (r == 0 && options->output && isatty(STDERR_FILENO))
		log_line("wrote %s", options->output);
	log_lines(buffer_text(&reply.notes));
	return r;
}
