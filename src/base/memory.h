/* Allocation that ends the program when memory runs out, and growing arrays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xrealloc(void *memory, size_t count, size_t size);
ALLOCATOR void *xmemdup(const void *memory, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR char *xstrndup(const char *text, size_t length);
ALLOCATOR __attribute__((format(printf, 1, 2))) char *xprintf(const char *format, ...);

/* Unmaps all constant pages, such as the BPF objects and the libraries' symbols, most of which only
 * the start has needed. They come back from their files if they are touched. */
void drop_loader_tables(void);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* A growing array. All zeros is an empty one. AUTO_FREE releases one, as its items come first. */
#define ARRAY(type)                     \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Appends `item`, and yields a pointer to the copy. */
#define PUSH(array, item)                                                                          \
	({                                                                                         \
		typeof(&(array)) array_ = &(array);                                                \
		if (array_->count == array_->capacity) {                                           \
			array_->capacity = array_->capacity ? 2 * array_->capacity : 8;            \
			array_->items =                                                            \
				xrealloc(array_->items, array_->capacity, sizeof(*array_->items)); \
		}                                                                                  \
		array_->items[array_->count] = (item);                                             \
		&array_->items[array_->count++];                                                   \
	})

#define FOR_EACH(item, array)                              \
	for (typeof(*(array).items) *item = (array).items; \
	     item && item < (array).items + (array).count; item++)

#define SORT(array, compare)                                                                  \
	do {                                                                                  \
		if ((array).count)                                                            \
			qsort((array).items, (array).count, sizeof(*(array).items), compare); \
	} while (0)

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}
