/* resident CGROUP KIB [MS]: joins a cgroup, fills that much anonymous memory, and says "done". It
 * does so again for each byte of its input. With MS it reads no input, but wakes that often to
 * give up or fill a random part. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void join(const char *cgroup)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	fd = open(path, O_WRONLY);
	if (fd < 0 || write(fd, "0", 1) < 0)
		err(1, "%s", path);
	close(fd);
}

static void fill(volatile char *memory, size_t size, size_t page)
{
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
}

int main(int argc, char **argv)
{
	size_t page = sysconf(_SC_PAGESIZE), size = argc > 2 ? strtoul(argv[2], NULL, 10) << 10 : 0;
	char *memory;

	if (!size)
		errx(2, "usage: resident CGROUP KIB [MS]");
	join(argv[1]);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	do {
		fill(memory, size, page);
		puts("done");
		fflush(stdout);
	} while (argc == 3 && getchar() != EOF);
	if (argc == 3)
		return 0;
	for (srandom(getpid());; usleep(1000 * strtoul(argv[3], NULL, 10))) {
		size_t kept = random() % size / page * page;

		madvise(memory + kept, size - kept, MADV_DONTNEED);
		fill(memory, kept, page);
	}
}
