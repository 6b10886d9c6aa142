#include "base/interner.h"

#include <sys/auxv.h>
/* Most keys are short, and a call would cost as much as hashing them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* About as many reads as a CPU has under way at once. */
#define TOGETHER 16

void interner_release(struct interner *interner)
{
	buffer_release(&interner->bytes);
	free(interner->keys.items);
	free(interner->slots);
	*interner = (struct interner){};
}

/* Tenants choose many of the keys, so they must not know where those land. */
static uint32_t hash_of(const void *key, size_t size)
{
	static _Thread_local uint64_t seed;

	/* NOLINTBEGIN(performance-no-int-to-ptr): that is how the kernel hands it over */
	if (!seed)
		seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
	/* NOLINTEND(performance-no-int-to-ptr) */
	return XXH3_64bits_withSeed(key, size, seed);
}

/* The key's slot, or the empty one where it belongs. */
static inline struct interner_slot *slot_of(const struct interner *interner, const void *key,
					    size_t size, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		struct interner_slot *slot = &interner->slots[at & (interner->n_slots - 1)];
		uint32_t id = slot->id_plus_one - 1;

		if (!slot->id_plus_one)
			return slot;
		if (slot->hash == hash && interner_size(interner, id) == size &&
		    (!size || memcmp(interner_key(interner, id), key, size) == 0))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	AUTO_FREE struct interner_slot *old = interner->slots;
	size_t n_old = interner->n_slots;

	interner->n_slots = MAX(2 * n_old, 16);
	interner->slots = xcalloc(interner->n_slots, sizeof(*interner->slots));
	for (size_t i = 0; i < n_old; i++) {
		size_t at = old[i].hash;

		if (!old[i].id_plus_one)
			continue;
		while (interner->slots[at & (interner->n_slots - 1)].id_plus_one)
			at++;
		interner->slots[at & (interner->n_slots - 1)] = old[i];
	}
}

void interner_reserve(struct interner *interner, size_t count, size_t size)
{
	buffer_reserve(&interner->bytes, count * interned_padded(size));
	if (interner->keys.count + count <= interner->keys.capacity)
		return;
	interner->keys.capacity = interner->keys.count + count;
	interner->keys.items =
		xrealloc(interner->keys.items, interner->keys.capacity, sizeof(struct interned));
}

static uint32_t add_hashed(struct interner *interner, const void *key, size_t size, uint32_t hash)
{
	struct interner_slot *slot;

	if (3 * interner->keys.count >= 2 * interner->n_slots)
		grow(interner);
	slot = slot_of(interner, key, size, hash);
	if (!slot->id_plus_one) {
		interner_append(interner, key, size);
		*slot = (struct interner_slot){ interner->keys.count, hash };
	}
	return slot->id_plus_one - 1;
}

uint32_t interner_add(struct interner *interner, const void *key, size_t size)
{
	return add_hashed(interner, key, size, hash_of(key, size));
}

/* The first key with that hash, or NULL. */
static const struct interned *likely_key(const struct interner *interner, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		const struct interner_slot *slot = &interner->slots[at & (interner->n_slots - 1)];

		if (!slot->id_plus_one)
			return NULL;
		if (slot->hash == hash)
			return &interner->keys.items[slot->id_plus_one - 1];
	}
}

/* A search reads a slot, then where its key is, and then the key. */
static void add_together(struct interner *interner, const struct interner_request *requests,
			 size_t count)
{
	const struct interned *likely[TOGETHER];
	uint32_t hashes[TOGETHER];

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(requests[i].key, requests[i].size);
		__builtin_prefetch(&interner->slots[hashes[i] & (interner->n_slots - 1)]);
	}
	for (size_t i = 0; i < count; i++) {
		likely[i] = likely_key(interner, hashes[i]);
		if (likely[i])
			__builtin_prefetch(likely[i]);
	}
	for (size_t i = 0; i < count; i++) {
		if (!likely[i])
			continue;
		__builtin_prefetch(interner->bytes.data + likely[i]->offset);
		__builtin_prefetch(interner->bytes.data + likely[i]->offset + likely[i]->size);
	}
	for (size_t i = 0; i < count; i++)
		*requests[i].id_plus_one =
			1 + add_hashed(interner, requests[i].key, requests[i].size, hashes[i]);
}

void interner_add_many(struct interner *interner, const struct interner_request *requests,
		       size_t count)
{
	if (count && !interner->n_slots)
		grow(interner);
	for (size_t at = 0; at < count; at += TOGETHER)
		add_together(interner, requests + at, MIN(count - at, TOGETHER));
}

uint32_t interner_find(const struct interner *interner, const void *key, size_t size)
{
	if (!interner->n_slots)
		return NOT_INTERNED;
	return slot_of(interner, key, size, hash_of(key, size))->id_plus_one - 1;
}
