#include "unwinder/elf_copy.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/text.h"
#include "unwinder/confine.h"
#include "unwinder/dwarf/debug_info.h"
#include "unwinder/elf_file.h"
#include "unwinder/elf_source.h"
#include "unwinder/plt.h"
#include "unwinder/rules.h"
#include "unwinder/runtimes/runtime.h"

#define MAX_NOTES (64 << 10)
/* The relocations that name functions follow the far more numerous relative ones. */
#define MAX_RELOCATIONS (64 << 10)
#define LINES_PIECE (4 << 20)
#define CPU_LIMIT_S 10

/* Sections are laid out in this order. */
enum part {
	PART_NONE,
	PART_RULES, /* and what else stays in the unwinder's memory */
	PART_SYMBOLS,
	PART_LINES,
};

struct piece {
	uint64_t from, to, size;
};

struct plan {
	struct elf_source source;
	struct elf_copy *copy;
	uint8_t *parts; /* by section; NULL if the whole file is copied */
	ARRAY(struct piece) pieces;
	uint64_t size, lines_offset;
};

static void plan_release(struct plan *plan)
{
	source_release(&plan->source);
	free(plan->parts);
	free(plan->pieces.items);
}
DEFINE_CLEANUP_IN_PLACE(struct plan, plan_release)

/* A file's name, padding to 4 bytes, and a CRC. */
static void read_link(struct elf_source *source, struct debug_link *link)
{
	const Elf64_Shdr *section = source_section(source, ".gnu_debuglink");
	uint64_t size = section ? MIN(section->sh_size, 2 * sizeof(link->name)) : 0;
	AUTO_FREE char *text = size ? source_read_table(source, section->sh_offset, size) : NULL;
	size_t length = text ? strlen(text) : 0, crc_offset = roundup(length + 1, 4);

	if (!text || length >= sizeof(link->name) || crc_offset + sizeof(link->crc) > size)
		return;
	memcpy(link->name, text, length + 1);
	memcpy(&link->crc, text + crc_offset, sizeof(link->crc));
}

static void choose_symbols(struct plan *plan, int index)
{
	const Elf64_Shdr *section = &plan->source.sections[index];

	plan->copy->stripped &= section->sh_type != SHT_SYMTAB;
	plan->parts[index] = PART_SYMBOLS;
	if (section->sh_link < plan->source.header.e_shnum)
		plan->parts[section->sh_link] = PART_SYMBOLS;
}

static void choose_relocations(struct plan *plan, int index)
{
	const Elf64_Ehdr *header = &plan->source.header;
	Elf64_Shdr *section = &plan->source.sections[index];
	uint64_t most = MAX_RELOCATIONS * (section->sh_type == SHT_RELA ? STORED_SIZE(header, Rela)
									: STORED_SIZE(header, Rel));

	if (!(section->sh_flags & SHF_ALLOC))
		return;
	if (section->sh_size > most) {
		section->sh_offset += section->sh_size - most;
		section->sh_size = most;
	}
	plan->parts[index] = PART_SYMBOLS;
}

/* Whatever leads from an address in the running code to its caller, or to a stub's name. */
static void choose_for_running(struct plan *plan, int index, const char *name)
{
	uint32_t type = plan->source.sections[index].sh_type;

	if (after_prefix(name, ".eh_frame"))
		plan->parts[index] = PART_RULES;
	else if (plt_is_section(name) || type == SHT_DYNAMIC)
		plan->parts[index] = PART_SYMBOLS;
	else if (type == SHT_RELA || type == SHT_REL)
		choose_relocations(plan, index);
}

static void choose_sections(struct plan *plan)
{
	const struct elf_source *source = &plan->source;

	for (int i = 1; i < source->header.e_shnum; i++) {
		const Elf64_Shdr *section = &source->sections[i];

		if (section->sh_type == SHT_NOTE && section->sh_size <= MAX_NOTES)
			plan->parts[i] = PART_RULES;
		else if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
			choose_symbols(plan, i);
		else if (!plan->copy->symbols_only)
			choose_for_running(plan, i, source_section_name(source, section));
	}
	plan->parts[source->header.e_shstrndx] = PART_RULES;
}

static void choose_debug_frame(struct plan *plan)
{
	struct elf_source *source = &plan->source;
	const Elf64_Shdr *section = source_section(source, ".debug_frame");
	uint64_t size = section ? source_inflated_size(source, section) : 0;

	if (size > MAX_DEBUG_FRAME) {
		plan->copy->dwarf_left_out = true;
	} else if (size) {
		plan->parts[section - source->sections] = PART_SYMBOLS;
		plan->copy->inflated_size += size;
	}
}

static void leave_out_lines(struct plan *plan)
{
	for (int i = 1; i < plan->source.header.e_shnum; i++) {
		if (plan->parts[i] != PART_LINES)
			continue;
		plan->parts[i] = PART_NONE;
		plan->source.sections[i].sh_type = SHT_NOBITS;
		plan->source.sections[i].sh_offset = 0;
	}
	plan->copy->dwarf_size = 0;
	plan->copy->dwarf_left_out = true;
}

static void choose_lines(struct plan *plan)
{
	struct elf_source *source = &plan->source;
	struct elf_copy *copy = plan->copy;

	if (!source_section(source, ".debug_info"))
		return;
	copy->has_dwarf = true;
	for (int i = 1; i < source->header.e_shnum; i++) {
		const Elf64_Shdr *section = &source->sections[i];
		uint64_t size;

		if (plan->parts[i] || section->sh_type == SHT_NOBITS ||
		    !debug_info_needs(source_section_name(source, section)))
			continue;
		size = MAX(source_inflated_size(source, section), section->sh_size);
		copy->dwarf_size += MIN(size, MAX_DWARF + 1);
		plan->parts[i] = PART_LINES;
	}
	if (copy->without_lines || copy->dwarf_size > MAX_DWARF)
		leave_out_lines(plan);
}

/* Go's own tables say all that its DWARF does. Only C code in it, which has .eh_frame, gains. */
static void choose_dwarf(struct plan *plan)
{
	bool is_go = source_section(&plan->source, ".go.buildinfo") && !plan->copy->symbols_only;

	if (!is_go)
		choose_debug_frame(plan);
	if (!is_go || source_section(&plan->source, ".eh_frame"))
		choose_lines(plan);
}

static bool has_rules_segment(struct elf_source *source)
{
	const Elf64_Ehdr *header = &source->header;
	size_t words = STORED_SIZE(header, Phdr) / sizeof(uint32_t);
	AUTO_FREE uint32_t *segments = source_read_table(
		source, header->e_phoff, header->e_phnum * STORED_SIZE(header, Phdr));

	/* In either class, a segment begins with its type. */
	for (size_t i = 0; segments && i < header->e_phnum; i++)
		if (segments[i * words] == PT_GNU_EH_FRAME)
			return true;
	return false;
}

/* Returns the place in the copy. */
static uint64_t add_piece(struct plan *plan, uint64_t from, uint64_t size)
{
	uint64_t to = plan->size;

	PUSH(plan->pieces, ((struct piece){ from, to, size }));
	plan->size = roundup(to + size, 16);
	return to;
}

/* A section that is left out keeps its address and size, but has no contents. */
static void lay_out_part(struct plan *plan, enum part part)
{
	for (int i = 1; i < plan->source.header.e_shnum; i++) {
		Elf64_Shdr *section = &plan->source.sections[i];

		if (plan->parts[i] != part)
			continue;
		if (part != PART_NONE && section->sh_type != SHT_NOBITS &&
		    source_holds(&plan->source, section->sh_offset, section->sh_size) &&
		    section->sh_size < MAX_ELF_COPY - MIN(plan->size, MAX_ELF_COPY)) {
			section->sh_offset = add_piece(plan, section->sh_offset, section->sh_size);
		} else {
			section->sh_type = SHT_NOBITS;
			section->sh_offset = 0;
			plan->copy->dwarf_left_out |= part == PART_LINES;
		}
	}
}

static void lay_out_sections(struct plan *plan)
{
	Elf64_Ehdr *header = &plan->source.header;

	plan->size = sizeof(*header);
	header->e_phoff =
		add_piece(plan, header->e_phoff, header->e_phnum * STORED_SIZE(header, Phdr));
	header->e_shoff = plan->size;
	plan->size += roundup(header->e_shnum * STORED_SIZE(header, Shdr), 16);
	for (enum part part = PART_NONE; part < PART_LINES; part++)
		lay_out_part(plan, part);
	plan->lines_offset = plan->size;
	lay_out_part(plan, PART_LINES);
}

/* Only the whole file will do where there are no sections, or where the rules have none. */
static bool needs_whole_file(struct plan *plan)
{
	const struct elf_source *source = &plan->source;

	if (!source->sections)
		return true;
	for (int i = 1; i < source->header.e_shnum; i++)
		if (streq(source_section_name(source, &source->sections[i]), ".eh_frame"))
			return false;
	return !plan->copy->symbols_only && has_rules_segment(&plan->source);
}

static void make_plan(struct plan *plan)
{
	struct elf_source *source = &plan->source;

	plan->copy->stripped = true;
	if (source->sections) {
		plan->parts = xcalloc(source->header.e_shnum, sizeof(*plan->parts));
		plan->copy->has_embedded = source_section(source, ".gnu_debugdata");
		read_link(source, &plan->copy->link);
		choose_sections(plan);
		choose_dwarf(plan);
	}
	if (source->size < MAX_ELF_COPY && needs_whole_file(plan)) {
		free(TAKE(plan->parts));
		add_piece(plan, 0, source->size);
		plan->lines_offset = plan->size;
	} else if (source->sections) {
		lay_out_sections(plan);
	}
}

/* Samples wait for the symbols meanwhile, so lines that are slow to read are given up. */
static bool fill_lines(struct plan *plan, char *out, uint64_t deadline)
{
	struct elf_source source = plan->source;

	FOR_EACH(piece, plan->pieces) {
		for (uint64_t at = 0; piece->to >= plan->lines_offset && at < piece->size;
		     at += LINES_PIECE) {
			if (now_ns() > deadline)
				return false;
			source_read(&source, out + piece->to + at,
				    MIN(piece->size - at, LINES_PIECE), piece->from + at);
		}
	}
	return !source.failed;
}

static void fill(struct plan *plan, char *out)
{
	struct elf_source *source = &plan->source;
	uint64_t patience_ns = plan->copy->patience_ns;
	uint64_t deadline = patience_ns ? now_ns() + patience_ns : UINT64_MAX;
	Elf *elf;

	FOR_EACH(piece, plan->pieces)
		if (piece->to < plan->lines_offset)
			source_read(source, out + piece->to, piece->size, piece->from);
	if (plan->parts && !fill_lines(plan, out, deadline)) {
		leave_out_lines(plan);
		plan->size = plan->lines_offset;
	}
	if (plan->parts) {
		header_store(&source->header, out);
		sections_store(&source->header, source->sections, out + source->header.e_shoff);
	}
	elf_version(EV_CURRENT);
	elf = elf_memory(out, plan->size);
	if (elf)
		elf_read_build_id(elf, plan->copy->build_id);
	elf_end(elf);
}

/* A file that is cut short meanwhile ends the copier with a signal. */
static int add_extract(int from, int to, struct elf_copy *copy)
{
	char *whole = mmap(NULL, copy->file_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_NORESERVE, from, 0);
	AUTO_BUFFER struct buffer extract = {};
	const struct runtime *runtime;

	if (whole == MAP_FAILED)
		return 0;
	runtime = runtimes_extract(whole, copy->file_size, &extract);
	copy->reads_memory = runtime && runtime->reads_memory;
	munmap(whole, copy->file_size);
	if (!extract.size || extract.size > MAX_ELF_COPY - copy->size)
		return 0;
	if (pwrite(to, extract.data, extract.size, (off_t)(copy->offset + copy->size)) !=
	    (ssize_t)extract.size)
		return -EIO;
	copy->extract_size = extract.size;
	return 0;
}

static bool open_source(struct elf_source *source, struct elf_copy *copy)
{
	bool opened = source_open(source);

	if (opened && copy->embedded) {
		opened = source_open_embedded(source);
		copy->inflated_size = source->inflated.size;
	}
	return opened && (!copy->linked || source_crc(source) == copy->crc);
}

static int write_plan(struct plan *plan, int to)
{
	uint64_t size = plan->size, offset = plan->copy->offset;
	char *out;

	if (ftruncate(to, (off_t)(offset + size)) < 0)
		return -errno;
	out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, to,
		   (off_t)offset);
	if (out == MAP_FAILED)
		return -errno;
	fill(plan, out);
	munmap(out, size);
	plan->copy->size = plan->size;
	plan->copy->lines_size = plan->size - plan->lines_offset;
	return ftruncate(to, (off_t)(offset + plan->size)) < 0 ? -errno : 0;
}

int elf_copy_write(int from, int to, struct elf_copy *copy)
{
	AUTO(plan_release) struct plan plan = { { from, copy->file_size }, copy };
	int r = 0;

	if (open_source(&plan.source, copy))
		make_plan(&plan);
	if (plan.size && !plan.source.failed)
		r = write_plan(&plan, to);
	if (plan.source.failed)
		return -EIO;
	if (r < 0 || !plan.size || copy->symbols_only)
		return r;
	return add_extract(from, to, copy);
}

/* The parent's other descriptors lead to other tenants' files. */
static int close_all_but(int low, int high)
{
	if ((low > 0 && close_range(0, low - 1, 0) < 0) ||
	    (high > low + 1 && close_range(low + 1, high - 1, 0) < 0))
		return -1;
	return close_range(high + 1, ~0U, 0);
}

void copier_main(int from, int to, struct elf_copy *copy)
{
	static const int allowed[] = { SCMP_SYS(pread64), SCMP_SYS(pwrite64), SCMP_SYS(ftruncate),
				       SCMP_SYS(clock_gettime) };

	if (close_all_but(MIN(from, to), MAX(from, to)) < 0 ||
	    confine_limit(RLIMIT_FSIZE, copy->offset + MAX_ELF_COPY) < 0 ||
	    confine_limit(RLIMIT_CPU, CPU_LIMIT_S) < 0 ||
	    confine("cgprofd-copy", allowed, LENGTH(allowed)) < 0)
		_exit(EXIT_FAILURE);
	_exit(elf_copy_write(from, to, copy) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
