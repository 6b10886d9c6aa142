/* Reads the host's pressure, memory and disks from /proc, through descriptors that it keeps. */
#pragma once

#include "base/cleanup.h"
#include "base/log.h"
#include "counts/host_use.h"

struct host_reader;

/* `root` has the directories proc and sys, and must outlive the reader. A file that cannot be read
 * only leaves its figures absent. */
struct host_reader *host_reader_new(const char *root);
void host_reader_free(struct host_reader *reader);
DEFINE_CLEANUP(struct host_reader *, host_reader_free)

/* Brings `use`, which is the same each time, up to the monotonic time `now`. Its sums count from
 * the first call. Returns how many disks did something but found no room. */
int host_reader_update(struct host_reader *reader, uint64_t now, struct host_use *use);

/* Fails, with the remedy, if some of this host's figures would be absent. */
int host_reader_check(struct error *error);
