#include "collect/disk_stats.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "counts/schema.h"

#define KERNEL_NAME_SIZE 40
#define N_FIELDS 10

/* The places of the figures among the numbers that follow a device's name. */
static const int field_of[N_DISK_FIGURES] = {
	[DISK_READS] = 0,	  [DISK_READ_BYTES] = 2, [DISK_READ_NS] = 3, [DISK_WRITES] = 4,
	[DISK_WRITTEN_BYTES] = 6, [DISK_WRITE_NS] = 7,	 [DISK_BUSY_NS] = 9,
};

/* A disk or a partition that has had a request. */
struct device {
	char kernel_name[KERNEL_NAME_SIZE];
	uint64_t counters[N_DISK_FIGURES]; /* in the kernel's units */
	uint64_t seen;			   /* in which update */
	uint64_t identified;		   /* in which generation the next two were found */
	char *name;			   /* NULL for a partition */
	bool stacked;
	uint64_t serial; /* of a volume; 0 for any other */
	UT_hash_handle hh;
};

struct disk_stats {
	const char *root;
	struct device *devices;
	uint64_t updates;
	/* The kernel counts the changes to any device. A new count begins a generation. */
	int changes_fd;
	uint64_t changes, generation;
	uint64_t kept_until_ns[MAX_HOST_DISKS]; /* by the disks' places */
};

struct disk_stats *disk_stats_new(const char *root)
{
	AUTO_FREE char *path = xprintf("%s/sys/kernel/uevent_seqnum", root);
	struct disk_stats *stats = NEW(struct disk_stats);

	stats->root = root;
	stats->changes_fd = open(path, O_RDONLY | O_CLOEXEC);
	stats->generation = 1;
	return stats;
}

static void device_free(struct device *device)
{
	free(device->name);
	free(device);
}

void disk_stats_free(struct disk_stats *stats)
{
	if (!stats)
		return;
	if (stats->changes_fd >= 0)
		close(stats->changes_fd);
	HASH_DESTROY(stats->devices, device_free);
	free(stats);
}

static void follow_changes(struct disk_stats *stats)
{
	char text[24] = "";
	bool known = pread(stats->changes_fd, text, sizeof(text) - 1, 0) > 0;
	uint64_t changes = strtoull(text, NULL, 10);

	stats->generation += !known || changes != stats->changes;
	stats->changes = changes;
}

static bool any_matches(const char *root, const char *pattern)
{
	AUTO_FREE char *path = xprintf("%s/sys/block/%s", root, pattern);
	AUTO(globfree) glob_t found = {};

	return glob(path, GLOB_NOSORT, NULL, &found) == 0;
}

/* Most stacked disks list what is below them. Loop devices and ZFS's volumes do not, nor does
 * nvme0n1 if it is reached by paths such as nvme0c1n1. */
static bool is_stacked(const char *root, const char *entry)
{
	AUTO_FREE char *slaves = xprintf("%s/slaves/*", entry), *paths = NULL;
	const char *namespace = after_prefix(entry, "nvme") ? strrchr(entry, 'n') : NULL;

	if (after_prefix(entry, "loop") || after_prefix(entry, "dm-") || after_prefix(entry, "zd"))
		return true;
	if (namespace)
		paths = xprintf("%.*sc*%s", (int)(namespace - entry), entry, namespace);
	return any_matches(root, slaves) || (paths && any_matches(root, paths));
}

/* A new volume soon gets the number of a removed one. Other disks change their serial with their
 * medium, and keep their counters. */
static bool is_new_volume(const char *root, struct device *device)
{
	AUTO_FREE char *text = NULL;
	uint64_t old = device->serial;

	if (after_prefix(device->kernel_name, "dm-"))
		text = read_file("%s/sys/block/%s/diskseq", root, device->kernel_name);
	if (text)
		device->serial = strtoull(text, NULL, 10);
	return old && device->serial != old;
}

static void identify(const struct disk_stats *stats, struct device *device)
{
	AUTO_FREE char *entry = xstrdup(device->kernel_name), *chosen = NULL, *volume = NULL;

	device->identified = stats->generation;
	free(TAKE(device->name));
	for (char *slash = entry; (slash = strchr(slash, '/'));)
		*slash = '!';
	if (!any_matches(stats->root, entry))
		return;
	device->stacked = is_stacked(stats->root, entry);
	chosen = read_file("%s/sys/block/%s/dm/name", stats->root, entry);
	if (chosen && *chosen) {
		volume = xprintf(MAPPER_PREFIX "%s", chosen);
		device->name = text_valid(volume);
	}
	if (!device->name || strlen(device->name) >= DISK_NAME_SIZE) {
		free(device->name);
		device->name = xstrdup(device->kernel_name);
	}
}

/* A free place, or that of the disk which has been idle the longest; or -1. */
static int make_room(const struct disk_stats *stats, struct host_use *use)
{
	int idlest = 0;

	if (use->n_disks < MAX_HOST_DISKS)
		return use->n_disks++;
	for (int i = 1; i < MAX_HOST_DISKS; i++)
		if (stats->kept_until_ns[i] < stats->kept_until_ns[idlest])
			idlest = i;
	return stats->kept_until_ns[idlest] <= use->values[HOST_DISKS_MEASURED_NS] ? idlest : -1;
}

/* Without `growth`, the disk is only listed. Returns false if it has no room. */
static bool charge(struct disk_stats *stats, struct device *device, const uint64_t *growth,
		   struct host_use *use)
{
	uint64_t now = use->values[HOST_DISKS_MEASURED_NS];
	int place;

	if (!device->name)
		return true;
	place = host_use_find(use, device->name);
	if (place < 0) {
		place = make_room(stats, use);
		if (place < 0)
			return false;
		use->disks[place] = (struct disk_use){ .since_ns = now };
		memcpy(use->disks[place].name, device->name, strlen(device->name));
	}
	use->disks[place].stacked = device->stacked;
	if (growth) {
		usage_add(use->disks[place].values, growth, N_DISK_FIGURES);
		stats->kept_until_ns[place] = now + DISK_PLACE_NS;
	}
	return true;
}

/* Counts have 64 bits, so one that falls belongs to a new device of the same name. Times have 32
 * and wrap around, which takes 4 hours with 300 requests in flight. */
static void advance(struct device *device, const uint64_t *counters, uint64_t *growth)
{
	for (int i = 0; i < N_DISK_FIGURES; i++)
		if (disk_figures[i].unit != UNIT_NANOSECONDS && counters[i] < device->counters[i])
			memset(device->counters, 0, sizeof(device->counters));
	for (int i = 0; i < N_DISK_FIGURES; i++) {
		growth[i] = counters[i] - device->counters[i];
		if (disk_figures[i].unit == UNIT_NANOSECONDS)
			growth[i] = MAX((int32_t)growth[i], 0);
		growth[i] *= disk_figures[i].grain;
		device->counters[i] = counters[i];
	}
}

/* Several times quicker than strtoull(), which matters with hundreds of devices. */
static bool take_number(char **text, uint64_t *number)
{
	char *at = *text;

	while (*at == ' ')
		at++;
	if (*at < '0' || *at > '9')
		return false;
	for (*number = 0; *at >= '0' && *at <= '9'; at++)
		*number = 10 * *number + (*at - '0');
	*text = at;
	return true;
}

/* Returns the device's name, or NULL if the line makes no sense. */
static const char *parse_line(char *line, uint64_t counters[N_DISK_FIGURES])
{
	uint64_t major, minor, fields[N_FIELDS];
	const char *name;

	if (!take_number(&line, &major) || !take_number(&line, &minor) || *line++ != ' ')
		return NULL;
	for (name = line; *line > ' ' && *line <= '~';)
		line++;
	if (*line != ' ' || line == name || line - name >= KERNEL_NAME_SIZE)
		return NULL;
	*line++ = '\0';
	for (int i = 0; i < N_FIELDS; i++)
		if (!take_number(&line, &fields[i]))
			return NULL;
	for (int i = 0; i < N_DISK_FIGURES; i++)
		counters[i] = fields[field_of[i]];
	return name;
}

/* A device that appears later has done all its work since the last update. The disks that are in
 * use at the start are listed at once, so that their series begin at 0. */
static bool take_line(struct disk_stats *stats, char *line, struct host_use *use)
{
	uint64_t counters[N_DISK_FIGURES], growth[N_DISK_FIGURES];
	const char *name = parse_line(line, counters);
	struct device *device;

	if (!name || memcmp(counters, no_usage, sizeof(counters)) == 0)
		return true;
	HASH_FIND_STR(stats->devices, name, device);
	if (!device) {
		device = NEW(struct device);
		memcpy(device->kernel_name, name, strlen(name));
		HASH_ADD_STR(stats->devices, kernel_name, device);
	}
	device->seen = stats->updates;
	if (memcmp(counters, device->counters, sizeof(counters)) == 0)
		return true;
	if (device->identified != stats->generation) {
		identify(stats, device);
		/* The line may still be the old volume's, so the new one counts from the next. */
		if (is_new_volume(stats->root, device)) {
			memset(device->counters, 0, sizeof(device->counters));
			return true;
		}
	}
	advance(device, counters, growth);
	if (stats->updates > 1)
		return charge(stats, device, growth, use);
	if (!after_prefix(name, "loop") && use->n_disks < MAX_HOST_DISKS)
		charge(stats, device, NULL, use);
	return true;
}

int disk_stats_update(struct disk_stats *stats, char *text, struct host_use *use)
{
	struct device *device, *next;
	int left_out = 0;

	stats->updates++;
	follow_changes(stats);
	for (char *end; (end = strchr(text, '\n')); text = end + 1) {
		*end = '\0';
		left_out += !take_line(stats, text, use);
	}
	/* The kernel can skip a line while another device is removed, so one absence proves
	 * nothing.
	 */
	HASH_ITER(hh, stats->devices, device, next) {
		if (device->seen + 1 < stats->updates) {
			HASH_DEL(stats->devices, device);
			device_free(device);
		}
	}
	return left_out;
}
