/* What the accounting's BPF programs offer to the sampler of pauses. One thread at a time may use
 * it, which need not be the accounting's own. */
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "cgprofd/pauses.h"
#include "host/slow_servers.h"

typedef void pause_visitor(void *context, const struct open_pause *open);

struct pause_hooks {
	const struct bpf_map *boards, *stack_takers;
	/* Visits the open blocks and waits that may be `age_ns` old. Returns 0 or a negative errno.
	 */
	int (*list)(void *accounting, uint64_t age_ns, pause_visitor *visit, void *context);
	/* Visits only this thread's pause, of any kind. */
	int (*list_one)(void *accounting, uint32_t tid, pause_visitor *visit, void *context);
	void *accounting;
	const struct slow_servers *slow_servers;
};
