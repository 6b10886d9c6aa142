/* Walks the copy of a stack by its files' unwind rules, and by frame pointers where there are none.
 */
#pragma once

#include "unwinder/runtimes/runtime.h"

struct unwind_cache;

struct unwind_cache *unwind_cache_new(void);
void unwind_cache_free(struct unwind_cache *cache);
/* Call it before freeing a file. */
void unwind_cache_forget(struct unwind_cache *cache, const struct elf_file *file);

struct unwind_job {
	const struct unwind_request *request;
	const struct region *regions;
	const char *stack;
	/* What the sampler has added, and the file by whose recipe; or NULL. */
	struct record record;
	const struct code *recorded;
	/* The region's file, or NULL. */
	const struct code *(*code)(void *context, const struct region *region);
	void *context;
};

/* NULL if none holds the address. */
const struct region *unwind_region(const struct unwind_job *job, uint64_t address);
/* Appends up to MAX_FRAMES. */
enum cut unwind(struct unwind_cache *cache, const struct unwind_job *job, frame_list *frames);
