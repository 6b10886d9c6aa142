/* What a daemon is started with. The command line fills it in. */
#pragma once

#include "history/history.h"
#include "http/secrets.h"
#include "http/sockets.h"
#include "perf/events.h"
#include "sample/sampler.h"

struct recorder_options {
	struct sampler_options sampler;
	struct history_options history;
	bool no_process_memory;
};

struct daemon_options {
	struct event_list events;
	const char *socket;
	int private_fd; /* if not -1, the only socket to serve: a client is measuring by itself */
	struct tcp_address listen; /* unused unless it was typed */
	/* These two also guard a TCP socket that systemd has passed. */
	struct secret_paths secrets;
	bool metrics_only;
	const char *host_root;
	uint64_t retain_ns;
	bool waits, blocked, replies;
	bool oom_protect;
	bool chosen_cpus; /* otherwise all */
	cpu_set_t cpus;
	struct recorder_options recorder;
	uint64_t metrics_depth;
	ARRAY(const char *) metrics_excluded; /* globs */
};

/* The only CPUs that may be used, or NULL for all. */
static inline const cpu_set_t *daemon_cpus(const struct daemon_options *options)
{
	return options->chosen_cpus ? &options->cpus : NULL;
}
