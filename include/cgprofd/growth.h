/* Decides which new pages get a stack, and how many bytes each such sample stands for. Include the
 * __u64 family first.
 *
 * New memory is laid end to end, and divided into stretches whose length is the quantum. One byte
 * of each stretch is chosen at random, and the page that holds it stands for the whole stretch.
 * Whatever the quantum, a page's expected weight is thus its size. */
#pragma once

#include "cgprofd/hash.h"

#define GROWTH_INLINE static inline __attribute__((always_inline))

/* The quantum is a power of two, from 512 KiB to 4 GiB. */
#define GROWTH_LEAST_SHIFT 19
#define GROWTH_DOUBLINGS 13
#define GROWTH_BUDGET_BITS 10

/* A process's samples have no stacks until it has taken this much in its first second, or that much
 * afterwards. Otherwise the daemon would parse the files of every program that runs. */
#define GROWTH_EARLY_NS 1000000000ULL
#define GROWTH_EARLY_BYTES (16 << 20)
#define GROWTH_LATER_BYTES (2 << 20)

/* A budget allows a sample in each `interval_ns`. Its quantum doubles with each `step` samples by
 * which it is overdrawn beyond `burst`. */
struct growth_rate {
	__u64 interval_ns;
	__u32 step, burst;
};

/* A busy host raises the quantum of every cgroup, but only so far that each keeps the `least` rate.
 */
struct growth_rates {
	struct growth_rate cgroup, host, least;
};

/* Each of these times is that at which a budget will have paid for its samples so far. */
struct growth_budgets {
	__u64 host_due_ns;
	struct growth_budget {
		__u64 position, due_ns, least_due_ns;
	} cgroups[1 << GROWTH_BUDGET_BITS];
};

GROWTH_INLINE struct growth_rates growth_rates_make(__u64 hz, __u64 n_cpus)
{
	__u64 period_ns = 1000000000 / hz;

	return (struct growth_rates){ .cgroup = { 4 * period_ns, 8 },
				      .host = { 8 * period_ns / (n_cpus > 4 ? n_cpus : 4), 16, 64 },
				      .least = { 512 * period_ns, 1 } };
}

GROWTH_INLINE __u64 growth_chosen_byte(__u64 stretch, __u32 shift, __u64 seed)
{
	__u64 mixed = (stretch + seed + ((__u64)shift << 48)) * 0xbf58476d1ce4e5b9ULL;

	return (stretch << shift) + ((__u64)hash_bits(mixed ^ mixed >> 29, 32) >> (32 - shift));
}

/* The weight of the `size` bytes from `position` on, or 0 if they are passed over. */
GROWTH_INLINE __u64 growth_draw(__u64 position, __u64 size, __u32 shift, __u64 seed)
{
	__u64 first = position >> shift, last = (position + size - 1) >> shift, hits;

	if (size >> shift)
		return size;
	hits = growth_chosen_byte(first, shift, seed) - position < size;
	if (last != first)
		hits += growth_chosen_byte(last, shift, seed) - position < size;
	return hits << shift;
}

GROWTH_INLINE __u32 growth_doublings(__u64 due_ns, const struct growth_rate *rate, __u64 now)
{
	__u64 overdrawn = due_ns > now ? (due_ns - now) / rate->interval_ns : 0;
	__u64 doublings = overdrawn > rate->burst ? (overdrawn - rate->burst) / rate->step : 0;

	return doublings < GROWTH_DOUBLINGS ? doublings : GROWTH_DOUBLINGS;
}

/* It charges the chance of a sample, and not the sample. So no quantum depends on an earlier draw,
 * which would bias the next. CPUs may race here, and lose a charge. */
GROWTH_INLINE void growth_charge(__u64 *due_ns, const struct growth_rate *rate, __u64 size,
				 __u32 doublings, __u64 now)
{
	__u64 quanta = size >> GROWTH_LEAST_SHIFT, due = *due_ns > now ? *due_ns : now;
	__u64 latest =
		now + (rate->burst + (GROWTH_DOUBLINGS + 1) * rate->step) * rate->interval_ns;

	due += quanta >> doublings ? rate->interval_ns : rate->interval_ns * quanta >> doublings;
	*due_ns = due < latest ? due : latest;
}

/* Draws again from what has been drawn with the least quantum, so as to stay within the budgets. */
GROWTH_INLINE __u64 growth_thin(struct growth_budgets *budgets, const struct growth_rates *rates,
				__u64 cgroup, __u64 size, __u64 seed, __u64 now)
{
	__u64 index = hash_bits(cgroup, GROWTH_BUDGET_BITS) % (1 << GROWTH_BUDGET_BITS);
	struct growth_budget *budget = &budgets->cgroups[index];
	__u32 most = growth_doublings(budget->least_due_ns, &rates->least, now);
	__u32 doublings = growth_doublings(budget->due_ns, &rates->cgroup, now) +
			  growth_doublings(budgets->host_due_ns, &rates->host, now);

	if (doublings > most)
		doublings = most;
	growth_charge(&budget->least_due_ns, &rates->least, size, most, now);
	growth_charge(&budget->due_ns, &rates->cgroup, size, doublings, now);
	growth_charge(&budgets->host_due_ns, &rates->host, size, doublings, now);
	return growth_draw(__sync_fetch_and_add(&budget->position, size), size,
			   GROWTH_LEAST_SHIFT + doublings, seed + (index << 32));
}
