/* Whether io.max holds a cgroup's bios back. It does so before any tracepoint, so this looks at the
 * kernel's queues. A "group" is what the io controller keeps for one cgroup on one device. */
#pragma once

#include "bio_notes.h"
#include "folios.h"

#include "cgprofd/waits.h"

#define MOST_GROUPS 16
#define MOST_POLICIES 8
#define DEEPEST_LIMIT 12
#define RELEASE_BITS 8

enum direction {
	READS = 1,
	WRITES = 2,
};

/* When a kernel thread last passed on a bio of a group. */
struct release {
	__u64 group, at;
};

static struct release releases[1 << RELEASE_BITS];

static __always_inline struct release *release_of(__u64 group)
{
	return &releases[hash_bits(group, RELEASE_BITS) % (1 << RELEASE_BITS)];
}

/* 0 if that is not known. */
static __always_inline __u64 released_at(__u64 group)
{
	const struct release *release = release_of(group);

	return release->group == group ? release->at : 0;
}

/* NULL for the root, which has no limits and stands for the kernel's own requests too, and in
 * cgroup v1. */
static __always_inline struct cgroup *cgroup_of_group(__u64 group)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct cgroup_subsys_state *css = (void *)word_at(group + block_layout.group_css);
	struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);

	return BPF_CORE_READ(css, parent) && !BPF_CORE_READ(cgroup, root, hierarchy_id) ? cgroup
											: NULL;
}

/* Where the limits are among a group's policies, or -1 if its device has none. */
__noinline int find_limit_policy(__u64 group)
{
	__u64 queue = word_at(group + block_layout.group_queue);
	__u64 throttle = word_at(queue + block_layout.queue_throttle);

	for (__u32 i = 0; throttle && i < MOST_POLICIES && i < block_layout.n_policies; i++) {
		__u64 policy = word_at(group + block_layout.group_policies + i * sizeof(__u64));

		if (policy && word_at(policy + block_layout.limit_throttle) == throttle)
			return (int)i;
	}
	return -1;
}

/* Of a pair of queues, for reads and for writes. One that has bios is in a list. */
__noinline int has_held_bios(__u64 reads, __u32 directions)
{
	__u64 writes = reads + block_layout.bios_size;

	return (directions & READS && (word_at(reads) ?: reads) != reads) ||
	       (directions & WRITES && (word_at(writes) ?: writes) != writes);
}

struct io_limit {
	__u64 group; /* the victim's, or 0 if it is not held back */
	__u64 key;   /* the cgroup that has the limit */
	__u32 directions;
};

/* Fills in the rest from `directions`, if the group is held back. Its bios wait in itself, or in
 * the parent of a group that has passed them on. */
__noinline int is_held_back(struct io_limit *limit, __u64 group)
{
	int policy = find_limit_policy(group);
	__u64 at = block_layout.group_policies + policy * sizeof(__u64), holder = group;
	struct cgroup *cgroup;

	if (!limit || policy < 0)
		return false;
	if (!has_held_bios(word_at(group + at) + block_layout.limit_own_bios, limit->directions)) {
		for (__u32 depth = 0;; depth++) {
			__u64 passed = word_at(holder + at) + block_layout.limit_passed_bios;

			holder = word_at(holder + block_layout.group_parent);
			if (!holder || depth == DEEPEST_LIMIT)
				return false;
			if (has_held_bios(passed, limit->directions))
				break;
		}
	}
	cgroup = cgroup_of_group(holder);
	limit->group = group;
	limit->key = BPF_CORE_READ(cgroup, kn, id) ?: KEY_UNKNOWN;
	return true;
}

/* The same, for any group of a state of the io controller. */
__noinline int find_limit_in(struct io_limit *limit, __u64 css)
{
	__u64 node = word_at(css + block_layout.groups_of_css);

	for (__u32 i = 0; i < MOST_GROUPS && node; i++, node = word_at(node))
		if (is_held_back(limit, node - block_layout.group_node))
			return true;
	return false;
}

static __always_inline bool find_limit(struct io_limit *limit, struct task_struct *task,
				       __u32 directions)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *css;

	if (!block_layout.has_limits)
		return false;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	css = (void *)word_at((__u64)set + bpf_core_field_offset(set->subsys) +
			      block_layout.controller * sizeof(void *));
	limit->directions = directions;
	return BPF_CORE_READ(css, parent) && find_limit_in(limit, (__u64)css);
}
