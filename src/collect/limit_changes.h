/* Words the differences between two readings of a cgroup's limits, as its files show them. */
#pragma once

#include <linux/types.h>

#include "cgprofd/mark_records.h"
#include "counts/marks.h"

/* Pushes a mark for each file that differs, and in io.max for each disk. It leaves out what
 * `is_new` cgroups get where they had no limit. The caller sets the cgroup and the times. */
void limit_changes_list(const struct limit_change *change, bool is_new, mark_list *found);
/* What memory.max shows. The caller frees it. */
char *limit_text_of_pages(uint64_t pages);
