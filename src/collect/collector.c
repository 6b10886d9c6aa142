#include "collect/collector.h"

#define TICK_NS (SECOND / 2)
#define TICK_ACCURACY_US 1000
/* Anyone who may move a task can have a CPU interrupted. */
#define BURST_INTERVAL_US 20000
#define BURST 8

struct collector {
	struct monitor *monitor;
	sd_event_source *timer, *rings[MONITOR_FDS];
	void (*tick)(void *context, struct monitor *monitor);
	void *context;
};

struct monitor *collector_monitor(struct collector *collector)
{
	return collector->monitor;
}

static int on_ring(sd_event_source *source, int fd, uint32_t events, void *context)
{
	monitor_on_edge(collector_monitor(context), fd);
	return 0;
}

/* Just after each whole and half second of the wall clock, so that steps have round times. */
static uint64_t next_tick_us(void)
{
	uint64_t left_ns = TICK_NS - clock_ns(CLOCK_REALTIME) % TICK_NS;

	return (now_ns() + left_ns + 2 * MILLISECOND) / MICROSECOND;
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct collector *collector = context;

	monitor_tick(collector->monitor);
	if (collector->tick)
		collector->tick(collector->context, collector->monitor);
	return sd_event_source_set_time(source, next_tick_us());
}

static int add_sources(struct collector *collector, sd_event *loop)
{
	int fds[MONITOR_FDS], r = 0;

	monitor_fds(collector->monitor, fds);
	/* A ring is readable whenever it holds anything, but has an edge only when BPF wants one.
	 */
	for (int i = 0; i < MONITOR_FDS && r >= 0; i++) {
		if (fds[i] < 0)
			continue;
		r = sd_event_add_io(loop, &collector->rings[i], fds[i], EPOLLIN | EPOLLET, on_ring,
				    collector);
		if (r >= 0)
			r = sd_event_source_set_ratelimit(collector->rings[i], BURST_INTERVAL_US,
							  BURST);
	}
	if (r >= 0)
		r = sd_event_add_time(loop, &collector->timer, CLOCK_MONOTONIC, next_tick_us(),
				      TICK_ACCURACY_US, on_timer, collector);
	return r < 0 ? r : sd_event_source_set_enabled(collector->timer, SD_EVENT_ON);
}

int collector_new(sd_event *loop, const struct monitor_options *options,
		  void (*tick)(void *context, struct monitor *monitor), void *context,
		  struct collector **result, struct error *error)
{
	AUTO(collector_free) struct collector *collector = NEW(struct collector);
	int r;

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
	return monitor_snapshot(collector->monitor);
}

const char *collector_mount(const struct collector *collector)
{
	return monitor_mount(collector->monitor);
}
