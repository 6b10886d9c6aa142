/* Damaged input for each parser. The sanitizers do most of the judging. Set FUZZ_SEED for other
 * input than the usual. */
#include <dwarf.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "client/snapshot_json.h"
#include "fuzz.h"
#include "host.h"
#include "symbolize/opener/maps.h"
#include "symbolize/unwinder_link.h"
#include "sysfs.h"
#include "unwinder/elf_copy.h"
#include "unwinder/elf_file.h"
#include "unwinder/machine.h"
#include "unwinder/perf_map.h"
#include "unwinder/unwind.h"

#define CODE_START UINT64_C(0x400000)
#define STACK_START UINT64_C(0x7f0000000000)

static struct error error;

static void write_at(int fd, const void *data, size_t size, off_t offset)
{
	assert_int_equal(ftruncate(fd, offset), 0);
	assert_int_equal(pwrite(fd, data, size, offset), size);
}

TEST(perf_maps)
{
	static const char lines[] = "1000 20 first\n0x1010 0x2000 void Second.run(int)\n"
				    "ffffffffffffff00 ff last\n3000 0 empty\n4000 10 \n";
	struct perf_map *map = perf_map_new(128 << 10);

	fuzz_seed();
	for (int round = 0; round < 5000; round++) {
		size_t size = strlen(lines);
		AUTO_FREE char *text = damaged(lines, &size);

		perf_map_add(map, text, size);
		for (int i = 0; i < 8; i++)
			assert_null(strchr(
				perf_map_function(map, i % 2 ? random_word() : random_below(0x5000))
					?: "",
				'\n'));
	}
	perf_map_add(map, "\n", 1);
	perf_map_add(map, lines, strlen(lines));
	assert_string_equal(perf_map_function(map, 0x100f), "first");
	assert_string_equal(perf_map_function(map, 0x1010), "void Second.run(int)");
	perf_map_free(map);
}

TEST(lines_of_maps)
{
	static const char line[] =
		"7f0000001000-7f0000003000 r-xp 00001000 fd:01 1234   /lib/a b.so";
	int accepted = 0;

	fuzz_seed();
	for (int round = 0; round < 20000; round++) {
		AUTO_FREE char *text = xstrndup(line, 1 + random_below(sizeof(line)));
		struct mapping_key mapping;
		const char *name;

		mutate(text, strlen(text));
		name = maps_parse_line(text, &mapping);
		assert_true(!name || (name >= text && name <= text + strlen(text)));
		accepted += name != NULL;
	}
	assert_true(accepted > 1000);
}

TEST(dwarf_expressions)
{
	static const uint8_t atoms[] = { DW_OP_lit3,  DW_OP_const8u,	 DW_OP_breg7,
					 DW_OP_bregx, DW_OP_regx,	 DW_OP_call_frame_cfa,
					 DW_OP_deref, DW_OP_plus_uconst, DW_OP_shl,
					 DW_OP_mul,   DW_OP_drop,	 DW_OP_ge };
	AUTO_FREE char *stack = xcalloc(1, 68);
	int evaluated = 0;

	fuzz_seed();
	for (int round = 0; round < 50000; round++) {
		struct machine machine = { .stack = stack,
					   .stack_address = random_word(),
					   .stack_size = 68 };
		size_t count = random_below(1 + random_below(40));
		uint64_t result;
		Dwarf_Op ops[40];
		bool is_value;

		for (size_t i = 0; i < count; i++)
			ops[i] = (Dwarf_Op){ random_below(8) ? PICK(atoms) : random_below(256),
					     random_word(), random_word() };
		evaluated += machine_evaluate(&machine, machine.stack_address + random_below(80),
					      ops, count, &result, &is_value);
	}
	assert_true(evaluated > 1000);
}

struct walked {
	struct code code;
	size_t named;
};

static const struct code *code_of(void *context, const struct region *region)
{
	const struct code *code = &((struct walked *)context)->code;

	return code->elf ? code : NULL;
}

/* Mostly addresses of code and of the stack itself, so that a walk gets somewhere. */
static uint64_t plausible_word(size_t code_size, size_t stack_size)
{
	uint64_t way = random_below(8);

	if (way < 4)
		return CODE_START + random_below(code_size);
	return way < 7 ? STACK_START + 8 * random_below(stack_size / 8) : random_word();
}

static void walk_random_stack(struct unwind_cache *cache, struct walked *walked, size_t code_size)
{
	const struct region region = { CODE_START, CODE_START + code_size };
	struct unwind_request request = { .stack_address = STACK_START,
					  .stack_size = 8 * (1 + random_below(128)),
					  .n_regions = 1 };
	AUTO_FREE uint64_t *stack = xcalloc(1, request.stack_size);
	frame_list frames = {};

	for (size_t i = 0; i < LENGTH(request.registers); i++)
		request.registers[i] = plausible_word(code_size, request.stack_size);
	for (size_t i = 0; i < request.stack_size / 8; i++)
		stack[i] = plausible_word(code_size, request.stack_size);
	assert_true(unwind(cache,
			   &(struct unwind_job){ &request, &region, (char *)stack, .code = code_of,
						 .context = walked },
			   &frames, &(struct generator){}) < CUT_CAUSES);
	assert_true(frames.count <= MAX_FRAMES);
	FOR_EACH(frame, frames) {
		assert_in_range(frame->pc, region.start, region.end - 1);
		walked->named += frame->place.function && strlen(frame->place.function);
	}
	free(frames.items);
}

/* A small library with symbols and unwind rules that every run of this program has at hand. */
static int read_cmocka(struct dl_phdr_info *library, size_t size, void *image)
{
	AUTO_CLOSE int fd =
		strstr(library->dlpi_name, "libcmocka") ? open(library->dlpi_name, O_RDONLY) : -1;

	return fd >= 0 && buffer_read(image, fd) == 0;
}

/* Aims at the headers and at one section at a time: most of a file is never read. */
static void damage_elf(char *copy, const struct buffer *image)
{
	const Elf64_Ehdr *header = (const void *)image->data;
	const Elf64_Shdr *sections = (const void *)(image->data + header->e_shoff);
	const Elf64_Shdr *section = &sections[random_below(header->e_shnum)];
	uint64_t way = random_below(8);

	if (way == 0)
		mutate(copy, header->e_phoff + (size_t)header->e_phnum * header->e_phentsize);
	else if (way == 1)
		mutate(copy + header->e_shoff, header->e_shnum * sizeof(*sections));
	else if (section->sh_type != SHT_NOBITS)
		mutate(copy + section->sh_offset, section->sh_size);
}

/* The unwinder must be safe from a copier that has been taken over, too. */
static struct elf_file *parse_elf(int fd, const char *bytes, size_t size)
{
	AUTO_CLOSE int to = memfd_create("copy", 0);
	struct elf_copy order = { size };
	struct buffer copy = {};

	if (!random_below(4))
		return elf_file_parse(xmemdup(bytes, size), size, MAX_DWARF);
	write_at(fd, bytes, size, 0);
	assert_int_equal(elf_copy_write(fd, to, &order), 0);
	assert_int_equal(buffer_read(&copy, to), 0);
	assert_int_equal(copy.size, order.size + order.extract_size);
	return elf_file_parse(xrealloc(copy.data, copy.size, 1), copy.size, MAX_DWARF);
}

TEST(elf_files_and_stacks)
{
	struct unwind_cache *cache = unwind_cache_new();
	AUTO_CLOSE int fd = memfd_create("elf", 0);
	AUTO_BUFFER struct buffer image = {};
	struct walked walked = {};

	fuzz_seed();
	assert_true(dl_iterate_phdr(read_cmocka, &image));
	for (int round = 0; round < 1000; round++) {
		AUTO_FREE char *copy = xmemdup(image.data, image.size);

		for (uint64_t n = random_below(20); n > 0; n--)
			damage_elf(copy, &image);
		walked.code.elf = parse_elf(
			fd, copy, random_below(16) ? image.size : random_below(image.size));
		damage_elf(copy, &image);
		if (walked.code.elf)
			elf_file_add_debug(walked.code.elf, copy, random_below(2) ? image.size : 0,
					   false);
		for (int i = 0; i < 40; i++)
			walk_random_stack(cache, &walked, image.size);
		unwind_cache_forget(cache, walked.code.elf);
		elf_file_free(walked.code.elf);
	}
	free(cache);
	assert_true(walked.named > 1000);
}

TEST(the_unwinders_replies)
{
	AUTO_BUFFER struct buffer reply = {};

	fuzz_seed();
	for (uint32_t i = 0; i < 8; i++) {
		buffer_add(&reply,
			   &(struct wire_frame){ i, .name_size = i % 2 * sizeof("name"),
						 .source_size = i / 4 * sizeof("file") },
			   sizeof(struct wire_frame));
		buffer_add(&reply, "name", i % 2 * sizeof("name"));
		buffer_add(&reply, "file", i / 4 * sizeof("file"));
	}
	for (int round = 0; round < 20000; round++) {
		size_t size = reply.size;
		AUTO_FREE char *bytes = damaged(reply.data, &size);
		struct frame_reader reader = { bytes, bytes + size };
		struct read_frame frame;

		while (frame_reader_next(&reader, &frame)) {
			assert_true(!frame.function ||
				    strlen(frame.function) < frame.wire.name_size);
			assert_true(!frame.source || strlen(frame.source) < frame.wire.source_size);
		}
		assert_true(reader.next <= reader.end);
	}
}

TEST(event_lists)
{
	static const char *const lists[] = {
		"{cycles,instructions}:u,cs,faults:k",
		"cpu/event=0x3c,umask=1,name=mine/u,r1a8",
		"mem:0x1000/8:w,sched:sched_switch",
		"L1-dcache-load-misses,{cpu/config=1,cmask=2/,cpu-clock}",
	};

	fuzz_seed();
	for (int round = 0; round < 4000; round++) {
		AUTO(event_list_release) struct event_list list = { .sysfs = sysfs_intel() };
		AUTO_FREE char *text = xstrdup(PICK(lists));
		struct schema schema = {};

		mutate(text, strlen(text));
		error.text[0] = '\0';
		if (event_list_parse(&list, text, &error) == 0)
			event_list_describe(&list, &schema);
		else
			assert_true(error.text[0]);
	}
}

static void fuzz_snapshot(struct snapshot *taken)
{
	AUTO_SNAPSHOT *snapshot = taken;
	AUTO_FREE char *text = written(json_write, snapshot);
	int accepted = 0;

	fuzz_seed();
	for (int round = 0; round < 2000; round++) {
		size_t size = strlen(text);
		AUTO_FREE char *bytes = round % 2 ? damaged(text, &size) : xmemdup(text, size);
		AUTO_SNAPSHOT *copy = NULL;

		/* Other digits leave the syntax sound, and reach the checks behind it. */
		for (int i = 0; round % 2 == 0 && i < 40; i++) {
			char *c = bytes + random_below(size);

			if (*c >= '1' && *c <= '9')
				*c = (char)('1' + random_below(9));
		}
		if (json_read(bytes, size, &copy, &error) == 0) {
			AUTO_SNAPSHOT *totals = view_total_waits(copy);

			free(written(json_write, copy));
			free(written(prometheus_write, totals));
			accepted++;
		}
	}
	assert_true(accepted > 100);
}

TEST(snapshots)
{
	fuzz_snapshot(hostile_snapshot(SCALING_SHARED));
	fuzz_snapshot(blocked_snapshot());
}
