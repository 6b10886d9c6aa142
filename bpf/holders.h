/* Who has held each CPU, and for how long.
 *
 * A CPU has a few slots, each with a running total that is never reset. An owner that has none
 * takes over another's, and carries its total on. The slot remembers which ancestors its former
 * owners had in common, and since when. However many owners a wait has seen, each part of it thus
 * belongs to one of them or to a true ancestor. */
#pragma once

#include "common.h"

#include "cgprofd/accounting.h"

#define HOLDERS 32
#define HINT_BITS 7

/* These two owners have no ancestor that could stand for them, so they keep their slots. */
enum {
	IDLE_SLOT,
	ROOT_SLOT,
	FIRST_SHARED_SLOT
};

/* A lineage has an owner's ancestors by their depth, and 0 where there is none. If the parent lies
 * deeper than that, it takes the last place. */
#define LEVELS 8
#define LONGEST_CLIMB 24

/* What decides whose slot a newcomer takes; see rank_of(). */
#define STALE_NS 1000000000
#define RECENT_ARRIVALS 12
#define HOG_SHARE 8
#define AGE_BITS 52

struct cgroup___with_level {
	int level;
} __attribute__((preserve_access_index));

struct lineage {
	__u64 ancestors[LEVELS];
};

struct slot_past {
	struct lineage present, former; /* of the owner, and of the one before it */
	__u64 former_left_at;
	/* When an owner last left the slot that did not have this ancestor of `former`. */
	__u64 stranger_left_at[LEVELS];
};

struct holders {
	__u64 since;  /* the latest change of owner */
	__u64 stolen; /* the CPU's VALUE_STOLEN at that time */
	__u64 last_turn;
	__u32 current, previous, before_previous;
	__u32 n_arrivals;
	__u32 changes;	     /* odd during one */
	__u64 held[HOLDERS]; /* without the open turn, and without what was stolen */
	__u64 owner[HOLDERS], left_at[HOLDERS];
	__u8 hints[1 << HINT_BITS];
	/* The rest changes only when an owner takes a slot. */
	__u64 arrived_at[HOLDERS], held_on_arrival[HOLDERS], kin[HOLDERS];
	__u64 arrivals[HOLDERS]; /* the times of the latest, by their number */
	struct lineage newcomer;
	struct slot_past pasts[HOLDERS];
} __attribute__((aligned(64)));

const volatile __u32 n_cpus;

/* One for each CPU, and a last that a sweep copies them to. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct holders);
} holders SEC(".maps");

static __always_inline __u32 hint_of(__u64 owner)
{
	return hash_bits(owner, HINT_BITS) % (1 << HINT_BITS);
}

/* Returns whether the owner has no slot, and so needs holders_admit(). A call can cost more than
 * all the work, so the usual cases do without. */
__noinline int holders_search(__u32 cpu, __u64 owner)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &cpu);

	if (!all)
		return 0;
	for (__u32 i = 0; i < HOLDERS; i++) {
		if (all->owner[i] == owner) {
			all->current = all->hints[hint_of(owner)] = i;
			return 0;
		}
	}
	return 1;
}

/* a < b, without a branch, of which the verifier would follow each. Both are below 2^63. */
static __always_inline __u64 is_less(__u64 a, __u64 b)
{
	__u64 result = a - b;

	/* Clang would make a branch of it again, on seeing either a comparison or a single bit. */
	barrier_var(result);
	result >>= 63;
	barrier_var(result);
	return result;
}

/* A byte for each ancestor below the root, from the top. The last byte is 0. */
static __always_inline __u64 kin_of(const struct lineage *lineage)
{
	__u64 kin = 0;

	for (__u32 level = 1; level < LEVELS; level++)
		kin = (kin | hash_bits(lineage->ancestors[level], 8)) << 8;
	return kin;
}

/* From 0 to 7: how many leading bytes are the same. */
static __always_inline __u64 closeness(__u64 kin, __u64 other)
{
	__u64 differing = 0;

	for (__u32 step = 32; step >= 8; step /= 2)
		differing += step * is_less(0, (kin ^ other) >> differing >> step);
	return 7 - differing / 8;
}

/* The slot of the highest rank is taken. Best is one that few waits can still need. Worst is that
 * of an owner that has just run, or that takes much of the CPU. Then a close relative's goes first,
 * so that each crowd keeps to its own slots, and last the one that has been unused for longest. */
static __always_inline __u64 rank_of(const struct holders *all, __u32 slot, __u64 kin,
				     __u64 recent_since)
{
	__u64 now = all->since, left_at = all->left_at[slot];
	__u64 own = all->held[slot] - all->held_on_arrival[slot];
	__u64 is_stale = is_less(STALE_NS, now - left_at);
	__u64 is_minor = is_less(left_at, recent_since) &
			 is_less(own * HOG_SHARE, now - all->arrived_at[slot]);
	__u64 grade = is_stale << 4 | is_minor << 3 | is_minor * closeness(kin, all->kin[slot]);

	return (grade << AGE_BITS | (now - left_at) % (1ULL << AGE_BITS)) * HOLDERS + slot;
}

static __always_inline __u32 choose_slot(struct holders *all, __u64 kin)
{
	__u64 recent_since = all->arrivals[(all->n_arrivals - RECENT_ARRIVALS) % HOLDERS], best = 0;

	all->arrivals[all->n_arrivals++ % HOLDERS] = all->since;
	for (__u32 i = FIRST_SHARED_SLOT; i < HOLDERS; i++) {
		__u64 rank = rank_of(all, i, kin, recent_since);

		best += is_less(best, rank) * (rank - best);
	}
	return best % HOLDERS;
}

/* Gives a slot to `owner`, whose lineage is in `newcomer`. */
__noinline int holders_admit(__u32 cpu, __u64 owner)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &cpu);
	struct slot_past *past;
	__u32 slot;
	__u64 kin;

	if (!all)
		return 0;
	kin = kin_of(&all->newcomer);
	if (owner == OWNER_IDLE || owner == OWNER_ROOT)
		all->current = owner == OWNER_IDLE ? IDLE_SLOT : ROOT_SLOT;
	else
		all->current = choose_slot(all, kin);
	slot = *(volatile __u32 *)&all->current % HOLDERS;
	past = &all->pasts[slot];
#pragma unroll
	for (__u32 level = 1; level < LEVELS; level++)
		if (past->former.ancestors[level] != past->present.ancestors[level])
			past->stranger_left_at[level] = past->former_left_at;
	past->former = past->present;
	past->former_left_at = all->left_at[slot];
	past->present = all->newcomer;
	all->hints[hint_of(owner)] = slot;
	all->owner[slot] = owner;
	all->kin[slot] = kin;
	all->arrived_at[slot] = all->since;
	all->held_on_arrival[slot] = all->held[slot];
	return 0;
}

/* Of a task that has just left `owner`, no more is known than the root. */
static __noinline void find_lineage(struct lineage *lineage, struct task_struct *task, __u64 owner)
{
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	struct cgroup_subsys_state *ancestor = cgroup->self.parent;
	__u64 depth = ((struct cgroup___with_level *)cgroup)->level;

	*lineage = (struct lineage){ { OWNER_ROOT } };
	if (cgroup->kn->id != owner)
		return;
	for (__u32 up = 1; up <= LONGEST_CLIMB && ancestor; up++, ancestor = ancestor->parent) {
		__u64 level = depth - up;

		if (up == 1 && level >= LEVELS - 1)
			lineage->ancestors[LEVELS - 1] = ancestor->cgroup->kn->id;
		barrier_var(level);
		if (level < LEVELS - 1)
			lineage->ancestors[level] = ancestor->cgroup->kn->id;
	}
}

/* For how long the present owner has had the CPU by `now`, when VALUE_STOLEN is `stolen`. */
static __always_inline __u64 open_turn(const struct holders *all, __u64 stolen, __u64 now)
{
	__u64 length = now - lesser(now, all->since);

	return length - lesser(stolen - all->stolen, length);
}

/* Passes the CPU to `owner`, whose task is about to run, or is running. */
static __always_inline void holders_hand_over(__u32 cpu, struct task_struct *task, __u64 owner,
					      __u64 stolen, __u64 now)
{
	__u32 key = cpu, slot;
	struct holders *all = bpf_map_lookup_elem(&holders, &key);

	if (!all)
		return;
	slot = all->current % HOLDERS;
	all->changes++;
	barrier();
	all->before_previous = all->previous;
	all->previous = slot;
	all->last_turn = now - all->since - (stolen - all->stolen);
	all->held[slot] += all->last_turn;
	all->stolen = stolen;
	all->left_at[slot] = all->since = now;
	slot = all->hints[hint_of(owner)] % HOLDERS;
	if (!RARELY(all->owner[slot] != owner)) {
		all->current = slot;
	} else if (holders_search(cpu, owner)) {
		find_lineage(&all->newcomer, task, owner);
		holders_admit(cpu, owner);
	}
	barrier();
	all->changes++;
}

/* Copies a CPU's holders to the map's last entry. Returns whether they did not change
 * meanwhile. The larger part changes only when an owner takes a slot. */
__noinline int holders_copy(__u32 cpu)
{
	const volatile struct holders *all = bpf_map_lookup_elem(&holders, &cpu);
	struct holders *copy = bpf_map_lookup_elem(&holders, &(__u32){ n_cpus });
	const __u32 head = __builtin_offsetof(struct holders, hints);
	__u32 n_arrivals, changes;
	bool was_changing;

	if (!all || !copy)
		return false;
	n_arrivals = all->n_arrivals;
	was_changing = all->changes % 2;
	bpf_probe_read_kernel(copy->hints, sizeof(*copy) - head, (void *)all->hints);
	changes = all->changes;
	bpf_probe_read_kernel(copy, head, (void *)all);
	return !was_changing && changes % 2 == 0 && all->changes == changes &&
	       all->n_arrivals == n_arrivals;
}

/* The level, in the slot's `former`, of the closest ancestor of all its former owners that have
 * held the CPU after `since`. */
static __always_inline __u32 common_level(const struct slot_past *past, __u64 since)
{
	__u32 level = LEVELS - 1;

	while (level && (!past->former.ancestors[level] || past->stranger_left_at[level] > since))
		level--;
	return level;
}
