/* Charges the requests on TCP that are overdue, so that a stall shows while it lasts. */
#pragma once

#include "turns.h"

/* Charges an overdue request up to now. The socket's own programs may run meanwhile. */
static __always_inline void charge_open(struct connection *end, __u64 socket, __u64 now)
{
	const struct sock *sock = sock_at(socket);
	const struct tcp_sock *tcp = (const void *)sock;
	__u64 since = end->uncharged_at, asked_at = end->asked_at;
	__u8 state;

	if (!since || !asked_at || now <= since || now < asked_at + OVERDUE_NS)
		return;
	state = BPF_CORE_READ(sock, __sk_common.skc_state);
	if (state != TCP_SYN_SENT) {
		/* Its close may have been missed, or its reply may be on the way. */
		if (state != TCP_ESTABLISHED ||
		    BPF_CORE_READ(sock, __sk_common.skc_portpair) != end->ports ||
		    (!end->opened && BPF_CORE_READ(tcp, snd_nxt) != end->sent) || !is_proven(end))
			return;
		if (!lies_unread(end, socket)) {
			if (end->loose)
				return;
			if (now > asked_at + GIVE_UP_NS) {
				if (__sync_val_compare_and_swap(&end->uncharged_at, since, 0) !=
				    since)
					return;
				end->loose = true;
				COUNT_LOSS(given_up, 1);
				return;
			}
		}
	}
	if (__sync_val_compare_and_swap(&end->uncharged_at, since, now) == since)
		charge(end, 0, now - since);
}

static __always_inline bool needs_watching(const struct connection *end, __u64 now)
{
	__u64 since = *(volatile __u64 *)&end->uncharged_at;

	return since && !end->closing && now < since + GIVE_UP_NS;
}

static long sweep_socket(void *map, __u64 *key, void *value, __u64 *now)
{
	__u64 socket = *key;
	struct connection *end = connection_at(socket);

	if (end) {
		charge_open(end, socket, *now);
		if (needs_watching(end, *now)) {
			raise_flag(&has_watched);
			return 0;
		}
	}
	bpf_map_delete_elem(&watched, &socket);
	if (!end)
		return 0;
	/* A request that has opened meanwhile found the socket watched. */
	end->watched = false;
	__sync_val_compare_and_swap(&end->uncharged_at, 0, 0); /* a full barrier */
	if (needs_watching(end, *now))
		watch(end, socket);
	return 0;
}

SEC("raw_tp")
int sweep_requests(void *context)
{
	__u64 now = bpf_ktime_get_ns();

	bpf_for_each_map_elem(&watched, sweep_socket, &now, 0);
	return 0;
}
