#include "sample/trial.h"

#include <errno.h>

#include "host/host.h"
#include "sample/feed.h"
#include "sample/off_cpu.h"

DEFINE_CLEANUP(struct feed *, feed_free)
DEFINE_CLEANUP(struct sampler *, sampler_free)
DEFINE_CLEANUP(struct off_cpu *, off_cpu_free)

static void ignore(void *context, const struct raw_sample *sample)
{
}

int trial_on_cpu(const struct sampler_options *options, const cpu_set_t *usable,
		 const struct sampled_cpus *cpus, struct error *growth_problem, struct error *error)
{
	AUTO(feed_free) struct feed *feed = NULL;
	AUTO(sampler_free) struct sampler *sampler = NULL;
	int r = host_check_profiling(error);

	if (r < 0)
		return r;
	r = feed_new(&(struct feed_handlers){ .watched = usable }, &feed);
	if (r < 0)
		return feed_fail(error, -r);
	r = sampler_new(feed, options, &cpus->sampled, ignore, NULL, &sampler, error);
	if (r < 0)
		return r;
	error_set(growth_problem, "%s", sampler_growth_problem(sampler) ?: "");
	return sampler_problem(sampler) ? fail(error, EIO, "%s", sampler_problem(sampler)) : 0;
}

int trial_off_cpu(struct error *error)
{
	AUTO(off_cpu_free) struct off_cpu *off_cpu = NULL;

	return off_cpu_load(NULL, 0, -1, &off_cpu, error);
}
