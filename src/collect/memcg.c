#include "collect/memcg.h"

#include <errno.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "collect/memcg_layout.h"
#include "collect/reclaim.h"
#include "counts/tree_memory.h"
#include "counts/tree_shortage.h"
#include "host/loader.h"
#include "memcg.skel.h"
#include "memcg_direct.skel.h"

/* The statistics can change between the reading of the file and that of the array. */
#define LAYOUT_ATTEMPTS 50
#define STATISTICS_COLUMNS                                                \
	(COLUMN_BIT(COLUMN_ANON_BYTES) | COLUMN_BIT(COLUMN_CACHE_BYTES) | \
	 COLUMN_BIT(COLUMN_REFAULTS))

_Static_assert(MEMORY_BATCH <= MEMCG_BATCH, "BPF must take the tree's batches");

struct memcg {
	struct memcg_bpf *bpf;
	struct tree *tree;
	uint64_t page_size;
	column_set absent;
	uint64_t second; /* of the last round */
	uint64_t n_last_watermarks;
	bool has_host; /* the tree has all of the host's cgroups */
	struct reclaim reclaim;
};

static int check_controller(const struct cgroup_mount *mount, struct error *error)
{
	AUTO_FREE char *listed = read_file("%s/cgroup.controllers", mount->path);
	AUTO_FREE char *words = xprintf(" %s ", listed ?: "");

	if (strstr(words, " memory "))
		return 0;
	if (mount->root_id != ROOT_CGROUP_ID)
		return fail(error, ENOTSUP,
			    "the memory controller is not enabled for the cgroup at %s; in a "
			    "container, mount the host's /sys/fs/cgroup at that path",
			    mount->path);
	return fail(error, ENOTSUP, "the memory controller is not in cgroup v2; boot with %s",
		    mount->hybrid ? "systemd.unified_cgroup_hierarchy=1" : "cgroup_enable=memory");
}

static uint64_t bytes_of(const struct memcg *memcg, int64_t pages)
{
	return (uint64_t)MAX(pages, 0) * memcg->page_size;
}

static uint64_t limit_of(const struct memcg *memcg, uint64_t pages)
{
	return pages < INT64_MAX / memcg->page_size ? pages * memcg->page_size : UINT64_MAX;
}

struct host_memory {
	uint64_t total, in_use, swap;
};

/* Unlike /proc/meminfo, sysinfo() cannot be hidden or overlaid, and there is no text to parse. */
static bool read_host(struct host_memory *memory)
{
	struct sysinfo host;

	if (sysinfo(&host) < 0)
		return false;
	memory->total = (uint64_t)host.totalram * host.mem_unit;
	memory->in_use = (uint64_t)(host.totalram - host.freeram) * host.mem_unit;
	memory->swap = (uint64_t)(host.totalswap - host.freeswap) * host.mem_unit;
	return true;
}

static void describe(const struct memcg *memcg, const struct memcg_figures *raw,
		     struct memory_reading *reading)
{
	column_set present = MEMORY_COLUMNS & ~COLUMN_BIT(COLUMN_PEAK_BYTES) & ~memcg->absent;
	const __s64 *statistics = raw->statistics;
	uint64_t in_use = bytes_of(memcg, raw->usage), swap = bytes_of(memcg, raw->swap);
	uint64_t limit = limit_of(memcg, raw->limit), values[N_COLUMNS];

	reading->charged = in_use;
	reading->limits =
		(struct memory_limits){ limit_of(memcg, raw->max), limit_of(memcg, raw->high),
					raw->max_hits, raw->high_hits };
	reading->hands_down = raw->hands_down;
	if (raw->id != ROOT_CGROUP_ID) {
		reading->watermark = bytes_of(memcg, raw->watermark);
	} else {
		struct host_memory host;

		/* The host's root is charged nothing of its own, so the host's figures stand in. */
		if (!read_host(&host))
			return;
		in_use = host.in_use;
		swap = host.swap;
	}
	values[COLUMN_MEMORY_BYTES] = in_use;
	values[COLUMN_LIMIT_BYTES] = limit;
	/* The statistics lag, so they could show memory that is known to have been freed. */
	values[COLUMN_ANON_BYTES] = MIN(bytes_of(memcg, statistics[STATISTIC_ANON]), in_use);
	values[COLUMN_CACHE_BYTES] = MIN(bytes_of(memcg, statistics[STATISTIC_FILE]), in_use);
	values[COLUMN_SWAP_BYTES] = swap;
	values[COLUMN_REFAULTS] =
		MAX(statistics[STATISTIC_REFAULT_ANON] + statistics[STATISTIC_REFAULT_FILE], 0);
	if (limit == UINT64_MAX)
		present &= ~COLUMN_BIT(COLUMN_LIMIT_BYTES);
	reading->figures = readings_from(present, values + COLUMN_READINGS);
}

static void read_batch(void *context, const uint64_t *ids, size_t count,
		       struct memory_reading *readings)
{
	const struct memcg *memcg = context;
	struct memcg_figures *batch = memcg->bpf->bss->batch;

	for (size_t i = 0; i < count; i++) {
		batch[i].id = ids[i];
		batch[i].found = false;
	}
	program_run(memcg->bpf->progs.read_batch, count);
	for (size_t i = 0; i < count; i++) {
		readings[i] = (struct memory_reading){};
		if (batch[i].found)
			describe(memcg, &batch[i], &readings[i]);
	}
}

/* Reading the file also makes the kernel add up the statistics, in time for the first readings. */
static bool find_statistics(struct memcg *memcg, const struct cgroup_mount *mount)
{
	for (int attempt = 0; attempt < LAYOUT_ATTEMPTS; attempt++) {
		AUTO_FREE char *text = read_file("%s/memory.stat", mount->path);
		int count = (int)program_run(memcg->bpf->progs.read_slots, mount->root_id), first;

		if (!text || count <= 0)
			return false;
		first = memcg_find_statistics(text, memcg->page_size, memcg->bpf->bss->slots,
					      count);
		if (first >= 0) {
			memcg->bpf->bss->first_slot = first;
			return true;
		}
	}
	return false;
}

static int load_object(struct memcg *memcg, object_bytes *object)
{
	return SKELETON_REOPEN(memcg_bpf, memcg->bpf, object) ?: memcg_bpf__load(memcg->bpf);
}

static int load(struct memcg *memcg, uint64_t root_id)
{
	struct memory_reading root;
	int r = load_object(memcg, memcg_direct_bpf__elf_bytes);

	if (r < 0)
		r = load_object(memcg, memcg_bpf__elf_bytes);
	if (r < 0)
		return r;
	read_batch(memcg, &root_id, 1, &root);
	if (!memcg->bpf->bss->batch[0].has_swap)
		memcg->absent |= COLUMN_BIT(COLUMN_SWAP_BYTES);
	return memcg->bpf->bss->batch[0].found ? memcg_bpf__attach(memcg->bpf) : -ENOTSUP;
}

int memcg_new(const struct cgroup_mount *mount, struct tree *tree, column_set *absent,
	      struct memcg **result, struct error *problem)
{
	struct memcg *memcg;
	int r = check_controller(mount, problem);

	if (r < 0)
		return r;
	memcg = NEW(struct memcg);
	memcg->tree = tree;
	memcg->has_host = mount->root_id == ROOT_CGROUP_ID;
	memcg->page_size = sysconf(_SC_PAGESIZE);
	r = load(memcg, mount->root_id);
	if (r < 0) {
		memcg_free(memcg);
		return loader_fail(problem, -r, "memory");
	}
	if (!find_statistics(memcg, mount)) {
		memcg->absent |= STATISTICS_COLUMNS;
		error_set(problem,
			  "anonymous memory, cache and refaults are absent, as the figures of "
			  "%s/memory.stat were not found in this kernel; try a newer cgprofd",
			  mount->path);
	}
	*absent |= memcg->absent;
	tree_follow_memory(tree, (struct memory_source){ read_batch, memcg });
	*result = memcg;
	return 0;
}

void memcg_free(struct memcg *memcg)
{
	if (memcg)
		memcg_bpf__destroy(memcg->bpf);
	free(memcg);
}

static void take_last_watermarks(struct memcg *memcg)
{
	const __u64 *written = &memcg->bpf->bss->n_last_watermarks;
	uint64_t end = __atomic_load_n(written, __ATOMIC_ACQUIRE);
	uint64_t count = MIN(end - memcg->n_last_watermarks, MEMCG_LAST_WATERMARKS);

	for (uint64_t i = end - count; i < end; i++) {
		const struct last_watermark *entry =
			&memcg->bpf->bss->last_watermarks[i % MEMCG_LAST_WATERMARKS];
		uint64_t id = __atomic_load_n(&entry->id, __ATOMIC_ACQUIRE);
		uint64_t pages = __atomic_load_n(&entry->pages, __ATOMIC_ACQUIRE);

		/* Unless BPF may have begun to overwrite it. */
		if (__atomic_load_n(written, __ATOMIC_ACQUIRE) - i < MEMCG_LAST_WATERMARKS)
			tree_set_last_watermark(memcg->tree, id, pages * memcg->page_size);
	}
	memcg->n_last_watermarks = end;
}

static void read_reclaim(struct memcg *memcg)
{
	AUTO_FREE char *vmstat = read_file("/proc/vmstat");
	struct host_memory host;

	if (!vmstat || !read_host(&host))
		return;
	reclaim_update(&memcg->reclaim, vmstat);
	tree_note_host_memory(memcg->tree, host.in_use, host.total,
			      memcg->reclaim.pages * memcg->page_size);
}

void memcg_collect(struct memcg *memcg, uint64_t time_ns, bool in_full)
{
	take_last_watermarks(memcg);
	if (time_ns / SECOND != memcg->second && memcg->has_host)
		read_reclaim(memcg);
	if (time_ns / SECOND != memcg->second)
		tree_memory_round(memcg->tree);
	else if (in_full)
		tree_read_active(memcg->tree);
	memcg->second = time_ns / SECOND;
}
