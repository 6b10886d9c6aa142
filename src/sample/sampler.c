#include "sample/sampler.h"

#include <errno.h>

#include "base/clock.h"
#include "sample/channel.h"
#include "sampler.skel.h"

/* Between these, a buffer has room for 60 ms of the largest samples. */
#define SMALLEST_RING (512 << 10)
#define LARGEST_RING (4 << 20)

struct sampler {
	struct feed *feed;
	const struct sampler_options *options;
	struct sampler_bpf *bpf;
	struct channel *channel;
	uint64_t dropped;
	int n_cpus;
	struct bpf_link *links[];
};

uint64_t sampler_period(const struct sampler_options *options)
{
	bool clock = !options->on_event || options->event.source == SOURCE_CLOCK;

	if (options->period)
		return options->period;
	return clock ? SECOND / options->hz : 0;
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
	attr.disabled = true;
	attr.freq = !sampler_period(options);
	attr.sample_period = sampler_period(options) ?: options->hz;
	fd = event_open(&attr, cpu, -1);
	if (fd < 0)
		return fd;
	sampler->links[cpu] = bpf_program__attach_perf_event(sampler->bpf->progs.on_sample, fd);
	if (!sampler->links[cpu])
		return -errno;
	take_fd(&fd);
	return 0;
}

static void detach(struct sampler *sampler)
{
	for (int cpu = 0; cpu < sampler->n_cpus; cpu++)
		bpf_link__destroy(TAKE(sampler->links[cpu]));
}

int sampler_reopen(struct sampler *sampler)
{
	int verdict = -ENODEV;

	detach(sampler);
	for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
		bool chosen =
			!sampler->options->chosen_cpus || CPU_ISSET(cpu, &sampler->options->cpus);
		int r = chosen ? attach(sampler, cpu) : -ENODEV;

		/* One type of core may lack the event. */
		if (r == 0 || (verdict && r != -ENODEV))
			verdict = r;
	}
	return verdict;
}

static int load(struct sampler *sampler, struct channel_options channel)
{
	const struct sampler_options *options = sampler->options;
	struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open();
	int r;

	if (!bpf)
		return -errno;
	FEED_PREPARE(bpf);
	channel.samples = bpf->maps.samples;
	channel.alarms = bpf->maps.alarms;
	channel.cpus = options->chosen_cpus ? &options->cpus : NULL;
	channel.ring_size = SMALLEST_RING;
	while (channel.ring_size < LARGEST_RING &&
	       (options->period ||
		channel.ring_size < options->hz * sizeof(struct raw_sample) / 16))
		channel.ring_size *= 2;
	r = sampler_bpf__load(bpf);
	return r < 0 ? r : feed_open_channel(sampler->feed, &channel, &sampler->channel);
}

int sampler_new(struct feed *feed, const struct sampler_options *options,
		void (*take)(void *context, const struct raw_sample *sample), void *context,
		struct sampler **result, struct error *error)
{
	int n_cpus = libbpf_num_possible_cpus(), r;
	struct sampler *sampler = xcalloc(1, sizeof(*sampler) + n_cpus * sizeof(void *));

	sampler->feed = feed;
	sampler->options = options;
	sampler->n_cpus = n_cpus;
	r = load(sampler, (struct channel_options){ .sample = take, .context = context });
	if (r < 0)
		loader_fail(error, -r, "sampling");
	else if ((r = sampler_reopen(sampler)) < 0)
		error_set(error,
			  "cannot sample on %s: %s; choose online CPUs, a lower rate, or an event "
			  "that can interrupt here (no tracepoint can)",
			  options->on_event ? options->event.name : "cpu-clock", strerror(-r));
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

uint64_t sampler_take_dropped(struct sampler *sampler)
{
	uint64_t before = sampler->dropped;

	sampler->dropped = sampler->bpf->bss->dropped;
	return sampler->dropped - before;
}
