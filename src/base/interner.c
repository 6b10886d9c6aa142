#include "base/interner.h"

#include <sys/auxv.h>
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
static uint32_t *slot_of(const struct interner *interner, const void *key, size_t size,
			 uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &interner->slots[at & (interner->n_slots - 1)];
		const struct interned *there = *slot ? &interner->keys.items[*slot - 1] : NULL;

		if (!there)
			return slot;
		if (there->hash == hash && there->size == size &&
		    (!size || memcmp(interner->bytes.data + there->offset, key, size) == 0))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	free(interner->slots);
	interner->n_slots = MAX(2 * interner->n_slots, 16);
	interner->slots = xcalloc(interner->n_slots, sizeof(*interner->slots));
	for (uint32_t id = 0; id < interner->keys.count; id++) {
		size_t at = interner->keys.items[id].hash;

		while (interner->slots[at & (interner->n_slots - 1)])
			at++;
		interner->slots[at & (interner->n_slots - 1)] = id + 1;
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
	uint32_t hash = hash_of(key, size), *slot;

	if (2 * interner->keys.count >= interner->n_slots)
		grow(interner);
	slot = slot_of(interner, key, size, hash);
	if (!*slot) {
		interner_append(interner, key, size);
		interner->keys.items[interner->keys.count - 1].hash = hash;
		*slot = interner->keys.count;
	}
	return *slot - 1;
}

uint32_t interner_find(const struct interner *interner, const void *key, size_t size)
{
	if (!interner->n_slots)
		return NOT_INTERNED;
	return *slot_of(interner, key, size, hash_of(key, size)) - 1;
}

size_t interner_memory(const struct interner *interner)
{
	return interner->bytes.size + interner->keys.count * sizeof(struct interned) +
	       interner->n_slots * sizeof(*interner->slots);
}
