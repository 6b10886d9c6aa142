/* What the programs that time replies share with the daemon. Include the __u64 family first. */
#pragma once

#include "cgprofd/hash.h"
#include "cgprofd/tallies.h"

#define MAX_CONNECTIONS (1 << 17)
#define MAX_WATCHED (1 << 15)
#define ADDRESS_SLOTS 2048
#define ADDRESS_CHOICES 2

/* A request that is older than this shows while it is still open. */
#define OVERDUE_NS 1000000000ULL
/* After so long a silence, what comes is not taken for the reply. */
#define GIVE_UP_NS (60 * OVERDUE_NS)

/* An IPv4 address is mapped into IPv6's. */
struct endpoint {
	__u32 address[4]; /* in the network's byte order */
	__u32 port;
};

enum tally_kind {
	TALLY_GIVEN,
	TALLY_AWAITED,
	TALLY_AWAITED_ELSEWHERE, /* from peers that had no room */
};

/* Replies that a cgroup gave, or that it got from one peer. */
struct reply_tally {
	__u64 owner, other; /* cgroups' ids, or 0 */
	__u64 replies, reply_ns;
	struct endpoint peer;
	__u32 kind;
};

/* One CPU's, in a cache line of their own. They only grow. */
struct reply_losses {
	__u64 untimed, given_up, no_room, folded;
	__u64 replies, reply_ns; /* given, and with no room for their cgroup */
	__u64 padding[2];
};

static inline __attribute__((always_inline)) __u64 endpoint_hash(__u64 seed,
								 const struct endpoint *endpoint)
{
	const __u32 *words = endpoint->address;

	seed = hash_mix(seed, (__u64)words[0] << 32 | words[1]);
	seed = hash_mix(seed, (__u64)words[2] << 32 | words[3]);
	return hash_mix(seed, endpoint->port);
}

/* A remote peer's key is KEY_ADDRESS plus this. */
static inline __attribute__((always_inline)) __u64 address_number(__u64 seed,
								  const struct endpoint *endpoint)
{
	return endpoint_hash(seed, endpoint) >> 4;
}

/* Where the address with that number may be kept. */
static inline __attribute__((always_inline)) __u64 address_slot(__u64 number, __u32 choice)
{
	return (number >> (16 * choice)) % ADDRESS_SLOTS;
}
