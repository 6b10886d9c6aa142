#include "capture.h"

/* Runs when the sampling event overflows, which may be in NMI: it shares nothing with the
 * accounting programs, and reads the cgroup for itself. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	if ((__u32)bpf_get_current_pid_tgid())
		sample_current(context, SAMPLE_ON_CPU, context->sample_period);
	return 0;
}
