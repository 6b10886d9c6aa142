#include "unwinder/runtimes/exports.h"

#include <gelf.h>

static const char *contents_of(const struct whole_file *file, const GElf_Shdr *section)
{
	if (section->sh_offset > file->size || section->sh_size > file->size - section->sh_offset)
		return NULL;
	return file->bytes + section->sh_offset;
}

struct exports exports_of(const struct whole_file *file)
{
	GElf_Shdr symbols, names;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &symbols);)
		if (symbols.sh_type == SHT_DYNSYM &&
		    gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &names) &&
		    contents_of(file, &symbols) && contents_of(file, &names))
			return (struct exports){ file,
						 contents_of(file, &symbols),
						 contents_of(file, &names),
						 symbols.sh_size / sizeof(Elf64_Sym),
						 names.sh_size,
						 elf_ndxscn(section) };
	return (struct exports){ file };
}

/* 0 if there is no such symbol. */
static size_t index_of(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	size_t size = strlen(name) + 1;

	for (size_t i = 1; i < exports->n_symbols; i++) {
		memcpy(symbol, exports->symbols + i * sizeof(*symbol), sizeof(*symbol));
		if (symbol->st_name + size <= exports->names_size &&
		    memcmp(exports->names + symbol->st_name, name, size) == 0)
			return i;
	}
	return 0;
}

Elf64_Sym exports_find(const struct exports *exports, const char *name)
{
	Elf64_Sym symbol;

	if (index_of(exports, name, &symbol) && symbol.st_shndx != SHN_UNDEF)
		return symbol;
	return (Elf64_Sym){};
}

static uint64_t find_relocation(const char *table, size_t size, size_t symbol)
{
	Elf64_Rela relocation;

	for (size_t at = 0; table && at + sizeof(relocation) <= size; at += sizeof(relocation)) {
		memcpy(&relocation, table + at, sizeof(relocation));
		if (ELF64_R_SYM(relocation.r_info) == symbol)
			return relocation.r_offset;
	}
	return 0;
}

uint64_t exports_import_slot(const struct exports *exports, const char *name)
{
	const struct whole_file *file = exports->file;
	Elf64_Sym ignored;
	size_t symbol = index_of(exports, name, &ignored);
	uint64_t slot = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     symbol && !slot && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_link == exports->section)
			slot = find_relocation(contents_of(file, &header), header.sh_size, symbol);
	return slot;
}
