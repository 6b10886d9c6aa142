/* Walks the copy of a stack by its files' unwind rules, and by frame pointers where there are none.
 */
#pragma once

#include "unwinder/protocol.h"

struct elf_file;
struct unwind_cache;

struct unwind_cache *unwind_cache_new(void);
void unwind_cache_free(struct unwind_cache *cache);
/* Call it before freeing a file. */
void unwind_cache_forget(struct unwind_cache *cache, const struct elf_file *file);

struct unwind_job {
	const struct unwind_request *request;
	const struct region *regions;
	const char *stack;
	/* The region's file, or NULL. */
	struct elf_file *(*file)(void *context, const struct region *region);
	/* Takes the frames, innermost first. `function` is NULL unless the file names it. */
	void (*frame)(void *context, const struct region *region, uint64_t address,
		      const char *function);
	void *context;
};

enum cut unwind(struct unwind_cache *cache, const struct unwind_job *job);
