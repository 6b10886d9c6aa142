/* What a task that sleeps on a descriptor is waiting for, and who has the other end.
 *
 * The kernel does not say who holds a pipe's other end, or a unix socket's. But a write there wakes
 * the reader, so that is remembered for when the writer blocks. */
#pragma once

#include "notes.h"
#include "obstacle.h"
#include "tcp.h"

#include "cgprofd/accounting.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFIFO 0010000
#define AF_UNIX 1
#define SOCK_STREAM 1
#define POLLIN 1
#define POLLOUT 4
#define FUSE_SUPER_MAGIC 0x65735546

/* A client's library polls its one connection. With more descriptors, it is an event loop. */
#define MAX_POLLED 4

static struct notes other_ends;

static __always_inline struct file *file_of(const struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = task->files->fdt;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return fd < table->max_fds ? (void *)word_at((__u64)(table->fd + fd)) : NULL;
}

static __always_inline __u32 type_of(struct file *file)
{
	struct inode *inode = PEEK(file, f_inode);

	return PEEK(inode, i_mode) & S_IFMT;
}

static __always_inline __u64 inode_number(struct file *file)
{
	struct inode *inode = PEEK(file, f_inode);

	return PEEK(inode, i_ino);
}

static __always_inline struct sock *sock_of(struct file *file)
{
	__u64 socket = word_at((__u64)file + bpf_core_field_offset(struct file, private_data));

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (void *)word_at(socket + bpf_core_field_offset(struct socket, sk));
}

static __always_inline struct file *file_with(struct sock *sock)
{
	struct socket *socket = PEEK(sock, sk_socket);

	return PEEK(socket, file);
}

/* An inode's memory is used again, but a pipe's or a socket's number is not. */
static __always_inline __u64 id_of(struct inode *inode)
{
	return (__u64)inode + (BPF_CORE_READ(inode, i_ino) << 32);
}

static __always_inline __u64 other_end_of(__u64 id, __u64 otherwise)
{
	return noted_cgroup(&other_ends, id, otherwise);
}

static __always_inline void set_other_end(__u64 id, __u64 cgroup)
{
	note_cgroup(&other_ends, id, cgroup);
}

/* The current task has woken a task of `cgroup` by writing to `fd`. Returns whether that is a unix
 * socket. */
__noinline int learn_other_end(__u32 fd, __u64 cgroup)
{
	struct file *file = file_of(bpf_get_current_task_btf(), fd);
	__u32 type = type_of(file);
	struct sock *sock = type == S_IFSOCK ? sock_of(file) : NULL;
	bool is_unix = sock && PEEK(sock, __sk_common.skc_family) == AF_UNIX;

	if (type == S_IFIFO || is_unix)
		set_other_end(id_of(BPF_CORE_READ(file, f_inode)), cgroup);
	return is_unix;
}

/* Whether data has come on a descriptor of the task, or that is no socket. */
static __noinline bool has_answer(const struct task_struct *task, __u32 fd)
{
	struct file *file = file_of(task, fd);
	struct sock *sock;

	if (type_of(file) != S_IFSOCK)
		return true;
	sock = sock_of(file);
	return BPF_CORE_READ(sock, sk_receive_queue.qlen);
}

/* An accepted socket shares its listener's address, and a socketpair() has none. */
static __always_inline bool is_unix_client(struct unix_sock *sock)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);

	return peer && BPF_CORE_READ(peer, addr) && !BPF_CORE_READ(sock, addr);
}

/* A client has asked if its write woke someone, which `spoke` says, or if it has yet to be read. */
static __always_inline bool awaits_unix_reply(struct sock *sock, bool spoke)
{
	return (spoke || PEEK(sock, sk_wmem_alloc.refs.counter) > 1) &&
	       is_unix_client((void *)sock);
}

static __always_inline void await_other_end(struct obstacle *obstacle, struct file *file,
					    enum cause cause)
{
	obstacle->cause = cause;
	obstacle->object = id_of(BPF_CORE_READ(file, f_inode));
	obstacle->key = other_end_of(obstacle->object, KEY_UNKNOWN);
}

/* Leaves `obstacle` alone if a task that sleeps on this file does so by choice. */
__noinline int look_at_file(struct obstacle *obstacle, __u64 address, bool writes, bool spoke)
{
	struct file *file = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
	__u32 type = type_of(file), family;
	struct sock *sock;

	if (!obstacle || !time_blocks)
		return 0;
	if (type == S_IFIFO && writes)
		await_other_end(obstacle, file, CAUSE_ROOM);
	if (type == S_IFREG && BPF_CORE_READ(file, f_inode, i_sb, s_magic) == FUSE_SUPER_MAGIC)
		obstacle->cause = CAUSE_UNDECIDED;
	if (type != S_IFSOCK)
		return 0;
	sock = sock_of(file);
	family = PEEK(sock, __sk_common.skc_family);
	if (family == AF_UNIX) {
		if (writes || awaits_unix_reply(sock, spoke))
			await_other_end(obstacle, file, writes ? CAUSE_ROOM : CAUSE_UNIX_REPLY);
	} else if ((family == AF_INET || family == AF_INET6) &&
		   PEEK(sock, sk_type) == SOCK_STREAM && PEEK(sock, sk_protocol) == IPPROTO_TCP) {
		if (writes || tcp_awaits_reply(sock))
			*obstacle = (struct obstacle){ KEY_UNKNOWN, (__u64)sock, CAUSE_TCP,
						       .inode = inode_number(file) };
	} else if (writes) {
		obstacle->cause = CAUSE_ROOM;
	}
	return 0;
}

/* The current task is in poll(). */
__noinline int look_at_polled(struct obstacle *obstacle, __u64 address, __u32 count, __u32 spoke)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!obstacle || !time_blocks || count > MAX_POLLED)
		return 0;
	for (__u32 i = 0; i < MAX_POLLED && i < count && obstacle->cause == CAUSE_NONE; i++) {
		struct {
			int fd;
			short events, revents;
		} polled;

		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (bpf_probe_read_user(&polled, sizeof(polled),
					(void *)address + i * sizeof(polled)))
			break;
		obstacle->fd = polled.fd;
		if (polled.fd >= 0 && polled.events & (POLLIN | POLLOUT))
			look_at_file(obstacle, (__u64)file_of(task, polled.fd),
				     polled.events & POLLOUT, spoke == polled.fd + 1U);
		/* A service on D-Bus is a client that speaks last, and then idles in its loop. */
		if (count > 1 && obstacle->cause == CAUSE_UNIX_REPLY)
			obstacle->cause = CAUSE_NONE;
	}
	return 0;
}
