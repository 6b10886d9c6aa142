/* What a task that sleeps on a TCP socket is waiting for. */
#pragma once

#include "connections.h"
#include "obstacle.h"

/* Random, so that nobody can choose an address with another's number. */
const volatile __u64 address_seed;

/* The addresses that keys stand for. One that is overwritten too soon becomes "other". */
struct endpoint addresses[ADDRESS_SLOTS];

/* NULL without the programs that time replies, and for a connection that they have not seen. */
static __always_inline const struct connection *connection_of(const struct sock *sock)
{
	const struct connection *end = connection_at((__u64)sock);

	return end && end->ports == PEEK(sock, __sk_common.skc_portpair) ? end : NULL;
}

__noinline int awaits_reply_at(__u64 socket)
{
	const struct sock *sock = sock_at(socket);
	const struct tcp_sock *tcp = (const void *)sock;
	const struct connection *end;
	__u32 written;

	if (!time_blocks || PEEK(sock, sk_max_ack_backlog))
		return false;
	if (PEEK(sock, __sk_common.skc_state) == TCP_SYN_SENT)
		return true;
	written = PEEK(tcp, write_seq);
	end = connection_of(sock);
	if (!end)
		return was_opened(sock) && (written != PEEK(tcp, snd_una) || spoke_last(tcp));
	if (!end->opened)
		return false;
	if (end->closing)
		return end->asked_at && !is_after(PEEK(tcp, rcv_nxt), end->received);
	return end->asked_at || written != end->sent;
}

/* Whether this end opened the connection, and spoke last. */
static __always_inline bool tcp_awaits_reply(struct sock *sock)
{
	return awaits_reply_at((__u64)sock);
}

/* Returns the number by which user space finds the peer's address. */
static __always_inline __u64 publish_address(const struct endpoint *peer)
{
	__u64 number = address_number(address_seed, peer);

	for (int choice = 0; choice < ADDRESS_CHOICES; choice++)
		if (address_number(address_seed, &addresses[address_slot(number, choice)]) ==
		    number)
			return number;
	/* At random, so that two busy peers do not displace each other for ever. */
	addresses[address_slot(number, bpf_get_prandom_u32() % ADDRESS_CHOICES)] = *peer;
	return number;
}

__noinline __u64 other_end_at(__u64 socket)
{
	const struct sock *sock = sock_at(socket);
	const struct connection *end;
	struct endpoint peer;

	if (!time_blocks)
		return KEY_UNKNOWN;
	end = connection_of(sock);
	if (end && end->other_owner)
		return end->other_owner;
	read_peer(sock, &peer);
	if (!peer.port)
		return KEY_UNKNOWN;
	/* An accepted socket has its listener's backlog, and each of its clients another port. */
	if (PEEK(sock, sk_max_ack_backlog))
		peer.port = 0;
	return KEY_ADDRESS + publish_address(&peer);
}

/* The key of the other end. It is asked at each sweep of a block, and at its end. */
static __always_inline __u64 tcp_other_end(struct sock *sock)
{
	return other_end_at((__u64)sock);
}
