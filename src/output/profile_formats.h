/* The formats of a profile. Each appends the whole of it to `out`. */
#pragma once

#include "model/profile.h"

typedef void profile_writer(const struct profile *profile, struct buffer *out);

/* Gzipped, with the labels cgroup, comm, pid and ns_pid. */
profile_writer pprof_write;
/* "CGROUP;COMM;outermost;...;innermost WEIGHT", one line for each distinct text, sorted. */
profile_writer folded_write;
/* A self-contained HTML page. */
profile_writer flame_write;
/* The hottest functions as plain, printable text for 80 columns: a title line, then one each. */
profile_writer hottest_write;
