#include "sample/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

/* Fields of /proc/PID/stat. */
#define FIELD_END_CODE 27
#define FIELD_START_STACK 28

int procfs_open_regular(int path_fd)
{
	AUTO_FREE char *link = xprintf("/proc/self/fd/%d", path_fd);
	struct stat status;

	if (fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int procfs_open_in_root(uint32_t pid, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	AUTO_FREE char *link = xprintf("/proc/%u/root", pid);
	AUTO_CLOSE int root = open(link, O_PATH | O_CLOEXEC);

	return root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* overlayfs and btrfs show stat() another device than the mapping's. The range itself vouches for
 * the file then, unless it has been mapped anew. */
static int open_by_range(uint32_t tid, const struct process_event *mapping)
{
	AUTO_FREE char *link = xprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
				       mapping->start, mapping->start + mapping->length);
	AUTO_CLOSE int fd = open(link, O_PATH | O_CLOEXEC);
	char target[PATH_MAX] = "";
	struct statfs system;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if ((uint32_t)status.st_ino == (uint32_t)mapping->inode)
		return take_fd(&fd);
	/* A file that overlayfs has copied up shows another inode too. */
	if (fstatfs(fd, &system) < 0 ||
	    (system.f_type != OVERLAYFS_SUPER_MAGIC && mapping->inode) ||
	    readlink(link, target, sizeof(target) - 1) < 0 || !ends_with(target, mapping->name))
		return -1;
	return take_fd(&fd);
}

static int open_by_name(uint32_t pid, const struct process_event *mapping)
{
	AUTO_CLOSE int fd = procfs_open_in_root(pid, mapping->name);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != mapping->inode ||
	    status.st_dev != mapping->device)
		return -1;
	return take_fd(&fd);
}

int procfs_open_mapped(const struct sample *sample, uint32_t parent,
		       const struct process_event *mapping)
{
	const uint32_t viewers[] = { sample->pid, parent, getpid() };
	/* The thread may have exited, or the process's first thread. */
	int fd = open_by_range(sample->tid, mapping);

	if (fd < 0 && sample->pid != sample->tid)
		fd = open_by_range(sample->pid, mapping);
	for (size_t i = 0; fd < 0 && i < LENGTH(viewers); i++)
		fd = open_by_name(viewers[i], mapping);
	return fd;
}

int procfs_open_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel hands it over */
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!image ||
	    write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0)
		return -1;
	return take_fd(&fd);
}

static bool has_same_image(uint32_t tid, const struct sample *sample)
{
	AUTO_FREE char *text = read_file("/proc/%u/stat", tid);
	char *field = text ? strrchr(text, ')') : NULL;

	for (int number = 2; field && number < FIELD_END_CODE; number++)
		field = strchr(field + 1, ' ');
	_Static_assert(FIELD_START_STACK == FIELD_END_CODE + 1, "read one after the other");
	return field && strtoull(field, &field, 10) == sample->code_end &&
	       strtoull(field, NULL, 10) == sample->stack_start;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE NAME" */
static bool parse_mapping(char *line, struct process_event *mapping)
{
	unsigned major;

	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->length = strtoull(line + 1, &line, 16) - mapping->start;
	if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
		return false;
	mapping->offset = strtoull(line + strlen(" r-xp"), &line, 16);
	major = strtoul(line, &line, 16);
	mapping->device = makedev(major, strtoul(line + (*line == ':'), &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	mapping->name = line + strspn(line, " ");
	return true;
}

bool procfs_read_maps(const struct sample *sample,
		      void (*add)(void *context, const struct process_event *mapping),
		      void *context)
{
	const uint32_t readers[] = { sample->tid, sample->pid };

	for (size_t i = 0; i < LENGTH(readers); i++) {
		AUTO_FREE char *maps = read_file("/proc/%u/maps", readers[i]);
		struct process_event mapping = { PROCESS_MAP, sample->pid };

		if (!maps || !has_same_image(readers[i], sample))
			continue;
		for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
			if (parse_mapping(line, &mapping))
				add(context, &mapping);
		return true;
	}
	return false;
}
