#include "unwinder/elf_headers.h"

#include <string.h>

#define CONVERT_HEADER(type, from)   \
	((type){ {},                 \
		 (from).e_type,      \
		 (from).e_machine,   \
		 (from).e_version,   \
		 (from).e_entry,     \
		 (from).e_phoff,     \
		 (from).e_shoff,     \
		 (from).e_flags,     \
		 (from).e_ehsize,    \
		 (from).e_phentsize, \
		 (from).e_phnum,     \
		 (from).e_shentsize, \
		 (from).e_shnum,     \
		 (from).e_shstrndx })

#define CONVERT_SECTION(type, from)                                                \
	((type){ (from).sh_name, (from).sh_type, (from).sh_flags, (from).sh_addr,  \
		 (from).sh_offset, (from).sh_size, (from).sh_link, (from).sh_info, \
		 (from).sh_addralign, (from).sh_entsize })

void header_load(Elf64_Ehdr *header, const void *stored)
{
	Elf32_Ehdr small;

	memcpy(&small, stored, sizeof(small));
	*header = CONVERT_HEADER(Elf64_Ehdr, small);
	memcpy(header->e_ident, stored, EI_NIDENT);
	if (!header_is_32_bit(header))
		memcpy(header, stored, sizeof(*header));
}

void header_store(const Elf64_Ehdr *header, void *stored)
{
	Elf32_Ehdr small = CONVERT_HEADER(Elf32_Ehdr, *header);

	memcpy(small.e_ident, header->e_ident, EI_NIDENT);
	if (header_is_32_bit(header))
		memcpy(stored, &small, sizeof(small));
	else
		memcpy(stored, header, sizeof(*header));
}

void sections_load(const Elf64_Ehdr *header, Elf64_Shdr *sections, const void *stored)
{
	for (int i = 0; i < header->e_shnum; i++)
		sections[i] = header_is_32_bit(header)
				      ? CONVERT_SECTION(Elf64_Shdr, ((const Elf32_Shdr *)stored)[i])
				      : ((const Elf64_Shdr *)stored)[i];
}

void sections_store(const Elf64_Ehdr *header, const Elf64_Shdr *sections, void *stored)
{
	for (int i = 0; i < header->e_shnum; i++) {
		if (header_is_32_bit(header))
			((Elf32_Shdr *)stored)[i] = CONVERT_SECTION(Elf32_Shdr, sections[i]);
		else
			((Elf64_Shdr *)stored)[i] = sections[i];
	}
}
