#include "collect/host_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "collect/disk_stats.h"

/* At each read of a pressure file, the kernel weighs the CPUs by their whole ticks of work since
 * the last. Reads within one tick would make it drop that time, for every reader on the host. */
#define PRESSURE_PAUSE_NS (20 * MILLISECOND)
#define READ_SIZE 4096

enum source {
	SOURCE_CPU,
	SOURCE_MEMORY,
	SOURCE_IO,
	SOURCE_MEMINFO,
	SOURCE_DISKSTATS,
	N_SOURCES,
};

static const char *const source_paths[N_SOURCES] = { "pressure/cpu", "pressure/memory",
						     "pressure/io", "meminfo", "diskstats" };

struct host_reader {
	int fds[N_SOURCES];
	struct buffer text;
	struct disk_stats *disks;
	uint64_t first[N_HOST_FIGURES]; /* what the sums count from */
	uint64_t pressure_due;
};

/* LXCFS lays files over these, which describe a container and may never answer. */
static int open_source(const char *root, enum source source)
{
	AUTO_FREE char *path = xprintf("%s/proc/%s", root, source_paths[source]);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || (fstatfs(fd, &system) == 0 && system.f_type != FUSE_SUPER_MAGIC))
		return fd;
	close(fd);
	return -1;
}

struct host_reader *host_reader_new(const char *root)
{
	struct host_reader *reader = NEW(struct host_reader);
	AUTO_FREE char *disks = xprintf("%s/sys/block", root);

	/* Only sysfs tells a disk from a partition. */
	for (enum source source = 0; source < N_SOURCES; source++)
		reader->fds[source] = source == SOURCE_DISKSTATS && access(disks, F_OK) < 0
					      ? -1
					      : open_source(root, source);
	reader->disks = disk_stats_new(root);
	return reader;
}

void host_reader_free(struct host_reader *reader)
{
	if (!reader)
		return;
	for (enum source source = 0; source < N_SOURCES; source++)
		if (reader->fds[source] >= 0)
			close(reader->fds[source]);
	buffer_release(&reader->text);
	disk_stats_free(reader->disks);
	free(reader);
}

/* The text lasts until the next call, and is NULL if the file cannot be read. The kernel gives the
 * list of disks a page at a time, and each other file at once. */
static char *read_source(struct host_reader *reader, enum source source)
{
	struct buffer *text = &reader->text;
	ssize_t size;

	text->size = 0;
	do {
		size = pread(reader->fds[source], buffer_reserve(text, READ_SIZE), READ_SIZE,
			     (off_t)text->size);
		if (size < 0)
			return NULL;
		text->size += size;
	} while (size && source == SOURCE_DISKSTATS);
	return buffer_text(text);
}

/* Finds the line that begins with `start`, and in it the number that follows `key`. */
static bool find_number(const char *text, const char *start, const char *key, uint64_t *number)
{
	char *end;

	while (text && !after_prefix(text, start))
		if ((text = strchr(text, '\n')))
			text++;
	if (text)
		text = memmem(text, strcspn(text, "\n"), key, strlen(key));
	if (!text)
		return false;
	text += strlen(key);
	text += strspn(text, " ");
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && *end;
}

/* `total` is in the figure's grains. */
static void set_sum(struct host_reader *reader, struct host_use *use, enum host_figure figure,
		    uint64_t total)
{
	if (!host_use_has(use, figure))
		reader->first[figure] = total;
	total -= MIN(total, reader->first[figure]);
	host_use_set(use, figure, MAX(total * host_figures[figure].grain, use->values[figure]));
}

/* The figures share the time for which they were measured, so it takes all of them or none. */
static void read_pressure(struct host_reader *reader, uint64_t now, struct host_use *use)
{
	uint64_t totals[HOST_IO_FULL_NS + 1] = { [HOST_PRESSURE_MEASURED_NS] = now / MILLISECOND };
	uint64_t *total = &totals[HOST_CPU_SOME_NS];

	for (enum source source = SOURCE_CPU; source <= SOURCE_IO; source++) {
		const char *text = read_source(reader, source);

		if (!find_number(text, "some ", "total=", total++) ||
		    (source != SOURCE_CPU && !find_number(text, "full ", "total=", total++)))
			return;
	}
	for (enum host_figure figure = 0; figure < LENGTH(totals); figure++)
		set_sum(reader, use, figure, totals[figure]);
}

static bool read_level(const char *text, const char *start, enum host_figure figure,
		       struct host_use *use)
{
	uint64_t grains;

	use->present &= ~(1U << figure);
	if (find_number(text, start, ":", &grains))
		host_use_set(use, figure, grains * host_figures[figure].grain);
	return host_use_has(use, figure);
}

static void read_memory(struct host_reader *reader, struct host_use *use)
{
	const char *text = read_source(reader, SOURCE_MEMINFO);
	uint64_t *swap = &use->values[HOST_SWAP_BYTES], *all = &use->values[HOST_SWAP_TOTAL_BYTES];

	read_level(text, "MemTotal:", HOST_TOTAL_BYTES, use);
	read_level(text, "MemAvailable:", HOST_AVAILABLE_BYTES, use);
	if (!read_level(text, "SwapTotal:", HOST_SWAP_TOTAL_BYTES, use))
		text = NULL;
	if (read_level(text, "SwapFree:", HOST_SWAP_BYTES, use))
		*swap = *all - MIN(*all, *swap);
}

int host_reader_update(struct host_reader *reader, uint64_t now, struct host_use *use)
{
	char *text;

	if (now >= reader->pressure_due) {
		reader->pressure_due = now + PRESSURE_PAUSE_NS;
		read_pressure(reader, now, use);
	}
	read_memory(reader, use);
	text = read_source(reader, SOURCE_DISKSTATS);
	if (!text)
		return 0;
	set_sum(reader, use, HOST_DISKS_MEASURED_NS, now / MILLISECOND);
	return disk_stats_update(reader->disks, text, use);
}

int host_reader_check(struct error *error)
{
	AUTO(host_reader_free) struct host_reader *reader = host_reader_new("");
	struct host_use use = {};

	host_reader_update(reader, now_ns(), &use);
	if (!host_use_has(&use, HOST_TOTAL_BYTES) || !host_use_has(&use, HOST_DISKS_MEASURED_NS))
		return fail(error, ENOTSUP,
			    "/proc/meminfo, /proc/diskstats or /sys/block is hidden, so figures of "
			    "the host are absent; run without ProcSubset=pid and LXCFS");
	if (!host_use_has(&use, HOST_PRESSURE_MEASURED_NS))
		return fail(error, ENOTSUP,
			    "/proc/pressure cannot be read, so pressure is absent; boot a kernel "
			    "that has CONFIG_PSI with psi=1");
	return 0;
}
