#include "daemon/scrapes.h"

#include <errno.h>
#include <microhttpd.h>

#include "base/parse.h"
#include "model/views.h"
#include "output/stream.h"

struct snapshot_body {
	struct body body;
	struct scrapes *scrapes;
	struct snapshot *snapshot;
	stream_writer *write;
	struct cursor cursor;
};

static bool next(struct body *body, struct buffer *out)
{
	struct snapshot_body *self = (struct snapshot_body *)body;
	uint64_t start = now_ns();
	bool more = self->write(self->snapshot, &self->cursor, out);

	self->scrapes->busy_ns += now_ns() - start;
	return more;
}

static size_t held(const struct body *body)
{
	const struct snapshot *snapshot = ((const struct snapshot_body *)body)->snapshot;

	return snapshot_size(snapshot) / snapshot->references;
}

static void destroy(struct body *body)
{
	snapshot_unref(((struct snapshot_body *)body)->snapshot);
	free(body);
}

/* Applies ?cgroup= and ?depth=. Returns NULL after replying with an error. */
static struct snapshot *select_rows(struct request *request, struct snapshot *snapshot,
				    const char *mount, bool metrics)
{
	const char *cgroup = request_parameter(request, "cgroup");
	const char *typed_depth = request_parameter(request, "depth");
	AUTO(selector_free) struct selector *selector = cgroup ? selector_new(cgroup, mount) : NULL;
	uint64_t depth = ANY_DEPTH;
	struct error error;
	int r;

	if (typed_depth && parse_number(typed_depth, 0, ANY_DEPTH, &depth, &error) < 0) {
		request_reply_text(request, MHD_HTTP_BAD_REQUEST, "depth: %s", error.text);
		return NULL;
	}
	r = selector ? view_resolve(snapshot, selector, &error) : 0;
	if (r < 0) {
		request_reply_text(request,
				   r == -ENOENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST, "%s",
				   error.text);
		return NULL;
	}
	return view_select(snapshot, selector, (int)depth, metrics);
}

static void serve(struct scrapes *scrapes, struct request *request, struct snapshot *snapshot,
		  const char *mount, bool metrics)
{
	struct snapshot_body reply = { { next, held, destroy, "application/json" },
				       scrapes,
				       select_rows(request, snapshot, mount, metrics),
				       json_write };

	if (!reply.snapshot)
		return;
	if (metrics && request_accepts(request, "Accept", "application/openmetrics-text")) {
		reply.write = openmetrics_write;
		reply.body.type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
	} else if (metrics) {
		reply.write = prometheus_write;
		reply.body.type = "text/plain; version=0.0.4; charset=utf-8";
	}
	request_reply(request, MHD_HTTP_OK, xmemdup(&reply, sizeof(reply)), NULL);
}

void scrapes_serve(struct scrapes *scrapes, struct snapshot *snapshot, const char *mount)
{
	AUTO(snapshot_unref) struct snapshot *series = NULL;

	FOR_EACH(request, scrapes->waiting) {
		bool metrics = streq(request_path(*request), "/metrics");

		if (metrics && !series)
			series = view_by_path(snapshot, PATHS_SERIES);
		serve(scrapes, *request, metrics ? series : snapshot, mount, metrics);
	}
	scrapes->count += scrapes->waiting.count;
	scrapes->waiting.count = 0;
}
