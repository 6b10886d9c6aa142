/* A file's dynamic symbols, which stripping leaves. */
#pragma once

#include "unwinder/runtimes/runtime.h"

struct exports {
	const struct whole_file *file;
	const char *symbols, *names;
	size_t n_symbols, names_size, section;
};

/* Empty if the file has none. */
struct exports exports_of(const struct whole_file *file);
/* Its value is 0 unless the file defines it. */
Elf64_Sym exports_find(const struct exports *exports, const char *name);
/* Where the loader puts the address of a function of another file; or 0. */
uint64_t exports_import_slot(const struct exports *exports, const char *name);
