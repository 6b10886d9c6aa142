#include "unwinder/rules.h"

#include "unwinder/elf_section.h"
#include "unwinder/fde_index.h"

static void release_table(struct rule_table *table)
{
	fde_index_free(table->index);
	if (table->dwarf)
		dwarf_end(table->dwarf);
	else
		dwarf_cfi_end(table->cfi);
	elf_end(table->elf);
	buffer_release(&table->bytes);
}

void rules_release(struct rules *rules)
{
	release_table(&rules->eh_frame);
	release_table(&rules->debug_frame);
}

/* .debug_frame has no table to search, so libdw keeps a record of each FDE that it passes. */
size_t rules_memory(const struct rules *rules)
{
	return rules->eh_frame.bytes.size + fde_index_memory(rules->eh_frame.index) +
	       4 * rules->debug_frame.bytes.size + fde_index_memory(rules->debug_frame.index);
}

void rules_take_eh_frame(struct rules *rules, char *bytes, size_t size)
{
	struct rule_table *table = &rules->eh_frame;

	table->bytes = (struct buffer){ bytes, size, size };
	table->elf = elf_memory(bytes, size);
	table->cfi = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
}

static const char section_names[24] = "\0.debug_frame";

/* An ELF file whose sections are their names, and `size` bytes of .debug_frame that follow. */
#define ADD_WRAPPER(out, bits, original, size)                                                  \
	do {                                                                                    \
		struct {                                                                        \
			Elf##bits##_Ehdr head;                                                  \
			Elf##bits##_Shdr sections[3];                                           \
			char names[sizeof(section_names)];                                      \
		} wrapper = { { .e_type = ET_DYN,                                               \
				.e_machine = (original)->e_machine,                             \
				.e_version = EV_CURRENT,                                        \
				.e_shoff = sizeof(wrapper.head),                                \
				.e_shentsize = sizeof(wrapper.sections[0]),                     \
				.e_shnum = 3,                                                   \
				.e_shstrndx = 1 },                                              \
			      { {},                                                             \
				{ 0, SHT_STRTAB, .sh_offset = offsetof(typeof(wrapper), names), \
				  .sh_size = sizeof(section_names) },                           \
				{ 1, SHT_PROGBITS, .sh_offset = sizeof(wrapper),                \
				  .sh_size = (size) } } };                                      \
		memcpy(wrapper.head.e_ident, (original)->e_ident, EI_NIDENT);                   \
		memcpy(wrapper.names, section_names, sizeof(section_names));                    \
		buffer_add(out, &wrapper, sizeof(wrapper));                                     \
	} while (0)

/* libdw takes the section only from an ELF file, and would inflate all other DWARF in there. */
void rules_read_debug_frame(struct rules *rules, Elf *elf)
{
	struct rule_table *table = &rules->debug_frame;
	AUTO_BUFFER struct buffer section = {};
	GElf_Ehdr head;

	if (table->bytes.size || !gelf_getehdr(elf, &head) ||
	    !section_load(elf, ".debug_frame", MAX_DEBUG_FRAME, &section) || !section.size)
		return;
	if (gelf_getclass(elf) == ELFCLASS32)
		ADD_WRAPPER(&table->bytes, 32, &head, section.size);
	else
		ADD_WRAPPER(&table->bytes, 64, &head, section.size);
	buffer_add(&table->bytes, section.data, section.size);
	table->elf = elf_memory(table->bytes.data, table->bytes.size);
	table->dwarf = table->elf ? dwarf_begin_elf(table->elf, DWARF_C_READ, NULL) : NULL;
	table->cfi = dwarf_getcfi(table->dwarf);
}

static uint64_t start_in(struct rule_table *table, uint64_t address)
{
	if (!table->cfi)
		return 0;
	if (!table->index)
		table->index = fde_index_new(table->elf, !table->dwarf);
	return fde_index_start(table->index, address);
}

static Dwarf_Frame *frame_in(const struct rule_table *table, uint64_t address)
{
	Dwarf_Frame *frame;

	return dwarf_cfi_addrframe(table->cfi, address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *rules_at(struct rules *rules, uint64_t address)
{
	Dwarf_Frame *frame = frame_in(&rules->eh_frame, address);

	if (frame || !start_in(&rules->debug_frame, address))
		return frame;
	return frame_in(&rules->debug_frame, address);
}

uint64_t rules_function_start(struct rules *rules, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = frame_in(&rules->eh_frame, address);

	return start_in(frame ? &rules->eh_frame : &rules->debug_frame, address);
}
