/* What is known of each TCP connection. replies.bpf.c keeps it, and tcp.h reads it. */
#pragma once

#include "common.h"

#include <bpf/bpf_endian.h>

#include "cgprofd/replies.h"

/* One end. The end that opened the connection asks, and the one that accepted it replies. Only the
 * holder of the socket's lock writes here, except where a comment names another. */
struct connection {
	__u64 asked_at; /* when the open request ended, or 0 if there is none */
	/* From when its time has not been charged, or 0 if it is not timed. The sweep writes it. */
	__u64 uncharged_at;
	__u64 owner;	      /* the cgroup that uses this end, or 0 if that is in doubt */
	__u64 other_owner;    /* the same of the other end, which writes it */
	__u64 service;	      /* a hash of what this end connects to, or of what accepted it */
	__u32 sent, received; /* the sequence numbers up to which data has been noticed */
	__u32 asked_seq;      /* where the open request begins */
	__u32 segments;	      /* accepted: how many it had sent by then */
	__u32 ports;	      /* tell it from a later socket at the same address */
	__u8 n_replies;	      /* up to PROVEN */
	bool opened;
	bool watched; /* by the sweep, which writes it */
	bool loose;   /* not all that is sent gets a reply; the sweep writes it */
	bool gap;     /* segments have come out of order */
	bool fresh;   /* no segment has been noticed */
	bool closing;
	__u64 other;	/* the other end's socket, if this host has it; that end writes it */
	__u64 identity; /* the first sequence numbers of both ends */
	__u64 began_at;
	struct endpoint peer;
};

/* By the address of the socket. Socket storage would not do, as the sweep and the scheduler's
 * programs have only that address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CONNECTIONS);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct connection));
} connections SEC(".maps");

static __always_inline struct connection *connection_at(__u64 socket)
{
	return bpf_map_lookup_elem(&connections, &socket);
}

/* For sequence numbers and jiffies, which wrap around. */
static __always_inline bool is_after(__u32 a, __u32 b)
{
	return (__s32)(a - b) > 0;
}

/* The rest of this file takes any address, and so serves programs of every kind. */

static __always_inline const struct sock *sock_at(__u64 socket)
{
	return (const void *)socket; /* NOLINT(performance-no-int-to-ptr) */
}

static __always_inline void read_peer(const struct sock *sock, struct endpoint *peer)
{
	*peer = (struct endpoint){ .port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport)) };
	if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr) &&
	    BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET6) {
		bpf_core_read(peer->address, sizeof(peer->address),
			      &sock->__sk_common.skc_v6_daddr);
		return;
	}
	peer->address[2] = bpf_htonl(0xffff);
	peer->address[3] = BPF_CORE_READ(sock, __sk_common.skc_daddr);
}

/* For a connection whose beginning was not seen. An accepted socket inherits its listener's
 * backlog, but that may be 0. Only an opened one counts its SYN among the acknowledged bytes. */
static __always_inline bool was_opened(const struct sock *sock)
{
	const struct tcp_sock *tcp = (const void *)sock;
	__u32 in_flight;

	if (BPF_CORE_READ(sock, sk_max_ack_backlog))
		return false;
	in_flight = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);
	return BPF_CORE_READ(tcp, bytes_acked) + in_flight !=
	       BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
}

/* Likewise. The kernel's times are in jiffies, so a tie says no. */
static __always_inline bool spoke_last(const struct tcp_sock *tcp)
{
	if (!BPF_CORE_READ(tcp, bytes_sent))
		return false;
	return !BPF_CORE_READ(tcp, bytes_received) ||
	       is_after(BPF_CORE_READ(tcp, lsndtime),
			BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime));
}
