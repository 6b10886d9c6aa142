#include "unwinder/elf_source.h"

#include <lzma.h>
#include <zlib.h>

#include "base/text.h"
#include "unwinder/elf_file.h"
#include "unwinder/unwinder.h"

#define MAX_NAMES (4 << 20)
#define PIECE_SIZE (256 << 10)
/* Enough for `xz -9`. */
#define XZ_MEMORY (96 << 20)

DEFINE_CLEANUP_IN_PLACE(lzma_stream, lzma_end)

void source_release(struct elf_source *source)
{
	buffer_release(&source->inflated);
	free(TAKE(source->sections));
	free(TAKE(source->names));
}

bool source_holds(const struct elf_source *source, uint64_t offset, uint64_t size)
{
	return offset <= source->size && size <= source->size - offset;
}

void source_read(struct elf_source *source, void *to, uint64_t size, uint64_t offset)
{
	if (!source_holds(source, offset, size))
		source->failed = true;
	else if (source->inflated.data)
		memcpy(to, source->inflated.data + offset, size);
	else
		source->failed |= pread(source->fd, to, size, (off_t)offset) != (ssize_t)size;
}

void *source_read_table(struct elf_source *source, uint64_t offset, uint64_t size)
{
	void *table;

	if (!size || !source_holds(source, offset, size))
		return NULL;
	table = xcalloc(1, size + 1);
	source_read(source, table, size, offset);
	return table;
}

static void read_sections(struct elf_source *source)
{
	const Elf64_Ehdr *header = &source->header;
	AUTO_FREE void *stored = source_read_table(source, header->e_shoff,
						   header->e_shnum * STORED_SIZE(header, Shdr));
	const Elf64_Shdr *names;

	if (!stored || header->e_shstrndx >= header->e_shnum)
		return;
	source->sections = xcalloc(header->e_shnum, sizeof(*source->sections));
	sections_load(header, source->sections, stored);
	names = &source->sections[header->e_shstrndx];
	source->names_size = MIN(names->sh_size, MAX_NAMES);
	source->names = source_read_table(source, names->sh_offset, source->names_size);
}

bool source_open(struct elf_source *source)
{
	const Elf64_Ehdr *header = &source->header;
	AUTO_FREE void *stored = source_read_table(source, 0, sizeof(*header));

	if (!stored)
		return false;
	header_load(&source->header, stored);
	if (!elf_is_supported(header->e_ident, header->e_machine) ||
	    !source_holds(source, header->e_phoff, header->e_phnum * STORED_SIZE(header, Phdr)))
		return false;
	read_sections(source);
	return true;
}

const char *source_section_name(const struct elf_source *source, const Elf64_Shdr *section)
{
	return source->names && section->sh_name < source->names_size
		       ? source->names + section->sh_name
		       : "";
}

const Elf64_Shdr *source_section(const struct elf_source *source, const char *name)
{
	for (int i = 1; source->sections && i < source->header.e_shnum; i++)
		if (source->sections[i].sh_type != SHT_NOBITS &&
		    streq(source_section_name(source, &source->sections[i]), name))
			return &source->sections[i];
	return NULL;
}

uint64_t source_inflated_size(struct elf_source *source, const Elf64_Shdr *section)
{
	size_t size = STORED_SIZE(&source->header, Chdr);
	union {
		Elf32_Chdr small;
		Elf64_Chdr large;
	} packing = {};

	if (!(section->sh_flags & SHF_COMPRESSED) ||
	    !source_holds(source, section->sh_offset, size))
		return section->sh_size;
	source_read(source, &packing, size, section->sh_offset);
	return header_is_32_bit(&source->header) ? packing.small.ch_size : packing.large.ch_size;
}

/* After a failure too, `out` has as much as was inflated. */
static bool inflate_xz(const void *packed, size_t size, struct buffer *out)
{
	AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret r = lzma_stream_decoder(&stream, XZ_MEMORY, 0);

	stream.next_in = packed;
	stream.avail_in = size;
	while (r == LZMA_OK && out->size < MAX_EMBEDDED) {
		stream.next_out = (uint8_t *)buffer_reserve(out, PIECE_SIZE);
		stream.avail_out = PIECE_SIZE;
		r = lzma_code(&stream, LZMA_FINISH);
		out->size = stream.total_out;
	}
	return r == LZMA_STREAM_END;
}

bool source_open_embedded(struct elf_source *source)
{
	const Elf64_Shdr *section = source_section(source, ".gnu_debugdata");
	uint64_t size = section && section->sh_size <= MAX_EMBEDDED ? section->sh_size : 0;
	AUTO_FREE void *packed = size ? source_read_table(source, section->sh_offset, size) : NULL;

	source_release(source);
	if (!packed || !inflate_xz(packed, size, &source->inflated))
		return false;
	source->size = source->inflated.size;
	return source_open(source);
}

uint32_t source_crc(struct elf_source *source)
{
	AUTO_FREE Bytef *piece = xcalloc(1, PIECE_SIZE);
	uint32_t crc = 0;

	for (uint64_t at = 0; at < source->size && !source->failed; at += PIECE_SIZE) {
		size_t size = MIN(source->size - at, PIECE_SIZE);

		source_read(source, piece, size, at);
		crc = crc32(crc, piece, size);
	}
	return crc;
}
