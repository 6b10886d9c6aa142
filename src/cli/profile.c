#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "history/history.h"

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

static int save(const char *path, struct buffer *content, struct error *error)
{
	int r = output_file_save(path, content, error);

	if (r == 0 && isatty(STDERR_FILENO))
		log_line("wrote %s", path);
	return r;
}

static void check_usage(const struct options *options, const char *format)
{
	if (options->last_ns && options->duration_ns)
		usage_error("--last is the past and --duration the future; give one of them");
	if (options->last_ns && options->off_cpu)
		usage_error(
			"blocked stacks are taken only on request; give --off-cpu a --duration");
	if (MAX(options->last_ns, options->duration_ns) > PROFILE_HISTORY_NS)
		usage_error("a profile covers at most 15m; ask for less");
	if (!options->output && terminal_width() && streq(format, "pprof"))
		usage_error("pprof is binary; give -o FILE, or redirect the output");
}

int profile_run(struct options *options, struct error *error)
{
	const char *format = choose_format(options);
	AUTO(client_close) struct client client = {};
	AUTO(reply_release) struct reply reply = {};
	AUTO_BUFFER struct buffer route = {};
	uint64_t wait_ns = options->duration_ns;
	int r;

	check_usage(options, format);
	r = options->output ? output_file_check(options->output, error) : 0;
	if (r < 0)
		return r;
	r = client_open(&client, options, error);
	if (r < 0)
		return r;
	if (!wait_ns && (client.own_daemon || options->off_cpu))
		wait_ns = MIN(options->last_ns ?: UINT64_MAX, DEFAULT_DURATION_NS);
	if (wait_ns && options->last_ns)
		log_line("only the daemon knows the past; profiling the next %.3g s instead",
			 (double)wait_ns / 1e9);
	buffer_puts(&route, "/debug/pprof/profile");
	if (wait_ns)
		route_add_duration(&route, "seconds", wait_ns);
	else
		route_add_duration(&route, "last", options->last_ns ?: DEFAULT_LAST_NS);
	route_add(&route, "format", format);
	route_add(&route, "cgroup", options->cgroup);
	route_add(&route, "off_cpu", options->off_cpu ? "1" : NULL);
	r = client_get(&client, buffer_text(&route), wait_ns, &reply, error);
	if (r == 0 && options->output)
		r = save(options->output, &reply.body, error);
	else if (r == 0)
		r = terminal_print(&reply.body, error);
	log_lines(buffer_text(&reply.notes));
	return r;
}
