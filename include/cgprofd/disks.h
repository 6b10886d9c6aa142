/* What the programs for disks and user space share. Include the __u64 family first. */
#pragma once

enum io_sum {
	IO_READ_BYTES,
	IO_WRITTEN_BYTES,
	IO_READS,
	IO_WRITES,
	IO_NS,
	IO_SUMS,
};

struct io_tally {
	__u64 owner;
	__u64 sums[IO_SUMS];
};

/* What libbpf cannot relocate: the values of an enum without a name, and the fields of structs that
 * a kernel may lack. */
struct block_layout {
	__u32 bio_in_flight, bio_has_parts; /* bits of bi_flags */
	__u32 page_bits;
	/* The rest are offsets. These need the io controller, */
	bool has_groups;
	__u32 bio_group, groups_of_css, group_node, group_css, group_parent;
	/* and these its limits. */
	bool has_limits;
	__u32 controller; /* no offset, but its number */
	__u32 group_queue, group_policies, n_policies;
	__u32 queue_throttle, limit_throttle, limit_own_bios, limit_passed_bios, bios_size;
};
