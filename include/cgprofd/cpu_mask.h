/* A set of CPUs in a BPF program's data. User space copies a cpu_set_t into it. Include the __u64
 * family first. */
#pragma once

#define MASK_WORDS 16

struct cpu_mask {
	__u64 words[MASK_WORDS];
};
