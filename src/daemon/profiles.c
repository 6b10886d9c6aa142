#include "daemon/profiles.h"

#include <errno.h>

#include "base/hash.h"
#include "base/parse.h"
#include "daemon/profile_query.h"

/* As for Go's own route, which pprof's tools are used to. */
#define DEFAULT_WINDOW "30"
/* Profiles that are being made or read. This is what bounds their memory. */
#define MAX_IN_MEMORY 4

enum stage {
	STAGE_BUSY,    /* with a worker or the intake */
	STAGE_WAITING, /* for the end of its window */
	STAGE_READY,   /* for a worker */
};

struct profile_request {
	struct profile_query query;
	struct profiles *profiles;
	struct request *request;
	enum stage stage;
	sd_event_source *timer;
	struct profile_request *prev, *next;
};

static void on_done(void *context)
{
	struct profile_request *pending = context;
	struct profile_query *query = &pending->query;
	struct profiles *profiles = pending->profiles;

	if (query->body)
		request_reply(pending->request, query->body, buffer_text(&query->notes));
	else
		request_reply_error(pending->request, query->result, &query->error);
	profile_query_release(query);
	DL_DELETE(profiles->requests, pending);
	free(pending);
	profiles->n_running--;
	profiles_dispatch(profiles);
}

static void run(struct profile_request *pending)
{
	struct services *services = pending->profiles->services;
	struct profile_query *query = &pending->query;

	if (query->selector && query->to_ns == query->arrived_ns && !query->order.cancelled)
		query->cgroups = collector_snapshot(services->collector);
	pending->stage = STAGE_BUSY;
	pending->profiles->n_running++;
	workers_submit(services->query_workers, profile_query_run, on_done, pending);
}

/* One that has failed or is cancelled makes nothing, so it needs no room. */
void profiles_dispatch(struct profiles *profiles)
{
	struct http *http = profiles->services->http;

	for (struct profile_request *each = profiles->requests; each; each = each->next) {
		if (each->stage != STAGE_READY)
			continue;
		if (each->query.result < 0 || each->query.order.cancelled) {
			run(each);
		} else if (profiles->n_running < QUERY_WORKERS) {
			if (profiles->n_running + http_count_bulky(http) >= MAX_IN_MEMORY)
				http_shed_bulky(http);
			if (profiles->n_running + http_count_bulky(http) < MAX_IN_MEMORY)
				run(each);
		}
	}
}

static void on_ready(void *context)
{
	struct profile_request *pending = context;

	pending->stage = STAGE_READY;
	profiles_dispatch(pending->profiles);
}

static void end_window(struct profile_request *pending)
{
	pending->timer = sd_event_source_disable_unref(pending->timer);
	pending->stage = STAGE_BUSY;
	if (pending->query.order.cancelled)
		on_ready(pending);
	else
		intake_flush(pending->profiles->recorder->intake, on_ready, pending);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	end_window(context);
	return 0;
}

static void on_traced(void *context)
{
	struct profile_request *pending = context;
	struct profile_query *query = &pending->query;
	const struct off_cpu_order *order = &query->order;

	recorder_name_cgroups(pending->profiles->recorder, order->blocked->sums);
	pending->profiles->services->losses[LOSS_SAMPLE_DROPPED] += order->dropped;
	query->from_ns = order->from_ns;
	query->to_ns = order->from_ns + order->duration_ns;
	if (order->result < 0 && !order->cancelled)
		query->result =
			fail(&query->error, EAGAIN,
			     "cannot trace blocked tasks: %s; grant CAP_IPC_LOCK, and raise "
			     "the limit on open files",
			     strerror(-order->result));
	on_ready(pending);
}

static void on_prepared(void *context)
{
	struct profile_request *pending = context;
	struct profile_query *query = &pending->query;

	if (query->result < 0 || query->order.cancelled) {
		on_ready(pending);
	} else if (query->off_cpu) {
		query->order.duration_ns = query->asked_ns;
		query->order.blocked = profile_new();
		intake_trace(pending->profiles->recorder->intake, &query->order, on_traced,
			     pending);
	} else {
		pending->stage = STAGE_WAITING;
		sd_event_add_time(pending->profiles->services->loop, &pending->timer,
				  CLOCK_MONOTONIC, query->to_ns / MICROSECOND + 1, 1, on_timer,
				  pending);
	}
}

static int parse_window(struct profile_query *query, struct request *request)
{
	const char *seconds = request_parameter(request, "seconds");
	const char *last = request_parameter(request, "last");
	const char *typed = seconds ?: DEFAULT_WINDOW;

	if (last && (seconds || query->off_cpu))
		return fail(&query->error, EINVAL,
			    "last= is the past; seconds= and off_cpu= are the future; give one or "
			    "the other");
	if (parse_duration(last ?: typed, &query->asked_ns, &query->error) < 0)
		return -EINVAL;
	if (!query->asked_ns || query->asked_ns > PROFILE_HISTORY_NS)
		return fail(&query->error, EINVAL,
			    "a profile's window is above zero and at most 15m (900 seconds); ask "
			    "for one within that");
	query->from_ns = query->to_ns = query->arrived_ns = now_ns();
	if (last)
		query->from_ns -= MIN(query->asked_ns, query->to_ns - query->recorder->started_at);
	else
		query->to_ns += query->asked_ns;
	return 0;
}

static int parse_query(struct profile_query *query, struct request *request)
{
	const char *off_cpu = request_parameter(request, "off_cpu");

	if (off_cpu && parse_switch(off_cpu, &query->off_cpu, &query->error) < 0)
		return -EINVAL;
	query->format = profile_format_find(request_parameter(request, "format") ?: "pprof");
	if (!query->format)
		return fail(&query->error, EINVAL,
			    "unknown format; choose pprof, folded, html or text");
	return parse_window(query, request);
}

static int admit(struct profiles *profiles, struct profile_query *query)
{
	int all = 0, off_cpu = 0;

	if (!profiles->recorder->intake)
		return fail(&query->error, EAGAIN, "%s", profiles->recorder->problem.text);
	profiles_cancel(profiles, false);
	for (const struct profile_request *other = profiles->requests; other; other = other->next) {
		all++;
		off_cpu += other->query.off_cpu && !other->query.order.cancelled;
	}
	if (all >= MAX_PROFILE_REQUESTS || (query->off_cpu && off_cpu >= MAX_OFF_CPU_RUNS))
		return fail(&query->error, EAGAIN,
			    "too many profiles at once: the limit is %d, and %d of them off-CPU; "
			    "try again",
			    MAX_PROFILE_REQUESTS, MAX_OFF_CPU_RUNS);
	return 0;
}

static void begin(struct profile_request *pending)
{
	struct services *services = pending->profiles->services;
	struct profile_query *query = &pending->query;
	const char *cgroup = request_parameter(pending->request, "cgroup");

	if (cgroup)
		query->selector = selector_new(cgroup, collector_mount(services->collector));
	if (query->to_ns == query->arrived_ns) {
		end_window(pending);
		return;
	}
	if (cgroup)
		query->cgroups = collector_snapshot(services->collector);
	workers_submit(services->query_workers, profile_query_prepare, on_prepared, pending);
}

void profiles_serve(struct profiles *profiles, struct request *request)
{
	AUTO_FREE struct profile_request *pending = NEW(struct profile_request);
	struct profile_query *query = &pending->query;
	int r;

	pending->profiles = profiles;
	pending->request = request;
	query->recorder = profiles->recorder;
	r = parse_query(query, request);
	if (r == 0)
		r = admit(profiles, query);
	if (r < 0) {
		request_reply_error(request, r, &query->error);
		return;
	}
	DL_APPEND(profiles->requests, pending);
	begin(TAKE(pending));
}

void profiles_cancel(struct profiles *profiles, bool all)
{
	for (struct profile_request *each = profiles->requests; each; each = each->next) {
		if (!all && !request_abandoned(each->request))
			continue;
		each->query.order.cancelled = true;
		if (each->stage == STAGE_WAITING)
			end_window(each);
	}
	profiles_dispatch(profiles);
}
