/* What unwinding and naming need of an ELF file. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "unwinder/frames.h"

#if defined(__x86_64__)
#define ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define ELF_MACHINE EM_AARCH64
#endif

struct elf_file;

/* Takes over the file's bytes. NULL unless they are a 64-bit ELF file for this machine. */
struct elf_file *elf_file_parse(char *bytes, size_t size);
void elf_file_free(struct elf_file *file);

/* In hex; empty if there is none. */
void elf_read_build_id(Elf *elf, char build_id[BUILD_ID_SIZE]);
const char *elf_file_build_id(const struct elf_file *file);
/* Takes the symbols of a debug file, if it has the same build id and the same code segments. */
void elf_file_add_debug(struct elf_file *file, char *bytes, size_t size);
size_t elf_file_memory(const struct elf_file *file);

/* Turns an offset in the file into the address that symbols and rules use. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The demangled name of the function that holds `address`, or NULL. */
const char *elf_file_function(struct elf_file *file, uint64_t address);
/* The texts last as long as the file. */
void elf_file_describe(struct elf_file *file, uint64_t address, struct description *description);
bool elf_file_in_plt(const struct elf_file *file, uint64_t address);
/* The unwind rules at `address`, for the caller to free, or NULL. */
Dwarf_Frame *elf_file_rules(struct elf_file *file, uint64_t address);
