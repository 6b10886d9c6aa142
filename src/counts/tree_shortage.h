/* Infers who is to blame for the time that cgroups are blocked for memory. Its clock is that of
 * tree_settle(). */
#pragma once

#include "counts/tree.h"

/* Takes the host's memory that is in use, its total, and all that it has ever reclaimed for want of
 * free memory. */
void tree_note_host_memory(struct tree *tree, uint64_t bytes, uint64_t total_bytes,
			   uint64_t reclaimed_bytes);
/* Like tree_blame() for REASON_MEMORY, but takes effect in tree_blame_shortages(). Call that before
 * the tree settles, once the readings of memory are as fresh as they get. */
void tree_block_for_memory(struct tree *tree, uint64_t victim, uint64_t ns);
void tree_blame_shortages(struct tree *tree);
