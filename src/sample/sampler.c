#include "sample/sampler.h"

#include <errno.h>

#include "base/clock.h"
#include "base/random.h"
#include "cgprofd/losses.h"
#include "host/cpus.h"
#include "host/deadlock.h"
#include "sample/channel.h"
#include "sample/missed.h"

#include "cgprofd/growth.h"
#include "sampler.skel.h"

/* At low rates. At higher ones, a buffer grows to have room for 60 ms of the largest samples. */
#define ALL_RINGS (64 << 20)
#define USUAL_RING (512 << 10)
#define LARGEST_RING (4 << 20)
#define HARDWARE_SKID 10000

struct sampler {
	struct feed *feed;
	const struct sampler_options *options;
	const cpu_set_t *cpus;
	cpu_set_t failed;
	bool proven[MAX_CORE_PMUS]; /* by encoding: some CPU of that type has been sampled */
	struct sampler_bpf *bpf;
	struct channel *channel;
	struct missed_reader missed, growth_missed;
	struct error growth_problem;
	int n_cpus;
	struct bpf_link *links[];
};

static bool is_on_clock(const struct sampler_options *options)
{
	return !options->on_event || options->event.source == SOURCE_CLOCK;
}

uint64_t sampler_period(const struct sampler_options *options)
{
	if (options->period)
		return options->period;
	return is_on_clock(options) ? SECOND / options->hz : 0;
}

int sampler_choose_cpus(const struct sampler_options *options, const cpu_set_t *usable,
			struct sampled_cpus *cpus, struct error *error)
{
	int r = cpus_possible(&cpus->traced, error);

	if (r < 0)
		return r;
	if (usable)
		CPU_AND(&cpus->traced, &cpus->traced, usable);
	cpus_isolated(&cpus->spared);
	CPU_AND(&cpus->spared, &cpus->spared, &cpus->traced);
	if (options->chosen_cpus)
		cpus_subtract(&cpus->spared, &options->cpus);
	cpus_subtract(&cpus->traced, &cpus->spared);
	cpus->sampled = options->chosen_cpus ? options->cpus : cpus->traced;
	if (!CPU_COUNT(&cpus->sampled))
		return fail(error, ENODEV,
			    "every chosen CPU is isolated or nohz_full; name those to sample in "
			    "--sample-cpus");
	return 0;
}

static int attach(struct sampler *sampler, int cpu)
{
	const struct sampler_options *options = sampler->options;
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK };
	const struct encoding *encoding =
		options->on_event ? event_encoding(NULL, &options->event, cpu) : NULL;
	AUTO_CLOSE int fd = -1;

	if (options->on_event && !encoding)
		return -ENODEV;
	if (encoding)
		attr = encoding->attr;
	/* BPF cannot walk the kernel's stack from a precise event's registers, so perf has to. */
	if (attr.precise_ip)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.disabled = true;
	attr.freq = !sampler_period(options);
	attr.sample_period = sampler_period(options) ?: options->hz;
	fd = event_open(&attr, cpu, -1);
	if (fd < 0)
		return fd;
	sampler->bpf->bss->due[cpu] = 0;
	sampler->links[cpu] = bpf_program__attach_perf_event(sampler->bpf->progs.on_sample, fd);
	if (!sampler->links[cpu])
		return -errno;
	take_fd(&fd);
	if (encoding)
		sampler->proven[encoding - options->event.encodings] = true;
	return 0;
}

static void detach(struct sampler *sampler)
{
	for (int cpu = 0; cpu < sampler->n_cpus; cpu++)
		bpf_link__destroy(TAKE(sampler->links[cpu]));
}

/* Whether the CPU's type of core cannot sample on the event, although another type may. */
static bool core_lacks_event(const struct sampler *sampler, int cpu, int r)
{
	const struct event *event = &sampler->options->event;
	const struct encoding *encoding;

	if (!sampler->options->on_event || (r != -ENOENT && r != -EOPNOTSUPP && r != -EINVAL))
		return false;
	encoding = event_encoding(NULL, event, cpu);
	return !encoding || (*encoding->pmu && !sampler->proven[encoding - event->encodings]);
}

/* Returns 0 if that has worked on any of `cpus`, or else the most telling failure. */
static int attach_to(struct sampler *sampler, cpu_set_t cpus)
{
	AUTO_FREE int *results = xcalloc(sampler->n_cpus, sizeof(*results));
	int verdict = -ENODEV;

	for (int cpu = 0; cpu < sampler->n_cpus; cpu++)
		results[cpu] = CPU_ISSET(cpu, &cpus) ? attach(sampler, cpu) : -ENODEV;
	CPU_ZERO(&sampler->failed);
	for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
		int r = results[cpu];

		if (r == -ENODEV)
			continue;
		if (r < 0 && !core_lacks_event(sampler, cpu, r))
			CPU_SET(cpu, &sampler->failed);
		if (verdict < 0)
			verdict = r;
	}
	return verdict;
}

void sampler_reopen(struct sampler *sampler)
{
	detach(sampler);
	attach_to(sampler, *sampler->cpus);
}

void sampler_retry(struct sampler *sampler)
{
	if (CPU_COUNT(&sampler->failed))
		attach_to(sampler, sampler->failed);
}

const char *sampler_problem(const struct sampler *sampler)
{
	if (CPU_COUNT(&sampler->failed))
		return "some CPUs cannot be sampled; see whether another tool holds the event, and "
		       "raise the limit on open files";
	for (int cpu = 0; cpu < sampler->n_cpus; cpu++)
		if (sampler->links[cpu])
			return NULL;
	return "no CPU is being sampled; check that those of --sample-cpus are online";
}

void sampler_begin_growth(struct sampler *sampler)
{
	sampler->bpf->bss->growth_cpus = loader_mask(sampler->cpus);
}

const char *sampler_growth_problem(const struct sampler *sampler)
{
	return *sampler->growth_problem.text ? sampler->growth_problem.text : NULL;
}

static void prepare_growth(struct sampler *sampler)
{
	struct sampler_bpf *bpf = sampler->bpf;

	bpf_map__set_max_entries(bpf->maps.scratches, 2 * sampler->n_cpus);
	bpf->rodata->first_growth_scratch = sampler->n_cpus;
	bpf->rodata->page_shift = __builtin_ctz(getpagesize());
	bpf->rodata->growth_seed = random_number();
	bpf->bss->growth_rates = growth_rates_make(sampler->options->hz, CPU_COUNT(sampler->cpus));
}

static int load(struct sampler *sampler, bool growth)
{
	struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open();
	int r;

	if (!bpf)
		return -errno;
	FEED_PREPARE(bpf);
	FEED_SET_WATCHED(bpf, sampler->feed);
	bpf->rodata->on_clock = is_on_clock(sampler->options);
	if (sampler->options->on_event && sampler->options->event.hardware)
		bpf->rodata->skid = HARDWARE_SKID;
	bpf_program__set_autoload(bpf->progs.on_migration, feed_watched(sampler->feed));
	bpf_program__set_autoload(bpf->progs.on_page_alloc, growth);
	if (growth)
		prepare_growth(sampler);
	r = sampler_bpf__load(bpf);
	return r < 0 ? r : sampler_bpf__attach(bpf);
}

/* A kernel that cannot sample growth loses only that. */
static int load_what_works(struct sampler *sampler)
{
	int r = load(sampler, sampler->options->growth);

	if (r == 0 || !sampler->options->growth)
		return r;
	loader_fail(&sampler->growth_problem, -r, "memory profiles");
	sampler_bpf__destroy(TAKE(sampler->bpf));
	return load(sampler, false);
}

static int open_channel(struct sampler *sampler, struct channel_options channel)
{
	const struct sampler_options *options = sampler->options;

	channel.samples = sampler->bpf->maps.samples;
	channel.alarms = sampler->bpf->maps.alarms;
	channel.cpus = sampler->cpus;
	channel.ring_size = feed_ring_size(ALL_RINGS, USUAL_RING);
	while (channel.ring_size < LARGEST_RING &&
	       (options->period ||
		channel.ring_size < options->hz * sizeof(struct raw_sample) / 16))
		channel.ring_size *= 2;
	return feed_open_channel(sampler->feed, &channel, &sampler->channel);
}

static int start(struct sampler *sampler, struct channel_options channel, struct error *error)
{
	const struct sampler_options *options = sampler->options;
	int r = options->forced ? 0 : host_check_deadlock(error);

	if (r < 0)
		return r;
	r = load_what_works(sampler);
	if (r < 0)
		return loader_fail(error, -r, "sampling");
	r = open_channel(sampler, channel);
	if (r < 0)
		return feed_fail(error, -r);
	r = attach_to(sampler, *sampler->cpus);
	if (r < 0)
		return fail(
			error, -r,
			"cannot sample on %s: %s; choose online CPUs, a lower rate, or an event "
			"that can interrupt here (no tracepoint can)",
			options->on_event ? options->event.name : "cpu-clock", strerror(-r));
	return 0;
}

int sampler_new(struct feed *feed, const struct sampler_options *options, const cpu_set_t *cpus,
		void (*take)(void *context, const struct raw_sample *sample), void *context,
		struct sampler **result, struct error *error)
{
	int n_cpus = libbpf_num_possible_cpus(), r;
	struct sampler *sampler = xcalloc(1, sizeof(*sampler) + n_cpus * sizeof(void *));

	sampler->feed = feed;
	sampler->options = options;
	sampler->cpus = cpus;
	sampler->n_cpus = n_cpus;
	sampler->missed.read_at = sampler->growth_missed.read_at = now_ns();
	sampler->growth_missed.origin = ORIGIN_GROWTH;
	r = start(sampler, (struct channel_options){ .sample = take, .context = context }, error);
	if (r < 0)
		sampler_free(sampler);
	else
		*result = sampler;
	return r;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	detach(sampler);
	feed_close_channel(sampler->feed, sampler->channel);
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
}

int sampler_recipes(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.recipes);
}

/* After a failure the next sample lacks it too, is counted, and brings it again. */
void sampler_set_recipe(struct sampler *sampler, const struct recipe_key *key,
			const struct recipe *recipe)
{
	bpf_map_update_elem(sampler_recipes(sampler), key, recipe, BPF_ANY);
}

void sampler_take_lost(struct sampler *sampler, struct samples *samples)
{
	missed_read(&sampler->missed, sampler->bpf->bss->missed, now_ns(), samples);
	missed_read(&sampler->growth_missed, sampler->bpf->bss->growth_missed, now_ns(), samples);
}

void sampler_add_losses(const struct sampler *sampler, uint64_t losses[])
{
	losses[LOSS_SAMPLE_DROPPED] +=
		__atomic_load_n(&sampler->bpf->bss->dropped, __ATOMIC_RELAXED);
	losses[LOSS_SAMPLE_SKIPPED] +=
		__atomic_load_n(&sampler->bpf->bss->skipped, __ATOMIC_RELAXED);
	losses[LOSS_MEMORY_SAMPLE_LOST] +=
		__atomic_load_n(&sampler->bpf->bss->growth_lost, __ATOMIC_RELAXED);
}
