/* Reads the memory controller's figures where the kernel keeps them, without a lock or a file. The
 * programs run under RCU, which keeps what they find from being freed. */
#include "common.h"

#include "cgprofd/memcg.h"
#include "xarray.h"

#define MOST_ANCESTORS 64
#define CSS_VISIBLE 8 /* its files exist */

/* The word that begins with a field. Unlike a pointer from PEEK(), it can be used as a number. */
#define WORD(pointer, field) word_at((__u64) & (pointer)->field)
#define MEMORY_ID bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id)
#define NODE_STAT(name) bpf_core_enum_value(enum node_stat_item, name)
#define LOCAL_EVENTS(memcg, name)                                                                \
	word_at((__u64)(memcg) + bpf_core_field_offset(struct mem_cgroup, memory_events_local) + \
		bpf_core_enum_value(enum memcg_memory_event, name) * sizeof(__u64))

struct memcg_figures batch[MEMCG_BATCH];
/* Where the run of statistics begins in a cgroup's array of them. */
__u32 first_slot;
__s64 slots[MEMCG_MOST_SLOTS];
/* A ring that overwrites its oldest entries. */
struct last_watermark last_watermarks[MEMCG_LAST_WATERMARKS];
__u64 n_last_watermarks;

/* NOLINTBEGIN(performance-no-int-to-ptr) */
/* The table from which the cgroup v2 file system gives out its inode numbers. */
static __always_inline __u64 table_of_ids(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, root, kf_root, ino_idr.idr_rt.xa_head);
}

/* Linux 6.1 has no bpf_cgroup_from_id(), so this does the same lookup. */
static __always_inline struct cgroup *find_cgroup(__u64 entry, __u64 id)
{
	struct xa_node *node = node_of(entry);
	__u32 shift = (__u8)WORD(node, shift);
	struct kernfs_node *directory;

	for (int depth = 0; node && depth < XA_DEEPEST; depth++, shift -= XA_CHUNK_SHIFT) {
		entry = slot_of(node, (__u32)id >> shift);
		node = node_of(entry);
	}
	directory = (void *)entry;
	return WORD(directory, id) == id ? (void *)WORD(directory, priv) : NULL;
}

static __always_inline struct mem_cgroup *memcg_of(__u64 cgroup)
{
	return (void *)word_at(cgroup + bpf_core_field_offset(struct cgroup, subsys) +
			       MEMORY_ID * sizeof(__u64));
}

static __always_inline bool hands_down(const struct cgroup *cgroup)
{
	return WORD(cgroup, subtree_control) >> MEMORY_ID & 1;
}

static __always_inline __u64 tightest_limit(__u64 limit, const struct page_counter *counter)
{
	for (int level = 0; counter && level < MOST_ANCESTORS; level++) {
		limit = lesser(limit, WORD(counter, max));
		counter = (void *)WORD(counter, parent);
	}
	return counter ? ~0ULL : limit;
}

static __always_inline const __s64 *slots_of(const struct mem_cgroup *memcg)
{
	return (void *)WORD(memcg, vmstats) + bpf_core_field_offset(struct memcg_vmstats, state);
}

static long read_one(__u32 index, const __u64 *table)
{
	struct memcg_figures *figures = &batch[index % MEMCG_BATCH];
	struct cgroup *cgroup = find_cgroup(*table, figures->id);
	struct mem_cgroup *memcg = cgroup ? memcg_of((__u64)cgroup) : NULL;

	/* The io controller turns this one on for its own use, unseen. */
	figures->found = memcg && WORD(memcg, css.flags) & CSS_VISIBLE;
	if (!figures->found)
		return 0;
	figures->hands_down = hands_down(cgroup);
	figures->has_swap = bpf_core_enum_value_exists(enum node_stat_item, NR_SWAPCACHE);
	figures->usage = (__s64)WORD(memcg, memory.usage.counter);
	figures->watermark = (__s64)WORD(memcg, memory.watermark);
	figures->swap = (__s64)WORD(memcg, swap.usage.counter);
	figures->max = WORD(memcg, memory.max);
	figures->high = WORD(memcg, memory.high);
	figures->limit = tightest_limit(figures->max, (void *)WORD(memcg, memory.parent));
	figures->max_hits = LOCAL_EVENTS(memcg, MEMCG_MAX);
	figures->high_hits = LOCAL_EVENTS(memcg, MEMCG_HIGH);
	bpf_probe_read_kernel(figures->statistics, sizeof(figures->statistics),
			      slots_of(memcg) + first_slot);
	return 0;
}

/* Never attached: user space runs it for as many of `batch` as its argument says. */
SEC("raw_tp")
int read_batch(const __u64 *arguments)
{
	__u64 table = table_of_ids();

	bpf_loop(arguments[0], read_one, &table, 0);
	return 0;
}

/* Likewise. It copies all statistics of the cgroup with that id to `slots`, and returns their
 * number, or 0 if this kernel has broken up the run. */
SEC("raw_tp")
int read_slots(const __u64 *arguments)
{
	struct mem_cgroup *memcg = memcg_of((__u64)find_cgroup(table_of_ids(), arguments[0]));
	__u32 size = lesser(bpf_core_field_size(struct memcg_vmstats, state), sizeof(slots));
	__u32 first = NODE_STAT(WORKINGSET_REFAULT_ANON);

	if (NODE_STAT(WORKINGSET_REFAULT_FILE) - first != STATISTIC_REFAULT_FILE ||
	    NODE_STAT(NR_FILE_PAGES) - first != STATISTIC_FILE ||
	    bpf_probe_read_kernel(slots, size, slots_of(memcg)))
		return 0;
	return (int)(size / sizeof(*slots));
}

/* A container that is killed at its limit may be gone before the next reading. This tracepoint
 * fires under cgroup_mutex, so the ring has one writer at a time. */
SEC("tp_btf/cgroup_rmdir")
int keep_watermark(const __u64 *arguments)
{
	struct cgroup *cgroup = (void *)word_at((__u64)arguments);
	struct mem_cgroup *memcg = memcg_of((__u64)cgroup);
	struct last_watermark last = { BPF_CORE_READ(cgroup, kn, id),
				       WORD(memcg, memory.watermark) };

	if (!last.pages || !hands_down(BPF_CORE_READ(cgroup, self.parent, cgroup)))
		return 0;
	last_watermarks[n_last_watermarks % MEMCG_LAST_WATERMARKS] = last;
	/* Using the result makes this a full barrier. */
	return __sync_fetch_and_add(&n_last_watermarks, 1) == ~0ULL;
}
/* NOLINTEND(performance-no-int-to-ptr) */
