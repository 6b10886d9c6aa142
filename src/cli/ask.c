#include "cli/ask.h"

#include <errno.h>

#include "base/wall_time.h"
#include "cli/start_daemon.h"
#include "counts/views.h"
#include "http/version.h"

/* Without a daemon, a profile's --last stands for --duration. */
static bool needs_the_past(const struct options *options)
{
	if (options->command == COMMAND_PROFILE && options->window.relative && !options->against_ns)
		return false;
	return options->command &
		       (COMMAND_TIMELINE | COMMAND_EXPORT | COMMAND_EXPLAIN | COMMAND_REPORT) ||
	       options->against_ns || window_is_typed(&options->typed_window);
}

static int use_default_history(struct client *client, struct error *error)
{
	if (access(DEFAULT_HISTORY, F_OK) < 0)
		return fail(error, ENOENT,
			    "no daemon is running at " DEFAULT_SOCKET
			    ", and nothing was recorded in " DEFAULT_HISTORY
			    "; start one (systemctl enable --now cgprofd), or give --history");
	log_line("no daemon is running at " DEFAULT_SOCKET ", so reading " DEFAULT_HISTORY);
	client->source.history = DEFAULT_HISTORY;
	return 0;
}

/* A daemon that ignores the client's version shows its own only in a reply, so a command that
 * would wait for one asks something quick first. The daemon's health does not matter here. */
static int check_version(const struct client *client, const struct options *options,
			 struct error *error)
{
	AUTO(reply_release) struct reply reply = {};
	int r;

	if (!options->duration_ns && !kind_of_origins(options->origins)->traced)
		return 0;
	r = client_ask(client, &(struct query){ route_at("/healthz") }, &reply, error);
	return r < 0 && (!reply.status || error_is(error, CODE_OTHER_VERSION)) ? r : 0;
}

int ask_open(struct client *client, const struct options *options, struct error *error)
{
	AUTO_CLOSE int probe = -ENOENT;

	*client = (struct client){ xstrdup(options->daemon.socket),
				   { options->explicit_socket ? options->daemon.socket : NULL,
				     options->history } };
	if (options->history)
		return 0;
	if (!options->explicit_socket && !options->measuring)
		probe = socket_connect_unix(client->socket, SOCK_NONBLOCK);
	if (options->explicit_socket || (probe != -ENOENT && probe != -ECONNREFUSED))
		return check_version(client, options, error);
	return needs_the_past(options) ? use_default_history(client, error)
				       : start_own_daemon(client, options, error);
}

int ask_set_window(const struct client *client, const struct options *options, struct query *query,
		   struct error *error)
{
	query->window = options->window;
	if (window_is_typed(&options->typed_window) || query->route->window != WINDOW_LAST_HOUR)
		return 0;
	return client_latest(client, DEFAULT_PAST_NS, &query->window, error);
}

int ask_past(const struct client *client, const struct options *options, struct query query,
	     struct reply *reply, struct error *error)
{
	int r = ask_set_window(client, options, &query, error);

	return r < 0 ? r : client_ask(client, &query, reply, error);
}

static int get_past(const struct client *client, const struct options *options,
		    struct snapshot **snapshot, struct error *error)
{
	AUTO_BUFFER struct buffer notes = {};
	int r = client_past(client, &options->window, snapshot, &notes, error);
	const struct snapshot_header *header;

	if (r != 0)
		return r;
	log_lines(buffer_text(&notes));
	header = &(*snapshot)->header;
	if (!header->elapsed_ns)
		return fail(error, ENODATA, "nothing was recorded from %s; choose another window",
			    time_span(header->started_ns, header->time_ns).text);
	return 0;
}

int ask_counts(const struct client *client, const struct options *options, uint64_t default_ns,
	       struct snapshot **snapshot, struct selector **selector, struct error *error)
{
	bool past = client->source.history || window_is_typed(&options->typed_window);
	int r;

	if (!past && (options->duration_ns || client->own_daemon)) {
		r = client_resolve(client, options->cgroup, selector, error);
		if (r < 0)
			return r;
		return client_window(client, options->duration_ns ?: default_ns, 0, snapshot,
				     error);
	}
	r = past ? get_past(client, options, snapshot, error)
		 : client_window(client, 0, 0, snapshot, error);
	if (r != 0 || !options->cgroup)
		return r;
	*selector = client_selector(options->cgroup);
	return view_resolve(*snapshot, *selector, error);
}

void ask_add_coverage(struct buffer *notes, const struct snapshot_header *measured)
{
	if (!measured->window && !measured->gaps)
		buffer_printf(notes,
			      "this covers only the time since the daemon started, at %s; for "
			      "another, give --last or --since\n",
			      time_local(measured->started_ns).text);
}
