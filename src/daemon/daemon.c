#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <systemd/sd-daemon.h>

#include "base/loop.h"
#include "base/wall_time.h"
#include "collect/quota.h"
#include "containers/name_reader.h"
#include "daemon/health.h"
#include "daemon/queries.h"
#include "daemon/scrapes.h"
#include "host/cpus.h"
#include "host/host.h"
#include "host/oom.h"
#include "host/own_cost.h"
#include "host/share.h"
#include "http/port.h"
#include "output/counts/absence.h"
#include "output/counts/table.h"
#include "query/access.h"
#include "query/query.h"

#define REPLY_WORKERS 2
/* With the recorder's own waits, this is within the unit's TimeoutStopSec. */
#define LAST_READ_NS SECOND
/* Fixed, as the C library would raise them after each large reply, and then keep that much. */
#define MMAP_THRESHOLD (2 << 20)
#define TRIM_THRESHOLD (2 << 20)

struct daemon {
	const struct daemon_options *options;
	struct services services;
	struct socket_file socket_file;
	ARRAY(int) listeners;
	struct secrets *secrets;
	struct recorder recorder;
	struct name_reader names;
	struct scrapes scrapes;
	struct queries queries;
	struct watchdog watchdog;
	struct share share;
	struct own_cost cost;
	uint64_t start_time_ns;
};

/* A query that was cancelled soon ends, unless the disk holds it. That thread cannot be joined, and
 * nothing that it uses can be freed. */
static void wait_for_queries(struct daemon *daemon)
{
	const char *directory = daemon->options->recorder.history.store.directory;

	if (!directory) {
		workers_wait(daemon->services.query_workers);
	} else if (!workers_wait_for(daemon->services.query_workers, LAST_READ_NS)) {
		log_line("stopping without the answer to a query that still reads %s", directory);
		recorder_release(&daemon->recorder);
		_exit(EXIT_SUCCESS);
	}
}

/* Gives every request its reply. */
static void finish_requests(struct daemon *daemon)
{
	struct services *services = &daemon->services;

	http_stop(services->http);
	queries_cancel(&daemon->queries, true);
	scrapes_cancel(&daemon->scrapes, true);
	recorder_stop(&daemon->recorder);
	mailbox_run(services->mailbox);
	do {
		workers_wait(services->spare_worker);
		workers_wait(services->reply_workers);
		wait_for_queries(daemon);
	} while (mailbox_run(services->mailbox));
}

static void daemon_release(struct daemon *daemon)
{
	struct services *services = &daemon->services;
	bool names_are_stuck = !name_reader_stop(&daemon->names);

	share_stop(&daemon->share);
	socket_file_remove(&daemon->socket_file);
	if (services->http)
		finish_requests(daemon);
	if (names_are_stuck) {
		log_line("stopping without the names that are still being read below %s",
			 daemon->options->host_root);
		recorder_release(&daemon->recorder);
		_exit(EXIT_SUCCESS);
	}
	name_reader_release(&daemon->names);
	watchdog_stop(&daemon->watchdog);
	port_free(services->port);
	http_free(services->http);
	secrets_free(daemon->secrets);
	workers_free(services->query_workers);
	workers_free(services->spare_worker);
	workers_free(services->reply_workers);
	recorder_release(&daemon->recorder);
	collector_free(services->collector);
	sd_event_unref(services->loop);
	mailbox_free(services->mailbox);
	free(daemon->listeners.items);
}
DEFINE_CLEANUP_IN_PLACE(struct daemon, daemon_release)

static void reply_with_routes(struct request *request)
{
	AUTO_BUFFER struct buffer list = {};

	for (const struct route *route = routes; route->answer; route++)
		if (route->path)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", route->path);
	request_reply_text(request, MHD_HTTP_NOT_FOUND, "no such route; there are %s",
			   buffer_text(&list));
}

static void on_request(void *context, struct request *request)
{
	struct daemon *daemon = context;
	const struct route *route = route_at(request_path(request));
	struct error error;

	if (access_check(route, request, daemon->options->metrics_only, &error) < 0)
		request_reply_text(request, MHD_HTTP_FORBIDDEN, "%s", error.text);
	else if (!route)
		reply_with_routes(request);
	else if (route->window == WINDOW_NONE)
		health_serve(&daemon->services, &daemon->recorder, route, request);
	else if (query_is_scrape(route, request))
		scrapes_add(&daemon->scrapes, route, request,
			    access_check(NULL, request, daemon->options->metrics_only, &error) ==
				    0);
	else
		queries_serve(&daemon->queries, route, request);
}

static void on_caught_up(void *context)
{
	struct daemon *daemon = context;

	scrapes_dispatch(&daemon->scrapes);
	queries_dispatch(&daemon->queries);
}

static void on_tick(void *context, struct monitor *monitor)
{
	struct daemon *daemon = context;

	quota_refresh(monitor_tree(monitor));
	name_reader_tick(&daemon->names);
	recorder_tick(&daemon->recorder);
	queries_cancel(&daemon->queries, false);
	scrapes_cancel(&daemon->scrapes, false);
}

static void list_helpers(void *context, struct helper_process helpers[N_HELPERS])
{
	const struct recorder *recorder = context;

	if (recorder->intake)
		intake_helpers(recorder->intake, helpers);
}

static struct snapshot *take_snapshot(void *context)
{
	struct daemon *daemon = context;
	struct snapshot *snapshot = collector_snapshot(daemon->services.collector);
	struct snapshot_header *header = &snapshot->header;

	recorder_add_host_use(&daemon->recorder, header);
	recorder_add_status(&daemon->recorder, header);
	own_cost_update(&daemon->cost);
	header->daemon = (struct daemon_figures){ daemon->start_time_ns, daemon->cost.cpu_ns,
						  daemon->cost.resident_bytes,
						  daemon->scrapes.count, daemon->scrapes.busy_ns };
	return snapshot;
}

/* Nobody may be watching as a service starts, so it records even if its port cannot be served. */
static bool is_service(void)
{
	return getenv("NOTIFY_SOCKET");
}

static int add_listener(struct daemon *daemon, int fd)
{
	if (fd >= 0)
		PUSH(daemon->listeners, fd);
	return MIN(fd, 0);
}

/* Clients that connect from here on wait in the backlog until counting has begun. */
static int open_sockets(struct daemon *daemon, struct error *error)
{
	const struct daemon_options *options = daemon->options;
	int inherited = sd_listen_fds(true), r = 0;

	if (options->private_fd >= 0)
		return add_listener(daemon, options->private_fd);
	for (int i = 0; i < inherited; i++)
		add_listener(daemon, SD_LISTEN_FDS_START + i);
	if (inherited <= 0)
		r = add_listener(daemon,
				 socket_listen_unix(options->socket, &daemon->socket_file, error));
	if (r == 0 && options->listen.typed)
		r = port_open(&options->listen, is_service(), &daemon->services.port, error);
	return r;
}

static int start_serving(struct daemon *daemon, struct error *error)
{
	struct services *services = &daemon->services;
	int r = workers_new("cgprofd-reply", REPLY_WORKERS, services->mailbox,
			    &services->reply_workers, error);

	if (r < 0)
		return r;
	r = workers_new("cgprofd-query", QUERY_WORKERS, services->mailbox, &services->query_workers,
			error);
	if (r < 0)
		return r;
	r = workers_new("cgprofd-spare", 1, services->mailbox, &services->spare_worker, error);
	if (r < 0)
		return r;
	r = secrets_follow(daemon->secrets, services->loop, services->mailbox, error);
	if (r < 0)
		return r;
	daemon->scrapes = (struct scrapes){ services, take_snapshot, daemon };
	daemon->queries = (struct queries){ services, &daemon->recorder };
	r = http_new(&(struct http_options){ services->loop, services->reply_workers,
					     services->losses, on_request, on_caught_up, daemon,
					     daemon->secrets, route_is_public },
		     &services->http, error);
	for (size_t i = 0; i < daemon->listeners.count && r == 0; i++)
		r = http_listen(services->http, daemon->listeners.items[i], error);
	if (r < 0 || !services->port)
		return r;
	return port_serve(services->port, services->http, services->loop, services->mailbox, error);
}

static int start(struct daemon *daemon, struct error *error)
{
	const struct daemon_options *options = daemon->options;
	struct services *services = &daemon->services;
	const struct monitor_options counting = {
		.events = &options->events,
		.cpus = daemon_cpus(options),
		.waits = options->waits,
		.blocked = options->blocked,
		.replies = options->replies,
		.no_stacks = !options->recorder.sampler.hz,
		.marks = true,
		.steps = true,
		.nameless = true,
		.retain_ns = options->retain_ns,
		.series = { (int)options->metrics_depth, options->metrics_excluded.items,
			    options->metrics_excluded.count },
	};
	int r = host_check_privileges(error);

	if (r < 0)
		return r;
	if (options->oom_protect && oom_protect(error) < 0)
		log_line("%s", error->text);
	r = secrets_read(&options->secrets, is_service(), &daemon->secrets, error);
	if (r < 0)
		return r;
	r = counting.cpus ? cpus_confine(counting.cpus, error) : cpus_spare_isolated(error);
	if (r < 0)
		return r;
	r = loop_new(&services->loop, &services->mailbox, error);
	if (r < 0)
		return r;
	r = open_sockets(daemon, error);
	if (r < 0)
		return r;
	r = collector_new(services->loop, &counting, on_tick, daemon, &services->collector, error);
	if (r < 0)
		return r;
	/* Before any thread is made, since each has capabilities of its own. */
	r = host_drop_sys_admin(error);
	if (r < 0)
		return r;
	r = start_serving(daemon, error);
	if (r < 0)
		return r;
	r = name_reader_start(&daemon->names, options->host_root,
			      monitor_tree(collector_monitor(services->collector)),
			      services->losses, services->mailbox, error);
	if (r < 0)
		return r;
	r = recorder_start(&daemon->recorder, &options->recorder, counting.cpus, services, error);
	return r < 0 ? r : share_start(&daemon->share, &daemon->cost, error);
}

/* A client that measures by itself says this too, as its results do not show it. */
static void log_omissions(struct daemon *daemon)
{
	const struct monitor *monitor = collector_monitor(daemon->services.collector);
	const cpu_set_t *spared = &daemon->recorder.cpus.spared;
	AUTO_FREE char *list = cpus_text(spared);

	if (monitor_problem(monitor))
		log_line("%s", monitor_problem(monitor));
	for (int feature = 0; feature < N_FEATURES; feature++)
		if (feature_table[feature].omission && monitor_feature_problem(monitor, feature))
			log_line("%s: %s", feature_table[feature].omission,
				 monitor_feature_problem(monitor, feature));
	if (daemon->recorder.intake && CPU_COUNT(spared))
		log_line("not sampling isolated or nohz_full CPUs (%s); --sample-cpus can ask for "
			 "them",
			 list);
}

static void announce(struct daemon *daemon)
{
	AUTO(snapshot_unref) struct snapshot *snapshot = take_snapshot(daemon);
	AUTO_BUFFER struct buffer notes = {};

	table_add_notes(&notes, &snapshot->header);
	if (snapshot->header.schema.absent & COLUMN_BIT(COLUMN_MEMORY_BYTES))
		absence_note_of_snapshot(&notes, snapshot, FIGURES_USUAL);
	log_lines(buffer_text(&notes));
	if (daemon->options->recorder.sampler.hz && *snapshot->header.profiling)
		log_line("not profiling: %s", recorder_problem(&daemon->recorder));
	log_line("counting %d cgroups", snapshot->n_rows);
	sd_notify(false, "READY=1");
	watchdog_start(&daemon->watchdog, &daemon->services, &daemon->recorder);
}

int daemon_run(const struct daemon_options *options, struct error *error)
{
	AUTO(daemon_release)
	struct daemon daemon = { options, .cost = { list_helpers, &daemon.recorder },
				 .start_time_ns = clock_ns(CLOCK_REALTIME) };
	int r;

	share_ask(&daemon.share);
	host_allow_many_files();
	time_load_zone();
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);
	r = start(&daemon, error);
	if (r < 0)
		return r;
	/* Loading BPF parses the kernel's BTF, which is many megabytes. */
	malloc_trim(0);
	drop_loader_tables();
	log_omissions(&daemon);
	if (options->private_fd < 0)
		announce(&daemon);
	r = sd_event_loop(daemon.services.loop);
	sd_notify(false, "STOPPING=1");
	return r < 0 ? fail(error, -r, "the event loop failed: %s", strerror(-r)) : 0;
}
