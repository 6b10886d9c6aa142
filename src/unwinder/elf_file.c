#include "unwinder/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/text.h"
#include "unwinder/demangle.h"

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#elif defined(__aarch64__)
#define MACHINE EM_AARCH64
#endif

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
	Elf *elf;
	Dwarf_CFI *cfi;
	char build_id[BUILD_ID_SIZE];
	struct segment segments[MAX_SEGMENTS], plt;
	int n_segments;
	bool stripped;
	size_t rules_size;
	ARRAY(struct symbol) symbols;
	struct buffer names;
	ARRAY(char *) demangled;
};

DEFINE_CLEANUP(Elf *, elf_end)

static Elf *open_elf(int fd)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	const Elf64_Ehdr *header = elf64_getehdr(elf);

	if (header && header->e_machine == MACHINE)
		return elf;
	elf_end(elf);
	return NULL;
}

static void read_identity(Elf *elf, struct elf_file *file)
{
	const void *id;
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	GElf_Phdr segment;

	for (ssize_t i = 0; id_size <= BUILD_ID_SIZE / 2 && i < id_size; i++)
		snprintf(file->build_id + 2 * i, 3, "%02x", ((const unsigned char *)id)[i]);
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

	return COMPARE(x->address, y->address) ?: COMPARE(strspn(p, "_"), strspn(q, "_")) ?:
	       COMPARE(strlen(p), strlen(q)) ?: strcmp(p, q);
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

/* Returns whether there was a full symbol table. */
static bool read_symbols(struct elf_file *file, Elf *elf)
{
	bool full = false;
	size_t kept = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		full |= header.sh_type == SHT_SYMTAB;
		if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    is_plain_strings(elf, header.sh_link))
			add_symbols(file, elf, section, &header);
	}
	if (!file->symbols.count)
		return full;
	qsort_r(file->symbols.items, file->symbols.count, sizeof(struct symbol), by_address,
		file->names.data);
	FOR_EACH(symbol, file->symbols)
		if (!kept || file->symbols.items[kept - 1].address != symbol->address)
			file->symbols.items[kept++] = *symbol;
	file->symbols.count = kept;
	return full;
}

static bool has_rules_segment(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			return true;
	return false;
}

static void read_rules(struct elf_file *file, Elf *tables, int fd)
{
	bool has_section = false;
	struct stat status;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(tables, &names) < 0 || (names && !is_plain_strings(tables, names)))
		return;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(tables, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(tables, names, header.sh_name) ?: "";

		has_section |= streq(name, ".eh_frame");
		if (streq(name, ".plt"))
			file->plt = (struct segment){ .address = header.sh_addr,
						      .size = header.sh_size };
		else if (after_prefix(name, ".eh_frame"))
			file->rules_size += MIN(header.sh_size, MAX_SECTION);
	}
	/* Without the section, libdw reads the whole file, and libelf then leaks whatever it has
	 * read before. So that comes first, within the same limit. */
	if (!has_section &&
	    (!has_rules_segment(tables) || fstat(fd, &status) < 0 ||
	     status.st_size >= MAX_SECTION || !elf_rawfile(file->elf, &file->rules_size)))
		file->rules_size = 0;
	else if (file->rules_size < MAX_SECTION)
		file->cfi = dwarf_getcfi_elf(file->elf);
}

struct elf_file *elf_file_read(int fd)
{
	/* A second handle, so that the symbol tables' raw bytes go when it does. */
	AUTO(elf_end) Elf *tables = open_elf(fd);
	struct elf_file *file;

	if (!tables)
		return NULL;
	file = NEW(struct elf_file);
	read_identity(tables, file);
	file->stripped = !read_symbols(file, tables);
	file->elf = open_elf(fd);
	read_rules(file, tables, fd);
	elf_cntl(file->elf, ELF_C_FDDONE);
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	dwarf_cfi_end(file->cfi);
	elf_end(file->elf);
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

bool elf_file_is_stripped(const struct elf_file *file)
{
	return file->stripped && *file->build_id;
}

void elf_file_add_debug(struct elf_file *file, int fd)
{
	AUTO(elf_end) Elf *elf = open_elf(fd);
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
	return sizeof(*file) + file->rules_size + file->names.size +
	       file->symbols.capacity * sizeof(struct symbol);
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

bool elf_file_in_plt(const struct elf_file *file, uint64_t address)
{
	return address - file->plt.address < file->plt.size;
}

Dwarf_Frame *elf_file_rules(struct elf_file *file, uint64_t address)
{
	Dwarf_Frame *frame;

	return dwarf_cfi_addrframe(file->cfi, address, &frame) == 0 ? frame : NULL;
}
