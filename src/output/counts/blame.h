/* Where a row and its descendants lost time, and to whom, as printable text. The snapshot needs its
 * total waits. */
#pragma once

#include "counts/snapshot.h"
#include "output/advice.h"

/* As many cgroups as leave room for the rest on one screen. */
#define BLAME_CULPRITS 8

enum blame_loss {
	BLAME_WAITS,
	BLAME_BLOCKED,
	BLAME_PEERS, /* replies that no thread was blocked for, as in an event loop */
};

/* What took the most time, and so comes first and decides the advice. */
enum blame_loss blame_main_loss(const struct snapshot_row *row);
/* Names about `most` culprits in its first table, and half as many in the others. */
void blame_write(const struct snapshot *snapshot, int row, size_t most, struct buffer *out);
/* Suggests the next command. */
void blame_add_advice(const struct snapshot *snapshot, int row, const struct source *source,
		      struct buffer *out);
