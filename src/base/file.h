#pragma once

#include <glob.h>
#include <stdint.h>
#include <stdio.h>

#include "base/cleanup.h"

/* Reads a small file, such as one in sysfs, whose path is given as by printf. Returns its text
 * without trailing white space, for the caller to free, or NULL with errno set. */
__attribute__((format(printf, 1, 2))) char *read_file(const char *format, ...);

/* A number from the text of /proc/PID/stat, by its place in proc(5). 0 if `stat` is NULL. */
uint64_t stat_field(const char *stat, int place);

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP_IN_PLACE(glob_t, globfree)
