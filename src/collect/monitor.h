/* Counting as a whole: counters, BPF and names on one side, snapshots on the other. One thread at
 * a time may use it. */
#pragma once

#include <sched.h>

#include "collect/features.h"
#include "counts/marks.h"
#include "counts/series.h"
#include "host/pause_hooks.h"
#include "perf/events.h"

#define MONITOR_FDS 3

struct monitor;

struct monitor_options {
	const struct event_list *events; /* must outlive the monitor */
	const cpu_set_t *cpus;		 /* NULL for all */
	bool waits;			 /* if the kernel can time them */
	bool blocked, replies;		 /* likewise; the first needs `waits` */
	bool no_stacks;			 /* leaves out the hooks for sampling blocked stacks */
	bool marks;			 /* somebody will take them */
	bool steps;			 /* as for the tree */
	bool nameless;			 /* likewise */
	uint64_t retain_ns;
	struct series_policy series;
};

int monitor_new(const struct monitor_options *options, struct monitor **monitor,
		struct error *error);
void monitor_free(struct monitor *monitor);
DEFINE_CLEANUP(struct monitor *, monitor_free)

/* One that is not in use is negative. */
void monitor_fds(const struct monitor *monitor, int fds[MONITOR_FDS]);
/* Call it when one of those has an edge. */
void monitor_on_edge(struct monitor *monitor, int fd);
/* Brings the tree up to the present. */
void monitor_collect(struct monitor *monitor);
/* The same, but of a CPU that has stayed idle only the time. Call it about twice a second. */
void monitor_tick(struct monitor *monitor);
/* The last collection, which also brings the marks that would wait for more to be known. */
void monitor_collect_last(struct monitor *monitor);
/* Collects, and returns the result. */
struct snapshot *monitor_snapshot(struct monitor *monitor);
/* What series_view() needs beside a snapshot. Take it before the next collection. */
struct series_capture *monitor_capture(struct monitor *monitor);
/* The marks that were noticed since the last call, in no order. Call it after each tick, and
 * release the result. A mark may come some seconds after its time. */
mark_list monitor_take_marks(struct monitor *monitor);
/* A bit for each kind of mark that is looked for. */
unsigned monitor_mark_kinds(const struct monitor *monitor);

/* These two are as of the last collection. */
struct tree *monitor_tree(struct monitor *monitor);
const struct snapshot_header *monitor_header(const struct monitor *monitor);
/* The monotonic time from which the header's `elapsed_ns` counts. */
uint64_t monitor_started_at(const struct monitor *monitor);
const char *monitor_mount(const struct monitor *monitor);
/* Why an online CPU does not count all that it could, or NULL. */
const char *monitor_problem(const struct monitor *monitor);
/* Why a feature that was asked for does not work, with the remedy; or NULL. */
const char *monitor_feature_problem(const struct monitor *monitor, enum feature feature);
/* Returns false if there are none. They last as long as the monitor. */
bool monitor_pause_hooks(struct monitor *monitor, struct pause_hooks *hooks);
/* Grows when a CPU comes online: whatever else was open on it must then be opened again. */
uint64_t monitor_cpu_starts(const struct monitor *monitor);
