/* The column DELAYED BY: the largest reason for which a cgroup lost time, and its largest culprit.
 */
#pragma once

#include "base/buffer.h"
#include "counts/snapshot.h"

/* Appends printable text of at most `width` columns, such as "ci.slice" for a wait for a CPU or
 * "lock: db.service" for blocked time, and returns the time that it stands for. Only the reasons in
 * `columns` count. The row needs its total waits. */
uint64_t main_culprit_add(struct buffer *out, const struct snapshot_row *row, column_set columns,
			  int width);
