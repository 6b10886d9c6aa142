/* A list of peers says at whom a cgroup's TCP connections ended, and how long it waited for them.
 */
#pragma once

#include "cgroup/path.h"

/* The most entries in one list. A full list keeps its larger half, so new peers have room to grow.
 */
#define MAX_PEERS 64

#define IPV4_SIZE 4

/* All zeros is none. */
struct address {
	uint8_t ip[16]; /* IPv6, or IPv4 mapped into it */
	uint16_t port;	/* in the host's byte order */
};

struct address_text {
	char text[56];
};

/* `ip` has `size` bytes in the network's order: IPV4_SIZE, or the 16 of IPv6. */
struct address address_make(const void *ip, size_t size, uint16_t port);
bool address_is_none(const struct address *address);
bool address_is_ipv4(const struct address *address);
int address_compare(const struct address *a, const struct address *b);
/* As in 10.0.0.7:5432 or [2001:db8::7]:443. */
struct address_text address_text(const struct address *address);
/* Takes what address_text() makes, and returns false for anything else. */
bool address_parse(const char *text, struct address *address);

struct peer_figures {
	uint64_t replies, reply_ns;
	uint64_t blocked_ns; /* its part of the time that is blamed on CULPRIT_ADDRESS */
};

void peer_figures_add(struct peer_figures *sum, const struct peer_figures *part);

/* If the other end is a cgroup of this host, a step's list names it by `cgroup`, and a list that
 * stands alone by `path`. The entry with no address and no cgroup has the peers that were folded.
 */
struct peer {
	struct address address;
	bool descendants; /* the other end lies somewhere below that cgroup */
	uint32_t cgroup;  /* its id in the step's table, plus 1; or 0 */
	struct path *path;
	struct peer_figures figures;
};

static inline bool peer_has_figures(const struct peer *peer)
{
	return peer->figures.replies | peer->figures.reply_ns | peer->figures.blocked_ns;
}

/* It is sorted by address, and holds references to its paths. All zeros is an empty one. */
typedef ARRAY(struct peer) peer_list;

void peers_release(peer_list *list);
/* If a new entry would make more than `most`, which is at least 4, the smaller half is folded
 * first. Returns how many peers lost their names in that way. */
size_t peers_add(peer_list *list, const struct peer *peer, size_t most);
/* Gives `empty` the same entries. */
void peers_copy(peer_list *empty, const peer_list *from);
/* Gives `empty` what was added between two states of the same list. */
void peers_since(peer_list *empty, const peer_list *now, const peer_list *before);
