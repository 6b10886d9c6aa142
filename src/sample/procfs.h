/* Reaches into other processes through /proc. Descriptors are returned, or -1. All but the first
 * function open with O_PATH, which has no effect on whatever a container has put there. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "cgprofd/samples.h"
#include "sample/process_event.h"

/* Opens the file behind `path_fd` for reading, if it is a regular one. */
int procfs_open_regular(int path_fd);
/* Opens `path` as process `pid` would, with no way out of its root. */
int procfs_open_in_root(uint32_t pid, const char *path);
/* Opens the very file of a mapping. `parent` may share the root of a process that has gone. */
int procfs_open_mapped(const struct sample *sample, uint32_t parent,
		       const struct process_event *mapping);
/* This kernel's vDSO, as a file. */
int procfs_open_vdso(void);

/* Reports the executable mappings of a sample's process, unless it has exec'd or exited since. */
bool procfs_read_maps(const struct sample *sample,
		      void (*add)(void *context, const struct process_event *mapping),
		      void *context);
