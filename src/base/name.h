/* An immutable, shared string, such as a cgroup's path. It belongs to one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct name {
	uint32_t references, length;
	bool plain; /* has no quote, backslash or control character: no format has to escape it */
	char text[];
};

struct name *name_new(const char *text);

static inline struct name *name_ref(struct name *name)
{
	if (name)
		name->references++;
	return name;
}

static inline void name_unref(struct name *name)
{
	if (name && --name->references == 0)
		free(name);
}

static inline bool name_equal(const struct name *a, const struct name *b)
{
	return a == b || (a && b && a->length == b->length && streq(a->text, b->text));
}
