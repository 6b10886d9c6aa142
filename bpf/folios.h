/* What the page cache says about a request or a wait. Nothing here is locked, so every pointer is
 * only an address to try. */
#pragma once

#include "xarray.h"

/* How far from its beginning a kernel stack is searched, and how much is read at a time. */
#define SEARCHED_STACK_WORDS 384
#define STACK_CHUNK_WORDS 8

#define PAGE_BIT(name) bpf_core_enum_value(enum pageflags, PG_##name)
#define PAGE_FLAG(name) (1ULL << PAGE_BIT(name))

/* NOLINTBEGIN(performance-no-int-to-ptr) */
/* The verifier takes a typed pointer for no number. */
static __always_inline __u64 address_of(const void *pointer)
{
	return word_at((__u64)&pointer);
}

/* A folio begins with its flags, whose type differs between kernels. */
static __always_inline __u64 flags_of(const struct folio *folio)
{
	return word_at((__u64)folio);
}

/* The second word of a later page of a folio is odd. It has the folio's address, or in newer
 * kernels a mask that gives that. */
static __always_inline struct folio *folio_of(__u64 page)
{
	__u64 link = word_at(page + sizeof(__u64));

	if (!(link & 1))
		return (void *)page;
	return (void *)(link >> 32 == ~0U ? page & link : link - 1);
}

/* Whether it is being read from storage, which a direct read's buffer is not. */
static __always_inline bool is_being_read(__u64 flags)
{
	return (flags & (PAGE_FLAG(locked) | PAGE_FLAG(uptodate))) == PAGE_FLAG(locked);
}

static __always_inline struct xa_node *top_node(const struct address_space *mapping)
{
	return node_of((__u64)BPF_CORE_READ(mapping, i_pages.xa_head));
}

/* Not counting a folio that is just being dirtied. */
static __always_inline bool has_dirty_pages(const struct address_space *mapping)
{
	struct xa_node *node = top_node(mapping);

	return node && word_at((__u64)node + bpf_core_field_offset(node->marks));
}

/* Whether pages were evicted from the 64 around `index`. The kernel leaves a value in their place.
 */
__noinline int has_evicted_pages(__u64 mapping, __u64 index)
{
	struct xa_node *node = top_node((void *)mapping), *next;

	if (!node || index >> BPF_CORE_READ(node, shift) >= XA_CHUNK_SIZE)
		return false;
	for (__u32 depth = 0; depth < XA_DEEPEST; depth++, node = next) {
		__u64 entry = slot_of(node, index >> BPF_CORE_READ(node, shift));

		next = node_of(entry);
		if (!next)
			return (entry || !BPF_CORE_READ(node, shift)) &&
			       BPF_CORE_READ(node, nr_values);
	}
	return false;
}

/* For a folio that is being read, with `n_pages` in all. The kernel marks few of those that it had
 * evicted, and has overwritten their trace by now, so this goes by their neighbours' too. */
static __always_inline bool was_evicted(const struct folio *folio, __u64 flags, __u64 n_pages)
{
	__u64 mapping, index;

	if (flags & (PAGE_FLAG(swapbacked) | PAGE_FLAG(workingset)))
		return true;
	mapping = (__u64)BPF_CORE_READ(folio, mapping);
	index = BPF_CORE_READ(folio, index);
	return has_evicted_pages(mapping, index) ||
	       ((index + n_pages) / XA_CHUNK_SIZE != index / XA_CHUNK_SIZE &&
		has_evicted_pages(mapping, index + n_pages));
}

struct folio_wait {
	__u64 folio;
	bool for_writeback; /* otherwise for its lock */
};

/* Whether the word at `address`, which points to a task, is part of its wait for a folio. */
__noinline int is_folio_wait(struct folio_wait *result, __u64 address)
{
	struct wait_page_queue *wait = NULL;
	struct list_head *next;
	__u64 entry, bit;

	wait = (void *)(address - bpf_core_field_offset(wait->wait.private));
	entry = (__u64)wait + bpf_core_field_offset(wait->wait.entry);
	next = BPF_CORE_READ(wait, wait.entry.next);
	bit = BPF_CORE_READ(wait, bit_nr);
	if (!result || (__u64)next == entry || (__u64)BPF_CORE_READ(next, prev) != entry ||
	    (bit != PAGE_BIT(locked) && bit != PAGE_BIT(writeback)))
		return false;
	result->folio = (__u64)BPF_CORE_READ(wait, folio);
	result->for_writeback = bit == PAGE_BIT(writeback);
	/* A wait for a bit has the same shape, but what it points to is no folio. */
	return result->folio % bpf_core_type_size(struct page) == 0 &&
	       flags_of((void *)result->folio) & PAGE_FLAG(waiters);
}

__noinline int search_stack_chunk(struct folio_wait *result, __u64 task, __u64 address)
{
	__u64 words[STACK_CHUNK_WORDS];

	if (bpf_probe_read_kernel(words, sizeof(words), (void *)address))
		return false;
#pragma unroll
	for (__u32 i = 0; i < STACK_CHUNK_WORDS; i++)
		if (words[i] == task && is_folio_wait(result, address + i * sizeof(*words)))
			return true;
	return false;
}

/* No tracepoint says which folio a task waits for, but its entry in the queue is on its stack,
 * which begins below its saved registers. */
static __always_inline bool find_folio_wait(struct folio_wait *result, __u64 task, __u64 registers)
{
	for (__u32 words = STACK_CHUNK_WORDS; words <= SEARCHED_STACK_WORDS;
	     words += STACK_CHUNK_WORDS)
		if (search_stack_chunk(result, task, registers - words * sizeof(__u64)))
			return true;
	return false;
}
/* NOLINTEND(performance-no-int-to-ptr) */
