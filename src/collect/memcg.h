/* The memory controller's figures, which BPF reads for a batch of cgroups at a time. */
#pragma once

#include "collect/cgroupfs.h"

struct memcg;

/* Gives every cgroup of `tree` its first reading, and adds the columns that this kernel does not
 * give to `absent`. `problem` says why it failed, or why it succeeded only in part. */
int memcg_new(const struct cgroup_mount *mount, struct tree *tree, column_set *absent,
	      struct memcg **memcg, struct error *problem);
void memcg_free(struct memcg *memcg);

/* The first call in each second of the wall clock reads all that is due. Any other reads the
 * cgroups that ran lately if `in_full` is set. None of them blocks. */
void memcg_collect(struct memcg *memcg, uint64_t time_ns, bool in_full);
