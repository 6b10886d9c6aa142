/* uthash, with the project's allocator. */
#pragma once

#include <linux/types.h>

#include "base/memory.h"
#include "cgprofd/hash.h"

#define uthash_malloc(size) xcalloc(1, size)

#include <uthash.h>
#include <utlist.h>

/* For tables whose key is one field of the item. */
#define HASH_GET(table, key, item) HASH_FIND(hh, table, &(key), sizeof(key), item)
#define HASH_PUT(table, field, item) HASH_ADD(hh, table, field, sizeof((item)->field), item)

/* Empties a table, passing each item to `destructor`. */
#define HASH_DESTROY(table, destructor)               \
	do {                                          \
		typeof(table) item_ = (table), next_; \
		HASH_CLEAR(hh, table);                \
		for (; item_; item_ = next_) {        \
			next_ = item_->hh.next;       \
			destructor(item_);            \
		}                                     \
	} while (0)
