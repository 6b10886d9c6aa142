/* Times replies on TCP from the turns that the two ends take, and reads no payload.
 *
 * No program runs as a segment is sent. TCP notes that time itself, and the next segment to come
 * in, if only an acknowledgement, finds it there. */
#pragma once

#include "reply_tallies.h"

/* After so many replies, a connection is taken to be one whose requests get them. */
#define PROVEN 3
#define SERVICE_BITS 13
#define DEPTHS ((1ULL << PROVEN) - 1)

/* The sockets that have had a request open since the last sweep. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_WATCHED);
	__type(key, __u64);
	__type(value, bool);
} watched SEC(".maps");

/* Whether there may be any. User space clears it before a sweep. */
bool has_watched;

/* A service's hash, and in its low bits which of a connection's first requests it has replied to.
 * A service that another displaces only has to prove itself again. */
__u64 services[1 << SERVICE_BITS];

static __always_inline __u64 *service_slot(const struct connection *end)
{
	return &services[end->service >> (64 - SERVICE_BITS)];
}

static __always_inline __u64 depths_replied_to(const struct connection *end)
{
	__u64 slot = *service_slot(end);

	return (slot ^ end->service) & ~DEPTHS ? 0 : slot & DEPTHS;
}

/* Whether a request at this point has had a reply before. One-way streams never have. */
static __always_inline bool is_proven(const struct connection *end)
{
	return end->n_replies >= PROVEN || depths_replied_to(end) >> end->n_replies & 1;
}

static __always_inline void prove(struct connection *end)
{
	if (end->n_replies >= PROVEN)
		return;
	if (!is_proven(end))
		*service_slot(end) =
			(end->service & ~DEPTHS) | depths_replied_to(end) | 1 << end->n_replies;
	end->n_replies++;
}

/* A socket's memory is used again, so the link must hold both ways. */
static __always_inline struct connection *other_end(const struct connection *end, __u64 socket)
{
	struct connection *other = end->other ? connection_at(end->other) : NULL;

	return other && other->other == socket ? other : NULL;
}

static __always_inline void watch(struct connection *end, __u64 socket)
{
	bool nothing = false;

	if (end->watched)
		return;
	end->watched = true;
	if (bpf_map_update_elem(&watched, &socket, &nothing, 0)) {
		end->watched = false;
		COUNT_LOSS(no_room, 1);
	}
	raise_flag(&has_watched);
}

/* Ends the timing of the open request. Returns from when it has not been charged, or 0. */
static __always_inline __u64 stop_timing(struct connection *end)
{
	return __sync_lock_test_and_set(&end->uncharged_at, 0);
}

static __always_inline void drop_request(struct connection *end)
{
	stop_timing(end);
	end->asked_at = 0;
}

/* More of a request starts its time again, as the pause was the client's. The callers keep the
 * first time if the server has read nothing since, as the pause is then the server's. */
static __always_inline void ask(struct connection *end, __u64 socket, __u64 at)
{
	if (end->uncharged_at && at > end->asked_at + OVERDUE_NS)
		end->loose = true;
	end->asked_at = at;
	/* A sweep may have charged beyond that, if the request is noticed late. */
	if (at > end->uncharged_at)
		end->uncharged_at = at;
	if (!end->watched && is_proven(end))
		watch(end, socket);
}

static __always_inline void reply(struct connection *end, __u64 at)
{
	__u64 since = stop_timing(end), ns = at > since ? at - since : 0;

	end->asked_at = 0;
	if (!since)
		return;
	/* On a stream that has gone one way, what comes after a silence is rather a push. */
	if (ns > (end->loose && end->n_replies < PROVEN ? OVERDUE_NS : GIVE_UP_NS)) {
		end->loose = true;
		COUNT_LOSS(given_up, 1);
		return;
	}
	prove(end);
	charge(end, 1, ns);
}

/* Whether the server is on this host, and has not read a byte of the request that is open. */
static __always_inline bool lies_unread(const struct connection *end, __u64 socket)
{
	const struct connection *server = end->opened ? other_end(end, socket) : end;
	const struct tcp_sock *tcp = (const void *)sock_at(end->opened ? end->other : socket);

	return server && server->asked_at && !is_after(server->asked_seq, end->asked_seq) &&
	       !is_after(BPF_CORE_READ(tcp, copied_seq), server->asked_seq);
}

/* When the data that is in flight began to leave. An acknowledgement overwrites it. */
static __always_inline __u64 first_sent_at(const struct tcp_sock *tcp)
{
	return tcp->first_tx_mstamp * 1000;
}

/* Pacing sets the first into the future, and timers advance the second. */
static __always_inline __u64 last_sent_at(const struct tcp_sock *tcp)
{
	return lesser(tcp->tcp_wstamp_ns, tcp->tcp_clock_cache);
}

/* The server has sent what begins at `from`. Once an acknowledgement has gone by unseen, TCP has
 * the time of the last segment that it covered. */
static __always_inline void notice_reply(struct connection *end, const struct tcp_sock *tcp,
					 __u32 from)
{
	if (!is_after(tcp->snd_una, from) || tcp->data_segs_out == end->segments + 1) {
		reply(end, first_sent_at(tcp));
		return;
	}
	COUNT_LOSS(untimed, 1);
	drop_request(end);
}

/* Notices what this end has sent since the last look. */
static __always_inline void notice_sent(struct connection *end, const struct tcp_sock *tcp,
					__u64 request_at)
{
	__u64 socket = (__u64)tcp;
	__u32 from = end->sent;

	if (tcp->snd_nxt == from)
		return;
	end->sent = tcp->snd_nxt;
	if (end->opened) {
		if (end->uncharged_at && lies_unread(end, socket))
			return;
		end->asked_seq = from;
		ask(end, socket, request_at);
	} else if (first_sent_at(tcp) + 1000 <= end->asked_at) {
		/* It goes on with what it was saying when the client spoke. */
		drop_request(end);
	} else if (end->asked_at) {
		notice_reply(end, tcp, from);
	}
}

static __always_inline void notice_received(struct connection *end, const struct tcp_sock *tcp,
					    __u32 end_seq, __u64 at)
{
	__u32 from = end->received;

	end->received = end_seq;
	if (end->opened) {
		reply(end, at);
	} else if (!end->uncharged_at || is_after(tcp->copied_seq, end->asked_seq)) {
		end->asked_seq = from;
		end->segments = tcp->data_segs_out;
		ask(end, (__u64)tcp, at);
	}
}

/* Notices data that came in without a call of on_segment(). */
static __always_inline void notice_unseen(struct connection *end, const struct tcp_sock *tcp,
					  __u32 received)
{
	if (!is_after(received, end->received))
		return;
	if (end->fresh && !end->opened) {
		/* It came with the end of the handshake, as with TCP_DEFER_ACCEPT. */
		notice_received(end, tcp, received, end->began_at);
	} else if (!end->gap) {
		/* The kernel skips a program that would interrupt itself. */
		if (end->asked_at || !end->opened || tcp->snd_nxt != end->sent)
			COUNT_LOSS(untimed, 1);
		drop_request(end);
		end->sent = tcp->snd_nxt;
	}
	end->received = received;
}
