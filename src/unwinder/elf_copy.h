/* Copies what the unwinder needs of an ELF file into a smaller one. Files that give equal copies
 * share one parse, and only the copier ever waits for a tenant's file system. */
#pragma once

#include "unwinder/unwinder.h"

/* Fills in the result. Returns a negative errno if the file could not be read. */
int elf_copy_write(int from, int to, struct elf_copy *copy);
