/* What the kernel says of the host as a whole: its pressure, its memory, and each disk's use. It
 * has no pointers, as it is copied with the header of each snapshot and step. */
#pragma once

#include <stddef.h>

#include "counts/columns.h"

#define MAX_HOST_DISKS 64
#define DISK_NAME_SIZE 112
/* Begins the name of a device-mapper disk. */
#define MAPPER_PREFIX "mapper/"

/* The history stores figures by their place in these two lists, so a new one comes last. */
enum host_figure {
	HOST_PRESSURE_MEASURED_NS,
	HOST_CPU_SOME_NS, /* the kernel has no "full" for the host's CPUs */
	HOST_MEMORY_SOME_NS,
	HOST_MEMORY_FULL_NS,
	HOST_IO_SOME_NS,
	HOST_IO_FULL_NS,
	HOST_TOTAL_BYTES,
	HOST_AVAILABLE_BYTES,
	HOST_LEAST_AVAILABLE_BYTES, /* only in a sum of steps */
	HOST_SWAP_TOTAL_BYTES,
	HOST_SWAP_BYTES,
	HOST_DISKS_MEASURED_NS,
	N_HOST_FIGURES,
};

enum disk_figure {
	DISK_READ_BYTES,
	DISK_WRITTEN_BYTES,
	DISK_READS,
	DISK_WRITES,
	DISK_READ_NS,
	DISK_WRITE_NS,
	DISK_BUSY_NS,
	N_DISK_FIGURES,
};

struct host_figure_info {
	const char *name; /* "a.b" is as for a column */
	/* Over time, a time is a sum and bytes are a level; but all of a disk's figures are sums.
	 */
	enum column_unit unit;
	uint64_t grain; /* the kernel's unit, of which the figure is a multiple */
	const char *metric, *help;
};

extern const struct host_figure_info host_figures[N_HOST_FIGURES], disk_figures[N_DISK_FIGURES];

struct disk_use {
	char name[DISK_NAME_SIZE]; /* its path below /dev, in UTF-8 */
	bool stacked;		   /* it passes its requests on, so a sum must leave it out */
	/* In running totals, the HOST_DISKS_MEASURED_NS at which it got its place. A disk that
	 * loses its place and comes back starts again from 0. */
	uint64_t since_ns;
	uint64_t values[N_DISK_FIGURES];
};

/* All zeros is one in which nothing was measured. */
struct host_use {
	uint32_t present; /* a bit for each figure that was measured */
	int n_disks;
	uint64_t values[N_HOST_FIGURES];
	struct disk_use disks[MAX_HOST_DISKS]; /* a window has only those that did something */
};

static inline bool host_use_has(const struct host_use *use, enum host_figure figure)
{
	return use->present >> figure & 1;
}

static inline void host_use_set(struct host_use *use, enum host_figure figure, uint64_t value)
{
	use->present |= 1U << figure;
	use->values[figure] = value;
}

/* The bytes that hold something. Only so many need to be there, unless disks are to be added. */
static inline size_t host_use_size(const struct host_use *use)
{
	return offsetof(struct host_use, disks) + use->n_disks * sizeof(*use->disks);
}

void host_use_clear(struct host_use *use);
/* The disk's place, or -1. */
int host_use_find(const struct host_use *use, const char *name);
/* Adds another step, whose levels count if it is the `latest`. Returns how many of its disks found
 * no room. */
int host_use_add(struct host_use *sum, const struct host_use *part, bool latest);
/* Makes running totals those of the window since `before`. */
void host_use_subtract(struct host_use *use, const struct host_use *before);
/* Leaves out the disks whose names people have chosen, as those may tell of a tenant. */
void host_use_drop_volumes(struct host_use *use);

/* The sum of the disks that are not stacked. It has no name, and no busy time. */
struct disk_use host_use_all_disks(const struct host_use *use);
/* Fills `ranked`, the busiest first, and returns the number of disks. */
int host_use_rank(const struct host_use *use, const struct disk_use *ranked[MAX_HOST_DISKS]);
