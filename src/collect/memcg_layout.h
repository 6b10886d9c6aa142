/* Since Linux 6.10, a private table says where a cgroup's array of statistics has each of them. So
 * the place is found by comparing one cgroup's array with its memory.stat. */
#pragma once

#include <linux/types.h>
#include <stddef.h>
#include <stdint.h>

#include "cgprofd/memcg.h"

/* Returns the slot at which the run of enum memcg_statistic begins, or -1 unless there is exactly
 * one that agrees with `text`. */
int memcg_find_statistics(const char *text, uint64_t page_size, const __s64 *slots, size_t count);
