#include "daemon/recorder.h"

#include <errno.h>
#include <poll.h>

/* For the last samples to be unwound, as the daemon stops. */
#define LAST_SAMPLES_NS (500 * MILLISECOND)
/* A step lasts a second. From this length on, it was a stall. */
#define STALL_NS (3 * SECOND)
#define LATELY_NS (10 * SECOND)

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
		monitor_tick(lookup->monitor);
	}
	return tree_path(tree, id);
}

void recorder_name_cgroups(struct recorder *recorder, struct samples *samples)
{
	struct lookup lookup = { collector_monitor(recorder->services->collector) };

	recorder->services->losses[LOSS_UNNAMED_CGROUP] +=
		samples_name_cgroups(samples, path_of, &lookup);
}

/* The history takes samples of every origin. The figures of kept and lost ones are the CPU's. */
static void on_samples(void *context, struct samples *samples)
{
	struct recorder *recorder = context;
	uint64_t kept = 0;

	recorder_name_cgroups(recorder, samples);
	FOR_EACH(sample, samples->all) {
		enum origin origin = samples_origin(samples, sample->task);

		kept += origin == ORIGIN_CPU;
		recorder->kept_pauses += !!(ORIGIN_BIT(origin) & NOT_RUNNING_ORIGINS);
	}
	recorder->kept_samples += kept;
	recorder->latest.kept_samples += kept;
	FOR_EACH(loss, samples->lost)
		if (loss->origin == ORIGIN_CPU)
			recorder->latest.lost_samples += loss->count;
	history_add_samples(recorder->history, samples);
}

static int start_sampling(struct recorder *recorder, const cpu_set_t *usable, struct error *error)
{
	const struct recorder_options *options = recorder->options;
	struct services *services = recorder->services;
	const struct intake_options intake = { &options->sampler,
					       services->losses,
					       services->mailbox,
					       on_samples,
					       recorder,
					       usable,
					       &recorder->cpus,
					       .no_process_memory = options->no_process_memory,
					       .pause_hooks = recorder->has_pause_hooks
								      ? &recorder->pause_hooks
								      : NULL };
	int r;

	if (!options->sampler.hz)
		return fail(error, ENOTSUP,
			    "profiling is off; start the daemon without --sample-hz 0");
	r = sampler_choose_cpus(&options->sampler, usable, &recorder->cpus, error);
	if (r < 0)
		return r;
	return intake_new(&intake, &recorder->intake, error);
}

static struct monitor *monitor_of(const struct recorder *recorder)
{
	return collector_monitor(recorder->services->collector);
}

static uint64_t collected_at(const struct recorder *recorder)
{
	const struct monitor *monitor = monitor_of(recorder);

	return monitor_started_at(monitor) + monitor_header(monitor)->elapsed_ns;
}

static void record_sampling(struct recorder *recorder)
{
	const struct sampler_options *sampler = &recorder->options->sampler;
	struct sampling sampling = { .period = sampler_period(sampler),
				     .origins = ORIGIN_BIT(ORIGIN_CPU) };

	if (recorder_pause_problem(recorder))
		log_line("%s: %s", feature_table[FEATURE_BLOCKED_STACKS].omission,
			 recorder_pause_problem(recorder));
	else if (recorder->has_pause_hooks)
		sampling.origins |= NOT_RUNNING_ORIGINS;
	if (recorder_growth_problem(recorder))
		log_line(GROWTH_OMISSION ": %s", recorder_growth_problem(recorder));
	else if (sampler->growth)
		sampling.origins |= ORIGIN_BIT(ORIGIN_GROWTH);
	if (sampler->on_event && sampler->event.source != SOURCE_CLOCK)
		snprintf(sampling.event, sizeof(sampling.event), "%s", sampler->event.name);
	history_begin_sampling(recorder->history, &sampling,
			       run_clock_wall(&recorder->clock, now_ns()));
}

int recorder_start(struct recorder *recorder, const struct recorder_options *options,
		   const cpu_set_t *usable, struct services *services, struct error *error)
{
	const struct clocks now = clocks_read();
	int r;

	*recorder = (struct recorder){ services, options, .closing = PTHREAD_RWLOCK_INITIALIZER };
	r = history_new(&options->history, &recorder->history, error);
	if (r < 0)
		return r;
	recorder->host_reader = host_reader_new("");
	host_reader_update(recorder->host_reader, now_ns(), &recorder->host_use);
	recorder->earlier.counts = step_new(NULL);
	recorder->latest.counts = step_new(NULL);
	recorder->step_began_at = monitor_started_at(monitor_of(recorder));
	run_clock_begin(&recorder->clock, &now, recorder->step_began_at);
	history_begin_run(recorder->history, &recorder->clock.run);
	recorder->cpu_starts = monitor_cpu_starts(monitor_of(recorder));
	recorder->has_pause_hooks =
		monitor_pause_hooks(monitor_of(recorder), &recorder->pause_hooks);
	if (start_sampling(recorder, usable, &recorder->problem) == 0)
		record_sampling(recorder);
	return 0;
}

void recorder_add_host_use(struct recorder *recorder, struct snapshot_header *header)
{
	recorder->services->losses[LOSS_TOO_MANY_DISKS] +=
		host_reader_update(recorder->host_reader, now_ns(), &recorder->host_use);
	memcpy(&header->host_use, &recorder->host_use, host_use_size(&recorder->host_use));
}

void recorder_add_status(const struct recorder *recorder, struct snapshot_header *header)
{
	AUTO_FREE char *problem = text_valid(history_problem(recorder->history).text);
	size_t length = MIN(strlen(problem), sizeof(header->recording) - 1);

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		header->losses[loss] += recorder->services->losses[loss];
	history_add_losses(recorder->history, header->losses);
	if (recorder->intake)
		intake_add_losses(recorder->intake, header->losses);
	header->samples = recorder->kept_samples + header->losses[LOSS_SAMPLE_DROPPED] +
			  header->losses[LOSS_SAMPLE_SKIPPED];
	header->blocked_samples = recorder->kept_pauses + header->losses[LOSS_BLOCKED_SAMPLE_LOST];
	snprintf(header->profiling, sizeof(header->profiling), "%.255s",
		 recorder_problem(recorder) ?: "");
	while (!text_is_valid(problem, length))
		length--;
	*(char *)mempcpy(header->recording, problem, length) = '\0';
}

static struct step *make_step(struct recorder *recorder, struct span span,
			      struct step *(*make)(struct tree *tree,
						   const struct snapshot_header *header))
{
	struct snapshot_header header = *monitor_header(monitor_of(recorder));
	struct step *step;

	recorder_add_host_use(recorder, &header);
	recorder_add_status(recorder, &header);
	step = make(monitor_tree(monitor_of(recorder)), &header);
	step->header.started_ns = span.from_ns;
	step->header.time_ns = span.to_ns;
	return step;
}

/* 0 unless the open step has lasted too long. */
static uint64_t stalled_seconds(const struct recorder *recorder)
{
	uint64_t length_ns = collected_at(recorder) - recorder->step_began_at;

	return length_ns < STALL_NS ? 0 : (length_ns + SECOND / 2) / SECOND;
}

static void add_to_lately(struct recorder *recorder, const struct step *step)
{
	step_add_header(recorder->latest.counts, step);
	if (recorder->latest.counts->header.elapsed_ns < LATELY_NS)
		return;
	step_unref(recorder->earlier.counts);
	recorder->earlier = recorder->latest;
	recorder->latest = (struct lately){ step_new(NULL) };
}

struct lately recorder_lately(const struct recorder *recorder)
{
	const struct lately *parts[] = { &recorder->earlier, &recorder->latest };
	struct lately sum = { step_new(NULL) };

	for (size_t i = 0; i < LENGTH(parts); i++) {
		step_add_header(sum.counts, parts[i]->counts);
		sum.lost_samples += parts[i]->lost_samples;
		sum.kept_samples += parts[i]->kept_samples;
	}
	return sum;
}

/* The metrics need only their counts. */
static void take_marks(struct recorder *recorder)
{
	AUTO(mark_list_release) mark_list marks = monitor_take_marks(monitor_of(recorder));

	FOR_EACH(mark, marks) {
		struct mark counted = mark_copy(mark);

		mark_drop_details(&counted);
		marks_add(&recorder->services->unscraped_marks, &counted);
	}
	history_add_marks(recorder->history, monitor_mark_kinds(monitor_of(recorder)), &marks);
}

static void end_step(struct recorder *recorder)
{
	struct span span = run_clock_end_step(&recorder->clock, collected_at(recorder));
	uint64_t census_ns = history_census_ns(recorder->history);
	struct step *step;

	recorder->services->losses[LOSS_STALLED_SECONDS] += stalled_seconds(recorder);
	recorder->step_began_at = collected_at(recorder);
	take_marks(recorder);
	step = make_step(recorder, span, tree_take_step);
	add_to_lately(recorder, step);
	history_add_step(recorder->history, step);
	if (span.to_ns / census_ns != span.from_ns / census_ns)
		tree_list_all(monitor_tree(monitor_of(recorder)));
}

struct step *recorder_peek(struct recorder *recorder)
{
	monitor_collect(monitor_of(recorder));
	take_marks(recorder);
	/* A question that has waited for the end of a stall can come before the timer. */
	if (stalled_seconds(recorder))
		end_step(recorder);
	return make_step(recorder, run_clock_open_step(&recorder->clock, collected_at(recorder)),
			 tree_peek_step);
}

void recorder_follow_clock(struct recorder *recorder)
{
	const struct clocks now = clocks_read();

	if (!run_clock_was_set(&recorder->clock, &now))
		return;
	monitor_collect(monitor_of(recorder));
	end_step(recorder);
	run_clock_begin(&recorder->clock, &now, collected_at(recorder));
	history_begin_run(recorder->history, &recorder->clock.run);
	tree_list_all(monitor_tree(monitor_of(recorder)));
}

static void on_flushed(void *context)
{
	((struct recorder *)context)->flushed = true;
}

static void take_last_samples(struct recorder *recorder)
{
	struct mailbox *mailbox = recorder->services->mailbox;
	uint64_t deadline = now_ns() + LAST_SAMPLES_NS;

	intake_flush(recorder->intake, ORIGIN_BIT(ORIGIN_CPU), on_flushed, recorder);
	for (uint64_t now; !recorder->flushed && (now = now_ns()) < deadline;) {
		const struct timespec left = to_timespec(deadline - now);

		ppoll(&(struct pollfd){ mailbox_fd(mailbox), POLLIN }, 1, &left, NULL);
		mailbox_run(mailbox);
	}
}

/* The last step ends after the intake. */
static void keep_losses(struct recorder *recorder)
{
	uint64_t losses[LOSS_COUNT] = {};

	intake_add_losses(recorder->intake, losses);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		recorder->services->losses[loss] += losses[loss];
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->intake && recorder->options->history.store.directory)
		take_last_samples(recorder);
	if (recorder->intake)
		keep_losses(recorder);
	intake_free(TAKE(recorder->intake));
	error_set(&recorder->problem, "the daemon is stopping; try again");
}

void recorder_release(struct recorder *recorder)
{
	if (!recorder->history)
		return;
	*recorder->problem.text = '\0';
	monitor_collect_last(monitor_of(recorder));
	end_step(recorder);
	mark_list_release(&recorder->services->unscraped_marks);
	host_reader_free(TAKE(recorder->host_reader));
	step_unref(TAKE(recorder->earlier.counts));
	step_unref(TAKE(recorder->latest.counts));
	pthread_rwlock_wrlock(&recorder->closing);
	history_free(TAKE(recorder->history));
	pthread_rwlock_unlock(&recorder->closing);
}

struct past *recorder_past(struct recorder *recorder, const struct present *present)
{
	struct past *past;

	pthread_rwlock_rdlock(&recorder->closing);
	past = recorder->history ? history_past(recorder->history, present) : NULL;
	pthread_rwlock_unlock(&recorder->closing);
	return past;
}

/* The thread that logs the disk's other faults is the one that this fault holds. */
static void log_stuck_disk(struct recorder *recorder)
{
	bool stuck = history_disk_is_stuck(recorder->history);
	struct error problem;

	if (stuck == recorder->disk_was_stuck)
		return;
	recorder->disk_was_stuck = stuck;
	problem = history_problem(recorder->history);
	if (*problem.text)
		log_line("not recording: %s", problem.text);
	else
		log_line("recording again");
}

void recorder_tick(struct recorder *recorder)
{
	uint64_t cpu_starts = monitor_cpu_starts(monitor_of(recorder));

	recorder_follow_clock(recorder);
	take_marks(recorder);
	if (run_clock_step_is_over(&recorder->clock, collected_at(recorder)))
		end_step(recorder);
	if (recorder->intake && cpu_starts != recorder->cpu_starts)
		intake_follow_cpus(recorder->intake);
	recorder->cpu_starts = cpu_starts;
	log_stuck_disk(recorder);
}

const char *recorder_pause_problem(const struct recorder *recorder)
{
	return recorder->intake ? intake_pause_problem(recorder->intake) : NULL;
}

const char *recorder_growth_problem(const struct recorder *recorder)
{
	return recorder->intake ? intake_growth_problem(recorder->intake) : NULL;
}

const char *recorder_problem(const struct recorder *recorder)
{
	return recorder->intake ? intake_problem(recorder->intake) : recorder->problem.text;
}
