#include "daemon/profiler.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/hash.h"
#include "daemon/profile_run.h"
#include "host/host.h"
#include "sample/feed.h"

#define ROUND_NS (500 * MILLISECOND)
#define PATH_CACHE_SIZE 256
#define UNNAMED_CGROUP "[unattributed]"

struct profiler {
	struct profile_site site;
	struct sampler *sampler;
	struct symbolizer *symbolizer;
	struct profile_run *runs;
	uint64_t opened_for; /* the CPU starts at the last opening of the events */
	struct cached_path {
		uint64_t id;
		char *path;
	} paths[PATH_CACHE_SIZE];

	/* Shared with the main thread. */
	pthread_t thread;
	bool threaded;
	pthread_mutex_t lock;
	struct profile_run *inbox;
	int wake_fd, done_fd;
	_Atomic uint64_t cpu_starts;
	_Atomic int fault;
	_Atomic bool stopping;
};

static const char *path_of(struct profiler *profiler, uint64_t id)
{
	struct cached_path *cached = &profiler->paths[id % (PATH_CACHE_SIZE - 1)];
	const char *path;

	if (cached->id == id)
		return cached->path;
	path = tree_path(monitor_tree(collector_lock(profiler->site.collector)), id);
	if (path) {
		free(cached->path);
		*cached = (struct cached_path){ id, xstrdup(path) };
	}
	collector_unlock(profiler->site.collector);
	profiler->site.losses[LOSS_UNNAMED_CGROUP] += !path;
	return path ? cached->path : UNNAMED_CGROUP;
}

static void on_sample(void *context, void *owner, const struct sample *sample)
{
	struct profiler *profiler = context;
	struct ticket ticket = { owner, (int)sample->kind, sample->tid, sample->time_ns };

	if (sample->kind == SAMPLE_RESUMED) {
		symbolizer_submit(profiler->symbolizer, &ticket, NULL, NULL);
		return;
	}
	ticket.weight = sample->weight;
	if (symbolizer_submit(profiler->symbolizer, &ticket, sample,
			      path_of(profiler, sample->cgroup)))
		return;
	if (sample->kind == SAMPLE_BLOCKED)
		((struct profile_run *)owner)->dropped++;
	else
		profiler->site.losses[LOSS_SAMPLE_DROPPED]++;
}

static void on_process(void *context, const struct process_event *event)
{
	struct profiler *profiler = context;

	if (event->kind == PROCESS_EVENTS_LOST)
		profiler->site.losses[LOSS_MAPPING_RECORD_DROPPED] += event->length;
	symbolizer_process_event(profiler->symbolizer, event);
}

static void on_ticket(void *context, const struct ticket *ticket, const struct trace *trace)
{
	struct profiler *profiler = context;
	struct profile_run *run = ticket->owner;

	if (ticket->kind == TICKET_ON_CPU) {
		profile_store_add(profiler->site.store, ticket->time_ns, trace, ticket->weight);
	} else if (ticket->kind != TICKET_END) {
		profile_run_add(run, &profiler->site, ticket, trace);
	} else {
		profile_run_finish(run, &profiler->site);
		DL_DELETE(profiler->runs, run);
		run->job->done = true;
		free(run);
		eventfd_write(profiler->done_fd, 1);
	}
}

static void begin_new_runs(struct profiler *profiler)
{
	struct profile_run *inbox;

	pthread_mutex_lock(&profiler->lock);
	inbox = TAKE(profiler->inbox);
	pthread_mutex_unlock(&profiler->lock);
	for (struct profile_run *run = inbox; run; run = run->next)
		profile_run_begin(run, &profiler->site);
	DL_CONCAT(profiler->runs, inbox);
}

/* `now` is from before the feed was read. Returns when the next run is due. */
static uint64_t end_due_runs(struct profiler *profiler, uint64_t now, bool all)
{
	uint64_t next_due = UINT64_MAX;

	for (struct profile_run *run = profiler->runs; run; run = run->next) {
		if (all)
			run->job->cancelled = true;
		if (run->ending)
			continue;
		if (run->to_ns > now && !run->job->cancelled) {
			next_due = MIN(next_due, run->to_ns);
			continue;
		}
		run->ending = true;
		profile_run_stop(run);
		symbolizer_name_generated(profiler->symbolizer);
		symbolizer_submit(profiler->symbolizer, &(struct ticket){ run, TICKET_END }, NULL,
				  NULL);
	}
	return next_due;
}

static void follow_cpus(struct profiler *profiler)
{
	uint64_t cpu_starts = profiler->cpu_starts;

	if (cpu_starts == profiler->opened_for && !profiler->fault)
		return;
	profiler->opened_for = cpu_starts;
	profiler->fault = -(feed_reopen(profiler->site.feed) ?: sampler_reopen(profiler->sampler));
}

static void pass_on_losses(struct profiler *profiler, uint64_t now)
{
	uint64_t *losses = profiler->site.losses;

	losses[LOSS_SAMPLE_DROPPED] += sampler_take_dropped(profiler->sampler);
	losses[LOSS_SAMPLE_EVICTED] += profile_store_trim(profiler->site.store, now);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		if (losses[loss])
			collector_count_loss(profiler->site.collector, loss, losses[loss]);
		losses[loss] = 0;
	}
}

/* The unwinder's replies alone are no reason to read the feed: samples are cheaper in batches. */
static void *run_thread(void *context)
{
	struct profiler *profiler = context;
	struct pollfd fds[3] = { { profiler->wake_fd, POLLIN },
				 { feed_fd(profiler->site.feed), POLLIN } };
	uint64_t round_at = 0, now;
	eventfd_t ignored;

	pthread_setname_np(pthread_self(), "cgprofd-stacks");
	for (bool last = false; !last;) {
		struct timespec timeout;

		if (fds[0].revents)
			eventfd_read(profiler->wake_fd, &ignored);
		last = profiler->stopping;
		if (last || fds[0].revents || fds[1].revents || now_ns() >= round_at) {
			begin_new_runs(profiler);
			now = now_ns();
			feed_read(profiler->site.feed);
			round_at = end_due_runs(profiler, now, last);
			round_at = MIN(round_at, now + ROUND_NS);
			follow_cpus(profiler);
		}
		symbolizer_run(profiler->symbolizer);
		now = now_ns();
		pass_on_losses(profiler, now);
		fds[2] = symbolizer_poll(profiler->symbolizer);
		timeout = to_timespec(last ? 0 : round_at - MIN(now, round_at));
		ppoll(fds, LENGTH(fds), &timeout, NULL);
	}
	return NULL;
}

static int start(struct profiler *profiler, struct error *error)
{
	struct profile_site *site = &profiler->site;
	int r = host_check_profiling(error)
			?: symbolizer_new(&(struct symbolizer_options){ site->store, site->losses,
									on_ticket, profiler },
					  &profiler->symbolizer, error);

	if (r < 0)
		return r;
	r = profiler->wake_fd < 0
		    ? -EMFILE
		    : feed_new(&(struct feed_handlers){ on_sample, on_process, profiler },
			       &site->feed);
	if (r < 0)
		return fail(error, -r,
			    "cannot open perf buffers: %s; grant CAP_IPC_LOCK, and raise the limit "
			    "on open files",
			    strerror(-r));
	r = sampler_new(site->feed, &site->options->sampler, &profiler->sampler, error);
	if (r < 0)
		return r;
	site->started_at = now_ns();
	r = pthread_create(&profiler->thread, NULL, run_thread, profiler);
	profiler->threaded = r == 0;
	return r ? fail(error, r, "cannot start a thread: %s; raise the limit on tasks",
			strerror(r))
		 : 0;
}

int profiler_new(const struct profiler_options *options, struct collector *collector, int done_fd,
		 struct profiler **result, struct error *error)
{
	struct profiler *profiler = NEW(struct profiler);
	int r;

	profiler->site = (struct profile_site){ options, collector,
						.store = profile_store_new(options->budget) };
	profiler->cpu_starts = profiler->opened_for = monitor_cpu_starts(collector_lock(collector));
	collector_unlock(collector);
	profiler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	profiler->done_fd = done_fd;
	pthread_mutex_init(&profiler->lock, NULL);
	r = start(profiler, error);
	if (r < 0)
		profiler_free(profiler);
	else
		*result = profiler;
	return r;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	if (profiler->threaded) {
		profiler->stopping = true;
		eventfd_write(profiler->wake_fd, 1);
		pthread_join(profiler->thread, NULL);
	}
	symbolizer_free(profiler->symbolizer);
	sampler_free(profiler->sampler);
	feed_free(profiler->site.feed);
	profile_store_free(profiler->site.store);
	for (size_t i = 0; i < LENGTH(profiler->paths); i++)
		free(profiler->paths[i].path);
	close_at(&profiler->wake_fd);
	free(profiler);
}

void profiler_submit(struct profiler *profiler, struct profile_job *job)
{
	struct profile_run *run = NEW(struct profile_run);

	run->job = job;
	pthread_mutex_lock(&profiler->lock);
	DL_APPEND(profiler->inbox, run);
	pthread_mutex_unlock(&profiler->lock);
	eventfd_write(profiler->wake_fd, 1);
}

void profiler_follow_cpus(struct profiler *profiler, uint64_t cpu_starts)
{
	if (atomic_exchange(&profiler->cpu_starts, cpu_starts) != cpu_starts)
		eventfd_write(profiler->wake_fd, 1);
}

int profiler_fault(const struct profiler *profiler)
{
	return profiler->fault;
}

pid_t profiler_unwinder(const struct profiler *profiler, uint64_t *past_cpu_ns)
{
	return symbolizer_unwinder(profiler->symbolizer, past_cpu_ns);
}
