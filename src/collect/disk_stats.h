/* Follows the counters of the host's block devices, and keeps each disk's running totals. */
#pragma once

#include "base/cleanup.h"
#include "base/clock.h"
#include "counts/host_use.h"

/* A disk keeps its place for this long after its last request, so that readers get its figures. */
#define DISK_PLACE_NS (5 * MINUTE)

struct disk_stats;

/* `root` has the directory sys, and must outlive the result. */
struct disk_stats *disk_stats_new(const char *root);
void disk_stats_free(struct disk_stats *stats);
DEFINE_CLEANUP(struct disk_stats *, disk_stats_free)

/* Takes the present text of /proc/diskstats, which it changes, and adds what has happened since the
 * last one to `use`. That is the same each time, and its HOST_DISKS_MEASURED_NS is the clock.
 * Returns how many disks did something but found no room. */
int disk_stats_update(struct disk_stats *stats, char *text, struct host_use *use);
