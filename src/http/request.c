#include <poll.h>
#include <stdarg.h>
#include <strings.h>

#include "base/text.h"
#include "http/server_private.h"

#define BLOCK_SIZE 65536
#define MAX_REQUEST_HEAD 16384

struct buffer_body {
	struct body body;
	struct buffer content;
	size_t sent;
};

static bool buffer_body_next(struct body *body, struct buffer *out)
{
	struct buffer_body *self = (struct buffer_body *)body;
	size_t size = MIN(self->content.size - self->sent, BLOCK_SIZE);

	buffer_add(out, buffer_text(&self->content) + self->sent, size);
	self->sent += size;
	return self->sent < self->content.size;
}

static size_t buffer_body_held(const struct body *body)
{
	return ((const struct buffer_body *)body)->content.size;
}

static void buffer_body_destroy(struct body *body)
{
	buffer_release(&((struct buffer_body *)body)->content);
	free(body);
}

struct body *body_from_buffer(struct buffer *content, const char *type)
{
	struct buffer_body *self = NEW(struct buffer_body);

	self->body = (struct body){ buffer_body_next, buffer_body_held, buffer_body_destroy, type };
	self->content = *content;
	*content = (struct buffer){};
	return &self->body;
}

const char *request_path(const struct request *request)
{
	return request->path;
}

const char *request_parameter(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->handle, MHD_GET_ARGUMENT_KIND, name);
}

static const char *request_header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->handle, MHD_HEADER_KIND, name);
}

bool request_accepts(const struct request *request, const char *header, const char *choice)
{
	AUTO_FREE char *list = xstrdup(request_header(request, header) ?: "");

	for (char *rest = list, *item; (item = strsep(&rest, ","));) {
		const char *name = text_trim(strsep(&item, ";"));
		const char *quality = item ? strstr(item, "q=") : NULL;

		if (strcasecmp(name, choice) == 0)
			return !quality || strtod(quality + 2, NULL) > 0;
	}
	return false;
}

bool request_abandoned(const struct request *request)
{
	struct pollfd client = { request->connection->fd, POLLRDHUP };

	return poll(&client, 1, 0) > 0;
}

static void end_body(struct request *request)
{
	if (request->body)
		request->body->destroy(request->body);
	request->body = NULL;
	gzip_free(TAKE(request->gzip));
}

void request_drop_body(struct request *request)
{
	end_body(request);
	buffer_release(&request->piece);
	request->dropped = true;
}

void request_free(struct request *request)
{
	if (!request)
		return;
	request_drop_body(request);
	if (request->response)
		MHD_destroy_response(request->response);
	request->connection->request = NULL;
	free(request->path);
	free(request);
}

static void make_piece(struct request *request)
{
	AUTO_BUFFER struct buffer plain = {};
	bool more;

	request->piece.size = request->sent = 0;
	more = request->body->next(request->body, request->gzip ? &plain : &request->piece);
	if (request->gzip)
		gzip_add(request->gzip, &plain, !more, &request->piece);
	if (!more)
		end_body(request);
}

static ssize_t on_read(void *context, uint64_t position, char *out, size_t room)
{
	struct request *request = context;
	size_t size;

	if (request->dropped)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	connection_touch(request->connection);
	while (request->sent == request->piece.size) {
		if (!request->body)
			return MHD_CONTENT_READER_END_OF_STREAM;
		make_piece(request);
	}
	size = MIN(room, request->piece.size - request->sent);
	memcpy(out, request->piece.data + request->sent, size);
	request->sent += size;
	return (ssize_t)size;
}

void request_reply(struct request *request, unsigned status, struct body *body, const char *notes)
{
	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, BLOCK_SIZE, on_read, request, NULL);
	AUTO_FREE char *lines = xstrdup(notes ?: "");

	request->status = status;
	request->body = body;
	request->response = response;
	MHD_add_response_header(response, "Content-Type", body->type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Vary", "Accept, Accept-Encoding");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	if (!body->compressed && request_accepts(request, "Accept-Encoding", "gzip")) {
		request->gzip = gzip_new();
		MHD_add_response_header(response, "Content-Encoding", "gzip");
	}
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			MHD_add_response_header(response, "Cgprofd-Note", line);
	if (request->handed_over)
		MHD_resume_connection(request->handle);
	connection_replied(request->connection);
}

void request_reply_text(struct request *request, unsigned status, const char *format, ...)
{
	struct buffer content = {};
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_add_printable(&content, line);
	buffer_putc(&content, '\n');
	request_reply(request, status, body_from_buffer(&content, "text/plain; charset=utf-8"),
		      NULL);
}

/* Refuses what can be refused from the head alone, before any body is read. */
static void screen(struct request *request, const char *method)
{
	const char *length = request_header(request, "Content-Length");
	size_t head_size =
		MHD_get_connection_info(request->handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
			->header_size;

	if (!streq(method, "GET") && !streq(method, "HEAD"))
		request_reply_text(request, MHD_HTTP_METHOD_NOT_ALLOWED,
				   "only GET and HEAD are served");
	else if (head_size > MAX_REQUEST_HEAD)
		request_reply_text(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
				   "a request's line and headers may have %d bytes; send fewer",
				   MAX_REQUEST_HEAD);
	else if ((length && !streq(length, "0")) || request_header(request, "Transfer-Encoding"))
		request_reply_text(request, MHD_HTTP_CONTENT_TOO_LARGE,
				   "requests have no body; send none");
}

/* libmicrohttpd calls when the head is read, again when the request is complete, and once more
 * after the connection has been resumed. */
enum MHD_Result request_advance(struct request *request, const char *method,
				const struct http_handlers *handlers)
{
	if (!request->screened) {
		request->screened = true;
		screen(request, method);
	} else if (!request->handed_over) {
		request->handed_over = true;
		MHD_suspend_connection(request->handle);
		handlers->request(handlers->context, request);
		return MHD_YES;
	}
	return request->status
		       ? MHD_queue_response(request->handle, request->status, request->response)
		       : MHD_YES;
}
