/* What the server's parts share: server.c has the connections, request.c the requests, and stream.c
 * the replies that are being read. */
#pragma once

#include <microhttpd.h>

#include "http/server.h"

struct http {
	struct http_options options;
	struct MHD_Daemon *server;
	sd_event_source *io, *timer;
	ARRAY(sd_event_source *) listeners;
	struct connection *connections; /* without those that were told to close */
	int n_connections;
	int spare_fd; /* makes room to refuse a client when descriptors have run out */
	bool stopping;
};

struct connection {
	struct http *http;
	struct request *request; /* NULL between requests */
	int fd;
	uint64_t active_at;
	struct connection *prev, *next; /* the one that has been silent longest comes first */
};

struct request {
	struct connection *connection;
	struct MHD_Connection *handle;
	char *path;
	ARRAY(const char *) asked; /* the parameters' names */
	bool screened;
	bool suspended; /* it waits for the daemon, and not the daemon for it */
	unsigned status;
	struct MHD_Response *response;
	struct stream *stream; /* NULL unless a body is being read */
	uint64_t replied_at, sent;
};

void connection_touch(struct connection *connection);
/* Keeps all replies but the newest within their memory budget. */
void connection_replied(struct connection *connection);
void http_run_soon(struct http *http);

enum MHD_Result request_advance(struct request *request, const char *method);
void request_suspend(struct request *request);
void request_resume(struct request *request);
void request_free(struct request *request);

/* Takes over `body`, and returns a response that reads it. */
struct MHD_Response *stream_start(struct request *request, struct body *body, bool gzip);
/* Lets go of the request's body, if it has one. A reader that is not done gets an error. */
void stream_drop(struct request *request);
/* The body that is still being made, or NULL. */
const struct body *stream_body(const struct request *request);
size_t stream_held(const struct request *request);
