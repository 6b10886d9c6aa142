#include "capture.h"
#include "growth.h"

#include "cgprofd/missed.h"

/* From the end of this program to the kernel's setting of the timer, at most. */
#define REARM_NS 20000

/* What only this program needs of the kernel's types. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct hrtimer___sampler {
	__s64 _softexpires;
};

struct hw_perf_event___sampler {
	struct hrtimer___sampler hrtimer;
	__u64 last_period;
};

struct perf_event___sampler {
	struct hw_perf_event___sampler hw;
};

struct bpf_perf_event_data_kern___sampler {
	struct perf_event___sampler *event;
};
#pragma clang attribute pop

/* The event is a timer, and not a counter. */
const volatile bool on_clock;
/* How far a counter may run on between its overflow and the interrupt. */
const volatile __u64 skid;

/* For each CPU, the time or the count at which its event overflows next; 0 if that is unknown. */
__u64 due[MASK_WORDS * 64];
__u64 skipped, growth_lost;
__u32 missed[MISSED_SLOTS], growth_missed[MISSED_SLOTS];

static __always_inline void note_missed(__u32 *ring, __u32 count)
{
	__sync_fetch_and_add(&ring[(bpf_ktime_get_ns() >> MISSED_SLOT_SHIFT) % MISSED_SLOTS],
			     count);
}

/* The kernel does not run this program during a call on a BPF map, nor within a kprobe's program,
 * and counts that nowhere. It shows in that this overflow is not the one that was due. A timer that
 * is merely late still has the time for which it was set. */
static __always_inline void count_skipped(struct bpf_perf_event_data *context)
{
	__u64 *next = &due[bpf_get_smp_processor_id() % (MASK_WORDS * 64)];
	__u64 period = context->sample_period ?: 1, reached, ahead;
	struct perf_event___sampler *event =
		BPF_CORE_READ((struct bpf_perf_event_data_kern___sampler *)context, event);

	if (on_clock) {
		reached = BPF_CORE_READ(event, hw.hrtimer._softexpires);
		ahead = ((bpf_ktime_get_ns() + REARM_NS - reached) / period + 1) * period;
	} else {
		reached = BPF_CORE_READ((struct perf_event *)event, count.a.a.counter);
		/* While the kernel varies the period, it may have set either of these. */
		ahead = BPF_CORE_READ(event, hw.last_period);
		period = ahead = ahead > period ? ahead : period;
	}
	if (*next && reached > *next + period / 2 + skid) {
		__u32 count = (reached - *next + period / 2) / period;

		__sync_fetch_and_add(&skipped, count);
		note_missed(missed, count);
	}
	*next = reached + ahead;
}

/* Runs when the sampling event overflows, which may be in NMI: it shares nothing with the
 * accounting programs, and reads the cgroup for itself. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	if ((__u32)bpf_get_current_pid_tgid() &&
	    !sample_current(context, SAMPLE_ON_CPU, context->sample_period, true))
		note_missed(missed, 1);
	count_skipped(context);
	return 0;
}

/* With typed arguments, some verifiers would take it for granted that there is a page. */
SEC("raw_tp/mm_page_alloc")
int BPF_PROG(on_page_alloc, __u64 page, __u32 order, __u32 flags)
{
	__u64 weight = draw_pages(page, order, flags);

	if (RARELY(weight) && !sample_growth(ctx, weight)) {
		__sync_fetch_and_add(&growth_lost, 1);
		note_missed(growth_missed, 1);
	}
	return 0;
}
