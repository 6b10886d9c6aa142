#include "daemon/collector.h"

#include <pthread.h>
#include <stdatomic.h>

#define TICK_US 500000
#define TICK_ACCURACY_US 10000
/* Each collection interrupts every CPU, and anyone who may move a task can ask for one. */
#define BURST_INTERVAL_US 20000
#define BURST 8

struct collector {
	struct monitor *monitor;
	pthread_mutex_t lock;
	sd_event_source *timer, *rings[MONITOR_FDS];
	void (*tick)(void *context, struct monitor *monitor);
	void *context;
	_Atomic uint64_t losses[LOSS_COUNT];
};

struct monitor *collector_lock(struct collector *collector)
{
	pthread_mutex_lock(&collector->lock);
	return collector->monitor;
}

void collector_unlock(struct collector *collector)
{
	pthread_mutex_unlock(&collector->lock);
}

static int on_ring(sd_event_source *source, int fd, uint32_t events, void *context)
{
	monitor_collect(collector_lock(context));
	collector_unlock(context);
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct collector *collector = context;

	monitor_collect(collector_lock(collector));
	if (collector->tick)
		collector->tick(collector->context, collector->monitor);
	collector_unlock(collector);
	return sd_event_source_set_time_relative(source, TICK_US);
}

static int add_sources(struct collector *collector, sd_event *loop)
{
	int fds[MONITOR_FDS], r = 0;

	monitor_fds(collector->monitor, fds);
	/* A ring is readable whenever it holds anything, but has an edge only when BPF wants one.
	 */
	for (int i = 0; i < MONITOR_FDS && r >= 0; i++) {
		r = sd_event_add_io(loop, &collector->rings[i], fds[i], EPOLLIN | EPOLLET, on_ring,
				    collector);
		if (r >= 0)
			r = sd_event_source_set_ratelimit(collector->rings[i], BURST_INTERVAL_US,
							  BURST);
	}
	if (r >= 0)
		r = sd_event_add_time_relative(loop, &collector->timer, CLOCK_MONOTONIC, TICK_US,
					       TICK_ACCURACY_US, on_timer, collector);
	return r < 0 ? r : sd_event_source_set_enabled(collector->timer, SD_EVENT_ON);
}

int collector_new(sd_event *loop, const struct monitor_options *options,
		  void (*tick)(void *context, struct monitor *monitor), void *context,
		  struct collector **result, struct error *error)
{
	AUTO(collector_free) struct collector *collector = NEW(struct collector);
	int r;

	pthread_mutex_init(&collector->lock, NULL);
	collector->tick = tick;
	collector->context = context;
	r = monitor_new(options, &collector->monitor, error);
	if (r < 0)
		return r;
	r = add_sources(collector, loop);
	if (r < 0)
		return fail(error, -r, "cannot set up the event loop: %s", strerror(-r));
	*result = TAKE(collector);
	return 0;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	sd_event_source_disable_unref(collector->timer);
	for (int i = 0; i < MONITOR_FDS; i++)
		sd_event_source_disable_unref(collector->rings[i]);
	monitor_free(collector->monitor);
	free(collector);
}

struct snapshot *collector_snapshot(struct collector *collector)
{
	struct snapshot *snapshot = monitor_snapshot(collector_lock(collector));

	collector_unlock(collector);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		snapshot->header.losses[loss] += collector->losses[loss];
	return snapshot;
}

struct series_capture *collector_capture(struct collector *collector)
{
	struct series_capture *capture = monitor_capture(collector_lock(collector));

	collector_unlock(collector);
	return capture;
}

void collector_count_loss(struct collector *collector, enum loss loss, uint64_t count)
{
	collector->losses[loss] += count;
}

const char *collector_mount(const struct collector *collector)
{
	return monitor_mount(collector->monitor);
}
