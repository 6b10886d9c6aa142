#include "daemon/scrapes.h"

#include <errno.h>
#include <microhttpd.h>

#include "base/hash.h"
#include "base/parse.h"
#include "model/views.h"
#include "output/stream.h"

#define TIMER_ACCURACY_US 1000
/* For the snapshots at which the pending windows began, unless the newest needs a quarter of it. */
#define WINDOW_BUDGET (128 << 20)

/* A request's parameters. */
struct query {
	struct selector *selector; /* decided, or NULL */
	uint64_t depth, window_ns, linger_ns;
};

struct window_request {
	struct scrapes *scrapes;
	struct request *request;
	struct query query;
	struct snapshot *before;
	sd_event_source *timer;
	struct window_request *prev, *next;
};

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

static int parse_window(const struct request *request, struct query *query, struct error *error)
{
	const char *seconds = request_parameter(request, "seconds");
	const char *linger = request_parameter(request, "linger");
	struct error cause;

	if (linger && !seconds)
		return fail(error, EINVAL, "linger= belongs to a window; give seconds= too");
	if (seconds && parse_duration(seconds, &query->window_ns, &cause) < 0)
		return fail(error, EINVAL, "seconds: %s", cause.text);
	if (seconds && !query->window_ns)
		return fail(error, EINVAL, "seconds: the time must be above zero, such as 10s");
	if (linger && parse_duration(linger, &query->linger_ns, &cause) < 0)
		return fail(error, EINVAL, "linger: %s", cause.text);
	return 0;
}

static int parse_selection(const struct request *request, const struct snapshot *snapshot,
			   const char *mount, struct query *query, struct error *error)
{
	const char *cgroup = request_parameter(request, "cgroup");
	const char *depth = request_parameter(request, "depth");
	struct error cause;

	if (depth && parse_number(depth, 0, ANY_DEPTH, &query->depth, &cause) < 0)
		return fail(error, EINVAL, "depth: %s", cause.text);
	if (!cgroup)
		return 0;
	query->selector = selector_new(cgroup, mount);
	return view_resolve(snapshot, query->selector, error);
}

static void reply(struct scrapes *scrapes, struct request *request, const struct query *query,
		  struct snapshot *snapshot, bool metrics)
{
	struct snapshot_body body = { { next, held, destroy, "application/json" },
				      scrapes,
				      view_select(snapshot, query->selector, (int)query->depth,
						  metrics),
				      json_write };

	if (metrics && request_accepts(request, "Accept", "application/openmetrics-text")) {
		body.write = openmetrics_write;
		body.body.type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
	} else if (metrics) {
		body.write = prometheus_write;
		body.body.type = "text/plain; version=0.0.4; charset=utf-8";
	}
	request_reply(request, MHD_HTTP_OK, xmemdup(&body, sizeof(body)), NULL);
}

static void window_free(struct window_request *window)
{
	DL_DELETE(window->scrapes->windows, window);
	sd_event_source_disable_unref(window->timer);
	selector_free(window->query.selector);
	snapshot_unref(window->before);
	free(window);
}

static int on_window_end(sd_event_source *source, uint64_t time, void *context)
{
	uint64_t start = now_ns();
	struct window_request *window = context;
	struct scrapes *scrapes = window->scrapes;
	AUTO(snapshot_unref) struct snapshot *after = scrapes->take_snapshot(scrapes->context);
	AUTO(snapshot_unref)
	struct snapshot *view = view_window(window->before, after, window->query.linger_ns);

	reply(scrapes, window->request, &window->query, view, false);
	window_free(window);
	scrapes->busy_ns += now_ns() - start;
	return 0;
}

static bool has_room_for(const struct scrapes *scrapes, const struct snapshot *before)
{
	size_t size = snapshot_size(before), budget = MAX(WINDOW_BUDGET, 4 * size);
	const struct snapshot *previous = NULL;

	/* Windows that share a snapshot are neighbours. */
	for (struct window_request *window = scrapes->windows; window; window = window->next) {
		if (window->before != previous && window->before != before)
			size += snapshot_size(window->before);
		previous = window->before;
	}
	return size <= budget;
}

/* Takes over the query's selector. */
static int start_window(struct scrapes *scrapes, struct request *request, struct query *query,
			struct snapshot *before, struct error *error)
{
	uint64_t end_us = (before->header.taken_at + query->window_ns) / MICROSECOND + 1;
	struct window_request *window;
	int r;

	scrapes_sweep(scrapes);
	if (!has_room_for(scrapes, before))
		return fail(error, EAGAIN,
			    "too many windows are being measured at once; try again");
	window = NEW(struct window_request);
	*window = (struct window_request){ scrapes, request, *query, snapshot_ref(before) };
	query->selector = NULL;
	DL_APPEND(scrapes->windows, window);
	r = sd_event_add_time(scrapes->loop, &window->timer, CLOCK_MONOTONIC, end_us,
			      TIMER_ACCURACY_US, on_window_end, window);
	if (r >= 0)
		return 0;
	window_free(window);
	return fail(error, EAGAIN, "cannot set a timer: %s; try again", strerror(-r));
}

static unsigned status_of(int result)
{
	if (result == -ENOENT)
		return MHD_HTTP_NOT_FOUND;
	return result == -EAGAIN ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_BAD_REQUEST;
}

static void serve(struct scrapes *scrapes, struct request *request, struct snapshot *snapshot,
		  bool metrics)
{
	struct query query = { .depth = ANY_DEPTH };
	struct error error;
	int r = metrics ? 0 : parse_window(request, &query, &error);

	if (r == 0)
		r = parse_selection(request, snapshot, collector_mount(scrapes->collector), &query,
				    &error);
	if (r == 0 && query.window_ns)
		r = start_window(scrapes, request, &query, snapshot, &error);
	else if (r == 0)
		reply(scrapes, request, &query, snapshot, metrics);
	if (r < 0)
		request_reply_text(request, status_of(r), "%s", error.text);
	selector_free(query.selector);
}

void scrapes_serve(struct scrapes *scrapes)
{
	AUTO(snapshot_unref) struct snapshot *snapshot = NULL, *series = NULL;
	AUTO(series_capture_unref) struct series_capture *capture = NULL;
	uint64_t start = now_ns();

	if (!scrapes->waiting.count)
		return;
	snapshot = scrapes->take_snapshot(scrapes->context);
	capture = collector_capture(scrapes->collector);
	FOR_EACH(request, scrapes->waiting) {
		bool metrics = streq(request_path(*request), "/metrics");

		if (metrics && !series)
			series = series_view(snapshot, capture);
		serve(scrapes, *request, metrics ? series : snapshot, metrics);
	}
	scrapes->count += scrapes->waiting.count;
	scrapes->waiting.count = 0;
	scrapes->busy_ns += now_ns() - start;
}

static void refuse_windows(struct scrapes *scrapes, bool only_abandoned, const char *reason)
{
	struct window_request *window, *following;

	DL_FOREACH_SAFE(scrapes->windows, window, following) {
		if (only_abandoned && !request_abandoned(window->request))
			continue;
		request_reply_text(window->request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", reason);
		window_free(window);
	}
}

void scrapes_sweep(struct scrapes *scrapes)
{
	refuse_windows(scrapes, true, "the connection was closed during the window; keep it open");
}

void scrapes_stop(struct scrapes *scrapes)
{
	static const char reason[] = "the daemon is stopping; try again";

	refuse_windows(scrapes, false, reason);
	FOR_EACH(request, scrapes->waiting)
		request_reply_text(*request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", reason);
	scrapes->waiting.count = 0;
}
