/* Samples the stacks that make memory grow. It watches the kernel allocate pages, since only then
 * is their size known, and a fault that needs no new page never comes here. */
#pragma once

#include "capture.h"

#include "cgprofd/growth.h"

/* __GFP_HIGHMEM and __GFP_MOVABLE: the pages of processes, and those of the page cache. */
#define GFP_OF_USERS 0x0a

enum page_use {
	USE_UNDECIDED,
	USE_GROWTH,
	USE_OTHER,
};

#define SITE_FRAMES 16
#define SITE_UNDECIDED USE_UNDECIDED
#define SITES_ARE_USED true

/* What a page is for. The innermost function with a rule decides, by its first rule. */
static const volatile struct {
	char prefix[20];
	enum page_use cause;
} site_rules[] = {
	{ "filemap_", USE_OTHER },
	{ "__filemap_", USE_OTHER },
	{ "page_cache_", USE_OTHER },
	{ "do_swap_page", USE_OTHER },
	{ "swap", USE_OTHER },
	{ "__swap", USE_OTHER },
	{ "__read_swap", USE_OTHER },
	{ "shmem_swap", USE_OTHER },
	{ "migrate_", USE_OTHER },
	{ "alloc_misplaced", USE_OTHER },
	{ "shmem_", USE_GROWTH },
	{ "__handle_mm_fault", USE_GROWTH },
	{ "handle_mm_fault", USE_GROWTH },
};

#include "site_lookup.h"

const volatile __u32 page_shift;
/* The CPU's sampler may interrupt this one, so each CPU has a second scratch, from here on. */
const volatile __u32 first_growth_scratch;
const volatile __u64 growth_seed;

struct growth_rates growth_rates;
struct growth_budgets growth_budgets;
struct cpu_mask growth_cpus;

/* How many bytes each CPU has allocated. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} positions SEC(".maps");

struct bytes_by_process {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct process_key);
	__type(value, __u64);
};

/* What each process has taken. With two maps, short-lived ones cannot push out a slow leak. */
struct bytes_by_process early_bytes SEC(".maps"), later_bytes SEC(".maps");

static __always_inline __u64 add_bytes(void *map, const struct process_key *key, __u64 size)
{
	__u64 *sum = bpf_map_lookup_elem(map, key);

	if (sum)
		return __sync_fetch_and_add(sum, size) + size;
	bpf_map_update_elem(map, key, &size, BPF_NOEXIST);
	return size;
}

/* Whether the process has grown enough for its stacks to be taken. */
static __always_inline bool has_grown(struct task_struct *task, __u64 size, __u64 now)
{
	const struct process_key key = { task->tgid, task->group_leader->start_time };
	__u64 early = GROWTH_EARLY_BYTES;

	if (now - key.started_ns >= GROWTH_EARLY_NS)
		return add_bytes(&later_bytes, &key, size) > GROWTH_LATER_BYTES;
	if (add_bytes(&early_bytes, &key, size) <= early)
		return false;
	bpf_map_update_elem(&later_bytes, &key, &early, BPF_NOEXIST);
	return true;
}

/* Takes a page that has been drawn with the least quantum. Returns false if a sample was lost. */
static __always_inline bool sample_growth(void *context, __u64 weight)
{
	struct task_struct *task = bpf_get_current_task_btf();
	void *frames = bpf_map_lookup_elem(&site_frames, &(__u32){ FRAMES_OF_SWITCH });
	__u32 cpu = bpf_get_smp_processor_id();
	bool with_stack;
	__u64 now;
	long size;

	/* Reclaim allocates too, to compress or to demote what it evicts. */
	if (!frames || !mask_has(&growth_cpus, cpu) || task->flags & (PF_KTHREAD | PF_MEMALLOC))
		return true;
	size = bpf_get_stack(context, frames, SITE_FRAMES * sizeof(__u64), 0);
	if (cause_in_frames(FRAMES_OF_SWITCH, size, USE_OTHER) != USE_GROWTH)
		return size > 0;
	now = bpf_ktime_get_ns();
	with_stack = has_grown(task, weight, now);
	weight = growth_thin(&growth_budgets, &growth_rates, bpf_get_current_cgroup_id(), weight,
			     growth_seed, now);
	return !weight ||
	       sample_in(context, first_growth_scratch + cpu,
			 with_stack ? SAMPLE_GROWTH : SAMPLE_SMALL_GROWTH, weight, with_stack);
}

/* The weight of an allocation, which is nearly always 0. */
static __always_inline __u64 draw_pages(__u64 page, __u32 order, __u32 flags)
{
	__u64 size = 1ULL << (page_shift + order), *position;

	if ((flags & GFP_OF_USERS) != GFP_OF_USERS || !page)
		return 0;
	position = bpf_map_lookup_elem(&positions, &(__u32){ 0 });
	if (!position)
		return 0;
	*position += size;
	return growth_draw(*position - size, size, GROWTH_LEAST_SHIFT,
			   ~growth_seed + ((__u64)bpf_get_smp_processor_id() << 32));
}
