#include "sample/intake.h"

#include <errno.h>

#include "base/workers.h"
#include "cgprofd/losses.h"
#include "host/host.h"
#include "sample/pause_sampler.h"
#include "symbolize/images.h"

#define RETRY_NS (2 * SECOND)
#define DELIVERY_NS (900 * MILLISECOND)

enum {
	FD_INBOX,
	FD_FEED,
	FD_SYMBOLIZER,
	FD_RUNS = FD_SYMBOLIZER + N_HELPERS,
	N_FDS = FD_RUNS + MAX_OFF_CPU_RUNS,
};

/* What the owner has asked for: a flush, or an off-CPU trace. */
struct order {
	struct intake *intake;
	uint64_t time_ns;
	struct off_cpu_order *off_cpu;
	struct off_cpu_run *run;
	callback *done;
	void *context;
	bool wants_pauses;
	struct order *prev, *next;
};

struct delivery {
	struct intake_options options;
	struct samples *samples;
};

struct intake {
	struct intake_options options;
	struct feed *feed;
	struct sampler *sampler;
	struct pause_sampler *pauses; /* may be NULL */
	struct error pause_problem;
	struct symbolizer *symbolizer;
	struct samples *batch;
	struct order *orders; /* whose samples are not all out of the buffers yet */
	uint64_t read_until, read_at, round_at, deliver_at, retry_at;
	bool backlog; /* the last round left records in the buffers */
	bool urgent;  /* the last round was for a new process, new code or a filling buffer */
	bool reopen, stopping;

	/* Shared with the owner. */
	struct workers *thread;
	struct mailbox *inbox;
	_Atomic uint64_t alive_at;
	const char *_Atomic problem;
};

static void on_symbolized(void *context, const struct sample *sample)
{
	struct sample *copy = PUSH(((struct intake *)context)->batch->all, *sample);

	/* Finer times would only take up room. */
	copy->time_ns -= copy->time_ns % MILLISECOND;
}

static void on_sample(void *context, const struct raw_sample *sample)
{
	enum origin origin = sample->kind == SAMPLE_ON_CPU ? ORIGIN_CPU : ORIGIN_GROWTH;
	struct intake *intake = context;

	symbolizer_submit(intake->symbolizer, sample,
			  (struct sample_sink){ &intake->batch, on_symbolized, intake, origin });
}

static void on_process(void *context, const struct process_event *event)
{
	struct intake *intake = context;

	intake->options.losses[LOSS_MAPPING_RECORD_DROPPED] += event->lost;
	symbolizer_process_event(intake->symbolizer, event);
}

static void on_recipe(void *context, const struct recipe_key *key, const struct recipe *recipe)
{
	sampler_set_recipe(((struct intake *)context)->sampler, key, recipe);
}

static bool has_room(void *context)
{
	return symbolizer_memory(((struct intake *)context)->symbolizer) < SYMBOLIZER_MEMORY;
}

static void on_delivery(void *context)
{
	AUTO_FREE struct delivery *delivery = context;

	delivery->options.deliver(delivery->options.context, delivery->samples);
}

/* Unless somebody wants `all`, a pause that goes on is delivered in whole seconds. */
static void deliver(struct intake *intake, bool all)
{
	struct delivery delivery = { intake->options, intake->batch };

	if (intake->pauses)
		intake->options.losses[LOSS_BLOCKED_SAMPLE_LOST] +=
			pause_sampler_collect(intake->pauses, intake->batch, all);
	intake->deliver_at = now_ns() + DELIVERY_NS;
	if (samples_empty(intake->batch))
		return;
	intake->batch = samples_new();
	mailbox_post(intake->options.owner, on_delivery, xmemdup(&delivery, sizeof(delivery)));
}

static void on_flushed(void *context)
{
	AUTO_FREE struct order *order = context;

	off_cpu_run_free(order->run);
	deliver(order->intake, order->wants_pauses);
	mailbox_post(order->intake->options.owner, order->done, order->context);
}

static bool can_flush(const struct intake *intake, const struct order *order)
{
	return intake->stopping ||
	       (intake->read_until >= order->time_ns &&
		!(order->wants_pauses && pause_sampler_is_busy(intake->pauses, order->time_ns)));
}

static void advance_orders(struct intake *intake)
{
	struct order *order, *next;

	DL_FOREACH_SAFE(intake->orders, order, next) {
		if (order->run && intake->stopping)
			order->off_cpu->cancelled = true;
		if (order->run ? !off_cpu_run_advance(order->run, intake->read_until)
			       : !can_flush(intake, order))
			continue;
		DL_DELETE(intake->orders, order);
		symbolizer_flush(intake->symbolizer, on_flushed, order);
	}
}

static void reopen(struct intake *intake)
{
	if (feed_reopen(intake->feed) < 0)
		return;
	sampler_reopen(intake->sampler);
	intake->reopen = false;
}

static void sweep_pauses(struct intake *intake)
{
	uint64_t wanted_ns = 0, sweep_at;

	for (const struct order *order = intake->orders; order; order = order->next)
		if (order->wants_pauses)
			wanted_ns = order->time_ns;
	sweep_at = pause_sampler_sweep(intake->pauses, intake->read_until, wanted_ns);
	intake->round_at = MIN(intake->round_at, sweep_at);
}

static void read_feed(struct intake *intake)
{
	uint64_t now = now_ns();

	intake->read_until = feed_read(intake->feed);
	intake->backlog = intake->read_until < now;
	intake->read_at = now;
	intake->round_at = now + LONGEST_ROUND_NS;
	sampler_take_lost(intake->sampler, intake->batch);
	if (intake->pauses && !intake->backlog)
		sweep_pauses(intake);
	if (intake->reopen && !intake->backlog)
		reopen(intake);
	if (now >= intake->retry_at) {
		intake->retry_at = now + RETRY_NS;
		sampler_retry(intake->sampler);
	}
}

static const char *find_problem(const struct intake *intake)
{
	if (intake->reopen && !intake->backlog)
		return "the sample buffers cannot be opened again; raise the limit on open files";
	return sampler_problem(intake->sampler) ?: symbolizer_problem(intake->symbolizer);
}

static void wait_for_work(struct intake *intake, struct pollfd fds[N_FDS])
{
	struct timespec timeout;
	int count = FD_RUNS;
	uint64_t now;

	fds[FD_INBOX] = (struct pollfd){ mailbox_fd(intake->inbox), POLLIN };
	fds[FD_FEED] = (struct pollfd){ feed_fd(intake->feed), POLLIN };
	symbolizer_poll(intake->symbolizer, intake->urgent || intake->orders, fds + FD_SYMBOLIZER);
	for (const struct order *order = intake->orders; order; order = order->next) {
		uint64_t ignored = 0, *until = intake->backlog ? &ignored : &intake->round_at;

		if (order->run && count < N_FDS)
			fds[count++] = off_cpu_run_poll(order->run, until);
	}
	if (intake->backlog && has_room(intake))
		intake->round_at = 0;
	intake->round_at =
		MIN(intake->round_at,
		    intake->read_at + symbolizer_round_ns(intake->symbolizer, intake->read_at));
	now = now_ns();
	timeout = to_timespec(intake->round_at - MIN(now, intake->round_at));
	ppoll(fds, count, &timeout, NULL);
}

/* The stack that has just come may be the last one that a flush was waiting for. */
static void run_pauses(struct intake *intake)
{
	pause_sampler_run(intake->pauses);
	if (!intake->orders)
		return;
	advance_orders(intake);
	symbolizer_run(intake->symbolizer);
	pause_sampler_run(intake->pauses);
}

/* The helpers' replies alone are no reason to read the feed: samples are cheaper in batches. */
static void run_thread(void *context)
{
	struct intake *intake = context;
	struct pollfd fds[N_FDS] = {};

	sampler_begin_growth(intake->sampler);
	while (!intake->stopping) {
		wait_for_work(intake, fds);
		if (fds[FD_INBOX].revents)
			mailbox_run(intake->inbox);
		if (fds[FD_INBOX].revents || fds[FD_FEED].revents || now_ns() >= intake->round_at) {
			intake->urgent = fds[FD_FEED].revents;
			read_feed(intake);
		}
		advance_orders(intake);
		symbolizer_run(intake->symbolizer);
		if (intake->pauses)
			run_pauses(intake);
		if (now_ns() >= intake->deliver_at)
			deliver(intake, false);
		intake->problem = find_problem(intake);
		intake->alive_at = now_ns();
	}
}

static void start_pauses(struct intake *intake)
{
	const struct pause_sampler_options options = { intake->options.pause_hooks,
						       intake->options.sampler->hz,
						       sampler_recipes(intake->sampler),
						       intake->feed, intake->symbolizer };

	pause_sampler_new(&options, &intake->pauses, &intake->pause_problem);
}

static int start(struct intake *intake, struct error *error)
{
	const struct symbolizer_options symbolizing = { intake->options.losses,
							&intake->batch,
							IMAGE_BUDGET,
							on_recipe,
							intake,
							.no_process_memory =
								intake->options.no_process_memory };
	const struct feed_handlers handlers = { on_process, has_room, intake,
						intake->options.watched,
						&intake->options.cpus->traced };
	int r = host_check_profiling(error);

	if (r < 0)
		return r;
	r = symbolizer_new(&symbolizing, &intake->symbolizer, error);
	if (r < 0)
		return r;
	if (intake->options.watched)
		symbolizer_process_event(intake->symbolizer,
					 &(struct process_event){ PROCESS_EVENTS_PARTIAL });
	r = feed_new(&handlers, &intake->feed);
	if (r < 0 || !intake->inbox)
		return feed_fail(error, r < 0 ? -r : EMFILE);
	r = sampler_new(intake->feed, intake->options.sampler, &intake->options.cpus->sampled,
			on_sample, intake, &intake->sampler, error);
	if (r < 0)
		return r;
	if (intake->options.pause_hooks)
		start_pauses(intake);
	intake->problem = sampler_problem(intake->sampler);
	intake->alive_at = now_ns();
	r = workers_new("cgprofd-intake", 1, NULL, &intake->thread, error);
	if (r == 0)
		workers_submit(intake->thread, run_thread, NULL, intake);
	return r;
}

int intake_new(const struct intake_options *options, struct intake **result, struct error *error)
{
	struct intake *intake = NEW(struct intake);
	int r;

	intake->options = *options;
	intake->batch = samples_new();
	intake->inbox = mailbox_new();
	r = start(intake, error);
	if (r < 0)
		intake_free(intake);
	else
		*result = intake;
	return r;
}

static void on_stop(void *context)
{
	((struct intake *)context)->stopping = true;
}

void intake_free(struct intake *intake)
{
	if (!intake)
		return;
	if (intake->thread)
		mailbox_post(intake->inbox, on_stop, intake);
	workers_free(intake->thread);
	symbolizer_free(intake->symbolizer);
	deliver(intake, true);
	pause_sampler_free(intake->pauses);
	sampler_free(intake->sampler);
	feed_free(intake->feed);
	samples_unref(intake->batch);
	mailbox_free(intake->inbox);
	free(intake);
}

static void on_order(void *context)
{
	struct order *order = context;
	struct intake *intake = order->intake;

	if (order->off_cpu)
		order->run = off_cpu_run_start(order->off_cpu, intake->feed, intake->symbolizer);
	DL_APPEND(intake->orders, order);
}

void intake_trace(struct intake *intake, struct off_cpu_order *off_cpu, callback *done,
		  void *context)
{
	struct order order = { intake, now_ns(), off_cpu, .done = done, .context = context };

	mailbox_post(intake->inbox, on_order, xmemdup(&order, sizeof(order)));
}

void intake_flush(struct intake *intake, unsigned origins, callback *done, void *context)
{
	struct order order = { intake, now_ns(), .done = done, .context = context,
			       .wants_pauses = intake->pauses && origins & NOT_RUNNING_ORIGINS };

	mailbox_post(intake->inbox, on_order, xmemdup(&order, sizeof(order)));
}

static void on_new_cpu(void *context)
{
	((struct intake *)context)->reopen = true;
}

void intake_follow_cpus(struct intake *intake)
{
	mailbox_post(intake->inbox, on_new_cpu, intake);
}

uint64_t intake_stalled_ns(const struct intake *intake)
{
	uint64_t alive_at = intake->alive_at;

	return now_ns() - alive_at;
}

void intake_add_losses(const struct intake *intake, uint64_t losses[])
{
	sampler_add_losses(intake->sampler, losses);
}

const char *intake_problem(const struct intake *intake)
{
	return intake->problem;
}

const char *intake_pause_problem(const struct intake *intake)
{
	return *intake->pause_problem.text ? intake->pause_problem.text : NULL;
}

const char *intake_growth_problem(const struct intake *intake)
{
	return sampler_growth_problem(intake->sampler);
}

int intake_recipes(const struct intake *intake)
{
	return sampler_recipes(intake->sampler);
}

void intake_helpers(const struct intake *intake, struct helper_process helpers[N_HELPERS])
{
	symbolizer_helpers(intake->symbolizer, helpers);
}
