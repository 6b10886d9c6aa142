#include "made_host_use.h"

#define GIB (UINT64_C(1) << 30)

void made_host_second(struct host_use *use, uint64_t start_ns)
{
	const struct disk_use sda = { "sda", .values = { 100 << 12, 50 << 20, 100, 50, SECOND / 10,
							 SECOND, SECOND / 2 } };
	const struct disk_use sdb = { "sdb", .values = { 512, 0, 1, 0, SECOND, 0, SECOND } };
	bool dip = start_ns % MINUTE == 3 * SECOND;

	*use = (struct host_use){ .n_disks = 2 + dip, .disks = { sda, sda, sdb } };
	snprintf(use->disks[1].name, DISK_NAME_SIZE, MAPPER_PREFIX "vg-tenant");
	use->disks[1].stacked = true;
	use->disks[1].values[DISK_BUSY_NS] = SECOND / 4;
	host_use_set(use, HOST_PRESSURE_MEASURED_NS, SECOND);
	host_use_set(use, HOST_DISKS_MEASURED_NS, SECOND);
	for (enum host_figure figure = HOST_CPU_SOME_NS; figure <= HOST_IO_FULL_NS; figure++)
		host_use_set(use, figure, (HOST_IO_FULL_NS + 1 - figure) * SECOND / 100);
	host_use_set(use, HOST_TOTAL_BYTES, 8 * GIB);
	host_use_set(use, HOST_AVAILABLE_BYTES, dip ? GIB : 6 * GIB);
	host_use_set(use, HOST_SWAP_TOTAL_BYTES, 2 * GIB);
	host_use_set(use, HOST_SWAP_BYTES, GIB / 2);
}

void made_host_record(struct history *history, struct span span)
{
	for (uint64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += SECOND) {
		struct step *step = plain_step((struct span){ at_ns, at_ns + SECOND }, 1);

		made_host_second(&step->header.host_use, at_ns);
		history_add_step(history, step);
		history_wait(history);
	}
}
