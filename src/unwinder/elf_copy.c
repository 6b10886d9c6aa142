#include "unwinder/elf_copy.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/text.h"
#include "unwinder/confine.h"
#include "unwinder/elf_file.h"
#include "unwinder/runtimes/runtime.h"

#define MAX_NAMES (4 << 20)
#define MAX_NOTES (64 << 10)
#define CPU_LIMIT_S 10

/* Sections are laid out in this order. */
enum part {
	PART_NONE,
	PART_RULES, /* and what else stays in the unwinder's memory */
	PART_SYMBOLS,
};

struct piece {
	uint64_t from, to, size;
};

struct plan {
	int fd;
	struct elf_copy *copy;
	Elf64_Ehdr header;
	Elf64_Shdr *sections;
	uint8_t *parts; /* by section */
	ARRAY(struct piece) pieces;
	uint64_t size;
	bool failed;
};

static void plan_release(struct plan *plan)
{
	free(plan->sections);
	free(plan->parts);
	free(plan->pieces.items);
}
DEFINE_CLEANUP_IN_PLACE(struct plan, plan_release)

static bool is_in_file(const struct plan *plan, uint64_t offset, uint64_t size)
{
	return offset <= plan->copy->file_size && size <= plan->copy->file_size - offset;
}

static void read_exactly(struct plan *plan, void *to, uint64_t size, uint64_t offset)
{
	plan->failed |= pread(plan->fd, to, size, (off_t)offset) != (ssize_t)size;
}

/* With a NUL after it. NULL if it is not in the file. */
static void *read_table(struct plan *plan, uint64_t offset, uint64_t size)
{
	void *table;

	if (!size || !is_in_file(plan, offset, size))
		return NULL;
	table = xcalloc(1, size + 1);
	read_exactly(plan, table, size, offset);
	return table;
}

static bool read_header(struct plan *plan)
{
	const Elf64_Ehdr *header = &plan->header;

	if (!is_in_file(plan, 0, sizeof(*header)))
		return false;
	read_exactly(plan, &plan->header, sizeof(*header), 0);
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == ELF_MACHINE &&
	       is_in_file(plan, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
}

/* Returns whether the unwind rules have a section. */
static bool choose_sections(struct plan *plan)
{
	const Elf64_Shdr *strings = &plan->sections[plan->header.e_shstrndx];
	uint64_t names_size = MIN(strings->sh_size, MAX_NAMES);
	AUTO_FREE char *names = read_table(plan, strings->sh_offset, names_size);
	bool has_rules = false;

	for (int i = 1; i < plan->header.e_shnum; i++) {
		const Elf64_Shdr *section = &plan->sections[i];
		const char *name =
			names && section->sh_name < names_size ? names + section->sh_name : "";

		has_rules |= streq(name, ".eh_frame");
		plan->copy->stripped &= section->sh_type != SHT_SYMTAB;
		if ((after_prefix(name, ".eh_frame") && !plan->copy->symbols_only) ||
		    (section->sh_type == SHT_NOTE && section->sh_size <= MAX_NOTES))
			plan->parts[i] = PART_RULES;
		if (section->sh_type != SHT_SYMTAB && section->sh_type != SHT_DYNSYM)
			continue;
		plan->parts[i] = PART_SYMBOLS;
		if (section->sh_link < plan->header.e_shnum)
			plan->parts[section->sh_link] = PART_SYMBOLS;
	}
	plan->parts[plan->header.e_shstrndx] = PART_RULES;
	return has_rules;
}

static bool has_rules_segment(struct plan *plan)
{
	AUTO_FREE Elf64_Phdr *segments =
		read_table(plan, plan->header.e_phoff, plan->header.e_phnum * sizeof(*segments));

	for (int i = 0; segments && i < plan->header.e_phnum; i++)
		if (segments[i].p_type == PT_GNU_EH_FRAME)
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
static void lay_out_sections(struct plan *plan)
{
	Elf64_Ehdr *header = &plan->header;

	plan->size = sizeof(*header);
	header->e_phoff = add_piece(plan, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
	header->e_shoff = plan->size;
	plan->size += header->e_shnum * sizeof(Elf64_Shdr);
	for (int part = PART_NONE; part <= PART_SYMBOLS; part++) {
		for (int i = 1; i < header->e_shnum; i++) {
			Elf64_Shdr *section = &plan->sections[i];

			if (plan->parts[i] != part)
				continue;
			if (part != PART_NONE && section->sh_type != SHT_NOBITS &&
			    is_in_file(plan, section->sh_offset, section->sh_size) &&
			    plan->size + section->sh_size < MAX_ELF_COPY) {
				section->sh_offset =
					add_piece(plan, section->sh_offset, section->sh_size);
			} else {
				section->sh_type = SHT_NOBITS;
				section->sh_offset = 0;
			}
		}
	}
}

/* Only the whole file will do where there are no sections, or where the rules have none. */
static void make_plan(struct plan *plan)
{
	const Elf64_Ehdr *header = &plan->header;
	bool whole = true;

	plan->copy->stripped = true;
	if (header->e_shstrndx < header->e_shnum)
		plan->sections =
			read_table(plan, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	if (plan->sections) {
		plan->parts = xcalloc(header->e_shnum, sizeof(*plan->parts));
		whole = !choose_sections(plan) && !plan->copy->symbols_only &&
			has_rules_segment(plan);
	}
	if (whole && plan->copy->file_size < MAX_ELF_COPY) {
		free(TAKE(plan->sections));
		add_piece(plan, 0, plan->copy->file_size);
	} else if (plan->sections) {
		lay_out_sections(plan);
	}
}

static void fill(struct plan *plan, char *out)
{
	Elf *elf;

	FOR_EACH(piece, plan->pieces)
		read_exactly(plan, out + piece->to, piece->size, piece->from);
	if (plan->sections) {
		memcpy(out, &plan->header, sizeof(plan->header));
		memcpy(out + plan->header.e_shoff, plan->sections,
		       plan->header.e_shnum * sizeof(Elf64_Shdr));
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

	if (whole == MAP_FAILED)
		return 0;
	runtimes_extract(whole, copy->file_size, &extract);
	munmap(whole, copy->file_size);
	if (!extract.size || extract.size > MAX_ELF_COPY - copy->size)
		return 0;
	if (pwrite(to, extract.data, extract.size, (off_t)(copy->offset + copy->size)) !=
	    (ssize_t)extract.size)
		return -EIO;
	copy->extract_size = extract.size;
	return 0;
}

int elf_copy_write(int from, int to, struct elf_copy *copy)
{
	AUTO(plan_release) struct plan plan = { from, copy };
	char *out;

	if (read_header(&plan))
		make_plan(&plan);
	if (plan.failed || !plan.size)
		return plan.failed ? -EIO : 0;
	if (ftruncate(to, (off_t)(copy->offset + plan.size)) < 0)
		return -errno;
	out = mmap(NULL, plan.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, to,
		   (off_t)copy->offset);
	if (out == MAP_FAILED)
		return -errno;
	fill(&plan, out);
	munmap(out, plan.size);
	copy->size = plan.size;
	if (plan.failed)
		return -EIO;
	return copy->symbols_only ? 0 : add_extract(from, to, copy);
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
	static const int allowed[] = { SCMP_SYS(pread64), SCMP_SYS(pwrite64), SCMP_SYS(ftruncate) };

	if (close_all_but(MIN(from, to), MAX(from, to)) < 0 ||
	    confine_limit(RLIMIT_FSIZE, copy->offset + MAX_ELF_COPY) < 0 ||
	    confine_limit(RLIMIT_CPU, CPU_LIMIT_S) < 0 ||
	    confine("cgprofd-copy", allowed, LENGTH(allowed)) < 0)
		_exit(EXIT_FAILURE);
	_exit(elf_copy_write(from, to, copy) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
