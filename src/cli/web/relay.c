#include "cli/web/relay.h"

#include <errno.h>
#include <microhttpd.h>

#include "base/file.h"
#include "base/hash.h"
#include "daemon/answer.h"
#include "daemon/bodies.h"
#include "output/page.h"

#define MAX_PENDING 64
#define PIECE_SIZE (64 << 10)

struct relayed {
	struct relay *relay;
	struct request *request;
	struct query query;
	atomic_bool cancelled;
	struct reply reply; /* an export goes to its sink, since it can be larger than memory */
	int result;
	struct error error;
	struct relayed *prev, *next;
};

struct file_body {
	struct body body;
	FILE *file;
};

static bool file_next(struct body *body, struct buffer *out)
{
	size_t size = fread(buffer_reserve(out, PIECE_SIZE), 1, PIECE_SIZE,
			    ((struct file_body *)body)->file);

	out->size += size;
	return size == PIECE_SIZE;
}

static size_t file_held(const struct body *body)
{
	return 0;
}

static void file_destroy(struct body *body)
{
	fclose(((struct file_body *)body)->file);
	free(body);
}

static struct body *file_body_new(FILE *file)
{
	struct file_body *self = NEW(struct file_body);

	rewind(file);
	*self = (struct file_body){
		{ file_next, file_held, file_destroy, "application/octet-stream" }, file
	};
	return &self->body;
}

static struct body *body_of(struct relayed *relayed)
{
	const struct query *query = &relayed->query;
	const char *type = "application/json";
	struct body *body;

	if (query->kind == QUERY_PROFILE)
		type = answer_profile_format(query)->media_type;
	else if (query->kind == QUERY_REPORT)
		type = PAGE_TYPE;
	body = relayed->reply.sink ? file_body_new(TAKE(relayed->reply.sink))
				   : text_body_new(&relayed->reply.body, type);
	/* On loopback, compressing takes longer than sending. */
	body->compressed = true;
	body->bulky = false;
	return body;
}

static void ask(void *context)
{
	struct relayed *relayed = context;
	struct client client = *relayed->relay->client;
	struct window *window = &relayed->query.window;

	client.cancelled = &relayed->cancelled;
	if (client.source.history && window->relative)
		relayed->result = client_latest(&client, window->until_ns - window->since_ns,
						window, &relayed->error);
	if (relayed->result == 0)
		relayed->result =
			client_ask(&client, &relayed->query, &relayed->reply, &relayed->error);
}

static void on_answered(void *context)
{
	AUTO_FREE struct relayed *relayed = context;
	AUTO(reply_release) struct reply reply = {};
	struct relay *relay = relayed->relay;
	long status = relayed->reply.status;

	if (relayed->result == 0)
		request_reply(relayed->request, body_of(relayed),
			      buffer_text(&relayed->reply.notes));
	else if (relay->client->source.history || relayed->reply.sink_result < 0)
		request_reply_error(relayed->request, relayed->result, &relayed->error);
	else
		request_reply_text(relayed->request,
				   status >= MHD_HTTP_BAD_REQUEST ? status : MHD_HTTP_BAD_GATEWAY,
				   "%s", relayed->error.text);
	reply = relayed->reply;
	if (reply.sink)
		fclose(reply.sink);
	DL_DELETE(relay->pending, relayed);
	relay->n_pending--;
}

static int prepare(struct relayed *relayed)
{
	struct query *query = &relayed->query;
	struct error *error = &relayed->error;
	int r = query_parse(query, relayed->request, clock_ns(CLOCK_REALTIME), error);

	if (r == 0)
		r = answer_check(query, error);
	if (r < 0)
		return r;
	if (relayed->relay->n_pending >= MAX_PENDING)
		return fail(error, EAGAIN, "too many questions at once; try again");
	if (query->kind == QUERY_EXPORT && !(relayed->reply.sink = tmpfile()))
		return fail(error, EAGAIN, "cannot make a file in /tmp: %m; use 'cgprofd export'");
	return 0;
}

void relay_serve(struct relay *relay, struct request *request)
{
	struct relayed *relayed = NEW(struct relayed);
	int r;

	*relayed = (struct relayed){ relay, request };
	relay_cancel(relay, false);
	r = prepare(relayed);
	if (r < 0) {
		request_reply_error(request, r, &relayed->error);
		free(relayed);
		return;
	}
	DL_APPEND(relay->pending, relayed);
	relay->n_pending++;
	workers_submit(relay->workers, ask, on_answered, relayed);
}

void relay_cancel(struct relay *relay, bool all)
{
	for (struct relayed *each = relay->pending; each; each = each->next)
		if (all || request_abandoned(each->request))
			each->cancelled = true;
}
