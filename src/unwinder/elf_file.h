/* What unwinding and naming need of an ELF file, read into memory. The file is never mapped, since
 * its owner could truncate it, and is not kept open, since that would pin its mount. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "unwinder/protocol.h"

struct elf_file;

/* NULL unless `fd` is a 64-bit ELF file for this machine. */
struct elf_file *elf_file_read(int fd);
void elf_file_free(struct elf_file *file);

const char *elf_file_build_id(const struct elf_file *file);
/* Whether a separate debug file could add names. */
bool elf_file_is_stripped(const struct elf_file *file);
/* Takes the symbols of a debug file, if it has the same build id and the same code segments. */
void elf_file_add_debug(struct elf_file *file, int fd);
size_t elf_file_memory(const struct elf_file *file);

/* Turns an offset in the file into the address that symbols and rules use. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The demangled name of the function that holds `address`, or NULL. */
const char *elf_file_function(struct elf_file *file, uint64_t address);
bool elf_file_in_plt(const struct elf_file *file, uint64_t address);
/* The unwind rules at `address`, for the caller to free, or NULL. */
Dwarf_Frame *elf_file_rules(struct elf_file *file, uint64_t address);
