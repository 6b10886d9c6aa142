/* Follows each TCP connection from its opening to its close: who uses it, which socket is its other
 * end, and the segments by which turns.h times its replies. */
#include "open_requests.h"

#define MAKER_BITS 12
/* A client that closes sooner after its last words has said goodbye, and has not given up. */
#define GOODBYE_NS 10000000

/* Ends that may yet find their other end on this host, by the connection's first two sequence
 * numbers. Unlike addresses, those survive NAT and differ between network namespaces. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, __u64);
} unpaired SEC(".maps");

/* By a hash of a cgroup's address: whether a socket that it made has ever had another owner. If
 * not, its own reads change nothing, and need no lookup. */
bool lends[1 << MAKER_BITS];

static __always_inline bool has_tasks(const struct cgroup *cgroup)
{
	if (bpf_core_field_exists(cgroup->nr_populated_csets))
		return cgroup->nr_populated_csets;
	return cgroup->self.nr_populated_csets;
}

/* The cgroup that made a socket, or its listener, is taken to use it until a task reads from it.
 * But systemd makes sockets for others, in its own cgroup or in an empty one. */
static __always_inline __u64 presumed_owner(const struct sock *sock)
{
	const struct cgroup *maker = sock->sk_cgrp_data.cgroup;
	const char systemd[] = "init.scope";
	char name[sizeof(systemd) + 1] = {};
	bool differs = false;

	bpf_probe_read_kernel_str(name, sizeof(name), maker->kn->name);
	for (__u32 i = 0; i < sizeof(systemd); i++)
		differs |= name[i] != systemd[i];
	return differs && has_tasks(maker) ? maker->kn->id : 0;
}

static __always_inline const struct cgroup *current_cgroup(void)
{
	return bpf_get_current_task_btf()->cgroups->dfl_cgrp;
}

static __always_inline bool *maker_lends(const struct sock *sock)
{
	/* Older verifiers let no pointer be multiplied, but a difference of two is a number. */
	__u64 maker = (__u64)sock->sk_cgrp_data.cgroup - (__u64)lends;

	return &lends[hash_bits(maker, MAKER_BITS)];
}

static __always_inline void set_owner(struct connection *end, const struct sock *sock, __u64 owner)
{
	end->owner = owner;
	if (owner != sock->sk_cgrp_data.cgroup->kn->id)
		raise_flag(maker_lends(sock));
}

static __noinline struct connection *track(const struct sock *sock, bool opened)
{
	struct connection end = { .opened = opened };
	__u64 socket = (__u64)sock, maker = sock->sk_cgrp_data.cgroup->kn->id;

	set_owner(&end, sock, presumed_owner(sock));
	read_peer(sock, &end.peer);
	end.service = opened ? endpoint_hash(hash_mix(seed, maker), &end.peer)
			     : hash_mix(hash_mix(~seed, maker), sock->__sk_common.skc_num);
	if (bpf_map_update_elem(&connections, &socket, &end, 0)) {
		COUNT_LOSS(no_room, 1);
		return NULL;
	}
	return connection_at(socket);
}

/* For an established connection. The second end to come here finds the first. */
static __noinline void begin(struct connection *end, const struct tcp_sock *tcp)
{
	__u32 mine = tcp->snd_una - tcp->bytes_acked + end->opened;
	__u32 theirs = tcp->rcv_nxt - tcp->bytes_received;
	__u64 key = end->opened ? (__u64)mine << 32 | theirs : (__u64)theirs << 32 | mine;
	__u64 socket = (__u64)tcp, *found;
	struct connection *other;

	end->sent = end->opened ? tcp->snd_una : tcp->snd_nxt;
	end->received = tcp->rcv_nxt;
	end->ports = ((const struct sock *)tcp)->__sk_common.skc_portpair;
	end->identity = key;
	/* Linux 6.1 does not extend the sign of the result. */
	if ((int)bpf_map_update_elem(&unpaired, &key, &socket, BPF_NOEXIST) != -EEXIST)
		return;
	found = bpf_map_lookup_elem(&unpaired, &key);
	if (!found)
		return;
	end->other = *found;
	bpf_map_delete_elem(&unpaired, &key);
	other = connection_at(end->other);
	if (!other || other->identity != key || other->opened == end->opened) {
		end->other = 0;
		return;
	}
	other->other = socket;
	other->other_owner = end->owner;
	end->other_owner = other->owner;
}

/* Takes up a connection that is older than these programs. */
static __always_inline struct connection *adopt(const struct sock *sock, const struct tcp_sock *tcp)
{
	struct connection *end = track(sock, was_opened(sock));

	if (!end)
		return NULL;
	begin(end, tcp);
	end->gap = tcp->out_of_order_queue.rb_node != NULL;
	/* Open, but not timed. */
	end->asked_at = end->opened && spoke_last(tcp);
	return end;
}

/* Runs for every segment that an established socket gets, before TCP has looked at it. */
SEC("tp_btf/tcp_probe")
int BPF_PROG(on_segment, struct sock *sock, struct sk_buff *skb)
{
	const struct tcp_skb_cb *segment = (const void *)skb->cb;
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);
	struct connection *end = connection_at((__u64)sock);
	__u32 end_seq = segment->end_seq - (segment->tcp_flags & TCPHDR_FIN);
	bool in_order;

	if (!tcp)
		return 0;
	if (!end || end->ports != sock->__sk_common.skc_portpair)
		end = adopt(sock, tcp);
	if (!end)
		return 0;
	notice_unseen(end, tcp, tcp->rcv_nxt);
	notice_sent(end, tcp, last_sent_at(tcp));
	in_order = !is_after(segment->seq, tcp->rcv_nxt);
	/* What is dropped for lack of room comes again, and is noticed again. */
	end->received = tcp->rcv_nxt;
	if (in_order && is_after(end_seq, tcp->rcv_nxt))
		notice_received(end, tcp, end_seq, bpf_ktime_get_ns());
	if (end->gap || !in_order)
		end->gap = !in_order || tcp->out_of_order_queue.rb_node;
	end->fresh = false;
	return 0;
}

/* From a peer that is unreachable, no segment comes to show that a request is open. */
SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(on_retransmit, struct sock *sock)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);
	struct connection *end = connection_at((__u64)sock);

	if (!tcp || !end || sock->__sk_common.skc_state != TCP_ESTABLISHED)
		return 0;
	notice_unseen(end, tcp, tcp->rcv_nxt);
	notice_sent(end, tcp, first_sent_at(tcp));
	return 0;
}

/* Runs whenever data is read. Whoever reads from a socket is the one who uses it. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_read, struct sock *sock)
{
	const struct cgroup *cgroup = current_cgroup();
	struct connection *end, *other;
	__u64 reader;

	if (cgroup == sock->sk_cgrp_data.cgroup && !*maker_lends(sock))
		return 0;
	/* The kernel also reads for others, in its threads and in interrupts. */
	if (!sock->sk_lock.owned || bpf_get_current_task_btf()->flags & PF_KTHREAD)
		return 0;
	reader = cgroup->kn->id;
	end = connection_at((__u64)sock);
	if (!end || end->owner == reader)
		return 0;
	set_owner(end, sock, reader);
	other = other_end(end, (__u64)sock);
	if (other)
		other->other_owner = reader;
	return 0;
}

/* Charges the time of a request whose reply will not come now, and counts no reply. */
static __always_inline void abandon(struct connection *end, __u64 now, __u64 least_ns)
{
	__u64 since = stop_timing(end);

	if (since && now > since && now - since <= GIVE_UP_NS && now >= end->asked_at + least_ns)
		charge(end, 0, now - since);
}

static __always_inline void on_first_close(struct connection *end, const struct tcp_sock *tcp,
					   int state, __u64 now)
{
	/* The peer's FIN has had a sequence number. */
	notice_unseen(end, tcp, tcp->rcv_nxt - (state == TCP_CLOSE_WAIT));
	notice_sent(end, tcp, last_sent_at(tcp));
	/* A corked reply leaves with the FIN. */
	if (!end->opened && tcp->write_seq != tcp->snd_nxt && tcp->snd_nxt == tcp->snd_una)
		reply(end, now);
	end->closing = true;
	if (end->uncharged_at && is_proven(end) && !end->loose &&
	    now >= end->asked_at + GOODBYE_NS) {
		abandon(end, now, 0);
		end->uncharged_at = now;
	}
}

/* No segment is seen once either end has sent its FIN, but the server may still reply. */
static __always_inline void on_later_close(struct connection *end, const struct tcp_sock *tcp)
{
	if (!end->uncharged_at)
		return;
	if (!end->opened) {
		if (tcp->data_segs_out != end->segments && first_sent_at(tcp) > end->asked_at)
			notice_reply(end, tcp, end->sent);
	} else if (is_after(tcp->rcv_nxt, end->received + 1)) {
		COUNT_LOSS(untimed, 1);
		drop_request(end);
	}
}

static __always_inline void forget(const struct connection *end, __u64 socket)
{
	if (end->watched)
		bpf_map_delete_elem(&watched, &socket);
	bpf_map_delete_elem(&connections, &socket);
}

/* A connect is a request whose time shows only if it is overdue. */
static __always_inline void on_connect(const struct sock *sock, __u64 now)
{
	struct connection *end = track(sock, true);

	if (!end)
		return;
	set_owner(end, sock, current_cgroup()->kn->id);
	end->asked_at = now;
	end->uncharged_at = now;
	watch(end, (__u64)sock);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sock, int old, int state)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);
	struct connection *end;
	__u64 now;

	if (!tcp || old == TCP_LISTEN || state == TCP_LISTEN || old == state)
		return 0;
	now = bpf_ktime_get_ns();
	if (state == TCP_SYN_SENT) {
		on_connect(sock, now);
		return 0;
	}
	if (old == TCP_SYN_RECV && state == TCP_ESTABLISHED)
		end = track(sock, false);
	else
		end = connection_at((__u64)sock);
	if (!end)
		return 0;
	if (old == TCP_SYN_SENT) {
		abandon(end, now, OVERDUE_NS);
		end->asked_at = 0;
	}
	if (state == TCP_ESTABLISHED) {
		begin(end, tcp);
		end->fresh = true;
		end->began_at = now;
	} else if (old == TCP_ESTABLISHED) {
		on_first_close(end, tcp, state, now);
	} else if (end->closing) {
		on_later_close(end, tcp);
	}
	if (state == TCP_CLOSE)
		forget(end, (__u64)sock);
	return 0;
}
