/* Tells by the kernel's own functions why a task sleeps. That takes about a microsecond, so it is
 * the last resort. The name of each return address is looked up once. */
#pragma once

#include "obstacle.h"

#define SITE_FRAMES 12
#define SITE_BITS 10
#define SITE_NAME_SIZE 28

struct site_rule {
	char prefix[SITE_NAME_SIZE];
	enum cause cause;
};

/* The innermost function with a rule decides. */
static const volatile struct site_rule site_rules[] = {
	{ "msleep", CAUSE_NONE },
	{ "usleep_range", CAUSE_NONE },
	{ "__mutex_lock", CAUSE_KERNEL_LOCK },
	{ "__ww_mutex_lock", CAUSE_KERNEL_LOCK },
	{ "rt_mutex_slowlock", CAUSE_KERNEL_LOCK },
	{ "__rt_mutex_slowlock", CAUSE_KERNEL_LOCK },
	{ "rwsem_down_", CAUSE_KERNEL_LOCK },
	{ "percpu_rwsem_wait", CAUSE_KERNEL_LOCK },
	{ "percpu_down_write", CAUSE_KERNEL_LOCK },
	{ "__down", CAUSE_KERNEL_LOCK },
	{ "__lock_sock", CAUSE_KERNEL_LOCK },
	{ "__vma_start_", CAUSE_KERNEL_LOCK },
	{ "jbd2_log_wait_commit", CAUSE_JOURNAL },
	{ "__jbd2_log_wait_for_space", CAUSE_JOURNAL },
	{ "wait_transaction_", CAUSE_JOURNAL },
	{ "add_transaction_credits", CAUSE_JOURNAL },
	{ "xlog_", CAUSE_JOURNAL },
	{ "xfs_log_force", CAUSE_JOURNAL },
	{ "xfs_buf_iowait", CAUSE_JOURNAL },
	{ "wait_for_commit", CAUSE_JOURNAL },
	{ "wait_current_trans", CAUSE_JOURNAL },
	{ "wait_log_commit", CAUSE_JOURNAL },
	{ "btrfs_commit_transaction", CAUSE_JOURNAL },
	{ "btrfs_start_ordered_extent", CAUSE_JOURNAL },
	{ "wb_wait_for_completion", CAUSE_JOURNAL },
	{ "inode_dio_wait", CAUSE_JOURNAL },
	{ "inode_wait_for_writeback", CAUSE_JOURNAL },
	{ "md_write_start", CAUSE_JOURNAL },
	{ "reclaim_throttle", CAUSE_MEMORY },
	{ "throttle_direct_reclaim", CAUSE_MEMORY },
	{ "mem_cgroup_handle_over_high", CAUSE_MEMORY },
	{ "__mem_cgroup_handle_over_", CAUSE_MEMORY },
	{ "mem_cgroup_oom", CAUSE_MEMORY },
	{ "__alloc_pages_slowpath", CAUSE_MEMORY },
	{ "request_wait_answer", CAUSE_OTHER }, /* FUSE, which sleeps interruptibly */
	{ "fuse_simple_request", CAUSE_OTHER },
	{ "__fuse_simple_request", CAUSE_OTHER },
	{ "handle_userfault", CAUSE_OTHER },
};

struct site_frames {
	__u64 addresses[SITE_FRAMES];
	char name[SITE_NAME_SIZE];
};

/* An iterator can be preempted, so it has one of its own. */
enum {
	FRAMES_OF_SWITCH,
	FRAMES_OF_ITERATOR,
	FRAMES_USERS
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, FRAMES_USERS);
	__type(key, __u32);
	__type(value, struct site_frames);
} site_frames SEC(".maps");

/* An address with its cause in place of its top byte, so that one store writes both. */
static __u64 known_sites[1 << SITE_BITS];

__noinline int site_matches(const struct site_frames *frames, __u32 rule)
{
	if (!frames || rule >= sizeof(site_rules) / sizeof(*site_rules))
		return false;
	for (__u32 i = 0; i < SITE_NAME_SIZE && site_rules[rule].prefix[i]; i++)
		if (site_rules[rule].prefix[i] != frames->name[i])
			return false;
	return true;
}

__noinline int cause_at(struct site_frames *frames, __u64 address)
{
	__u64 *slot = &known_sites[hash_bits(address, SITE_BITS) % (1 << SITE_BITS)], known = *slot;
	enum cause cause = CAUSE_UNDECIDED;

	if (!frames || !time_blocks || !(known << 8 ^ address << 8))
		return (int)(known >> 56);
	if (bpf_snprintf(frames->name, sizeof(frames->name), "%ps", &address, sizeof(address)) < 0)
		return cause;
	for (__u32 rule = 0; rule < sizeof(site_rules) / sizeof(*site_rules); rule++) {
		if (site_matches(frames, rule)) {
			cause = site_rules[rule].cause;
			break;
		}
	}
	*slot = address << 8 >> 8 | (__u64)cause << 56;
	return cause;
}

/* `size` is that of the addresses which the user's frames have, or an error. */
__noinline int cause_in_frames(__u32 user, long size, enum cause otherwise)
{
	struct site_frames *frames = bpf_map_lookup_elem(&site_frames, &user);

	for (long i = 0; frames && i < SITE_FRAMES && i * (long)sizeof(__u64) < size; i++) {
		enum cause cause = cause_at(frames, frames->addresses[i]);

		if (cause != CAUSE_UNDECIDED)
			return cause;
	}
	return otherwise;
}
