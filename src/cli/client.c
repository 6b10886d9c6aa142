#include "cli/client.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/terminal.h"
#include "count/cgroupfs.h"
#include "host/host.h"
#include "model/views.h"
#include "output/json.h"

#define REPLY_TIMEOUT_S 60

/* The socket's name is removed at once. It stays reachable through a descriptor of this process. */
static int make_private_socket(struct client *client, struct error *error)
{
	char directory[] = "/tmp/cgprofd-XXXXXX";
	AUTO_FREE char *path = NULL;
	struct socket_file file = {};
	int listener;

	if (!mkdtemp(directory))
		return fail(error, errno,
			    "cannot make a directory in /tmp: %m; start the daemon instead");
	path = xprintf("%s/socket", directory);
	listener = socket_listen_unix(path, &file, error);
	free(client->socket);
	client->socket = xprintf("/proc/self/fd/%d", open(path, O_PATH | O_CLOEXEC));
	socket_file_remove(&file);
	rmdir(directory);
	return listener;
}

static void run_own_daemon(struct daemon_options options, int listener, pid_t parent)
{
	struct error error;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	options.private_fd = listener;
	if (getppid() == parent && daemon_run(&options, &error) < 0) {
		log_line("%s", error.text);
		_exit(EXIT_FAILURE);
	}
	_exit(EXIT_SUCCESS);
}

static int start_own_daemon(struct client *client, const struct options *options,
			    struct error *error)
{
	AUTO(reply_release) struct reply reply = {};
	pid_t parent = getpid();
	int listener = host_check_privileges(error) ?: make_private_socket(client, error);

	if (listener < 0)
		return listener;
	client->own_daemon = fork();
	if (client->own_daemon == 0)
		run_own_daemon(options->daemon, listener, parent);
	close(listener);
	if (client->own_daemon < 0)
		return fail(error, errno, "cannot start a process: %m");
	/* A daemon that cannot start has said why. */
	if (client_get(client, "/healthz", 0, &reply, error) < 0 && !reply.body.size)
		exit(EXIT_FAILURE);
	if (options->measuring)
		log_line("measuring without the daemon, because of %s", options->measuring);
	else
		log_line("no daemon is running at " DEFAULT_SOCKET ", so measuring without one");
	return 0;
}

int client_open(struct client *client, const struct options *options, struct error *error)
{
	AUTO_CLOSE int probe = -ENOENT;

	*client = (struct client){ .socket = xstrdup(options->daemon.socket) };
	if (options->explicit_socket)
		return 0;
	if (!options->measuring)
		probe = socket_connect_unix(client->socket, SOCK_NONBLOCK);
	return probe == -ENOENT || probe == -ECONNREFUSED ? start_own_daemon(client, options, error)
							  : 0;
}

void client_close(struct client *client)
{
	if (client->own_daemon > 0) {
		kill(client->own_daemon, SIGTERM);
		waitpid(client->own_daemon, NULL, 0);
	}
	free(client->socket);
}

void reply_release(struct reply *reply)
{
	buffer_release(&reply->body);
	buffer_release(&reply->notes);
}

void route_add(struct buffer *route, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(route, "%c%s=", strchr(buffer_text(route), '?') ? '&' : '?', name);
	for (const unsigned char *c = (const unsigned char *)value; *c; c++)
		buffer_printf(route, *c < 0x80 && isalnum(*c) ? "%c" : "%%%02X", *c);
}

/* Leaves the body and the notes in `reply`, and returns the status, or 0 if it is not HTTP. */
static long split_reply(struct reply *reply)
{
	char *head = buffer_text(&reply->body), *end = strstr(head, "\r\n\r\n");
	long status;

	if (!end || !after_prefix(head, "HTTP/1."))
		return 0;
	*end = '\0';
	status = strtol(head + strlen("HTTP/1.x"), NULL, 10);
	for (char *rest = head, *line; (line = strsep(&rest, "\r\n"));)
		if (after_prefix(line, "Cgprofd-Note: "))
			buffer_printf(&reply->notes, "%s\n", strchr(line, ' ') + 1);
	reply->body.size -= end + 4 - head;
	memmove(head, end + 4, reply->body.size);
	return status;
}

/* HTTP/1.0 keeps this short: the body is whatever comes before the end of the connection. */
int client_get(const struct client *client, const char *route, uint64_t wait_ns,
	       struct reply *reply, struct error *error)
{
	static const struct timeval timeout = { REPLY_TIMEOUT_S };
	AUTO_FREE char *request = xprintf("GET %s HTTP/1.0\r\n\r\n", route);
	AUTO_CLOSE int fd = socket_connect_unix(client->socket, 0);
	long status;
	int r;

	if (fd < 0)
		return fail(error, -fd, "cannot reach the daemon at %s: %s; %s", client->socket,
			    strerror(-fd),
			    fd == -EACCES ? "run as root, or join the group cgprofd"
					  : "start it, or correct --socket");
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	/* A refusal may have come first, so a failure shows in the reply. */
	send(fd, request, strlen(request), MSG_NOSIGNAL);
	terminal_wait(fd, wait_ns);
	r = buffer_read(&reply->body, fd);
	status = split_reply(reply);
	if (status && status != 200)
		return fail(error, EPROTO, "%s", text_trim(buffer_text(&reply->body)));
	if (r < 0 || !status)
		return fail(
			error, EIO,
			"the daemon at %s did not answer; check that it is running, and try again",
			client->socket);
	return 0;
}

int client_snapshot(const struct client *client, struct snapshot **snapshot, struct error *error)
{
	AUTO(reply_release) struct reply reply = {};
	int r = client_get(client, "/v1/snapshot", 0, &reply, error);

	return r != 0 ? r : json_read(reply.body.data, reply.body.size, snapshot, error);
}

struct selector *client_selector(const char *typed)
{
	struct cgroup_mount mount;
	struct error ignored;

	return selector_new(typed, cgroupfs_find(&mount, &ignored) == 0 ? mount.path : NULL);
}

int client_measure(const struct client *client, const struct options *options, uint64_t default_ns,
		   struct snapshot **snapshot, struct selector **selector, struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *before = NULL, *after = NULL;
	uint64_t window_ns = options->duration_ns
				     ?: client->own_daemon ? default_ns
							   : 0,
		 start = now_ns();
	int r = client_snapshot(client, &before, error);

	if (r == 0 && options->cgroup) {
		*selector = client_selector(options->cgroup);
		r = view_resolve(before, *selector, error);
	}
	if (r != 0)
		return r;
	if (!window_ns) {
		*snapshot = TAKE(before);
		return 0;
	}
	terminal_wait(-1, window_ns - MIN(now_ns() - start, window_ns));
	r = client_snapshot(client, &after, error);
	if (r != 0)
		return r;
	if (after->header.started_ns != before->header.started_ns)
		return fail(error, ESTALE,
			    "the daemon was restarted during the measurement; try again");
	*snapshot = view_window(before, after, before);
	return 0;
}
