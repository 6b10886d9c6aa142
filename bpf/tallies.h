/* A tally is a few sums in a hash map, by a hash of the CPU and of what they are of. Any context
 * may add to one, and a drain passes the sums to user space. Before including this, define TALLY as
 * their type, and take_sums(), which moves them to a copy and returns whether there were any. */
#pragma once

#include "common.h"

#include "cgprofd/tallies.h"

/* A tally that has had nothing for so long makes room. */
#define TALLY_IDLE_NS 2000000000

struct kept_tally {
	TALLY tally;
	__u64 drained_at, used_at; /* only the drain writes these */
};

/* User space sizes it by the number of CPUs. */
struct tally_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct kept_tally));
};

/* Whether there may be any tallies. User space clears it before a drain. */
bool has_tallies;
TALLY drained[DRAIN_BATCH];
/* On the stack, the verifier would follow it through every turn of the loop. */
static __u64 n_drained;

/* Writes only a change, so that the CPUs share the flag's cache line in peace. */
static __always_inline void raise_flag(bool *flag)
{
	if (!*(volatile bool *)flag)
		*flag = true;
}

/* NULL if there is no room. Add to it atomically, as the drain runs on another CPU. */
static __always_inline struct kept_tally *begin_tally(void *map, const __u64 *key,
						      const struct kept_tally *first)
{
	bpf_map_update_elem(map, key, first, BPF_NOEXIST);
	raise_flag(&has_tallies);
	return bpf_map_lookup_elem(map, key);
}

/* Moves a tally to `drained`. If that is full, user space drains again with the same time. */
static long drain_tally(void *map, __u64 *key, struct kept_tally *kept, const __u64 *now)
{
	__u64 count = n_drained;

	if (count >= DRAIN_BATCH) {
		raise_flag(&has_tallies);
		return 1;
	}
	if (kept->drained_at == *now) {
		raise_flag(&has_tallies);
		return 0;
	}
	kept->drained_at = *now;
	if (take_sums(&drained[count], &kept->tally)) {
		n_drained = count + 1;
		kept->used_at = *now;
	} else if (!kept->used_at) {
		kept->used_at = *now;
	} else if (*now - kept->used_at > TALLY_IDLE_NS) {
		bpf_map_delete_elem(map, key);
		return 0;
	}
	raise_flag(&has_tallies);
	return 0;
}
