/* Adds blocks up into one of the next tier. */
#pragma once

#include "base/log.h"
#include "history/block.h"

/* How many blocks at the start of `blocks`, which are of one kind and tier, belong in one block of
 * the next. 0 while more may come, as of `now_ns`. */
size_t thinning_due(const block_list *blocks, uint64_t now_ns);

/* Takes the first of `count` blocks that are due, and as many more as can be read and as fit in
 * about `most_bytes`. Returns their number, or the failure to read the first. */
int thinning_add_up(const block_list *blocks, size_t count, size_t most_bytes, struct block **sum,
		    struct error *error);
