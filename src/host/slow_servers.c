#include "host/slow_servers.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"

/* A cgroup is slow in a second with this many times the usual waiting, and this much more. */
#define SLOWER 3
#define LEAST_SECONDS 0.05F
#define SLOW_FOR_NS (2 * SECOND)
/* The part of the usual level that one second makes up. */
#define LEARNING (1.0F / 128)

static float slow_from(const struct slow_server *server)
{
	return SLOWER * server->usual + LEAST_SECONDS;
}

/* A second counts only up to what is slow, so that one stall does not hide the next trouble. */
static void begin_second(struct slow_server *server, uint64_t second)
{
	server->usual += LEARNING * (fminf(server->waited, slow_from(server)) - server->usual);
	server->usual *= powf(1 - LEARNING, (float)(second - server->second - 1));
	server->second = second;
	server->waited = 0;
}

void slow_servers_add(struct slow_servers *servers, uint64_t cgroup, uint64_t waited_ns,
		      uint64_t now)
{
	struct slow_server *server = &servers->all[hash_bits(cgroup, SLOW_SERVER_BITS)];

	if (now / SECOND > server->second)
		begin_second(server, now / SECOND);
	server->waited += (float)waited_ns / SECOND;
	if (server->waited >= slow_from(server))
		server->slow_until_ns = now + SLOW_FOR_NS;
}

bool slow_servers_has(const struct slow_servers *servers, uint64_t cgroup, uint64_t now)
{
	return servers->all[hash_bits(cgroup, SLOW_SERVER_BITS)].slow_until_ns > now;
}
