#include <errno.h>

#include "base/file.h"
#include "off_cpu.skel.h"
#include "sample/channel.h"
#include "sample/sampler.h"

#define RING_SIZE (2 << 20)

struct off_cpu {
	struct feed *feed;
	struct off_cpu_bpf *bpf;
	struct channel *channel;
};

static int load(struct off_cpu *off_cpu, const struct off_cpu_options *options)
{
	struct off_cpu_bpf *bpf = off_cpu->bpf = off_cpu_bpf__open();
	int r;

	if (!bpf)
		return -errno;
	FEED_PREPARE(off_cpu->feed, bpf);
	bpf->rodata->all_cgroups = !options->cgroups;
	bpf->rodata->n_cpus = feed_cpus(off_cpu->feed);
	bpf_map__set_max_entries(bpf->maps.roots, MAX(options->n_cgroups, 1));
	r = off_cpu_bpf__load(bpf);
	for (size_t i = 0; r == 0 && options->cgroups && i < options->n_cgroups; i++)
		r = bpf_map_update_elem(bpf_map__fd(bpf->maps.roots), &options->cgroups[i],
					&(__u8){ 1 }, BPF_ANY);
	return r ?: feed_open_channel(off_cpu->feed,
		&(struct channel_options){ bpf->maps.samples, bpf->maps.alarms, RING_SIZE, NULL, options->owner },
		&off_cpu->channel) ?: off_cpu_bpf__attach(bpf);
}

static int list_sleepers(struct off_cpu *off_cpu, void *owner)
{
	AUTO(fclose)
	FILE *sleepers =
		fdopen(bpf_iter_create(bpf_link__fd(off_cpu->bpf->links.list_sleepers)), "r");
	AUTO_FREE struct sample *sample = NEW(struct sample);

	if (!sleepers)
		return -EMFILE;
	while (fread(sample, SAMPLE_HEAD_SIZE, 1, sleepers) &&
	       fread(sample->stack, 1, sample->stack_size, sleepers) == sample->stack_size)
		feed_inject(off_cpu->feed, owner, sample);
	return 0;
}

int off_cpu_new(struct feed *feed, const struct off_cpu_options *options, struct off_cpu **result,
		struct error *error)
{
	struct off_cpu *off_cpu = NEW(struct off_cpu);
	int r;

	off_cpu->feed = feed;
	r = load(off_cpu, options) ?: list_sleepers(off_cpu, options->owner);
	if (r < 0) {
		off_cpu_free(off_cpu);
		return loader_fail(error, -r, "off-CPU stacks");
	}
	*result = off_cpu;
	return 0;
}

uint64_t off_cpu_free(struct off_cpu *off_cpu)
{
	uint64_t dropped;

	if (!off_cpu)
		return 0;
	dropped = off_cpu->bpf ? off_cpu->bpf->bss->dropped : 0;
	feed_close_channel(off_cpu->feed, off_cpu->channel);
	off_cpu_bpf__destroy(off_cpu->bpf);
	free(off_cpu);
	return dropped;
}
