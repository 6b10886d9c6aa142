/* pages CGROUP MIB [FILE]: joins a cgroup. For each byte of its input it then touches every page of
 * that much of the file, or of anonymous memory, and says "done". */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	size_t page = getpagesize(), size;
	char path[PATH_MAX];
	volatile char *memory;

	if (argc != 3 && argc != 4)
		errx(2, "usage: pages CGROUP MIB [FILE]");
	size = strtoul(argv[2], NULL, 10) << 20;
	memory = argv[3] ? mmap(NULL, size, PROT_READ, MAP_SHARED, open(argv[3], O_RDONLY), 0)
			 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
				0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	snprintf(path, sizeof(path), "%s/cgroup.procs", argv[1]);
	if (dprintf(open(path, O_WRONLY), "0") < 0)
		err(1, "%s", path);
	while (read(STDIN_FILENO, path, 1) == 1) {
		for (size_t at = 0; at < size; at += page)
			if (argv[3])
				(void)memory[at];
			else
				memory[at] = 1;
		dprintf(STDOUT_FILENO, "done\n");
	}
	return 0;
}
