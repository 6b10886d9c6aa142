#include "daemon/recorder.h"

#include <errno.h>

struct lookup {
	struct monitor *monitor;
	bool collected;
};

/* A cgroup may be newer than the last collection. */
static const char *path_of(void *context, uint64_t id)
{
	struct lookup *lookup = context;
	const struct tree *tree = monitor_tree(lookup->monitor);

	if (!lookup->collected && !tree_path(tree, id)) {
		lookup->collected = true;
		monitor_collect(lookup->monitor);
	}
	return tree_path(tree, id);
}

void recorder_name_cgroups(struct recorder *recorder, struct samples *samples)
{
	struct lookup lookup = { collector_monitor(recorder->services->collector) };

	recorder->services->losses[LOSS_UNNAMED_CGROUP] +=
		samples_name_cgroups(samples, path_of, &lookup);
}

static void on_samples(void *context, struct samples *samples)
{
	struct recorder *recorder = context;

	recorder_name_cgroups(recorder, samples);
	history_add(recorder->history, samples);
}

static int start_sampling(struct recorder *recorder, const cpu_set_t *usable, struct error *error)
{
	const struct recorder_options *options = recorder->options;
	struct services *services = recorder->services;
	const struct intake_options intake = { &options->sampler, services->losses,
					       services->mailbox, on_samples,
					       recorder,	  usable,
					       &recorder->cpus };
	int r;

	if (!options->sampler.hz)
		return fail(error, ENOTSUP,
			    "profiling is off; start the daemon without --sample-hz 0");
	r = sampler_choose_cpus(&options->sampler, usable, &recorder->cpus, error);
	if (r < 0)
		return r;
	r = history_new(options->budget, services->losses, &recorder->history, error);
	if (r < 0)
		return r;
	return intake_new(&intake, &recorder->intake, error);
}

void recorder_start(struct recorder *recorder, const struct recorder_options *options,
		    const cpu_set_t *usable, struct services *services)
{
	*recorder = (struct recorder){ services, options };
	recorder->cpu_starts = monitor_cpu_starts(collector_monitor(services->collector));
	start_sampling(recorder, usable, &recorder->problem);
	recorder->started_at = now_ns();
}

void recorder_stop(struct recorder *recorder)
{
	intake_free(TAKE(recorder->intake));
	error_set(&recorder->problem, "the daemon is stopping; try again");
}

void recorder_release(struct recorder *recorder)
{
	history_free(recorder->history);
}

void recorder_tick(struct recorder *recorder)
{
	uint64_t cpu_starts = monitor_cpu_starts(collector_monitor(recorder->services->collector));

	if (recorder->intake && cpu_starts != recorder->cpu_starts)
		intake_follow_cpus(recorder->intake);
	recorder->cpu_starts = cpu_starts;
}

const char *recorder_problem(const struct recorder *recorder)
{
	return recorder->intake ? intake_problem(recorder->intake) : recorder->problem.text;
}
