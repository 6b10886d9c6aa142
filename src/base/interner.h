/* Numbers distinct byte strings from 0, in the order of their first use. All zeros is an empty one.
 */
#pragma once

#include "base/buffer.h"

#define NOT_INTERNED UINT32_MAX

struct interned {
	size_t offset;
	uint32_t size, hash;
};

struct interner {
	struct buffer bytes;
	ARRAY(struct interned) keys;
	uint32_t *slots; /* each an id plus one */
	size_t n_slots;
};

void interner_release(struct interner *interner);
DEFINE_CLEANUP_IN_PLACE(struct interner, interner_release)

/* A new key gets interner_count() as its id. `key` must not lie in the interner itself. */
uint32_t interner_add(struct interner *interner, const void *key, size_t size);
/* Takes a key as new without looking, which is far quicker. Such a table can only be read by id. */
void interner_append(struct interner *interner, const void *key, size_t size);
uint32_t interner_find(const struct interner *interner, const void *key, size_t size);
size_t interner_memory(const struct interner *interner);

static inline uint32_t interner_add_text(struct interner *interner, const char *text)
{
	return interner_add(interner, text, strlen(text));
}

static inline uint32_t interner_count(const struct interner *interner)
{
	return interner->keys.count;
}

/* Aligned to 8 bytes, and followed by a NUL. Valid until the next addition. */
static inline const void *interner_key(const struct interner *interner, uint32_t id)
{
	return interner->bytes.data + interner->keys.items[id].offset;
}

static inline size_t interner_size(const struct interner *interner, uint32_t id)
{
	return interner->keys.items[id].size;
}
