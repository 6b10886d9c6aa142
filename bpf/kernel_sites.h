/* Tells by the kernel's own functions why a task sleeps. That takes about a microsecond, so it is
 * the last resort. */
#pragma once

#include "obstacle.h"

#define SITE_FRAMES 12
#define SITE_UNDECIDED CAUSE_UNDECIDED
#define SITES_ARE_USED time_blocks

struct site_rule {
	char prefix[28];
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

#include "site_lookup.h"
