#include "base/interner.h"

#include <sys/auxv.h>
/* Most keys are short, and a call would cost as much as hashing them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#define ALIGNMENT 8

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
static struct interner_slot *slot_of(const struct interner *interner, const void *key, size_t size,
				     uint32_t hash)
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

void interner_append(struct interner *interner, const void *key, size_t size)
{
	size_t padded = size + ALIGNMENT - size % ALIGNMENT;
	char *place = buffer_reserve(&interner->bytes, padded);

	PUSH(interner->keys, ((struct interned){ interner->bytes.size, size }));
	memset(place + padded - ALIGNMENT, 0, ALIGNMENT);
	if (size)
		memcpy(place, key, size);
	interner->bytes.size += padded;
}

uint32_t interner_add(struct interner *interner, const void *key, size_t size)
{
	uint32_t hash = hash_of(key, size);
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

uint32_t interner_find(const struct interner *interner, const void *key, size_t size)
{
	if (!interner->n_slots)
		return NOT_INTERNED;
	return slot_of(interner, key, size, hash_of(key, size))->id_plus_one - 1;
}

size_t interner_memory(const struct interner *interner)
{
	return interner->bytes.size + interner->keys.count * sizeof(struct interned) +
	       interner->n_slots * sizeof(*interner->slots);
}
