/* Tells which cgroups keep others waiting far longer than usual. One thread adds the waits, and any
 * may ask. Cgroups whose ids hash alike share a place. A struct of all zeros is an empty table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SLOW_SERVER_BITS 12

struct slow_servers {
	struct slow_server {
		_Atomic uint64_t slow_until_ns;
		uint64_t second;
		float waited, usual; /* seconds, within that second and usually */
	} all[1 << SLOW_SERVER_BITS];
};

/* Adds time for which others waited for the cgroup's replies, or were blocked by it. */
void slow_servers_add(struct slow_servers *servers, uint64_t cgroup, uint64_t waited_ns,
		      uint64_t now);
bool slow_servers_has(const struct slow_servers *servers, uint64_t cgroup, uint64_t now);
