/* An HTTP server on an event loop. No client can hold up another, or make memory grow for long. */
#pragma once

#include <systemd/sd-event.h>

#include "base/buffer.h"
#include "base/log.h"
#include "cgprofd/losses.h"

#define MAX_CONNECTIONS 512

struct http;
struct request;

struct http_handlers {
	/* A GET or HEAD. The request lasts until it is given a reply, now or later. */
	void (*request)(void *context, struct request *request);
	/* All requests that have arrived so far have been handed over. */
	void (*lull)(void *context);
	void (*loss)(void *context, enum loss loss);
	void *context;
};

int http_new(sd_event *loop, const struct http_handlers *handlers, struct http **http,
	     struct error *error);
/* Every request must have had its reply. */
void http_free(struct http *http);
/* Takes over a listening socket. */
int http_listen(struct http *http, int fd, struct error *error);

const char *request_path(const struct request *request);
/* NULL if absent. */
const char *request_parameter(const struct request *request, const char *name);
/* Whether a header such as Accept lists `choice` without "q=0". */
bool request_accepts(const struct request *request, const char *header, const char *choice);
/* Whether the client has gone away while it waited. */
bool request_abandoned(const struct request *request);

/* A reply's content, made as the client reads it. */
struct body {
	/* Appends a piece. Returns false if it was the last. */
	bool (*next)(struct body *body, struct buffer *out);
	/* The memory that dropping this reply would help to free. */
	size_t (*held)(const struct body *body);
	void (*destroy)(struct body *body);
	const char *type;
	bool compressed;
};

/* Takes over the contents of `content`. */
struct body *body_from_buffer(struct buffer *content, const char *type);

/* Takes over `body`. Each line of `notes`, which may be NULL, becomes a Cgprofd-Note header. */
void request_reply(struct request *request, unsigned status, struct body *body, const char *notes);
/* Replies with one line of text, which may quote untrusted names. */
__attribute__((format(printf, 3, 4))) void
request_reply_text(struct request *request, unsigned status, const char *format, ...);
