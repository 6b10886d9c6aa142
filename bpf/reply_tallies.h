/* Where replies are added up until user space collects them. Each CPU has tallies of its own. */
#pragma once

#include "connections.h"

#define TALLY struct reply_tally

static __always_inline bool take_sums(struct reply_tally *copy, struct reply_tally *tally)
{
	*copy = *tally;
	copy->replies = __sync_lock_test_and_set(&tally->replies, 0);
	copy->reply_ns = __sync_lock_test_and_set(&tally->reply_ns, 0);
	return copy->replies || copy->reply_ns;
}

#include "tallies.h"

/* They are two, so that many peers take no room from cgroups. */
struct tally_map peer_tallies SEC(".maps"), cgroup_tallies SEC(".maps");

/* One for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct reply_losses));
} losses SEC(".maps");

/* Random, so that nobody can choose addresses whose hashes collide. */
const volatile __u64 seed;

#define COUNT_LOSS(field, amount)                                                \
	do {                                                                     \
		__u32 cpu_ = bpf_get_smp_processor_id();                         \
		struct reply_losses *lost = bpf_map_lookup_elem(&losses, &cpu_); \
                                                                                 \
		if (lost)                                                        \
			__sync_fetch_and_add(&lost->field, amount);              \
	} while (0)

static __always_inline bool add_to_tally(void *map, const struct connection *end,
					 enum tally_kind kind, __u64 replies, __u64 ns)
{
	__u64 owner = end->owner, other = kind == TALLY_AWAITED ? end->other_owner : 0;
	__u64 key = hash_mix(kind == TALLY_AWAITED ? end->service : seed + kind, owner);
	struct kept_tally *kept;

	key = hash_mix(hash_mix(key, other), bpf_get_smp_processor_id());
	kept = bpf_map_lookup_elem(map, &key);
	if (!kept) {
		struct kept_tally first = { { owner, other, .kind = kind } };

		if (kind == TALLY_AWAITED)
			first.tally.peer = end->peer;
		kept = begin_tally(map, &key, &first);
		if (!kept)
			return false;
	}
	__sync_fetch_and_add(&kept->tally.reply_ns, ns);
	__sync_fetch_and_add(&kept->tally.replies, replies);
	return true;
}

static __noinline void charge(const struct connection *end, __u64 replies, __u64 ns)
{
	if (end->opened) {
		if (add_to_tally(&peer_tallies, end, TALLY_AWAITED, replies, ns))
			return;
		COUNT_LOSS(folded, 1);
		if (!add_to_tally(&cgroup_tallies, end, TALLY_AWAITED_ELSEWHERE, replies, ns))
			COUNT_LOSS(no_room, 1);
	} else if (!add_to_tally(&cgroup_tallies, end, TALLY_GIVEN, replies, ns)) {
		COUNT_LOSS(no_room, 1);
		COUNT_LOSS(reply_ns, ns);
		COUNT_LOSS(replies, replies);
	}
}

/* Returns how many tallies it has moved to `drained`. */
SEC("raw_tp")
int BPF_PROG(drain_replies, __u64 now)
{
	n_drained = 0;
	bpf_for_each_map_elem(&cgroup_tallies, drain_tally, &now, 0);
	bpf_for_each_map_elem(&peer_tallies, drain_tally, &now, 0);
	return (int)n_drained;
}
