/* What the two halves of the server share: http.c has the connections, request.c the replies. */
#pragma once

#include <microhttpd.h>

#include "base/gzip.h"
#include "http/server.h"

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
	bool screened, handed_over;
	unsigned status;
	struct MHD_Response *response;
	struct body *body; /* NULL once it has ended, or has been dropped */
	struct gzip *gzip;
	struct buffer piece;
	size_t sent; /* of the piece */
	bool dropped;
};

void connection_touch(struct connection *connection);
/* Runs the server soon, and keeps all replies but the newest within their memory budget. */
void connection_replied(struct connection *connection);

enum MHD_Result request_advance(struct request *request, const char *method,
				const struct http_handlers *handlers);
void request_drop_body(struct request *request);
void request_free(struct request *request);
