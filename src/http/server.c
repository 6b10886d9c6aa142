#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "http/server_private.h"

#define IDLE_TIMEOUT_S 60
/* Bounds a request's line and headers; half of it is what one write can send. */
#define CONNECTION_MEMORY (128 << 10)
/* For replies that are being read, unless the largest alone needs a quarter of it. */
#define REPLY_BUDGET (32 << 20)
/* A full server gives the place of a client that has been silent this long to a new one. */
#define SILENT_NS SECOND
#define ACCEPTS_PER_ROUND 64
/* More than a socket's buffer takes, so a client that got this much is really reading. */
#define PROOF_OF_READING (512 << 10)
/* While others wait for its place, a bulky reply may stand still, and may take, this long. */
#define BULKY_SILENCE_NS (2 * SECOND)
#define BULKY_LIFE_NS (30 * SECOND)

static void run_after(struct http *http, uint64_t us)
{
	sd_event_source_set_time_relative(http->timer, us);
	sd_event_source_set_enabled(http->timer, SD_EVENT_ONESHOT);
}

void http_run_soon(struct http *http)
{
	run_after(http, 0);
}

static int run(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG ms;

	sd_event_source_set_enabled(http->timer, SD_EVENT_OFF);
	MHD_run(http->server);
	/* A reply that was made meanwhile has set the timer already; the library knows nothing of
	 * it. */
	if (sd_event_source_get_enabled(http->timer, NULL) == 0 &&
	    MHD_get_timeout(http->server, &ms) == MHD_YES)
		run_after(http, ms * 1000);
	http->options.caught_up(http->options.context);
	return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *http)
{
	return run(http);
}

static int on_timer(sd_event_source *source, uint64_t time, void *http)
{
	return run(http);
}

static void forget(struct connection *connection)
{
	if (!connection->prev)
		return;
	DL_DELETE(connection->http->connections, connection);
	connection->prev = NULL;
	connection->http->n_connections--;
}

void connection_touch(struct connection *connection)
{
	connection->active_at = now_ns();
	if (connection->prev) {
		DL_DELETE(connection->http->connections, connection);
		DL_APPEND(connection->http->connections, connection);
	}
}

static void drop(struct connection *connection)
{
	if (connection->request)
		stream_drop(connection->request);
	shutdown(connection->fd, SHUT_RDWR);
	forget(connection);
	connection->http->options.losses[LOSS_CONNECTION_DROPPED]++;
}

static uint64_t silent_ns(const struct connection *connection)
{
	if (connection->request && connection->request->suspended)
		return 0;
	return now_ns() - connection->active_at;
}

/* Returns what is still held. */
static size_t drop_holders(struct connection *newest, size_t held, size_t budget, bool readers_too)
{
	struct connection *connection, *next;

	DL_FOREACH_SAFE(newest->http->connections, connection, next) {
		size_t size = stream_held(connection->request);

		if (held <= budget)
			break;
		if (!size || connection == newest)
			continue;
		if (readers_too || connection->request->sent < PROOF_OF_READING ||
		    silent_ns(connection) >= SILENT_NS) {
			held -= MIN(size, held);
			drop(connection);
		}
	}
	return held;
}

void connection_replied(struct connection *newest)
{
	size_t held = 0, budget = REPLY_BUDGET;
	struct connection *connection;

	DL_FOREACH(newest->http->connections, connection) {
		size_t size = stream_held(connection->request);

		held += size;
		budget = MAX(budget, 4 * size);
	}
	held = drop_holders(newest, held, budget, false);
	drop_holders(newest, held, budget, true);
}

static bool is_bulky(const struct connection *connection)
{
	const struct body *body = stream_body(connection->request);

	return body && body->bulky;
}

int http_count_bulky(const struct http *http)
{
	const struct connection *connection;
	int count = 0;

	DL_FOREACH(http->connections, connection)
		count += is_bulky(connection);
	return count;
}

void http_shed_bulky(struct http *http)
{
	struct connection *connection;

	DL_FOREACH(http->connections, connection) {
		if (is_bulky(connection) &&
		    (silent_ns(connection) >= BULKY_SILENCE_NS ||
		     now_ns() - connection->request->replied_at >= BULKY_LIFE_NS)) {
			drop(connection);
			return;
		}
	}
}

/* A client that waits for its reply is not silent by its own fault. */
static bool make_room(struct http *http)
{
	struct connection *connection;

	DL_FOREACH(http->connections, connection) {
		if (silent_ns(connection) >= SILENT_NS) {
			drop(connection);
			return true;
		}
	}
	return false;
}

static void refuse(struct http *http, int fd, const char *reason)
{
	char unread[4096];

	/* Closing with unread input would reset the connection, and the reply with it. */
	recv(fd, unread, sizeof(unread), 0);
	dprintf(fd,
		"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"
		"Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s\n",
		strlen(reason) + 1, reason);
	close(fd);
	http->options.losses[LOSS_CONNECTION_REFUSED]++;
}

static int refuse_without_descriptors(struct http *http, int listener)
{
	int fd;

	close_at(&http->spare_fd);
	fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd >= 0) {
		refuse(http, fd,
		       "the daemon has run out of descriptors; try again, or raise its limit on "
		       "open files");
		make_room(http);
	}
	http->spare_fd = open("/", O_PATH | O_CLOEXEC);
	return 0;
}

static int on_client(sd_event_source *source, int listener, uint32_t events, void *context)
{
	struct http *http = context;

	run_after(http, 0);
	for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
		struct sockaddr_storage address;
		socklen_t length = sizeof(address);
		int fd = accept4(listener, (struct sockaddr *)&address, &length,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			return errno == EMFILE || errno == ENFILE
				       ? refuse_without_descriptors(http, listener)
				       : 0;
		if (http->n_connections >= MAX_CONNECTIONS && !make_room(http))
			refuse(http, fd,
			       "too many connections: the limit is " STRINGIFY(
				       MAX_CONNECTIONS) "; try again");
		else
			MHD_add_connection(http->server, fd, (struct sockaddr *)&address, length);
	}
	return 0;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http *http = context;
	struct connection *connection = *slot;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget(connection);
		free(connection);
		return;
	}
	*slot = connection = NEW(struct connection);
	connection->http = http;
	connection->fd =
		MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	connection->active_at = now_ns();
	DL_APPEND(http->connections, connection);
	http->n_connections++;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **slot)
{
	struct request *request = *slot;

	if (!request) {
		*slot = request = NEW(struct request);
		request->handle = handle;
		request->path = xstrdup(path);
		request->connection =
			MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
				->socket_context;
		request->connection->request = request;
	}
	return *upload_size ? MHD_NO : request_advance(request, method);
}

static void on_completed(void *context, struct MHD_Connection *handle, void **slot,
			 enum MHD_RequestTerminationCode code)
{
	request_free(TAKE(*slot));
}

int http_new(const struct http_options *options, struct http **result, struct error *error)
{
	struct http *http = NEW(struct http);
	sd_event *loop = options->loop;

	http->options = *options;
	http->spare_fd = open("/", O_PATH | O_CLOEXEC);
	http->server = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
		on_request, http, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, http, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_TIMEOUT_S, MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_END);
	if (!http->server ||
	    sd_event_add_io(loop, &http->io,
			    MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			    EPOLLIN, on_io, http) < 0 ||
	    sd_event_add_time(loop, &http->timer, CLOCK_MONOTONIC, 0, 1, on_timer, http) < 0) {
		http_free(http);
		return fail(
			error, EMFILE,
			"cannot start the HTTP server; raise the limit on open files (ulimit -n)");
	}
	*result = http;
	return 0;
}

void http_stop(struct http *http)
{
	http->stopping = true;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	FOR_EACH(listener, http->listeners)
		sd_event_source_disable_unref(*listener);
	sd_event_source_disable_unref(http->io);
	if (http->server) {
		/* Sends the last replies, as far as that goes without waiting. */
		MHD_run(http->server);
		MHD_stop_daemon(http->server);
	}
	sd_event_source_disable_unref(http->timer);
	close_at(&http->spare_fd);
	free(http->listeners.items);
	free(http);
}

int http_listen(struct http *http, int fd, struct error *error)
{
	sd_event_source *source;
	int r = sd_event_add_io(http->options.loop, &source, fd, EPOLLIN, on_client, http);

	if (r < 0)
		return fail(error, -r, "cannot serve a listening socket: %s", strerror(-r));
	fcntl(fd, F_SETFL, O_NONBLOCK);
	sd_event_source_set_io_fd_own(source, true);
	PUSH(http->listeners, source);
	return 0;
}
