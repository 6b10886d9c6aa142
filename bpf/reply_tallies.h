/* Where replies are added up until user space collects them. Each CPU has tallies of its own. */
#pragma once

#include "connections.h"

/* A tally that has had nothing for so long makes room. */
#define TALLY_IDLE_NS (2 * OVERDUE_NS)

struct kept_tally {
	struct reply_tally tally;
	__u64 drained_at, used_at; /* only the drain writes these */
};

/* Both by a hash of the CPU and of what the tally is of. They are two, so that many peers take no
 * room from cgroups. User space sizes them and `losses` by the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct kept_tally));
} peer_tallies SEC(".maps"), cgroup_tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct reply_losses));
} losses SEC(".maps");

/* Random, so that nobody can choose addresses whose hashes collide. */
const volatile __u64 seed;

/* Whether there may be any tallies. User space clears it before a drain. */
bool has_tallies;
struct reply_tally drained[DRAIN_BATCH];
/* On the stack, the verifier would follow it through every turn of the loop. */
static __u64 n_drained;

#define COUNT_LOSS(field, amount)                                                \
	do {                                                                     \
		__u32 cpu_ = bpf_get_smp_processor_id();                         \
		struct reply_losses *lost = bpf_map_lookup_elem(&losses, &cpu_); \
                                                                                 \
		if (lost)                                                        \
			__sync_fetch_and_add(&lost->field, amount);              \
	} while (0)

/* Writes only a change, so that the CPUs share the flag's cache line in peace. */
static __always_inline void raise_flag(bool *flag)
{
	if (!*(volatile bool *)flag)
		*flag = true;
}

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
		bpf_map_update_elem(map, &key, &first, BPF_NOEXIST);
		kept = bpf_map_lookup_elem(map, &key);
		if (!kept)
			return false;
		raise_flag(&has_tallies);
	}
	/* Atomic because the drain takes them from another CPU. */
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

static long drain_tally(void *map, __u64 *key, struct kept_tally *kept, const __u64 *now)
{
	__u64 count = n_drained;
	struct reply_tally *copy;

	if (count >= DRAIN_BATCH) {
		raise_flag(&has_tallies);
		return 1;
	}
	if (kept->drained_at == *now) {
		raise_flag(&has_tallies);
		return 0;
	}
	kept->drained_at = *now;
	copy = &drained[count];
	*copy = kept->tally;
	copy->replies = __sync_lock_test_and_set(&kept->tally.replies, 0);
	copy->reply_ns = __sync_lock_test_and_set(&kept->tally.reply_ns, 0);
	if (copy->replies || copy->reply_ns) {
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

/* Moves tallies to `drained`, and returns their number. If that is full, user space calls again
 * with the same time. */
SEC("raw_tp")
int BPF_PROG(drain_replies, __u64 now)
{
	n_drained = 0;
	bpf_for_each_map_elem(&cgroup_tallies, drain_tally, &now, 0);
	bpf_for_each_map_elem(&peer_tallies, drain_tally, &now, 0);
	return (int)n_drained;
}
