/* Finds changed limits. No tracepoint sees a write to a cgroup's file, so this walks the kernel's
 * own tree, a stretch at a time and without a lock, and remembers the cgroups that have limits. */
#pragma once

#include "mark_ring.h"

#define CSS_ONLINE 2
#define CSS_RELEASED 4
#define MOST_DISKS 256
#define MOST_POLICIES 8
#define LIMIT_WORDS (sizeof(struct cgroup_limits) / sizeof(__u64))
/* What a cgroup costs, in moves along the tree. */
#define VISIT_COST 4

#define MEMBER(pointer, field) ((void *)(pointer) + bpf_core_field_offset((pointer)->field))
#define OWNER(pointer, type, field) ((type *)((void *)(pointer)-bpf_core_field_offset(type, field)))

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, struct cgroup_limits);
} known_limits SEC(".maps");

/* A cgroup may be freed between two runs, and then has another serial number or is released. */
struct place {
	struct cgroup_subsys_state *css;
	__u64 serial;
	bool leaving; /* it and its descendants have been visited */
};

const volatile __u64 unlimited_pages;
/* The results of a run. */
struct limit_change changes[CHANGES_PER_RUN];
__u32 n_changes, n_unstored;
__u64 newest_serial;
bool swept;

static struct place here;
/* The oldest cgroup of the last run, which is the likeliest to be there still. */
static struct place fallback;
static struct cgroup_limits present;
static __s64 budget;

static __always_inline void *controller(struct cgroup *cgroup, __u32 id)
{
	return (void *)word_at(
		(__u64)MEMBER(cgroup, subsys) + /* NOLINT(performance-no-int-to-ptr) */
		id * sizeof(void *));
}

#define CONTROLLER(cgroup, name)                                                        \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, name)                        \
		 ? controller(cgroup, bpf_core_enum_value(enum cgroup_subsys_id, name)) \
		 : NULL)

static __always_inline void clear_limits(struct cgroup_limits *limits)
{
	*limits = (struct cgroup_limits){ NO_LIMIT, DEFAULT_PERIOD_NS, NO_LIMIT, NO_LIMIT };
}

static __always_inline __u64 pages_or_none(__u64 pages)
{
	return pages < unlimited_pages ? pages : NO_LIMIT;
}

static __always_inline void read_rates(struct disk_limits *disk, struct throtl_grp *rates)
{
	struct throtl_grp___old *old = (void *)rates;

	if (bpf_core_field_exists(old->bps_conf)) {
		disk->bytes[0] = BPF_CORE_READ(old, bps_conf[1]);
		disk->bytes[1] = BPF_CORE_READ(old, bps_conf[3]);
		disk->requests[0] = BPF_CORE_READ(old, iops_conf[1]);
		disk->requests[1] = BPF_CORE_READ(old, iops_conf[3]);
	} else {
		BPF_CORE_READ_INTO(&disk->bytes, rates, bps);
		BPF_CORE_READ_INTO(&disk->requests, rates, iops);
	}
}

/* `address` is what the io controller keeps for one cgroup on one disk. */
__noinline int add_disk_limits(__u64 address)
{
	struct blkcg_gq *group = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
	struct request_queue *queue = BPF_CORE_READ(group, q);
	void *throttle = BPF_CORE_READ(queue, td);
	struct disk_limits disk = {};
	__u64 index = present.n_disks;

	for (__u32 i = 0; throttle && i < MOST_POLICIES; i++) {
		struct throtl_grp *rates;

		if (i * sizeof(void *) >= bpf_core_field_size(group->pd))
			break;
		bpf_probe_read_kernel(&rates, sizeof(void *),
				      MEMBER(group, pd) + i * sizeof(void *));
		if (!rates || BPF_CORE_READ(rates, td) != throttle)
			continue;
		read_rates(&disk, rates);
		if ((disk.bytes[0] & disk.bytes[1]) == NO_LIMIT &&
		    (disk.requests[0] & disk.requests[1]) == (__u32)NO_LIMIT)
			break;
		disk.major = BPF_CORE_READ(queue, disk, major);
		disk.minor = BPF_CORE_READ(queue, disk, first_minor);
		if (index < LIMITED_DISKS)
			present.disks[index] = disk;
		present.n_disks++;
		break;
	}
	return 0;
}

static long read_next_disk(__u32 index, struct hlist_node **cursor)
{
	struct hlist_node *node = *cursor;

	if (!node)
		return 1;
	add_disk_limits((__u64)OWNER(node, struct blkcg_gq, blkcg_node));
	budget--;
	*cursor = BPF_CORE_READ(node, next);
	return 0;
}

/* Each controller's state begins with its css. */
static __always_inline void read_limits(struct cgroup *cgroup)
{
	struct task_group *cpu = CONTROLLER(cgroup, cpu_cgrp_id);
	struct mem_cgroup *memory = CONTROLLER(cgroup, memory_cgrp_id);
	struct blkcg *io = CONTROLLER(cgroup, io_cgrp_id);

	clear_limits(&present);
	if (bpf_core_field_exists(cpu->cfs_bandwidth) && cpu) {
		present.quota_ns = BPF_CORE_READ(cpu, cfs_bandwidth.quota);
		present.period_ns = BPF_CORE_READ(cpu, cfs_bandwidth.period);
	}
	if (memory) {
		present.max_pages = pages_or_none(BPF_CORE_READ(memory, memory.max));
		present.high_pages = pages_or_none(BPF_CORE_READ(memory, memory.high));
	}
	if (bpf_core_field_exists(struct request_queue, td) && io) {
		struct hlist_node *node = BPF_CORE_READ(io, blkg_list.first);

		if (node)
			bpf_loop(MOST_DISKS, read_next_disk, &node, 0);
	}
}

static __always_inline bool is_as_present(const struct cgroup_limits *limits)
{
	__u64 differences = 0;

	for (__u32 i = 0; i < LIMIT_WORDS; i++)
		differences |= ((const __u64 *)limits)[i] ^ ((const __u64 *)&present)[i];
	return !differences;
}

static __always_inline bool is_online(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.flags) & CSS_ONLINE;
}

__noinline int compare_limits(__u64 address, __u64 serial)
{
	struct cgroup *cgroup = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
	__u64 id = BPF_CORE_READ(cgroup, kn, id), index = n_changes;
	struct cgroup_limits *known;
	struct limit_change *change;

	if (index >= CHANGES_PER_RUN)
		return 0;
	change = &changes[index];
	read_limits(cgroup);
	known = bpf_map_lookup_elem(&known_limits, &id);
	if (known)
		change->before = *known;
	else
		clear_limits(&change->before);
	if (is_as_present(&change->before))
		return 0;
	if (known) {
		*known = present;
	} else if (bpf_map_update_elem(&known_limits, &id, &present, BPF_ANY)) {
		n_unstored++;
		return 0;
	}
	/* A cgroup that is being removed loses its controllers. */
	if (!is_online(cgroup)) {
		bpf_map_delete_elem(&known_limits, &id);
		return 0;
	}
	change->cgroup = id;
	change->serial = serial;
	change->after = present;
	n_changes++;
	return 0;
}

static __always_inline void move_to(struct cgroup_subsys_state *css, bool leaving)
{
	here = (struct place){ css, BPF_CORE_READ(css, serial_nr), leaving };
}

static __always_inline void visit(struct cgroup_subsys_state *css)
{
	struct cgroup *cgroup = OWNER(css, struct cgroup, self);
	struct list_head *first = BPF_CORE_READ(css, children.next);

	if (is_online(cgroup) && BPF_CORE_READ(css, parent)) {
		compare_limits((__u64)cgroup, here.serial);
		budget -= VISIT_COST - 1;
		if (here.serial > newest_serial)
			newest_serial = here.serial;
		if (!fallback.css || here.serial < fallback.serial)
			fallback = here;
	}
	if (first == MEMBER(css, children))
		here.leaving = true;
	else
		move_to(OWNER(first, struct cgroup_subsys_state, sibling), false);
}

static __always_inline void leave(struct cgroup_subsys_state *css)
{
	struct cgroup_subsys_state *parent = BPF_CORE_READ(css, parent);
	struct list_head *next = BPF_CORE_READ(css, sibling.next);

	if (!parent) {
		here.css = fallback.css = NULL;
		swept = true;
	} else if (next == MEMBER(parent, children)) {
		move_to(parent, true);
	} else {
		move_to(OWNER(next, struct cgroup_subsys_state, sibling), false);
	}
}

static long take_step(__u32 index, void *unused)
{
	if (!here.leaving)
		visit(here.css);
	if (here.leaving)
		leave(here.css);
	return swept || --budget <= 0 || n_changes >= CHANGES_PER_RUN;
}

static __always_inline bool still_exists(const struct place *place)
{
	struct cgroup_subsys_state *css = place->css;

	return css && BPF_CORE_READ(css, serial_nr) == place->serial &&
	       !(BPF_CORE_READ(css, flags) & CSS_RELEASED);
}

/* Goes on for about `n_cgroups`, or until `changes` is full or the tree ends. Returns how many are
 * left of that number. It runs under RCU, so nothing that it finds is freed meanwhile. */
SEC("raw_tp")
int BPF_PROG(sweep_limits, __u64 n_cgroups)
{
	struct task_struct *task = (void *)bpf_get_current_task(); /* NOLINT(performance-*) */
	struct cgroup_root *root = BPF_CORE_READ(task, cgroups, dfl_cgrp, root);

	if (!still_exists(&here))
		here = fallback;
	if (!still_exists(&here))
		move_to(MEMBER(root, cgrp.self), false);
	fallback.css = NULL;
	n_changes = n_unstored = 0;
	swept = false;
	budget = (__s64)n_cgroups * VISIT_COST;
	bpf_loop(budget, take_step, NULL, 0);
	return budget > 0 ? (int)((__u64)budget / VISIT_COST) : 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(forget_limits, struct cgroup *cgroup)
{
	__u64 id = cgroup->kn->id;

	if (is_v2(cgroup))
		bpf_map_delete_elem(&known_limits, &id);
	return 0;
}
