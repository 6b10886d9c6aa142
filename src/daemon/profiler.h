/* Stack profiles, on a thread of their own: opening a container's files can block, and large
 * profiles take long to write, and neither may hold up a scrape. */
#pragma once

#include "daemon/collector.h"
#include "model/selector.h"
#include "output/profile_formats.h"
#include "sample/sampler.h"

struct profiler;

struct profiler_options {
	struct sampler_options sampler;
	uint64_t budget;
};

/* A request for a profile. Between submission and return, only `cancelled` may be touched. */
struct profile_job {
	struct selector *selector; /* NULL for all cgroups */
	uint64_t last_ns;	   /* the past to report, or 0 for... */
	uint64_t next_ns;	   /* ...this much of the future */
	bool off_cpu;
	profile_writer *write;
	_Atomic bool cancelled;

	int result; /* 0 or a negative errno */
	struct error error;
	struct buffer content, notes;
	_Atomic bool done;
};

/* `options` and `collector` must outlive the profiler. It adds 1 to the eventfd `done_fd` for each
 * job that is done. */
int profiler_new(const struct profiler_options *options, struct collector *collector, int done_fd,
		 struct profiler **profiler, struct error *error);
/* Every job is done afterwards. */
void profiler_free(struct profiler *profiler);
void profiler_submit(struct profiler *profiler, struct profile_job *job);
/* Tells the count of monitor_cpu_starts(). */
void profiler_follow_cpus(struct profiler *profiler, uint64_t cpu_starts);
/* 0 while sampling; otherwise the errno with which it failed to resume after CPU hotplug. */
int profiler_fault(const struct profiler *profiler);
pid_t profiler_unwinder(const struct profiler *profiler, uint64_t *past_cpu_ns);
