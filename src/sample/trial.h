/* For `cgprofd check`: each function tries one kind of sampling for a moment, and keeps nothing. It
 * returns 0, or explains why that kind does not work. `usable` is NULL for all CPUs. */
#pragma once

#include "sample/sampler.h"

/* After a success, `growth_problem` is empty unless the growth of memory cannot be sampled. */
int trial_on_cpu(const struct sampler_options *options, const cpu_set_t *usable,
		 const struct sampled_cpus *cpus, struct error *growth_problem,
		 struct error *error);
/* Only for a host on which trial_on_cpu() has worked, since the same kernels are unsafe. */
int trial_off_cpu(struct error *error);
