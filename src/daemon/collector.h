/* Runs a monitor on an event loop, and shares it between threads. */
#pragma once

#include <systemd/sd-event.h>

#include "count/monitor.h"

struct collector;

/* `tick`, if any, is called on the loop after each timed collection, with the monitor locked. */
int collector_new(sd_event *loop, const struct monitor_options *options,
		  void (*tick)(void *context, struct monitor *monitor), void *context,
		  struct collector **collector, struct error *error);
void collector_free(struct collector *collector);
DEFINE_CLEANUP(struct collector *, collector_free)

struct monitor *collector_lock(struct collector *collector);
void collector_unlock(struct collector *collector);
struct snapshot *collector_snapshot(struct collector *collector);
/* Goes with the last snapshot, if the loop has not run in between. */
struct series_capture *collector_capture(struct collector *collector);
/* Where the cgroup hierarchy is mounted. */
const char *collector_mount(const struct collector *collector);

/* Any thread may count a loss at any time. */
void collector_count_loss(struct collector *collector, enum loss loss, uint64_t count);
