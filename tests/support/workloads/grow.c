/* Takes memory in known ways. For each line "WAY MIB" of its input, the function of that name does
 * so. It then gives the memory back, and says "done". The argument is a file
 * for the ways that read one. */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 << 20)
#define PAGE 4096
#define WAY(name) static __attribute__((noinline)) void name(char *memory, size_t size)

static int file;

static inline __attribute__((always_inline)) void write_pages(volatile char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		memory[at] = 1;
}

static inline __attribute__((always_inline)) void read_pages(const volatile char *memory,
							     size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		(void)memory[at];
}

static inline __attribute__((always_inline)) void map_at(char *memory, size_t size, int access,
							 int flags, int fd)
{
	if (mmap(memory, size, access, flags | MAP_FIXED, fd, 0) == MAP_FAILED)
		err(1, "mmap");
}

WAY(small_pages)
{
	madvise(memory, size, MADV_NOHUGEPAGE);
	write_pages(memory, size);
}

WAY(huge_pages)
{
	madvise(memory, size, MADV_HUGEPAGE);
	write_pages(memory, size);
}

WAY(shared_pages)
{
	map_at(memory, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	write_pages(memory, size);
}

WAY(populated)
{
	map_at(memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
	       -1);
}

WAY(copied_on_write)
{
	map_at(memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);
	write_pages(memory, size);
}

WAY(filled_by_a_call)
{
	if (pread(file, memory, size, 0) != (ssize_t)size)
		err(1, "pread");
}

WAY(from_the_allocator)
{
	char *block = malloc(size);

	memset(block, 1, size);
	read_pages(block, size);
	free(block);
}

/* These two take no memory of their own. */
WAY(zero_page)
{
	read_pages(memory, size);
}

WAY(page_cache)
{
	posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
	map_at(memory, size, PROT_READ, MAP_PRIVATE, file);
	read_pages(memory, size);
}

#define ROW(name)           \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*take)(char *memory, size_t size);
} ways[] = { ROW(small_pages),	      ROW(huge_pages),	    ROW(shared_pages),
	     ROW(populated),	      ROW(copied_on_write), ROW(filled_by_a_call),
	     ROW(from_the_allocator), ROW(zero_page),	    ROW(page_cache) };

int main(int argc, char **argv)
{
	char line[64];

	file = argc > 1 ? open(argv[1], O_RDONLY) : -1;
	while (fgets(line, sizeof(line), stdin)) {
		size_t length = strcspn(line, " "), size = strtoul(line + length, NULL, 10) << 20;
		char *room = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		size_t way = 0;

		line[length] = '\0';
		while (strcmp(ways[way].name, line) != 0)
			if (++way == sizeof(ways) / sizeof(*ways))
				errx(1, "no way is called %s", line);
		if (room == MAP_FAILED)
			err(1, "mmap");
		ways[way].take(room + -(uintptr_t)room % HUGE_PAGE, size);
		munmap(room, size + HUGE_PAGE);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
