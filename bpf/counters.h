/* Reads a CPU's perf events, on that CPU. */
#pragma once

#include "banks.h"

#define MAX_ERRNO 4095

/* Indexed by COUNTER_INDEX(). */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

/* A bit for each counter that the kernel itself adds to, as things happen. Its count is always
 * current, so a plain load gives what a read would, at a fraction of the cost. */
const volatile __u64 plain_counters;

/* The map keeps these events alive until user space has stopped the CPU. The address of the map
 * goes through memory, which makes it a number that can be added to. */
static __always_inline void find_events(const struct here *here)
{
	volatile __u64 *events = here->state->events;
	__u64 entries;

	events[0] = (__u64)&counters;
	entries = events[0] + bpf_core_field_offset(struct bpf_array, ptrs);
	for (__u32 i = VALUE_COUNTERS; i <= n_values; i++) {
		__u64 entry =
			word_at(entries + COUNTER_INDEX(here->cpu, n_values, i) * sizeof(void *));

		events[i] = word_at(entry + bpf_core_field_offset(struct bpf_event_entry, event));
	}
	events[0] = 0;
}

static __always_inline struct perf_event *event_of(const struct here *here, __u32 value)
{
	return (void *)here->state->events[value];
}

/* Returns false if it has no reading. */
static __always_inline bool read_counter(const struct here *here, __u32 value, __u64 *reading)
{
	if (plain_counters >> (value - VALUE_COUNTERS) & 1) {
		/* 0 for no event. */
		*reading = PEEK(event_of(here, value), count.a.a.counter);
		return true;
	}
	*reading = bpf_perf_event_read(&counters, COUNTER_INDEX(here->cpu, n_values, value));
	if (*reading < (__u64)-MAX_ERRNO)
		return true;
	bank_summary(here)->failed_reads += event_of(here, value) != NULL;
	return false;
}

/* Whether the CPU has been offline: its events then read without error, but never count again. */
static __always_inline bool counters_are_dead(const struct here *here)
{
	struct perf_event *heartbeat = event_of(here, n_values);

	return BPF_CORE_READ(heartbeat, state) < PERF_EVENT_STATE_INACTIVE;
}

/* A number that stays the same for as long as the event stays on the PMU. */
static __always_inline __u64 time_missed(const struct here *here, __u32 value, __u64 now)
{
	struct perf_event *event = event_of(here, value);
	__u64 missed =
		BPF_CORE_READ(event, total_time_enabled) - BPF_CORE_READ(event, total_time_running);

	/* Without a branch, of which the verifier would follow each. */
	return missed + now * (PERF_EVENT_STATE_ACTIVE - BPF_CORE_READ(event, state));
}
