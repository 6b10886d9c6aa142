/* A list of culprits says why a cgroup lost time, and to whom. It is the one form in which that is
 * counted, added up and stored. Each entry has a key and an amount, and the list is sorted by key.
 *
 * A key names a cgroup by a number. The lists of a step share the numbers of its cgroup table, and
 * a list that stands alone carries its own paths (waits.h). */
#pragma once

#include <linux/types.h>

#include "cgprofd/reasons.h"
#include "cgprofd/waits.h"
#include "cgroup/cgroup_table.h"
#include "counts/columns.h"

/* The most cgroups that one victim keeps for each reason. Smaller ones fold into an ancestor. */
#define MAX_CULPRITS 32

struct reason_info {
	const char *name;
	enum column column;   /* that its time is counted in */
	bool is_limit;	      /* so it is shown as a part of the reason whose column it shares */
	const char *shortage; /* where memory ran out, if its culprits are cgroups that grew */
};

/* The history stores their names, so a new one needs no new version. */
enum culprit_kind {
	CULPRIT_CGROUP,
	CULPRIT_IDLE,
	CULPRIT_THROTTLED,
	CULPRIT_OTHER,	 /* cgroups or addresses whose names there was no room for */
	CULPRIT_UNKNOWN, /* nothing tells who it was */
	CULPRIT_STOLEN,	 /* the hypervisor */
	CULPRIT_ADDRESS, /* a remote peer; the victim's list of peers divides it by address */
	CULPRIT_FREEZER,
	CULPRIT_SIGNAL,
	CULPRIT_KINDS,
};

extern const struct reason_info reason_table[N_REASONS];
extern const char *const culprit_kind_names[CULPRIT_KINDS];

/* A reason is shown as a part of the first one that has its column. */
static inline enum reason reason_shown(enum reason reason)
{
	enum reason shown = 0;

	while (reason_table[shown].column != reason_table[reason].column)
		shown++;
	return shown;
}

/* Where memory ran out, for time that is blamed on growth. NULL for all other time. */
static inline const char *culprit_shortage(enum reason reason, enum culprit_kind kind)
{
	return reason != REASON_MEMORY || kind == CULPRIT_CGROUP ? reason_table[reason].shortage
								 : NULL;
}

/* Adds lost time to the columns of a usage that count it. */
static inline void usage_add_lost(uint64_t *usage, enum reason reason, enum culprit_kind kind,
				  uint64_t lost_ns)
{
	usage[reason_table[reason].column] += lost_ns;
	if (kind == CULPRIT_THROTTLED)
		usage[COLUMN_THROTTLED_NS] += lost_ns;
}

/* Each reason has a range of keys, and the CPU's is the first. A range begins with a key for each
 * kind of culprit that is no cgroup. Then come the buckets of the histogram of single waits, and
 * then two keys for each cgroup: one for itself, and one for its descendants that have none. */
#define FIRST_BUCKET_KEY CULPRIT_KINDS
#define FIRST_CGROUP_KEY 64
#define KEYS_PER_REASON (1U << 28)

_Static_assert(FIRST_BUCKET_KEY + WAIT_BUCKETS <= FIRST_CGROUP_KEY, "the buckets need more keys");
_Static_assert(N_REASONS <= UINT32_MAX / KEYS_PER_REASON, "the reasons need more keys");

/* `place` counts from the start of the reason's range. */
static inline uint32_t reason_key(enum reason reason, uint32_t place)
{
	return reason * KEYS_PER_REASON + place;
}

static inline uint32_t cgroup_key(enum reason reason, uint32_t cgroup, bool descendants)
{
	return reason_key(reason, FIRST_CGROUP_KEY + 2 * cgroup + descendants);
}

static inline enum reason key_reason(uint32_t key)
{
	return key / KEYS_PER_REASON;
}

static inline uint32_t key_place(uint32_t key)
{
	return key % KEYS_PER_REASON;
}

static inline bool key_has_cgroup(uint32_t key)
{
	return key_place(key) >= FIRST_CGROUP_KEY;
}

static inline bool key_has_bucket(uint32_t key)
{
	return key_place(key) >= FIRST_BUCKET_KEY && !key_has_cgroup(key);
}

/* These three are for a key that has a cgroup. The last gives the cgroup another number. */
static inline uint32_t key_cgroup(uint32_t key)
{
	return (key_place(key) - FIRST_CGROUP_KEY) / 2;
}

static inline bool key_descendants(uint32_t key)
{
	return key % 2;
}

static inline uint32_t key_renumbered(uint32_t key, uint32_t cgroup)
{
	return cgroup_key(key_reason(key), cgroup, key_descendants(key));
}

struct culprit_entry {
	uint32_t key;
	uint64_t amount; /* nanoseconds, or for a bucket the number of waits */
};

/* All zeros is an empty one. */
typedef ARRAY(struct culprit_entry) culprit_list;

/* The index of the first key that is not below `key`. It has no branch to mispredict. */
static inline size_t culprits_index(const culprit_list *list, uint32_t key)
{
	const struct culprit_entry *first = list->items;

	if (!list->count)
		return 0;
	for (size_t count = list->count; count > 1; count -= count / 2)
		first += first[count / 2].key < key ? count / 2 : 0;
	return first - list->items + (first->key < key);
}

/* NULL if the list lacks the key. */
static inline struct culprit_entry *culprits_entry(const culprit_list *list, uint32_t key)
{
	size_t at = culprits_index(list, key);

	return at < list->count && list->items[at].key == key ? &list->items[at] : NULL;
}

/* Makes room for `count` entries in all. */
void culprits_reserve(culprit_list *list, size_t count);
/* Replaces the entries of `list`. */
void culprits_copy(culprit_list *list, const culprit_list *from);
/* Makes an entry even for an amount of 0. */
void culprits_add(culprit_list *list, uint32_t key, uint64_t amount);
/* Removes `count` entries, from `first` on. */
void culprits_remove(culprit_list *list, struct culprit_entry *first, size_t count);

/* These give the entries of one reason, or only its buckets or its cgroups. Such a part lies in the
 * memory of the list, so it is neither added to nor freed. */
culprit_list culprits_of(const culprit_list *list, enum reason reason);
culprit_list culprits_buckets(const culprit_list *list, enum reason reason);
culprit_list culprits_cgroups(const culprit_list *list, enum reason reason);

/* Scratch space with a place for every key. All zeros is a new one. */
struct culprit_sorter {
	uint64_t *amounts;
	uint64_t *keys,
		*words; /* a bit for each amount that is in use, and for each word of those */
	size_t size;
};

/* Makes a list of entries that were pushed in any order, and adds up those with one key. That takes
 * a fraction of the time of adding them one by one. Their cgroups are below `n_cgroups`. */
void culprits_sort(culprit_list *list, uint32_t n_cgroups, struct culprit_sorter *sorter);
void culprit_sorter_release(struct culprit_sorter *sorter);

/* Orders entries for qsort(). */
int culprits_largest_first(const void *left, const void *right);
/* Folds the smallest cgroups into their ancestors until each reason has no more than `most`, which
 * is at least 8. */
void culprits_fold(culprit_list *list, const struct cgroup_table *cgroups, size_t most);
