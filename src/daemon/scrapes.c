#include "daemon/scrapes.h"

#include <errno.h>
#include <xxhash.h>

#include "base/hash.h"
#include "counts/views.h"
#include "query/answer.h"
#include "query/scrape_batch.h"

#define TIMER_ACCURACY_US 1000
/* For the snapshots at which the open windows began, unless the newest needs a quarter of it. */
#define WINDOW_BUDGET (128 << 20)
/* Once a batch's selections take this much, its other requests wait for the next. */
#define BATCH_MEMORY (16 << 20)

struct scrape {
	struct scrapes *scrapes;
	struct request *request;
	struct query query;
	struct answer answer; /* has a live snapshot once its window has begun */
	sd_event_source *timer;
	/* From the worker. */
	bool handled;
	int result;
	struct error error;
	struct scrape *prev, *next;
};

struct batch {
	struct scrapes *scrapes;
	struct scrape *members;
	struct scrape_batch shared;
	mark_list marks; /* since the batch before */
};

/* A client that lies about itself can confuse only those at its own address. */
static struct scraper_id identify(const struct request *request)
{
	AUTO_FREE char *text = xprintf("%s\n%s\n%s", request_address(request),
				       request_header(request, "X-Forwarded-For") ?: "",
				       request_header(request, "User-Agent") ?: "");

	return (struct scraper_id){ XXH3_64bits(text, strlen(text)), request_connection(request) };
}

/* The scrape must be in no list. */
static void reply(struct scrape *scrape)
{
	answer_reply(&scrape->answer, scrape->request, scrape->result, &scrape->error);
	sd_event_source_disable_unref(scrape->timer);
	free(scrape);
}

static void refuse(struct scrape *scrape, const char *reason)
{
	scrape->result = fail(&scrape->error, EAGAIN, "%s", reason);
	reply(scrape);
}

void scrapes_add(struct scrapes *scrapes, const struct route *route, struct request *request,
		 bool addresses)
{
	struct scrape *scrape = NEW(struct scrape);

	scrape->scrapes = scrapes;
	scrape->request = request;
	scrape->answer = (struct answer){ &scrape->query, .scraper = identify(request),
					  .addresses = addresses };
	scrape->result = query_parse(&scrape->query, route, request, 0, &scrape->error);
	if (scrape->result < 0) {
		reply(scrape);
		return;
	}
	if (scrape->query.cgroup)
		scrape->answer.selector = selector_new(
			scrape->query.cgroup, collector_mount(scrapes->services->collector));
	DL_APPEND(scrapes->due, scrape);
}

/* A window's cgroup is decided at its start, so that a mistyped one fails at once. */
static void run_scrape(struct scrape *scrape, struct scrape_batch *shared)
{
	struct answer *answer = &scrape->answer;

	answer->batch = shared;
	if (!scrape->query.ahead_ns || answer->live)
		scrape->result = answer_make(answer, &scrape->error);
	else if (answer->selector)
		scrape->result = view_resolve(shared->snapshot, answer->selector, &scrape->error);
	answer->decided = true;
	snapshot_unref(TAKE(answer->live));
	scrape->handled = true;
}

static void count_marks(struct batch *batch)
{
	struct scrapes *scrapes = batch->scrapes;

	FOR_EACH(mark, batch->marks) {
		ledgers_add_mark(&scrapes->ledgers, mark);
		marks_add(&scrapes->marks, mark);
	}
	mark_list_release(&batch->marks);
	batch->shared.marks = scrapes->marks;
}

static void run_batch(void *context)
{
	struct batch *batch = context;
	struct scrape_batch *shared = &batch->shared;
	uint64_t start = now_ns();

	count_marks(batch);
	for (struct scrape *each = batch->members; each && shared->memory < BATCH_MEMORY;
	     each = each->next)
		run_scrape(each, shared);
	series_capture_unref(shared->capture);
	free(shared->series.items);
	batch->scrapes->busy_ns += now_ns() - start;
}

static int on_window_end(sd_event_source *source, uint64_t time, void *context)
{
	struct scrape *scrape = context;

	DL_DELETE(scrape->scrapes->windows, scrape);
	DL_APPEND(scrape->scrapes->due, scrape);
	scrapes_dispatch(scrape->scrapes);
	return 0;
}

static bool has_room_for(const struct scrapes *scrapes, const struct snapshot *before)
{
	size_t size = snapshot_size(before), budget = MAX(WINDOW_BUDGET, 4 * size);
	const struct snapshot *previous = NULL;

	/* Windows that share a snapshot are neighbours. */
	for (const struct scrape *window = scrapes->windows; window; window = window->next) {
		if (window->answer.live != previous && window->answer.live != before)
			size += snapshot_size(window->answer.live);
		size += peaks_memory(window->answer.peaks);
		previous = window->answer.live;
	}
	return size <= budget;
}

static void begin_window(struct scrape *scrape, struct snapshot *before)
{
	struct scrapes *scrapes = scrape->scrapes;

	if (!has_room_for(scrapes, before)) {
		refuse(scrape, "too many windows are being measured at once; try again");
		return;
	}
	if (sd_event_add_time(scrapes->services->loop, &scrape->timer, CLOCK_MONOTONIC,
			      (before->header.taken_at + scrape->query.ahead_ns) / MICROSECOND + 1,
			      TIMER_ACCURACY_US, on_window_end, scrape) < 0) {
		refuse(scrape, "the window's end cannot be timed; try again");
		return;
	}
	scrape->handled = false;
	scrape->answer.live = snapshot_ref(before);
	DL_APPEND(scrapes->windows, scrape);
}

static void release_snapshot(void *snapshot)
{
	snapshot_unref(snapshot);
}

static void on_batch(void *context)
{
	AUTO_FREE struct batch *batch = context;
	struct scrapes *scrapes = batch->scrapes;

	while (batch->members && batch->members->handled) {
		struct scrape *scrape = batch->members;

		DL_DELETE(batch->members, scrape);
		scrapes->count += !scrape->timer;
		if (scrape->answer.body || scrape->result < 0)
			reply(scrape);
		else
			begin_window(scrape, batch->shared.snapshot);
	}
	DL_CONCAT(batch->members, scrapes->due);
	scrapes->due = batch->members;
	workers_submit(scrapes->services->reply_workers, release_snapshot, NULL,
		       batch->shared.snapshot);
	scrapes->busy = false;
	if (scrapes->stopping)
		scrapes_cancel(scrapes, true);
	scrapes_dispatch(scrapes);
}

/* A window's peaks are watched from its first snapshot to its second. */
static void watch_peaks(struct scrape *scrape, struct tree *tree)
{
	struct answer *answer = &scrape->answer;

	if (answer->live) {
		answer->peaks->stopped = true;
	} else if (scrape->query.ahead_ns) {
		peaks_unref(answer->peaks);
		answer->peaks = tree_watch_peaks(tree);
	}
}

void scrapes_dispatch(struct scrapes *scrapes)
{
	uint64_t start = now_ns();
	struct monitor *monitor;
	struct batch *batch;

	if (scrapes->busy || !scrapes->due)
		return;
	monitor = collector_monitor(scrapes->services->collector);
	batch = NEW(struct batch);
	*batch = (struct batch){ scrapes, TAKE(scrapes->due) };
	batch->shared =
		(struct scrape_batch){ scrapes->take_snapshot(scrapes->context),
				       .ledgers = &scrapes->ledgers, .busy_ns = &scrapes->busy_ns,
				       .alone = !batch->members->next };
	batch->shared.capture = monitor_capture(monitor);
	batch->shared.mark_kinds = monitor_mark_kinds(monitor);
	batch->marks = scrapes->services->unscraped_marks;
	scrapes->services->unscraped_marks = (mark_list){};
	for (struct scrape *each = batch->members; each; each = each->next)
		watch_peaks(each, monitor_tree(collector_monitor(scrapes->services->collector)));
	scrapes->busy = true;
	scrapes->busy_ns += now_ns() - start;
	workers_submit(scrapes->services->reply_workers, run_batch, on_batch, batch);
}

static void cancel_in(struct scrape **list, bool all)
{
	struct scrape *scrape, *next;

	DL_FOREACH_SAFE(*list, scrape, next) {
		if (all || request_abandoned(scrape->request)) {
			DL_DELETE(*list, scrape);
			scrape->result = fail_as(
				&scrape->error, CODE_STOPPING, ECANCELED,
				"the request was cancelled, or the daemon is stopping; try again");
			reply(scrape);
		}
	}
}

void scrapes_cancel(struct scrapes *scrapes, bool all)
{
	scrapes->stopping |= all;
	cancel_in(&scrapes->windows, all);
	if (all)
		cancel_in(&scrapes->due, all);
	if (all && !scrapes->busy) {
		ledgers_release(&scrapes->ledgers);
		mark_list_release(&scrapes->marks);
	}
}
