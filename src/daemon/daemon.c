#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "count/quota.h"
#include "daemon/profiles.h"
#include "daemon/scrapes.h"
#include "host/host.h"
#include "output/table.h"

struct daemon {
	const struct daemon_options *options;
	sd_event *loop;
	struct socket_file socket_file;
	struct http *http;
	struct collector *collector;
	struct scrapes scrapes;
	struct profiles profiles;
	uint64_t start_time_ns, cpu_ns;
};

static void daemon_release(struct daemon *daemon)
{
	socket_file_remove(&daemon->socket_file);
	profiles_stop(&daemon->profiles);
	scrapes_stop(&daemon->scrapes);
	http_free(daemon->http);
	collector_free(daemon->collector);
	free(daemon->scrapes.waiting.items);
	sd_event_unref(daemon->loop);
}
DEFINE_CLEANUP_IN_PLACE(struct daemon, daemon_release)

/* Why stacks are not being sampled, or NULL if they are. */
static const char *profiling_problem(const struct daemon *daemon)
{
	if (!daemon->profiles.profiler)
		return daemon->profiles.problem.text;
	return profiler_fault(daemon->profiles.profiler)
		       ? "sampling has not resumed after CPU hotplug; check that the CPUs of "
			 "--sample-cpus are online"
		       : NULL;
}

static void serve_health(struct daemon *daemon, struct request *request)
{
	bool complete = monitor_complete(collector_lock(daemon->collector));

	collector_unlock(daemon->collector);
	if (!complete)
		request_reply_text(
			request, MHD_HTTP_SERVICE_UNAVAILABLE,
			"counters cannot be opened on some CPUs; raise the limit on open files");
	else if (daemon->options->profiler.sampler.hz && profiling_problem(daemon))
		request_reply_text(request, MHD_HTTP_SERVICE_UNAVAILABLE,
				   "counting, but not profiling: %s", profiling_problem(daemon));
	else
		request_reply_text(request, MHD_HTTP_OK, "ok");
}

static void on_request(void *context, struct request *request)
{
	struct daemon *daemon = context;
	const char *path = request_path(request);

	if (streq(path, "/metrics") || streq(path, "/v1/snapshot"))
		PUSH(daemon->scrapes.waiting, request);
	else if (streq(path, "/debug/pprof/profile"))
		profiles_serve(&daemon->profiles, request);
	else if (streq(path, "/healthz"))
		serve_health(daemon, request);
	else
		request_reply_text(request, MHD_HTTP_NOT_FOUND,
				   "no such route; there are /healthz, /v1/snapshot, /metrics and "
				   "/debug/pprof/profile");
}

static void add_process_figures(struct daemon_figures *figures, pid_t pid)
{
	AUTO_FREE char *memory = read_file("/proc/%d/statm", pid);
	const char *resident = memory ? strchr(memory, ' ') : NULL;
	clockid_t clock;

	if (resident)
		figures->resident_bytes += strtoull(resident, NULL, 10) * getpagesize();
	if (clock_getcpuclockid(pid, &clock) == 0)
		figures->cpu_ns += clock_ns(clock);
}

/* The unwinder's time is kept after its end. A reading in between is ignored, so as not to fall. */
static void describe_daemon(struct daemon *daemon, struct snapshot_header *header)
{
	struct daemon_figures *figures = &header->daemon;
	pid_t unwinder;

	*figures = (struct daemon_figures){ .start_time_ns = daemon->start_time_ns,
					    .scrapes = daemon->scrapes.count,
					    .scrape_ns = daemon->scrapes.busy_ns };
	unwinder = daemon->profiles.profiler
			   ? profiler_unwinder(daemon->profiles.profiler, &figures->cpu_ns)
			   : 0;
	if (unwinder)
		add_process_figures(figures, unwinder);
	add_process_figures(figures, getpid());
	daemon->cpu_ns = figures->cpu_ns = MAX(figures->cpu_ns, daemon->cpu_ns);
	snprintf(header->profiling, sizeof(header->profiling), "%.255s",
		 profiling_problem(daemon) ?: "");
}

static void on_tick(void *context, struct monitor *monitor)
{
	struct daemon *daemon = context;

	quota_refresh(monitor_tree(monitor));
	profiles_sweep(&daemon->profiles);
	scrapes_sweep(&daemon->scrapes);
	if (daemon->profiles.profiler)
		profiler_follow_cpus(daemon->profiles.profiler, monitor_cpu_starts(monitor));
}

static struct snapshot *take_snapshot(void *context)
{
	struct daemon *daemon = context;
	struct snapshot *snapshot = collector_snapshot(daemon->collector);

	describe_daemon(daemon, &snapshot->header);
	return snapshot;
}

static void on_lull(void *context)
{
	scrapes_serve(&((struct daemon *)context)->scrapes);
}

static void on_loss(void *context, enum loss loss)
{
	collector_count_loss(((struct daemon *)context)->collector, loss, 1);
}

static int serve_socket(struct daemon *daemon, int fd, struct error *error)
{
	return fd < 0 ? fd : http_listen(daemon->http, fd, error);
}

/* Clients that connect from here on wait in the backlog until counting has begun. */
static int open_sockets(struct daemon *daemon, struct error *error)
{
	const struct daemon_options *options = daemon->options;
	int inherited = sd_listen_fds(true), r = 0;

	if (options->private_fd >= 0)
		return serve_socket(daemon, options->private_fd, error);
	for (int i = 0; i < inherited && r == 0; i++)
		r = serve_socket(daemon, SD_LISTEN_FDS_START + i, error);
	if (inherited <= 0)
		r = serve_socket(daemon,
				 socket_listen_unix(options->socket, &daemon->socket_file, error),
				 error);
	if (r == 0 && options->listen.length)
		r = serve_socket(daemon, socket_listen_tcp(&options->listen, error), error);
	return r;
}

static int make_loop(struct daemon *daemon, struct error *error)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* Without a handler, a signal ends the loop with status 0. */
	if (sd_event_new(&daemon->loop) < 0 ||
	    sd_event_add_signal(daemon->loop, NULL, SIGTERM, NULL, NULL) < 0 ||
	    sd_event_add_signal(daemon->loop, NULL, SIGINT, NULL, NULL) < 0)
		return fail(
			error, EMFILE,
			"cannot set up the event loop; raise the limit on open files (ulimit -n)");
	return 0;
}

static void announce(struct daemon *daemon)
{
	AUTO(snapshot_unref) struct snapshot *snapshot = collector_snapshot(daemon->collector);
	AUTO_BUFFER struct buffer notes = {};

	table_add_notes(&notes, &snapshot->header);
	log_lines(buffer_text(&notes));
	if (daemon->options->profiler.sampler.hz && profiling_problem(daemon))
		log_line("not profiling: %s", profiling_problem(daemon));
	log_line("counting %d cgroups", snapshot->n_rows);
	sd_notify(false, "READY=1");
	sd_event_set_watchdog(daemon->loop, true);
}

int daemon_run(const struct daemon_options *options, struct error *error)
{
	AUTO(daemon_release)
	struct daemon daemon = { .options = options, .start_time_ns = clock_ns(CLOCK_REALTIME) };
	const struct http_handlers handlers = { on_request, on_lull, on_loss, &daemon };
	const struct monitor_options counting = {
		.events = &options->events,
		.waits = options->waits,
		.retain_ns = options->retain_ns,
		.series = { (int)options->metrics_depth, options->metrics_excluded.items,
			    options->metrics_excluded.count },
	};
	int r;

	host_allow_many_files();
	r = host_check_privileges(error);
	if (r < 0)
		return r;
	r = make_loop(&daemon, error);
	if (r < 0)
		return r;
	r = http_new(daemon.loop, &handlers, &daemon.http, error);
	if (r < 0)
		return r;
	r = open_sockets(&daemon, error);
	if (r < 0)
		return r;
	r = collector_new(daemon.loop, &counting, on_tick, &daemon, &daemon.collector, error);
	if (r < 0)
		return r;
	daemon.scrapes = (struct scrapes){ daemon.loop, daemon.collector, take_snapshot, &daemon };
	host_drop_sys_admin();
	profiles_start(&daemon.profiles, &options->profiler, daemon.loop, daemon.collector);
	/* Loading BPF parses the kernel's BTF, which is many megabytes. */
	malloc_trim(0);
	if (options->private_fd < 0)
		announce(&daemon);
	r = sd_event_loop(daemon.loop);
	sd_notify(false, "STOPPING=1");
	return r < 0 ? fail(error, -r, "the event loop failed: %s", strerror(-r)) : 0;
}
