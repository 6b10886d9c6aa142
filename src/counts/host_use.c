#include "counts/host_use.h"

#include "base/clock.h"
#include "base/text.h"
#include "counts/schema.h"

#define KIB 1024
#define SECTOR 512

const struct host_figure_info host_figures[] = {
	[HOST_PRESSURE_MEASURED_NS] = { "pressure.measured_ns", UNIT_NANOSECONDS, MILLISECOND },
	[HOST_CPU_SOME_NS] = { "pressure.cpu_some_ns", UNIT_NANOSECONDS, MICROSECOND },
	[HOST_MEMORY_SOME_NS] = { "pressure.memory_some_ns", UNIT_NANOSECONDS, MICROSECOND },
	[HOST_MEMORY_FULL_NS] = { "pressure.memory_full_ns", UNIT_NANOSECONDS, MICROSECOND },
	[HOST_IO_SOME_NS] = { "pressure.io_some_ns", UNIT_NANOSECONDS, MICROSECOND },
	[HOST_IO_FULL_NS] = { "pressure.io_full_ns", UNIT_NANOSECONDS, MICROSECOND },
	[HOST_TOTAL_BYTES] = { "memory.total_bytes", UNIT_BYTES, KIB, "host_memory_bytes",
			       "The host's usable memory." },
	[HOST_AVAILABLE_BYTES] = { "memory.available_bytes", UNIT_BYTES, KIB,
				   "host_memory_available_bytes",
				   "Memory that the host could give out without swapping." },
	[HOST_LEAST_AVAILABLE_BYTES] = { "memory.least_available_bytes", UNIT_BYTES, KIB },
	[HOST_SWAP_TOTAL_BYTES] = { "memory.swap_total_bytes", UNIT_BYTES, KIB, "host_swap_bytes",
				    "The size of the host's swap." },
	[HOST_SWAP_BYTES] = { "memory.swap_bytes", UNIT_BYTES, KIB, "host_swap_used_bytes",
			      "The host's swap in use." },
	[HOST_DISKS_MEASURED_NS] = { "disks_measured_ns", UNIT_NANOSECONDS, MILLISECOND },
};

const struct host_figure_info disk_figures[] = {
	[DISK_READ_BYTES] = { "read_bytes", UNIT_BYTES, SECTOR, "disk_read_bytes_total",
			      "Bytes read from each disk." },
	[DISK_WRITTEN_BYTES] = { "written_bytes", UNIT_BYTES, SECTOR, "disk_written_bytes_total",
				 "Bytes written to each disk." },
	[DISK_READS] = { "reads", UNIT_COUNT, 1, "disk_reads_total",
			 "Reads that each disk finished." },
	[DISK_WRITES] = { "writes", UNIT_COUNT, 1, "disk_writes_total",
			  "Writes that each disk finished." },
	[DISK_READ_NS] = { "read_ns", UNIT_NANOSECONDS, MILLISECOND, "disk_read_seconds_total",
			   "The time that each disk's reads took." },
	[DISK_WRITE_NS] = { "write_ns", UNIT_NANOSECONDS, MILLISECOND, "disk_write_seconds_total",
			    "The time that each disk's writes took." },
	[DISK_BUSY_NS] = { "busy_ns", UNIT_NANOSECONDS, MILLISECOND, "disk_busy_seconds_total",
			   "Time in which each disk had a request in flight." },
};

static bool is_level(enum host_figure figure)
{
	return host_figures[figure].unit == UNIT_BYTES;
}

void host_use_clear(struct host_use *use)
{
	memset(use, 0, offsetof(struct host_use, disks));
}

int host_use_find(const struct host_use *use, const char *name)
{
	for (int i = 0; i < use->n_disks; i++)
		if (streq(use->disks[i].name, name))
			return i;
	return -1;
}

static void add_least(struct host_use *sum, const struct host_use *part, enum host_figure figure)
{
	if (host_use_has(part, figure) &&
	    (!host_use_has(sum, HOST_LEAST_AVAILABLE_BYTES) ||
	     part->values[figure] < sum->values[HOST_LEAST_AVAILABLE_BYTES]))
		host_use_set(sum, HOST_LEAST_AVAILABLE_BYTES, part->values[figure]);
}

static bool add_disk(struct host_use *sum, const struct disk_use *disk)
{
	int place = host_use_find(sum, disk->name);

	if (place >= 0) {
		usage_add(sum->disks[place].values, disk->values, N_DISK_FIGURES);
		sum->disks[place].stacked |= disk->stacked;
	} else if (sum->n_disks < MAX_HOST_DISKS) {
		sum->disks[sum->n_disks++] = *disk;
	} else {
		return false;
	}
	return true;
}

int host_use_add(struct host_use *sum, const struct host_use *part, bool latest)
{
	int left_out = 0;

	for (enum host_figure figure = 0; figure < N_HOST_FIGURES; figure++) {
		if (!host_use_has(part, figure) || figure == HOST_LEAST_AVAILABLE_BYTES)
			continue;
		if (!is_level(figure))
			host_use_set(sum, figure, sum->values[figure] + part->values[figure]);
		else if (latest || !host_use_has(sum, figure))
			host_use_set(sum, figure, part->values[figure]);
	}
	add_least(sum, part, HOST_AVAILABLE_BYTES);
	add_least(sum, part, HOST_LEAST_AVAILABLE_BYTES);
	for (int i = 0; i < part->n_disks; i++)
		left_out += !add_disk(sum, &part->disks[i]);
	return left_out;
}

void host_use_subtract(struct host_use *use, const struct host_use *before)
{
	int count = 0;

	for (enum host_figure figure = 0; figure < N_HOST_FIGURES; figure++)
		if (!is_level(figure))
			usage_subtract(&use->values[figure], &before->values[figure], 1);
	for (int i = 0; i < use->n_disks; i++) {
		struct disk_use disk = use->disks[i];
		int old = host_use_find(before, disk.name);

		if (old >= 0 && before->disks[old].since_ns == disk.since_ns)
			usage_subtract(disk.values, before->disks[old].values, N_DISK_FIGURES);
		disk.since_ns = 0;
		if (memcmp(disk.values, no_usage, sizeof(disk.values)) != 0)
			use->disks[count++] = disk;
	}
	use->n_disks = count;
}

void host_use_drop_volumes(struct host_use *use)
{
	int count = 0;

	for (int i = 0; i < use->n_disks; i++)
		if (!after_prefix(use->disks[i].name, MAPPER_PREFIX))
			use->disks[count++] = use->disks[i];
	use->n_disks = count;
}

struct disk_use host_use_all_disks(const struct host_use *use)
{
	struct disk_use all = {};

	for (int i = 0; i < use->n_disks; i++)
		if (!use->disks[i].stacked)
			usage_add(all.values, use->disks[i].values, N_DISK_FIGURES);
	all.values[DISK_BUSY_NS] = 0;
	return all;
}

static int busiest_first(const void *left, const void *right)
{
	const struct disk_use *a = *(const struct disk_use *const *)left;
	const struct disk_use *b = *(const struct disk_use *const *)right;

	return COMPARE(b->values[DISK_BUSY_NS], a->values[DISK_BUSY_NS])
		       ?: COMPARE(b->values[DISK_READS] + b->values[DISK_WRITES],
				  a->values[DISK_READS] + a->values[DISK_WRITES])
		       ?: strcmp(a->name, b->name);
}

int host_use_rank(const struct host_use *use, const struct disk_use *ranked[MAX_HOST_DISKS])
{
	for (int i = 0; i < use->n_disks; i++)
		ranked[i] = &use->disks[i];
	qsort(ranked, use->n_disks, sizeof(const struct disk_use *), busiest_first);
	return use->n_disks;
}
