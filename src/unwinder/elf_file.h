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

/* Whether a header is that of a file for this machine, or on x86-64 for i386. */
bool elf_is_supported(const unsigned char identity[EI_NIDENT], unsigned machine);

/* Takes over the file's bytes. NULL unless they are a supported ELF file. */
struct elf_file *elf_file_parse(char *bytes, size_t size);
/* The same with a limit below MAX_DWARF, which holds for its debug file too. */
struct elf_file *elf_file_parse_within(char *bytes, size_t size, size_t max_dwarf);
void elf_file_free(struct elf_file *file);

/* In hex; empty if there is none. */
void elf_read_build_id(Elf *elf, char build_id[BUILD_ID_SIZE]);
const char *elf_file_build_id(const struct elf_file *file);
bool elf_file_is_32_bit(const struct elf_file *file);
/* Takes what a debug file has, if it has the same build id and the same code segments. */
void elf_file_add_debug(struct elf_file *file, char *bytes, size_t size);
/* The same for the file's own MiniDebugInfo, which needs no proof. */
void elf_file_add_embedded(struct elf_file *file, char *bytes, size_t size);

/* It grows as addresses are described. */
size_t elf_file_memory(const struct elf_file *file);
/* The part of that for inlined calls and lines. */
size_t elf_file_lines_memory(const struct elf_file *file);
/* Whether some of those were left out so far. */
bool elf_file_lacks_lines(const struct elf_file *file);
/* Frees them, and the texts that descriptions have from them. */
void elf_file_drop_lines(struct elf_file *file);

/* Turns an offset in the file into the address that symbols and rules use. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The demangled name of the function that holds `address`, or NULL. */
const char *elf_file_function(struct elf_file *file, uint64_t address);
/* The texts last as long as the file. */
void elf_file_describe(struct elf_file *file, uint64_t address, struct description *description);
bool elf_file_in_plt(const struct elf_file *file, uint64_t address);
/* The unwind rules at `address`, for the caller to free, or NULL. */
Dwarf_Frame *elf_file_rules(struct elf_file *file, uint64_t address);
