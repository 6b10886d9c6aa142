/* What the accounting's BPF programs offer to the sampler of pauses. One thread at a time may use
 * it, which need not be the accounting's own. */
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "base/hash.h"
#include "cgprofd/pauses.h"

typedef void pause_visitor(void *context, const struct open_pause *open);

#define SLOW_SERVER_BITS 12

/* When each cgroup last gave slow replies, by a hash of its id. Any thread may use it. */
struct slow_servers {
	_Atomic uint64_t seen_ns[1 << SLOW_SERVER_BITS];
};

static inline size_t slow_server_place(uint64_t cgroup)
{
	return hash_bits(cgroup, SLOW_SERVER_BITS);
}

struct pause_hooks {
	const struct bpf_map *boards, *stack_takers;
	/* Visits the open blocks and waits that may be `age_ns` old. Returns 0 or a negative errno.
	 */
	int (*list)(void *accounting, uint64_t age_ns, pause_visitor *visit, void *context);
	/* Visits only this thread's pause, of any kind. */
	int (*list_one)(void *accounting, uint32_t tid, pause_visitor *visit, void *context);
	void *accounting;
	const struct slow_servers *slow_servers; /* NULL if replies are not timed */
};
