#include "counts/culprits.h"

const struct reason_info reason_table[] = {
	[REASON_CPU] = { "cpu", COLUMN_WAIT_NS },
	[REASON_DISK] = { "disk", COLUMN_BLOCKED_DISK_NS },
	[REASON_MEMORY] = { "memory", COLUMN_BLOCKED_MEMORY_NS, .shortage = "host" },
	[REASON_LOCK] = { "lock", COLUMN_BLOCKED_LOCK_NS },
	[REASON_PEER] = { "peer", COLUMN_BLOCKED_PEER_NS },
	[REASON_STOPPED] = { "stopped", COLUMN_BLOCKED_STOPPED_NS },
	[REASON_OTHER] = { "other", COLUMN_BLOCKED_OTHER_NS },
	[REASON_IO_MAX] = { "io.max", COLUMN_BLOCKED_DISK_NS, .is_limit = true },
	[REASON_MEMORY_MAX] = { "memory.max", COLUMN_BLOCKED_MEMORY_NS, .is_limit = true },
	[REASON_MEMORY_HIGH] = { "memory.high", COLUMN_BLOCKED_MEMORY_NS, .is_limit = true },
	[REASON_GROWTH_AT_MAX] = { "growth.max", COLUMN_BLOCKED_MEMORY_NS,
				   .shortage = "memory.max" },
	[REASON_GROWTH_AT_HIGH] = { "growth.high", COLUMN_BLOCKED_MEMORY_NS,
				    .shortage = "memory.high" },
};

const char *const culprit_kind_names[] = { "cgroup", "idle",	"throttled", "other", "unknown",
					   "stolen", "address", "freezer",   "signal" };

void culprits_reserve(culprit_list *list, size_t count)
{
	if (list->capacity >= count)
		return;
	list->capacity = count;
	list->items = xrealloc(list->items, count, sizeof(*list->items));
}

void culprits_copy(culprit_list *list, const culprit_list *from)
{
	culprits_reserve(list, from->count);
	list->count = from->count;
	if (from->count)
		memcpy(list->items, from->items, from->count * sizeof(*from->items));
}

void culprits_add(culprit_list *list, uint32_t key, uint64_t amount)
{
	size_t at;

	if (!list->count || list->items[list->count - 1].key < key) {
		PUSH(*list, ((struct culprit_entry){ key, amount }));
		return;
	}
	at = culprits_index(list, key);
	if (list->items[at].key == key) {
		list->items[at].amount += amount;
		return;
	}
	PUSH(*list, (struct culprit_entry){});
	memmove(list->items + at + 1, list->items + at,
		(list->count - 1 - at) * sizeof(*list->items));
	list->items[at] = (struct culprit_entry){ key, amount };
}

void culprits_remove(culprit_list *list, struct culprit_entry *first, size_t count)
{
	list->count -= count;
	memmove(first, first + count, (list->items + list->count - first) * sizeof(*first));
}

static culprit_list part_of(const culprit_list *list, enum reason reason, uint32_t from,
			    uint32_t to)
{
	size_t first = culprits_index(list, reason_key(reason, from));
	size_t count = culprits_index(list, reason_key(reason, to)) - first;

	return (culprit_list){ count ? list->items + first : NULL, count };
}

culprit_list culprits_of(const culprit_list *list, enum reason reason)
{
	return part_of(list, reason, 0, KEYS_PER_REASON);
}

culprit_list culprits_buckets(const culprit_list *list, enum reason reason)
{
	return part_of(list, reason, FIRST_BUCKET_KEY, FIRST_CGROUP_KEY);
}

culprit_list culprits_cgroups(const culprit_list *list, enum reason reason)
{
	return part_of(list, reason, FIRST_CGROUP_KEY, KEYS_PER_REASON);
}

void culprit_sorter_release(struct culprit_sorter *sorter)
{
	free(sorter->amounts);
	free(sorter->keys);
	free(sorter->words);
}

/* Clears the lowest bit that is set, and returns its number. */
static size_t take_bit(uint64_t *word)
{
	size_t bit = __builtin_ctzll(*word);

	*word &= *word - 1;
	return bit;
}

/* In the sorter, each reason has a range of 1 << `shift` places. */
void culprits_sort(culprit_list *list, uint32_t n_cgroups, struct culprit_sorter *sorter)
{
	unsigned shift = 32 - __builtin_clz(cgroup_key(0, n_cgroups, false));
	size_t size = (size_t)N_REASONS << shift, n_words = howmany(size, (size_t)64 * 64),
	       count = 0;

	if (sorter->size < size) {
		culprit_sorter_release(sorter);
		*sorter = (struct culprit_sorter){ xcalloc(size, sizeof(uint64_t)),
						   xcalloc(size / 64, sizeof(uint64_t)),
						   xcalloc(n_words, sizeof(uint64_t)), size };
	}
	for (size_t i = 0, n = list->count; i < n; i++) {
		size_t at = (size_t)key_reason(list->items[i].key) << shift |
			    key_place(list->items[i].key);

		sorter->amounts[at] += list->items[i].amount;
		sorter->keys[at / 64] |= UINT64_C(1) << at % 64;
		sorter->words[at / 64 / 64] |= UINT64_C(1) << at / 64 % 64;
	}
	for (size_t i = 0; i < n_words; i++) {
		while (sorter->words[i]) {
			size_t word = 64 * i + take_bit(&sorter->words[i]);

			for (uint64_t keys = sorter->keys[word]; keys;) {
				size_t at = 64 * word + take_bit(&keys);

				list->items[count++] = (struct culprit_entry){
					reason_key(at >> shift, at & ((1U << shift) - 1)),
					sorter->amounts[at]
				};
				sorter->amounts[at] = 0;
			}
			sorter->keys[word] = 0;
		}
	}
	list->count = count;
}

int culprits_largest_first(const void *left, const void *right)
{
	const struct culprit_entry *a = left, *b = right;

	return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->key, b->key);
}

/* The key for the descendants of the closest ancestor that is no deeper than `depth`. The root is
 * nobody's descendant. */
static uint32_t family_key(const struct cgroup_table *cgroups, uint32_t key, uint32_t depth)
{
	uint32_t id = key_cgroup(key);

	if (id == ROOT_CGROUP)
		return key;
	if (!key_descendants(key))
		id = cgroup_table_parent(cgroups, id);
	while (cgroups->entries.items[id].depth > depth)
		id = cgroup_table_parent(cgroups, id);
	return cgroup_key(key_reason(key), id, true);
}

static culprit_list families_of(const struct culprit_entry *entries, size_t count,
				const struct cgroup_table *cgroups, uint32_t depth)
{
	culprit_list families = {};

	for (size_t i = 0; i < count; i++)
		culprits_add(&families, family_key(cgroups, entries[i].key, depth),
			     entries[i].amount);
	return families;
}

static uint32_t deepest(const culprit_list *list, const struct cgroup_table *cgroups)
{
	uint32_t depth = 0;

	FOR_EACH(entry, *list)
		depth = MAX(depth, cgroups->entries.items[key_cgroup(entry->key)].depth);
	return depth;
}

/* Three quarters of the places go to the largest. The others climb until they fit in the rest. */
static void fold_part(culprit_list *list, culprit_list part, const struct cgroup_table *cgroups,
		      size_t most)
{
	AUTO_FREE struct culprit_entry *ranked = xmemdup(part.items, part.count * sizeof(*ranked));
	size_t room = most / 4, named = most - room;
	culprit_list families;

	qsort(ranked, part.count, sizeof(*ranked), culprits_largest_first);
	families = families_of(ranked + named, part.count - named, cgroups, UINT32_MAX);
	for (uint32_t climb = 1; families.count > room; climb *= 2) {
		AUTO_FREE struct culprit_entry *lower = families.items;
		uint32_t depth = deepest(&families, cgroups);

		families = families_of(lower, families.count, cgroups, depth - MIN(depth, climb));
	}
	culprits_remove(list, part.items, part.count);
	for (size_t i = 0; i < named; i++)
		culprits_add(list, ranked[i].key, ranked[i].amount);
	FOR_EACH(family, families)
		culprits_add(list, family->key, family->amount);
	free(families.items);
}

void culprits_fold(culprit_list *list, const struct cgroup_table *cgroups, size_t most)
{
	for (enum reason reason = 0; list->count > most && reason < N_REASONS; reason++) {
		culprit_list part = culprits_cgroups(list, reason);

		if (part.count > most)
			fold_part(list, part, cgroups, most);
	}
}
