/* The reader of the host's figures, on a made-up /proc and /sys. */
#include <inttypes.h>
#include <sys/stat.h>

#include "collect/disk_stats.h"
#include "collect/host_reader.h"
#include "fuzz.h"
#include "scratch.h"

#define MEMINFO                                                                          \
	"MemTotal:        8000 kB\nMemFree:          100 kB\nMemAvailable:    3000 kB\n" \
	"SwapCached:         7 kB\nSwapTotal:       2000 kB\nSwapFree:        1500 kB\n"
#define PRESSURE                                             \
	"some avg10=1.77 avg60=3.18 avg300=18.32 total=%d\n" \
	"full avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n"

struct machine {
	struct scratch root;
	struct host_reader *reader;
	struct host_use use;
	struct buffer lines; /* of the next /proc/diskstats */
	uint64_t now;
};

static void machine_release(struct machine *machine)
{
	host_reader_free(machine->reader);
	buffer_release(&machine->lines);
	scratch_remove(&machine->root);
}
DEFINE_CLEANUP_IN_PLACE(struct machine, machine_release)
#define AUTO_MACHINE AUTO(machine_release) struct machine

static void put_bytes(const struct machine *machine, const char *name, const char *data,
		      size_t size)
{
	AUTO_FREE char *path = xprintf("%s/%s", machine->root.path, name);

	for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file_save(path, data, size);
}

static void put(const struct machine *machine, const char *name, const char *text)
{
	put_bytes(machine, name, text, strlen(text));
}

static void put_pressure(const struct machine *machine, const char *name, int some, int full)
{
	AUTO_FREE char *text = xprintf(PRESSURE, some, full);

	put(machine, name, text);
}

static void add_disk(const struct machine *machine, const char *name)
{
	AUTO_FREE char *path = xprintf("sys/block/%s/dev", name);

	put(machine, path, "8:0\n");
}

/* Each read has had 8 sectors, and each write 16. There are twice as many writes. */
static void list(struct machine *machine, const char *name, uint64_t reads, uint32_t ms)
{
	buffer_printf(&machine->lines,
		      "   8       0 %s %" PRIu64 " 99 %" PRIu64 " %u %" PRIu64 " 99 %" PRIu64
		      " %u 1 %u 99 0 0 0 0 0 0\n",
		      name, reads, 8 * reads, ms, 2 * reads, 32 * reads, 2 * ms, 3 * ms);
}

static int update(struct machine *machine, uint64_t later_ns)
{
	put(machine, "proc/diskstats", buffer_text(&machine->lines));
	machine->lines.size = 0;
	if (!machine->reader)
		machine->reader = host_reader_new(machine->root.path);
	machine->now += later_ns;
	return host_reader_update(machine->reader, machine->now, &machine->use);
}

/* Each disk's name, a star if it is stacked, and its reads. */
static void assert_disks(const struct host_use *use, const char *expected)
{
	AUTO_BUFFER struct buffer out = {};

	for (const struct disk_use *disk = use->disks; disk < use->disks + use->n_disks; disk++)
		buffer_printf(&out, "%s%s=%" PRIu64 " ", disk->name, disk->stacked ? "*" : "",
			      disk->values[DISK_READS]);
	assert_string_equal(buffer_text(&out), expected);
}

static void put_all_pressure(const struct machine *machine, int factor)
{
	put_pressure(machine, "proc/pressure/cpu", factor, 0);
	put_pressure(machine, "proc/pressure/memory", 2 * factor, 3 * factor);
	put_pressure(machine, "proc/pressure/io", 4 * factor, 5 * factor);
}

TEST(pressure_counts_from_the_start_and_memory_is_the_present)
{
	AUTO_MACHINE machine = { scratch_make() };
	const uint64_t *values = machine.use.values;

	put(&machine, "proc/meminfo", MEMINFO);
	put_all_pressure(&machine, 100);
	update(&machine, HOUR);
	put_all_pressure(&machine, 110);
	update(&machine, SECOND);
	assert_int_equal(values[HOST_PRESSURE_MEASURED_NS], SECOND);
	for (int i = 0; i < 5; i++)
		assert_int_equal(values[HOST_CPU_SOME_NS + i], 10 * MICROSECOND * (i + 1));
	assert_int_equal(values[HOST_TOTAL_BYTES], 8000 << 10);
	assert_int_equal(values[HOST_AVAILABLE_BYTES], 3000 << 10);
	assert_int_equal(values[HOST_SWAP_TOTAL_BYTES], 2000 << 10);
	assert_int_equal(values[HOST_SWAP_BYTES], 500 << 10);
	/* Too soon to ask the kernel again, which the measured time shows. */
	put_all_pressure(&machine, 120);
	update(&machine, MILLISECOND);
	assert_int_equal(values[HOST_PRESSURE_MEASURED_NS], SECOND);
	assert_int_equal(values[HOST_CPU_SOME_NS], 10 * MICROSECOND);
}

TEST(what_cannot_be_read_is_absent)
{
	AUTO_MACHINE machine = { scratch_make() };

	/* It opens but gives an error, as with psi=0 on some kernels. There is no /sys. */
	put(&machine, "proc/pressure/cpu/directory", "");
	put(&machine, "proc/meminfo", "MemTotal: 8000 kB\nMemAvailable: none\nSwapFree: 1 kB\n");
	update(&machine, SECOND);
	assert_int_equal(machine.use.present, 1U << HOST_TOTAL_BYTES);
}

TEST(a_disk_has_its_growth_also_when_its_times_wrap_around)
{
	static const uint64_t expected[N_DISK_FIGURES] = {
		5 << 12, 5 << 14, 5, 10, 7 * MILLISECOND, 14 * MILLISECOND, 21 * MILLISECOND
	};
	AUTO_MACHINE machine = { scratch_make() };

	add_disk(&machine, "sda");
	list(&machine, "sda", UINT64_C(1) << 40, UINT32_MAX - 2);
	update(&machine, SECOND);
	assert_disks(&machine.use, "sda=0 ");
	list(&machine, "sda", (UINT64_C(1) << 40) + 5, 4);
	update(&machine, SECOND);
	assert_memory_equal(machine.use.disks->values, expected, sizeof(expected));
}

TEST(no_request_counts_twice_in_the_sum)
{
	static const char *const disks[] = { "sda",   "cciss/c0d0", "md0",	 "dm-0",
					     "loop0", "nvme0n1",    "nvme0c0n1", "nvme0n11" };
	AUTO_MACHINE machine = { scratch_make() };

	for (size_t i = 0; i < LENGTH(disks); i++)
		add_disk(&machine, i == 1 ? "cciss!c0d0" : disks[i]);
	put(&machine, "sys/block/md0/slaves/sda1", "");
	put(&machine, "sys/block/dm-0/dm/name", "vg-r\xffot\n");
	update(&machine, SECOND);
	for (size_t i = 0; i < LENGTH(disks); i++)
		list(&machine, disks[i], 1, 1);
	list(&machine, "sda1", 1, 1);
	update(&machine, SECOND);
	assert_disks(&machine.use, "sda=1 cciss/c0d0=1 md0*=1 mapper/vg-r" REPLACEMENT "ffot*=1 "
				   "loop0*=1 nvme0n1*=1 nvme0c0n1=1 nvme0n11=1 ");
	assert_int_equal(host_use_all_disks(&machine.use).values[DISK_READS], 4);
}

TEST(idle_loop_devices_are_not_listed)
{
	AUTO_MACHINE machine = { scratch_make() };

	add_disk(&machine, "loop498");
	add_disk(&machine, "loop499");
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 500; i++) {
			AUTO_FREE char *name = xprintf("loop%d", i);

			list(&machine, name, i + (i == 499 ? round : 0), i);
		}
		assert_int_equal(update(&machine, SECOND), 0);
	}
	assert_disks(&machine.use, "loop499*=1 ");
}

TEST(disks_come_and_go_and_reuse_names)
{
	/* 0 is an absence. One alone is a line that the kernel skipped. */
	static const int reads[] = { 100, 101, 0, 103, 2, 0, 0, 50 };
	static const int totals[] = { 0, 1, 1, 3, 5, 5, 5, 55 };
	AUTO_MACHINE machine = { scratch_make() };

	add_disk(&machine, "sdb");
	for (size_t i = 0; i < LENGTH(reads); i++) {
		if (reads[i])
			list(&machine, "sdb", reads[i], reads[i]);
		update(&machine, SECOND);
		assert_int_equal(machine.use.n_disks, 1);
		assert_int_equal(machine.use.disks->values[DISK_READS], totals[i]);
		assert_int_equal(machine.use.disks->values[DISK_READ_NS], totals[i] * MILLISECOND);
	}
}

TEST(a_volume_follows_its_name)
{
	char too_long[DISK_NAME_SIZE] = "";
	const char *const names[] = { "old", "old", "new",
				      memset(too_long, 'x', DISK_NAME_SIZE - 2) };
	AUTO_MACHINE machine = { scratch_make() };

	for (size_t i = 0; i < LENGTH(names); i++) {
		put(&machine, "sys/kernel/uevent_seqnum",
		    (char[]){ (char)('0' + MAX(i, 1)), '\0' });
		put(&machine, "sys/block/dm-3/dm/name", names[i]);
		list(&machine, "dm-3", 1 + i * i, 1);
		update(&machine, SECOND);
	}
	assert_disks(&machine.use, "mapper/old*=1 mapper/new*=3 dm-3*=5 ");
}

TEST(a_volume_that_takes_anothers_number_starts_from_nothing)
{
	AUTO_MACHINE machine = { scratch_make() };

	for (int round = 0; round < 3; round++) {
		put(&machine, "sys/block/dm-0/diskseq", round ? "8\n" : "7\n");
		put(&machine, "sys/block/dm-0/dm/name", round ? "new" : "old");
		list(&machine, "dm-0", round ? 30 : 20, 1);
		update(&machine, SECOND);
	}
	assert_disks(&machine.use, "mapper/old*=0 mapper/new*=30 ");
}

static void list_many(struct machine *machine, uint64_t first, uint64_t others, uint64_t last)
{
	for (int i = 0; i <= MAX_HOST_DISKS; i++) {
		AUTO_FREE char *name = xprintf("sd%d", i);

		add_disk(machine, name);
		list(machine, name, !i ? first : i < MAX_HOST_DISKS ? others : last, 0);
	}
}

TEST(a_disk_without_room_is_a_loss_until_another_has_been_idle)
{
	AUTO_MACHINE machine = { scratch_make() };
	struct host_use before, window;

	list_many(&machine, 1, 1, 1);
	assert_int_equal(update(&machine, SECOND), 0);
	list_many(&machine, 3, 2, 2);
	assert_int_equal(update(&machine, SECOND), 1);
	before = machine.use;
	list_many(&machine, 3, 3, 3);
	assert_int_equal(update(&machine, DISK_PLACE_NS), 0);
	assert_int_equal(host_use_find(&machine.use, "sd0"), -1);
	/* It comes back with more than it had, and none of that is taken for its old figures. */
	list_many(&machine, 13, 3, 3);
	assert_int_equal(update(&machine, DISK_PLACE_NS), 0);
	window = machine.use;
	host_use_subtract(&window, &before);
	assert_int_equal(window.disks[host_use_find(&window, "sd0")].values[DISK_READS], 10);
}

TEST(damaged_files_give_sound_names_and_sums_that_never_fall)
{
	static const char *const files[] = { "proc/meminfo", "proc/pressure/io", "proc/diskstats",
					     "sys/block/dm-0/dm/name" };
	AUTO_MACHINE machine = { scratch_make() };
	const struct host_use *use = &machine.use;
	AUTO_FREE char *pressure = xprintf(PRESSURE, 12345, 678);
	AUTO_BUFFER struct buffer disks = {};

	fuzz_seed();
	add_disk(&machine, "sda");
	put_all_pressure(&machine, 1);
	put(&machine, files[0], MEMINFO);
	update(&machine, SECOND);
	list(&machine, "sda", 1000, 1000);
	list(&machine, "dm-0", 1000, 1000);
	disks = machine.lines;
	machine.lines = (struct buffer){};
	for (int round = 0; round < 1000; round++) {
		const char *texts[] = { MEMINFO, pressure, buffer_text(&disks), "vg-root\n" };
		uint64_t stalled_ns = use->values[HOST_IO_SOME_NS];

		for (size_t i = 0; i < LENGTH(files); i++) {
			size_t size = strlen(texts[i]);
			AUTO_FREE char *text = damaged(texts[i], &size);

			put_bytes(&machine, files[i], text, size);
		}
		host_reader_update(machine.reader, machine.now += MINUTE, &machine.use);
		assert_true(use->values[HOST_IO_SOME_NS] >= stalled_ns);
		assert_in_range(use->n_disks, 0, MAX_HOST_DISKS);
		for (int i = 0; i < use->n_disks; i++) {
			assert_true(text_is_valid(use->disks[i].name, strlen(use->disks[i].name)));
			assert_int_equal(host_use_find(use, use->disks[i].name), i);
		}
	}
	assert_true(use->n_disks > 1);
}
