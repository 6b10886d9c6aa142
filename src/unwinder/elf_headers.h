/* The headers of an ELF file of either class, in their 64-bit form. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

static inline bool header_is_32_bit(const Elf64_Ehdr *header)
{
	return header->e_ident[EI_CLASS] == ELFCLASS32;
}

/* The size in that file of an Ehdr, Phdr, Shdr and so on. */
#define STORED_SIZE(header, type) \
	(header_is_32_bit(header) ? sizeof(Elf32_##type) : sizeof(Elf64_##type))

void header_load(Elf64_Ehdr *header, const void *stored);
void header_store(const Elf64_Ehdr *header, void *stored);
/* These take all of the header's sections. */
void sections_load(const Elf64_Ehdr *header, Elf64_Shdr *sections, const void *stored);
void sections_store(const Elf64_Ehdr *header, const Elf64_Shdr *sections, void *stored);
