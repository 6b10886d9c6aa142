/* What a task that sleeps on a TCP socket is waiting for. */
#pragma once

#include "obstacle.h"

/* Whether this end opened the connection, and spoke last. */
static __always_inline bool tcp_awaits_reply(struct sock *sock)
{
	struct tcp_sock *tcp = (void *)sock;

	if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_SYN_SENT)
		return true;
	return !BPF_CORE_READ(sock, sk_max_ack_backlog) && BPF_CORE_READ(tcp, bytes_sent) &&
	       (__s32)(BPF_CORE_READ(tcp, lsndtime) -
		       BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime)) >= 0;
}

/* The key of the other end. It is asked at each sweep of a block, and at its end. */
static __always_inline __u64 tcp_other_end(struct sock *sock)
{
	return KEY_UNKNOWN;
}
