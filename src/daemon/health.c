#include "daemon/health.h"

#include <systemd/sd-daemon.h>

#include "query/access.h"
#include "query/answer.h"
#include "query/health.h"

#define STALL_NS (10 * SECOND)
/* A query reads a whole window of the history. */
#define QUERY_STALL_NS (2 * MINUTE)
#define PINGS_PER_TIMEOUT 4

/* The name of a thread that has stalled, or NULL. Only a restart mends that. */
static const char *stalled_thread(const struct services *services, const struct recorder *recorder)
{
	if (recorder->intake && intake_stalled_ns(recorder->intake) >= STALL_NS)
		return "intake";
	if (history_stalled_ns(recorder->history) >= STALL_NS)
		return "writer";
	if (workers_stalled_ns(services->reply_workers) >= STALL_NS)
		return "reply";
	/* A restart would not free a worker that the disk holds. */
	if (workers_stalled_ns(services->query_workers) >= QUERY_STALL_NS &&
	    !history_disk_is_stuck(recorder->history))
		return "query";
	if (workers_stalled_ns(services->spare_worker) >= QUERY_STALL_NS)
		return "spare";
	return NULL;
}

void health_serve(const struct services *services, const struct recorder *recorder,
		  const struct route *route, struct request *request)
{
	const struct monitor *monitor = collector_monitor(services->collector);
	const struct error recording = history_problem(recorder->history);
	const struct lately lately = recorder_lately(recorder);
	struct error refusal;
	struct health health = {
		.stalled_thread = stalled_thread(services, recorder),
		.counting_problem = monitor_problem(monitor),
		.profiling_problem =
			recorder->options->sampler.hz ? recorder_problem(recorder) : NULL,
		.recording_problem = recording.text,
		.port_problem = port_problem(services->port),
		.lately = &lately.counts->header,
		.kept_samples = lately.kept_samples,
		.lost_samples = lately.lost_samples,
		.with_reasons = access_check_reader(route, request, &refusal) == 0,
	};

	for (int feature = 0; feature < N_FEATURES && !health.feature_problem; feature++) {
		health.omission = feature_table[feature].omission;
		if (health.omission)
			health.feature_problem = monitor_feature_problem(monitor, feature);
		if (feature == FEATURE_BLOCKED_STACKS && !health.feature_problem)
			health.feature_problem = recorder_pause_problem(recorder);
	}
	if (!health.feature_problem) {
		health.omission = GROWTH_OMISSION;
		health.feature_problem = recorder_growth_problem(recorder);
	}
	answer_at_once(route, request, &health);
	step_unref(lately.counts);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct watchdog *watchdog = context;
	const char *thread = stalled_thread(watchdog->services, watchdog->recorder);

	if (thread)
		log_line("the %s thread has stalled; the watchdog will restart the daemon", thread);
	else
		sd_notify(false, "WATCHDOG=1");
	return sd_event_source_set_time_relative(source, watchdog->interval_us);
}

void watchdog_start(struct watchdog *watchdog, const struct services *services,
		    const struct recorder *recorder)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(false, &timeout_us) <= 0)
		return;
	*watchdog = (struct watchdog){ services, recorder, timeout_us / PINGS_PER_TIMEOUT };
	sd_event_add_time(services->loop, &watchdog->timer, CLOCK_MONOTONIC, 0,
			  watchdog->interval_us / 2, on_timer, watchdog);
	sd_event_source_set_enabled(watchdog->timer, SD_EVENT_ON);
}

void watchdog_stop(struct watchdog *watchdog)
{
	watchdog->timer = sd_event_source_disable_unref(watchdog->timer);
}
