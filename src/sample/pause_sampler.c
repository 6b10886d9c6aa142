#include "sample/pause_sampler.h"

#include <errno.h>

#include "sample/channel.h"
#include "sample/pause_budgets.h"
#include "sample/pause_choice.h"
#include "sample/pauses.h"

#include "pauses.skel.h"

#define MOST_HZ 1000
#define ALL_RINGS (32 << 20)
#define LARGEST_RING (512 << 10)
/* The gaps between sweeps vary by this much, so that no rhythm of a tenant's keeps in step. */
#define JITTER_NS (100 * MILLISECOND)
/* After a sweep, another waits for this many times the CPU time that it took. */
#define SWEEP_REST 100
#define LONGEST_REST_NS (8 * SECOND)
#define FETCH_PATIENCE_NS SECOND
#define LEAST_FOLLOWED 32

/* The opener runs an iterator for one thread, since copying another task's memory can hang. A
 * cgroup has one such job at a time. */
struct fetch {
	struct pause_sampler *sampler;
	struct pause *pause; /* NULL while it is free */
	struct open_pause open;
};

struct pause_sampler {
	struct pause_sampler_options options;
	struct pauses_bpf *bpf;
	struct channel *channel;
	struct mapped_array boards, scratches;
	struct pause_board *board;
	struct pause_budgets budgets;
	struct pauses *pauses;
	struct fetch fetches[FETCHES];
	uint64_t swept_at, sweep_at, rested_at;
	uint32_t lost[PAUSE_IDLE];
};

static void on_stack(void *context, const struct sample *sample)
{
	pauses_take_stack(context, sample);
}

static void unwind(void *context, struct pause *pause, const struct raw_sample *sample,
		   struct samples **into)
{
	symbolizer_submit(((struct pause_sampler *)context)->options.symbolizer, sample,
			  (struct sample_sink){ into, on_stack, pause });
}

static bool is_slow(void *context, uint64_t cgroup)
{
	const struct pause_sampler *sampler = context;

	return slow_servers_has(sampler->options.hooks->slow_servers, cgroup, sampler->swept_at);
}

static void on_drawn(void *context, const struct raw_sample *sample)
{
	pauses_take_drawn(((struct pause_sampler *)context)->pauses, sample);
}

static void offer(void *context, const struct open_pause *open)
{
	pauses_offer(context, open);
}

static void offer_sleepers(struct pause_sampler *sampler)
{
	for (size_t i = 0; i < LENGTH(sampler->board->sleepers); i++) {
		struct open_pause sleeper = sampler->board->sleepers[i];

		if (sleeper.since_ns)
			pauses_offer(sampler->pauses, &sleeper);
	}
}

static void sweep(struct pause_sampler *sampler, uint64_t now)
{
	const struct pause_hooks *hooks = sampler->options.hooks;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pauses_begin_sweep(sampler->pauses, now);
	/* Neither the number nor the reasons of those that were missed are known. */
	if (hooks->list(hooks->accounting, SWEPT_AGE_NS, offer, sampler->pauses) < 0)
		for (uint32_t reason = 0; reason <= REASON_OTHER; reason++)
			pauses_count_lost(sampler->pauses, reason, 1);
	offer_sleepers(sampler);
	pauses_end_sweep(sampler->pauses);
	pause_budgets_drain(&sampler->budgets, sampler->board, now - sampler->swept_at);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	sampler->swept_at = now;
	sampler->rested_at = now + MIN(SWEEP_REST * cpu_ns, LONGEST_REST_NS);
	sampler->sweep_at =
		MAX(now + SWEEP_PERIOD_NS - scramble(now) % JITTER_NS, sampler->rested_at);
}

/* A round that comes a little early saves one that would be only for the sweep. */
uint64_t pause_sampler_sweep(struct pause_sampler *sampler, uint64_t read_until, uint64_t wanted_ns)
{
	if (read_until >= sampler->rested_at &&
	    (read_until + JITTER_NS >= sampler->sweep_at || wanted_ns > sampler->swept_at))
		sweep(sampler, read_until);
	return sampler->sweep_at;
}

static struct pause_fetch *request_of(const struct fetch *fetch)
{
	return &fetch->sampler->bpf->bss->fetches[fetch - fetch->sampler->fetches];
}

static void on_fetched(void *context, const struct opener_reply *reply, int fd)
{
	struct fetch *fetch = context;
	struct pause_sampler *sampler = fetch->sampler;
	struct pause_fetch *request = request_of(fetch);
	struct raw_sample *sample = mapped_array_at(
		&sampler->scratches, sampler->bpf->rodata->n_cpus + (fetch - sampler->fetches));

	request->tid = 0;
	if (reply->result < 0 || request->refused) {
		pauses_fail_fetch(TAKE(fetch->pause));
		return;
	}
	pauses_take_fetched(TAKE(fetch->pause), request->done ? sample : NULL, fetch->open.ticket);
	explicit_bzero(sample, SAMPLE_SIZE(sample));
}

static void take_ticket(void *context, const struct open_pause *open)
{
	struct open_pause *wanted = context;

	if (open->since_ns == wanted->since_ns)
		wanted->ticket = open->ticket;
}

static int give_ticket(struct pause_sampler *sampler, struct open_pause *open)
{
	const struct pause_hooks *hooks = sampler->options.hooks;
	int r;

	sampler->board->followed_tid = open->tid;
	r = hooks->list_one(hooks->accounting, open->tid, take_ticket, open);
	sampler->board->followed_tid = 0;
	return r;
}

static bool submit(struct fetch *fetch)
{
	struct pause_sampler *sampler = fetch->sampler;
	struct opener_request request = { .task = OPENER_RUN_ITERATOR };
	int iterator = task_iterator_open(sampler->bpf->progs.fetch_stack, fetch->open.tid);

	snprintf(request.name, sizeof(request.name), "the stack of thread %u", fetch->open.tid);
	*request_of(fetch) = (struct pause_fetch){ fetch->open.tid };
	return iterator >= 0 && opener_submit(symbolizer_opener(sampler->options.symbolizer),
					      (struct job_place){ fetch->open.cgroup }, &request,
					      iterator, on_fetched, fetch);
}

static void start_fetch(struct fetch *fetch)
{
	int r = fetch->open.ticket ? 0 : give_ticket(fetch->sampler, &fetch->open);

	if (r == 0 && !fetch->open.ticket)
		pauses_take_fetched(TAKE(fetch->pause), NULL, 0);
	else if (r < 0 || !submit(fetch))
		on_fetched(fetch, &(struct opener_reply){ .result = -EIO }, -1);
}

/* An iterator that hangs may outlive its opener, and go on writing. */
void pause_sampler_run(struct pause_sampler *sampler)
{
	uint64_t cgroups[FETCHES];
	size_t n_cgroups = 0;

	for (size_t i = 0; i < FETCHES; i++)
		if (sampler->fetches[i].pause)
			cgroups[n_cgroups++] = sampler->fetches[i].open.cgroup;
	for (struct fetch *fetch = sampler->fetches; fetch < sampler->fetches + FETCHES; fetch++) {
		if (fetch->pause || request_of(fetch)->busy)
			continue;
		while (!fetch->pause) {
			fetch->pause = pauses_next_fetch(sampler->pauses, cgroups, n_cgroups,
							 &fetch->open);
			if (!fetch->pause)
				return;
			start_fetch(fetch);
		}
		cgroups[n_cgroups++] = fetch->open.cgroup;
	}
}

bool pause_sampler_is_busy(const struct pause_sampler *sampler, uint64_t asked_ns)
{
	return now_ns() < asked_ns + FETCH_PATIENCE_NS && pauses_await_stacks(sampler->pauses);
}

uint64_t pause_sampler_collect(struct pause_sampler *sampler, struct samples *into, bool all)
{
	for (uint32_t reason = 0; reason < PAUSE_IDLE; reason++) {
		uint32_t lost = __atomic_load_n(&sampler->board->lost[reason], __ATOMIC_RELAXED);

		pauses_count_lost(sampler->pauses, reason, lost - sampler->lost[reason]);
		sampler->lost[reason] = lost;
	}
	return pauses_collect(sampler->pauses, into, clock_ns(CLOCK_REALTIME) - now_ns(), all);
}

static struct pauses_bpf *open_object(void)
{
	struct pauses_bpf *bpf = pauses_bpf__open();

	if (!bpf)
		return NULL;
	FEED_PREPARE(bpf);
	bpf->rodata->n_cpus = libbpf_num_possible_cpus();
	bpf_map__set_max_entries(bpf->maps.scratches, bpf->rodata->n_cpus + FETCHES);
	bpf_map__set_map_flags(bpf->maps.scratches, BPF_F_MMAPABLE);
	bpf_program__set_autoattach(bpf->progs.on_drawn_pause, false);
	bpf_program__set_autoattach(bpf->progs.fetch_stack, false);
	return bpf;
}

int pause_sampler_try(struct error *error)
{
	struct pauses_bpf *bpf = open_object();
	int r = bpf ? pauses_bpf__load(bpf) : -errno;

	pauses_bpf__destroy(bpf);
	return r < 0 ? loader_fail(error, -r, "blocked stacks") : 0;
}

static int load(struct pause_sampler *sampler)
{
	const struct pause_hooks *hooks = sampler->options.hooks;
	struct pauses_bpf *bpf = sampler->bpf = open_object();
	int r;

	if (!bpf)
		return -errno;
	FEED_SET_WATCHED(bpf, sampler->options.feed);
	bpf_program__set_autoload(bpf->progs.on_migration, feed_watched(sampler->options.feed));
	r = bpf_map__reuse_fd(bpf->maps.recipes, sampler->options.recipes);
	if (r == 0)
		r = bpf_map__reuse_fd(bpf->maps.pause_boards, bpf_map__fd(hooks->boards));
	if (r == 0)
		r = pauses_bpf__load(bpf);
	if (r == 0)
		r = pauses_bpf__attach(bpf);
	if (r == 0)
		r = mapped_array_open(&sampler->boards, hooks->boards);
	if (r == 0)
		r = mapped_array_open(&sampler->scratches, bpf->maps.scratches);
	if (r < 0)
		return r;
	sampler->board = mapped_array_at(&sampler->boards, 0);
	return bpf_map_update_elem(bpf_map__fd(hooks->stack_takers), &(__u32){ 0 },
				   &(int){ bpf_program__fd(bpf->progs.on_drawn_pause) }, BPF_ANY);
}

static void begin(struct pause_sampler *sampler)
{
	const cpu_set_t *traced = feed_traced(sampler->options.feed);
	uint32_t hz = MIN(sampler->options.hz, MOST_HZ);
	struct pauses_options options = { sampler->board, now_ns(), .unwind = unwind,
					  .context = sampler, .is_slow = is_slow };

	sampler->budgets = pause_budgets_make(sampler->board, hz, CPU_COUNT(traced));
	for (int class = 0; class < PAUSE_CLASSES; class ++)
		options.fetch_rates[class] = sampler->budgets.host[class] / 2;
	options.usual_followed = MAX((size_t)sampler->budgets.host[CLASS_BLOCK], LEAST_FOLLOWED);
	options.seed = scramble(options.began_ns);
	sampler->pauses = pauses_new(&options);
	sampler->swept_at = options.began_ns;
	sampler->sweep_at = options.began_ns + SWEEP_PERIOD_NS;
	sampler->board->traced = loader_mask(traced);
	__atomic_store_n(&sampler->board->hz, hz, __ATOMIC_RELEASE);
}

static int start(struct pause_sampler *sampler, struct error *error)
{
	struct feed *feed = sampler->options.feed;
	int r = load(sampler);

	if (r < 0)
		return loader_fail(error, -r, "blocked stacks");
	r = feed_open_channel(feed,
			      &(struct channel_options){ sampler->bpf->maps.samples,
							 sampler->bpf->maps.alarms,
							 feed_ring_size(ALL_RINGS, LARGEST_RING),
							 feed_traced(feed), on_drawn, sampler },
			      &sampler->channel);
	if (r < 0)
		return feed_fail(error, -r);
	begin(sampler);
	return 0;
}

int pause_sampler_new(const struct pause_sampler_options *options, struct pause_sampler **result,
		      struct error *error)
{
	struct pause_sampler *sampler = NEW(struct pause_sampler);
	int r;

	sampler->options = *options;
	for (size_t i = 0; i < FETCHES; i++)
		sampler->fetches[i].sampler = sampler;
	r = start(sampler, error);
	if (r < 0)
		pause_sampler_free(sampler);
	else
		*result = sampler;
	return r;
}

void pause_sampler_free(struct pause_sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->board)
		sampler->board->hz = 0;
	feed_close_channel(sampler->options.feed, sampler->channel);
	pauses_free(sampler->pauses);
	mapped_array_close(&sampler->scratches);
	mapped_array_close(&sampler->boards);
	pauses_bpf__destroy(sampler->bpf);
	free(sampler);
}
