/* Adds to the reserve, which all CPUs share. Nothing here runs while user space keeps up. */
#pragma once

#include "common.h"

#include "cgprofd/reserve.h"

#define UPDATE_IF_NEW 1 /* BPF_NOEXIST */

/* Both are preallocated, since allocating under a run-queue lock can deadlock. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RESERVE_ACCOUNTS);
	__uint(key_size, sizeof(struct account_key));
	__uint(value_size, sizeof(struct account));
} reserve_accounts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RESERVE_CELLS);
	__type(key, struct cell_key);
	__type(value, __u64);
} reserve_cells SEC(".maps");

__u32 open_generation;
bool generation_is_used[2];

static const struct account empty_account;

static __always_inline __u32 use_generation(void)
{
	__u32 generation = *(volatile __u32 *)&open_generation % 2;

	/* A store each time would pass the cache line from CPU to CPU. */
	if (!generation_is_used[generation])
		generation_is_used[generation] = true;
	return generation;
}

/* NULL if the map is full. */
static __always_inline void *find_or_add(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, &empty_account, UPDATE_IF_NEW);
	return bpf_map_lookup_elem(map, key);
}

static __always_inline struct account *account_of(__u64 owner, __u32 event_mask)
{
	return find_or_add(&reserve_accounts,
			   &(struct account_key){ owner, event_mask, use_generation() });
}

static __always_inline __u32 broad_index(__u64 key)
{
	__u32 index = 0;

	if (key >= KEY_FIRST_BUCKET ? key < KEY_THROTTLED : key & KEY_ADDRESS)
		key = KEY_OTHER;
	while (index < BROAD_KEYS - 1 && broad_key(index) != key)
		index++;
	return index;
}

/* Returns whether there was room. Functions that are not static are verified once, and not at each
 * call. */
__noinline int reserve_cell(__u64 victim, __u64 key, __u64 amount, __u32 event_mask)
{
	__u64 bucket = key - KEY_FIRST_BUCKET, *sum = NULL;
	struct account *account;

	if (key < KEY_FIRST_BUCKET || (key > KEY_OTHER && key < KEY_THROTTLED))
		sum = find_or_add(&reserve_cells,
				  &(struct cell_key){ victim, key, use_generation() });
	if (sum) {
		__sync_fetch_and_add(sum, amount);
		return true;
	}
	account = account_of(victim, event_mask);
	if (!account)
		return false;
	/* Or clang would index with a copy, whose bounds the verifier does not know. */
	barrier_var(bucket);
	if (bucket < WAIT_BUCKETS) {
		__sync_fetch_and_add(&account->histogram[bucket], amount);
		return true;
	}
	__sync_fetch_and_add(&account->waits[broad_index(key)], amount);
	return true;
}
