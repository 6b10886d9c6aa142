#include <errno.h>

#include "collect/accounting_private.h"

/* A call takes whole buckets of the map's hash table, and none comes near this size. */
#define BATCH 256

/* Returns false for an entry of the open generation. */
typedef bool entry_taker(struct accounting *accounting, const void *key, const void *value);

static uint32_t closed_generation(const struct accounting *accounting)
{
	return !accounting->bpf->bss->open_generation;
}

static bool take_cell(struct accounting *accounting, const void *key, const void *value)
{
	const struct cell_key *cell = key;

	if (cell->generation != closed_generation(accounting))
		return false;
	accounting_charge_cell(accounting,
			       &(struct cell){ cell->victim, cell->key, *(const __u64 *)value });
	return true;
}

static bool take_account(struct accounting *accounting, const void *key, const void *value)
{
	const struct account_key *whose = key;
	struct account account = {};
	uint64_t usage[MAX_WIDTH];

	if (whose->generation != closed_generation(accounting))
		return false;
	memcpy(&account, value, ACCOUNT_SIZE(accounting->plan->n_values));
	accounting_usage(accounting, whose->event_mask, account.values, usage);
	/* Each reason of blocked time has an account of its own, without values. */
	tree_charge(accounting->tree, VICTIM_CGROUP(whose->owner), usage);
	usage_add(accounting->system, usage, accounting->plan->schema->width);
	for (unsigned i = 0; i < BROAD_KEYS; i++)
		accounting_charge_cell(
			accounting, &(struct cell){ whose->owner, broad_key(i), account.waits[i] });
	for (unsigned i = 0; i < WAIT_BUCKETS; i++)
		accounting_charge_cell(
			accounting,
			&(struct cell){ whose->owner, KEY_FIRST_BUCKET + i, account.histogram[i] });
	return true;
}

/* Returns false if some entries may be left. */
static bool take_all(struct accounting *accounting, const struct bpf_map *map, entry_taker *take)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	AUTO_FREE char *keys = xcalloc(BATCH, key_size), *values = xcalloc(BATCH, value_size);
	uint32_t position = 0;
	int r = 0;

	while (r == 0) {
		uint32_t count = BATCH;

		r = bpf_map_lookup_batch(bpf_map__fd(map), &position, &position, keys, values,
					 &count, NULL);
		for (size_t i = 0; (r == 0 || r == -ENOENT) && i < count; i++)
			if (take(accounting, keys + i * key_size, values + i * value_size))
				bpf_map_delete_elem(bpf_map__fd(map), keys + i * key_size);
	}
	return r == -ENOENT;
}

bool accounting_close_reserve(struct accounting *accounting)
{
	struct accounting_bpf__bss *shared = accounting->bpf->bss;

	if (!accounting->reserve_is_closed && shared->generation_is_used[shared->open_generation]) {
		__atomic_store_n(&shared->open_generation, closed_generation(accounting),
				 __ATOMIC_SEQ_CST);
		accounting->reserve_is_closed = true;
	}
	return accounting->reserve_is_closed;
}

/* If the kernel has no memory for a batch, the next collection goes on with this generation. */
void accounting_collect_reserve(struct accounting *accounting)
{
	const struct accounting_bpf *bpf = accounting->bpf;

	if (!take_all(accounting, bpf->maps.reserve_accounts, take_account) ||
	    !take_all(accounting, bpf->maps.reserve_cells, take_cell))
		return;
	bpf->bss->generation_is_used[closed_generation(accounting)] = false;
	accounting->reserve_is_closed = false;
}
