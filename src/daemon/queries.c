#include "daemon/queries.h"

#include <errno.h>

#include "base/hash.h"
#include "daemon/query_job.h"

/* Large answers that are being made or read. This is what bounds their memory. */
#define MAX_IN_MEMORY 4
/* No sample waits longer than this for its names. */
#define SAMPLES_SETTLE_NS (20 * SECOND)

enum stage {
	STAGE_BUSY,    /* with a worker or the intake */
	STAGE_WAITING, /* for the end of its window */
	STAGE_READY,   /* for a worker */
};

struct pending_query {
	struct query_job job;
	struct queries *queries;
	struct request *request;
	enum stage stage;
	bool on_spare;
	uint64_t ends_at; /* monotonic, for a window that is relative to the present */
	sd_event_source *timer;
	struct pending_query *prev, *next;
};

/* While the disk is stuck, a query reads the memory alone. */
static bool needs_spare(const struct queries *queries)
{
	struct history *history = queries->recorder->history;

	return history && history_disk_is_stuck(history);
}

static struct workers *workers_of(const struct queries *queries, bool spare)
{
	return spare ? queries->services->spare_worker : queries->services->query_workers;
}

static int *running_on(struct queries *queries, bool spare)
{
	return spare ? &queries->n_running_spare : &queries->n_running;
}

static void on_done(void *context)
{
	struct pending_query *pending = context;
	struct answer *answer = &pending->job.answer;
	struct queries *queries = pending->queries;

	if (answer->body && pending->job.query.route->streams)
		answer->body->workers = workers_of(queries, pending->on_spare);
	answer_reply(answer, pending->request, pending->job.result, &pending->job.error);
	DL_DELETE(queries->pending, pending);
	--*running_on(queries, pending->on_spare);
	free(pending);
	queries_dispatch(queries);
}

/* Such a route is about samples: it can wait for them, and has nothing to say without them. */
static bool is_profile(const struct query *query)
{
	return query->route->window == WINDOW_AHEAD;
}

/* The clock may have been set since the request came. */
static void catch_up(struct pending_query *pending)
{
	struct recorder *recorder = pending->queries->recorder;
	struct query_job *job = &pending->job;
	struct window *window = &job->query.window;
	bool names_cgroup = job->answer.selector && !job->answer.decided;

	if (window->relative)
		*window = window_of_last(window->until_ns - window->since_ns,
					 run_clock_wall(&recorder->clock, pending->ends_at));
	if (names_cgroup && window->relative && is_profile(&job->query))
		job->answer.live = collector_snapshot(pending->queries->services->collector);
	if (window_span(window).to_ns > recorder->clock.step_from_ns)
		job->present.step = recorder_peek(recorder);
	job->answer.now_ns = run_clock_wall(&recorder->clock, now_ns());
	if (job->present.step)
		job->answer.now_ns = job->present.step->header.time_ns;
	job->present.relative = window->relative;
	job->present.wall_ns = job->query.route->reads_stacks ? job->answer.now_ns : 0;
}

static void run(struct pending_query *pending, bool spare)
{
	if (pending->job.result == 0 && !pending->job.order.cancelled)
		catch_up(pending);
	pending->stage = STAGE_BUSY;
	pending->on_spare = spare;
	++*running_on(pending->queries, spare);
	workers_submit(workers_of(pending->queries, spare), query_job_run, on_done, pending);
}

/* One that has failed or is cancelled makes nothing, so it needs no room. */
void queries_dispatch(struct queries *queries)
{
	struct http *http = queries->services->http;
	bool spare = needs_spare(queries);
	const int *running = running_on(queries, spare);

	for (struct pending_query *each = queries->pending; each; each = each->next) {
		if (each->stage != STAGE_READY)
			continue;
		if (each->job.result < 0 || each->job.order.cancelled) {
			run(each, spare);
		} else if (*running < (spare ? 1 : QUERY_WORKERS)) {
			if (*running + http_count_bulky(http) >= MAX_IN_MEMORY)
				http_shed_bulky(http);
			if (*running + http_count_bulky(http) < MAX_IN_MEMORY)
				run(each, spare);
		}
	}
}

static void on_ready(void *context)
{
	struct pending_query *pending = context;

	pending->stage = STAGE_READY;
	queries_dispatch(pending->queries);
}

static void end_window(struct pending_query *pending)
{
	struct recorder *recorder = pending->queries->recorder;
	const struct query *query = &pending->job.query;
	uint64_t settled_ns = run_clock_wall(&recorder->clock, now_ns()) - SAMPLES_SETTLE_NS;

	pending->timer = sd_event_source_disable_unref(pending->timer);
	pending->stage = STAGE_BUSY;
	if (pending->job.order.cancelled || !recorder->intake || !query->route->reads_stacks ||
	    (!query->window.relative && window_span(&query->window).to_ns < settled_ns))
		on_ready(pending);
	else
		intake_flush(recorder->intake, query->origins, on_ready, pending);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	end_window(context);
	return 0;
}

static void on_traced(void *context)
{
	struct pending_query *pending = context;
	struct query_job *job = &pending->job;
	const struct off_cpu_order *order = &job->order;

	recorder_name_cgroups(pending->queries->recorder, order->profile->sums);
	pending->queries->services->losses[LOSS_SAMPLE_DROPPED] += order->profile->lost;
	pending->ends_at = order->from_ns + order->duration_ns;
	if (order->result < 0 && !order->cancelled)
		job->result = fail(&job->error, EAGAIN,
				   "cannot trace blocked tasks: %s; grant CAP_IPC_LOCK, and raise "
				   "the limit on open files",
				   strerror(-order->result));
	on_ready(pending);
}

static void on_prepared(void *context)
{
	struct pending_query *pending = context;
	struct query_job *job = &pending->job;

	if (job->result < 0 || job->order.cancelled) {
		on_ready(pending);
	} else if (query_is_traced(&job->query)) {
		job->order.duration_ns = job->query.ahead_ns;
		job->order.profile = job->answer.trace = profile_new();
		job->order.profile->origins = job->query.origins;
		intake_trace(pending->queries->recorder->intake, &job->order, on_traced, pending);
	} else {
		pending->stage = STAGE_WAITING;
		sd_event_add_time(pending->queries->services->loop, &pending->timer,
				  CLOCK_MONOTONIC, pending->ends_at / MICROSECOND + 1, 1, on_timer,
				  pending);
	}
}

/* Nobody should wait for a window that cannot have their samples. */
static int check_origins(const struct recorder *recorder, struct query_job *job)
{
	const struct sampler_options *sampler = &recorder->options->sampler;

	if (job->query.origins == ORIGIN_BIT(ORIGIN_GROWTH) &&
	    (!sampler->growth || recorder_growth_problem(recorder)))
		return fail(&job->error, ENOENT, "the daemon is " GROWTH_OMISSION ": %s",
			    recorder_growth_problem(recorder)
				    ?: "start it without --no-memory-profile");
	if (!(job->query.origins & NOT_RUNNING_ORIGINS))
		return 0;
	if (recorder_pause_problem(recorder))
		return fail(&job->error, ENOENT, "the daemon takes no blocked stacks: %s",
			    recorder_pause_problem(recorder));
	if (!recorder->has_pause_hooks)
		return fail(&job->error, ENOENT,
			    "the daemon takes no blocked stacks; start it without --no-blocked and "
			    "--no-waits, see 'cgprofd check', or use --off-cpu");
	if (job->query.origins & ORIGIN_BIT(ORIGIN_CPU) && sampler->on_event &&
	    sampler->event.source != SOURCE_CLOCK)
		return fail(&job->error, ENOENT,
			    "running tasks are sampled on an event, which is no time to add to the "
			    "rest; use --blocked, or leave out --sample-event");
	return 0;
}

/* A directory may have the stacks of a daemon that did sample. */
static int admit(struct queries *queries, struct query_job *job)
{
	const struct recorder *recorder = queries->recorder;
	int all = 0, traces = 0;

	if (is_profile(&job->query) && !recorder->intake &&
	    (job->query.ahead_ns || !recorder->options->history.store.directory))
		return fail(&job->error, EAGAIN, "%s", recorder->problem.text);
	if (job->query.ahead_ns && check_origins(recorder, job) < 0)
		return -ENOENT;
	queries_cancel(queries, false);
	for (const struct pending_query *other = queries->pending; other; other = other->next) {
		all++;
		traces += query_is_traced(&other->job.query) && !other->job.order.cancelled;
	}
	if (all >= MAX_QUERIES || (query_is_traced(&job->query) && traces >= MAX_OFF_CPU_RUNS))
		return fail(
			&job->error, EAGAIN,
			"too many profiles and windows at once: the limit is %d, and %d of them "
			"off-CPU; try again",
			MAX_QUERIES, MAX_OFF_CPU_RUNS);
	return 0;
}

static void begin(struct pending_query *pending)
{
	struct services *services = pending->queries->services;
	struct query_job *job = &pending->job;
	const char *cgroup = job->query.cgroup;

	if (cgroup)
		job->answer.selector = selector_new(cgroup, collector_mount(services->collector));
	if (!job->query.ahead_ns) {
		end_window(pending);
		return;
	}
	if (cgroup)
		job->answer.live = collector_snapshot(services->collector);
	workers_submit(workers_of(pending->queries, needs_spare(pending->queries)),
		       query_job_prepare, on_prepared, pending);
}

void queries_serve(struct queries *queries, const struct route *route, struct request *request)
{
	AUTO_FREE struct pending_query *pending = NEW(struct pending_query);
	struct query_job *job = &pending->job;
	int r;

	recorder_follow_clock(queries->recorder);
	pending->queries = queries;
	pending->request = request;
	pending->ends_at = now_ns();
	job->recorder = queries->recorder;
	job->answer.query = &job->query;
	r = query_parse(&job->query, route, request,
			run_clock_wall(&queries->recorder->clock, pending->ends_at), &job->error);
	if (r == 0)
		r = admit(queries, job);
	if (r < 0) {
		request_reply_error(request, r, &job->error);
		return;
	}
	pending->ends_at += job->query.ahead_ns;
	DL_APPEND(queries->pending, pending);
	begin(TAKE(pending));
}

void queries_cancel(struct queries *queries, bool all)
{
	for (struct pending_query *each = queries->pending; each; each = each->next) {
		if (!all && !request_abandoned(each->request))
			continue;
		each->job.order.cancelled = true;
		if (each->stage == STAGE_WAITING)
			end_window(each);
	}
	queries_dispatch(queries);
}
