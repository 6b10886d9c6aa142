#include "unwinder/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>

#include "base/text.h"
#include "unwinder/demangle.h"

#define MAX_SECTION (256 << 20)
#define MAX_SEGMENTS 16
#define DEMANGLED UINT32_C(0x80000000)

struct symbol {
	uint64_t address;
	uint32_t size;
	uint32_t name; /* an offset in `names`; with DEMANGLED, an index into `demangled` */
};

struct segment {
	uint64_t offset, address, size;
};

struct elf_file {
	char *bytes; /* up to the end of the unwind rules */
	size_t size;
	Elf *elf;
	Dwarf_CFI *cfi;
	char build_id[BUILD_ID_SIZE];
	struct segment segments[MAX_SEGMENTS], plt;
	int n_segments;
	ARRAY(struct symbol) symbols;
	struct buffer names;
	ARRAY(char *) demangled;
};

DEFINE_CLEANUP(Elf *, elf_end)

static Elf *open_elf(char *bytes, size_t size)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_memory(bytes, size) : NULL;
	const Elf64_Ehdr *header = elf64_getehdr(elf);

	if (header && header->e_machine == ELF_MACHINE && header->e_ident[EI_DATA] == ELFDATA2LSB)
		return elf;
	elf_end(elf);
	return NULL;
}

void elf_read_build_id(Elf *elf, char build_id[BUILD_ID_SIZE])
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	*build_id = '\0';
	for (ssize_t i = 0; size <= BUILD_ID_SIZE / 2 && i < size; i++)
		snprintf(build_id + 2 * i, 3, "%02x", ((const unsigned char *)id)[i]);
}

static void read_identity(Elf *elf, struct elf_file *file)
{
	GElf_Phdr segment;

	elf_read_build_id(elf, file->build_id);
	for (int i = 0; file->n_segments < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			file->segments[file->n_segments++] =
				(struct segment){ segment.p_offset, segment.p_vaddr,
						  segment.p_memsz };
}

/* Of a function's aliases, the one that people know comes first: "read" before "__GI___libc_read".
 */
static int by_address(const void *a, const void *b, void *names)
{
	const struct symbol *x = a, *y = b;
	const char *p = (char *)names + x->name, *q = (char *)names + y->name;

	if (x->address != y->address)
		return COMPARE(x->address, y->address);
	if (strspn(p, "_") != strspn(q, "_"))
		return COMPARE(strspn(p, "_"), strspn(q, "_"));
	if (strlen(p) != strlen(q))
		return COMPARE(strlen(p), strlen(q));
	return strcmp(p, q);
}

/* libelf would inflate a compressed table to any size, and leaks one that is damaged. */
static bool is_plain_strings(Elf *elf, size_t index)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(elf, index), &header) &&
	       !(header.sh_flags & SHF_COMPRESSED) && header.sh_size <= MAX_SECTION;
}

static void add_symbols(struct elf_file *file, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = header->sh_size <= MAX_SECTION ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; file->names.size < MAX_SECTION && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);
		size_t length = name ? strnlen(name, 8 * (size_t)MAX_FUNCTION_NAME) : 0;
		const char *version = length ? memchr(name, '@', length) : NULL;

		/* A symbol without a size says nothing about the addresses after it. */
		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !length ||
		    symbol.st_shndx == SHN_UNDEF || !symbol.st_size || symbol.st_size > UINT32_MAX)
			continue;
		PUSH(file->symbols,
		     ((struct symbol){ symbol.st_value, symbol.st_size, file->names.size }));
		buffer_add(&file->names, name, version ? (size_t)(version - name) : length);
		buffer_putc(&file->names, '\0');
	}
}

static void read_symbols(struct elf_file *file, Elf *elf)
{
	size_t kept = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    is_plain_strings(elf, header.sh_link))
			add_symbols(file, elf, section, &header);
	}
	if (!file->symbols.count)
		return;
	qsort_r(file->symbols.items, file->symbols.count, sizeof(struct symbol), by_address,
		file->names.data);
	FOR_EACH(symbol, file->symbols)
		if (!kept || file->symbols.items[kept - 1].address != symbol->address)
			file->symbols.items[kept++] = *symbol;
	file->symbols.count = kept;
}

/* Finds the PLT too. Returns how much of the file the unwind rules need, or 0 if it is unfit. */
static size_t find_rules(struct elf_file *file, Elf *elf, size_t size)
{
	const Elf64_Ehdr *head = elf64_getehdr(elf);
	size_t names, end = head->e_shoff + (size_t)head->e_shnum * sizeof(Elf64_Shdr);
	bool has_section = false;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names) < 0 || (names && !is_plain_strings(elf, names)))
		return 0;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";

		has_section |= streq(name, ".eh_frame");
		if (streq(name, ".plt"))
			file->plt = (struct segment){ .address = header.sh_addr,
						      .size = header.sh_size };
		if (after_prefix(name, ".eh_frame") || elf_ndxscn(section) == names)
			end = MAX(end, header.sh_offset + header.sh_size);
	}
	/* Without the section, libdw finds the rules through the segments. */
	return has_section ? MIN(end, size) : size;
}

/* The symbol tables come last in a copy, so they can be let go once they are read. */
struct elf_file *elf_file_parse(char *bytes, size_t size)
{
	Elf *whole = open_elf(bytes, size);
	struct elf_file *file;

	if (!whole) {
		free(bytes);
		return NULL;
	}
	file = NEW(struct elf_file);
	read_identity(whole, file);
	read_symbols(file, whole);
	file->size = find_rules(file, whole, size);
	elf_end(whole);
	file->bytes = xrealloc(bytes, file->size, 1);
	file->elf = open_elf(file->bytes, file->size);
	file->cfi = file->elf ? dwarf_getcfi_elf(file->elf) : NULL;
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	dwarf_cfi_end(file->cfi);
	elf_end(file->elf);
	free(file->bytes);
	FOR_EACH(name, file->demangled)
		free(*name);
	free(file->demangled.items);
	free(file->symbols.items);
	buffer_release(&file->names);
	free(file);
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}

void elf_file_add_debug(struct elf_file *file, char *bytes, size_t size)
{
	AUTO(elf_end) Elf *elf = open_elf(bytes, size);
	struct elf_file debug = {};

	if (!elf || file->demangled.count)
		return;
	read_identity(elf, &debug);
	if (!streq(debug.build_id, file->build_id) || debug.n_segments != file->n_segments)
		return;
	for (int i = 0; i < file->n_segments; i++)
		if (debug.segments[i].address != file->segments[i].address ||
		    debug.segments[i].size != file->segments[i].size)
			return;
	read_symbols(file, elf);
}

size_t elf_file_memory(const struct elf_file *file)
{
	return sizeof(*file) + file->size + file->names.size +
	       file->symbols.count * sizeof(struct symbol);
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	for (const struct segment *segment = file->segments;
	     segment < file->segments + file->n_segments; segment++) {
		*address = offset - segment->offset + segment->address;
		if (offset - segment->offset < segment->size)
			return true;
	}
	return false;
}

static int holds(const void *key, const void *item)
{
	const struct symbol *symbol = item;
	uint64_t address = *(const uint64_t *)key;

	return address < symbol->address ? -1 : address - symbol->address >= symbol->size;
}

const char *elf_file_function(struct elf_file *file, uint64_t address)
{
	struct symbol *symbol = file->symbols.count
					? bsearch(&address, file->symbols.items,
						  file->symbols.count, sizeof(*symbol), holds)
					: NULL;

	if (!symbol)
		return NULL;
	if (!(symbol->name & DEMANGLED)) {
		const char *name = file->names.data + symbol->name;
		char *demangled = demangle(name);

		symbol->name = DEMANGLED | file->demangled.count;
		PUSH(file->demangled, demangled ?: xstrdup(name));
	}
	return file->demangled.items[symbol->name & ~DEMANGLED];
}

void elf_file_describe(struct elf_file *file, uint64_t address, struct description *description)
{
	description->start = 0;
	description->count = 1;
	description->places[0] = (struct place){ elf_file_function(file, address) };
}

bool elf_file_in_plt(const struct elf_file *file, uint64_t address)
{
	return address - file->plt.address < file->plt.size;
}

Dwarf_Frame *elf_file_rules(struct elf_file *file, uint64_t address)
{
	Dwarf_Frame *frame;

	return dwarf_cfi_addrframe(file->cfi, address, &frame) == 0 ? frame : NULL;
}
