/* io CGROUP ACTION FILE OFFSET SIZE: joins a cgroup and says "ready". For each byte of its input it
 * then does one action, and says "done". It needs nothing else of any disk meanwhile. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

#define EVENTS 2

static int fd;
static off_t offset;
static size_t size;
static char *buffer;

static long must(long result)
{
	if (result < 0)
		err(1, NULL);
	return result;
}

static void *map(size_t length, int protection, int flags, int file, off_t from)
{
	void *memory = mmap(NULL, length, protection, flags, file, from);

	must(memory == MAP_FAILED ? -1 : 0);
	return memory;
}

static void read_file(void)
{
	must(pread(fd, buffer, size, offset));
}

static void write_file(void)
{
	must(pwrite(fd, buffer, size, offset));
}

static void write_and_sync(void)
{
	write_file();
	must(fdatasync(fd));
}

/* Through a mapping, so that no system call names the file. */
static void touch_page(void)
{
	char *page = map(size, PROT_READ, MAP_SHARED, fd, offset);

	must(madvise(page, size, MADV_RANDOM));
	*buffer = *(volatile char *)page;
	munmap(page, size);
}

static void evict_pages(void)
{
	char *pages = map(size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, offset);

	must(madvise(pages, size, MADV_PAGEOUT));
	munmap(pages, size);
}

/* It writes nothing itself, and waits for the journal. */
static void commit(void)
{
	must(futimens(fd, NULL));
	must(fsync(fd));
}

static void await_writeback(void)
{
	must(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE));
}

static void sync_all(void)
{
	must(syncfs(fd));
}

/* These two wait for more events than they have writes, and so for ever. */
static void write_with_aio(void)
{
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_PWRITE,
				.aio_fildes = fd,
				.aio_buf = (uintptr_t)buffer,
				.aio_nbytes = size,
				.aio_offset = offset },
		    *list = &request;
	struct io_event events[EVENTS];
	aio_context_t context = 0;

	must(syscall(SYS_io_setup, EVENTS, &context));
	must(syscall(SYS_io_submit, context, 1, &list));
	must(syscall(SYS_io_getevents, context, EVENTS, EVENTS, events, NULL));
}

/* It reads its input too, as a server reads a socket. The kernel calls that iowait. */
static void write_with_ring(void)
{
	struct io_uring_params layout = {};
	int ring = (int)must(syscall(SYS_io_uring_setup, EVENTS, &layout));
	char *queue = map(layout.sq_off.array + EVENTS * sizeof(unsigned), PROT_WRITE, MAP_SHARED,
			  ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries =
		map(EVENTS * sizeof(*entries), PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	entries[0] = (struct io_uring_sqe){ IORING_OP_READ, .addr = (uintptr_t)buffer, .len = 1 };
	entries[1] = (struct io_uring_sqe){ IORING_OP_WRITE, .fd = fd, .off = offset,
					    .addr = (uintptr_t)buffer, .len = size };
	memcpy(queue + layout.sq_off.array, (unsigned[]){ 0, 1 }, EVENTS * sizeof(unsigned));
	*(unsigned *)(queue + layout.sq_off.tail) = EVENTS;
	must(syscall(SYS_io_uring_enter, ring, EVENTS, EVENTS, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void *write_in_thread(void *unused)
{
	write_file();
	return NULL;
}

/* Keeps all others from writing to a file in tmpfs, until this process ends: a write has the file's
 * lock, and its buffer never arrives. */
static void hold_file(void)
{
	int faults = (int)must(syscall(SYS_userfaultfd, 0));
	struct uffdio_register range = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg message;
	pthread_t thread;

	buffer = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	range.range = (struct uffdio_range){ (uintptr_t)buffer, size };
	must(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }));
	must(ioctl(faults, UFFDIO_REGISTER, &range));
	pthread_create(&thread, NULL, write_in_thread, NULL);
	must(read(faults, &message, sizeof(message)));
}

static const struct action {
	const char *name;
	int flags;
	void (*run)(void);
} actions[] = {
	{ "read", O_RDONLY | O_DIRECT, read_file },
	{ "write", O_WRONLY | O_DIRECT, write_file },
	{ "flush", O_WRONLY | O_DIRECT, write_and_sync },
	{ "dirty", O_WRONLY, write_file },
	{ "touch", O_RDONLY, touch_page },
	{ "evict", O_RDONLY, evict_pages },
	{ "commit", O_RDONLY, commit },
	{ "sync", O_RDONLY, sync_all },
	{ "await", O_RDONLY, await_writeback },
	{ "aio", O_WRONLY | O_DIRECT, write_with_aio },
	{ "ring", O_WRONLY | O_DIRECT, write_with_ring },
	{ "hold", O_WRONLY, hold_file },
};

int main(int argc, char **argv)
{
	const struct action *action = NULL;
	char path[PATH_MAX];

	for (size_t i = 0; argc == 6 && i < LENGTH(actions); i++)
		if (strcmp(argv[2], actions[i].name) == 0)
			action = &actions[i];
	if (!action)
		errx(2, "usage: io CGROUP ACTION FILE OFFSET SIZE");
	fd = (int)must(open(argv[3], action->flags));
	offset = strtol(argv[4], NULL, 10);
	size = strtol(argv[5], NULL, 10);
	buffer = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(mlockall(MCL_CURRENT));
	snprintf(path, sizeof(path), "%s/cgroup.procs", argv[1]);
	must(dprintf((int)must(open(path, O_WRONLY)), "0"));
	dprintf(STDOUT_FILENO, "ready\n");
	while (read(STDIN_FILENO, path, 1) == 1) {
		action->run();
		dprintf(STDOUT_FILENO, "done\n");
	}
	return 0;
}
