/* The kernel's radix trees. Nothing is locked, so every pointer is only an address to try. */
#pragma once

#include "common.h"

#define XA_CHUNK_SHIFT 6
#define XA_CHUNK_SIZE (1 << XA_CHUNK_SHIFT)
#define XA_DEEPEST 6

/* NULL unless an entry is a node. */
static __always_inline struct xa_node *node_of(__u64 entry)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return entry % 4 == 2 && (__s64)entry < 0 ? (void *)(entry - 2) : NULL;
}

/* The entry for an index that has been shifted as the node asks. */
static __always_inline __u64 slot_of(const struct xa_node *node, __u64 index)
{
	return word_at((__u64)node + bpf_core_field_offset(node->slots) +
		       index % XA_CHUNK_SIZE * sizeof(__u64));
}
