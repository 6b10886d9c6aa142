/* The kernel types and constants that the BPF programs use, and no others. Field offsets are
 * relocated at load time, so neither their order nor the omissions matter. Every struct named
 * here exists in every supported kernel: libbpf needs CAP_SYS_ADMIN to look for a missing one. */
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum {
	false,
	true,
};

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum bpf_func_id {
	BPF_FUNC_loop = 181,
};

enum perf_event_state {
	PERF_EVENT_STATE_OFF = -1,
	PERF_EVENT_STATE_INACTIVE,
	PERF_EVENT_STATE_ACTIVE,
};

enum cgroup_subsys_id {
	cpu_cgrp_id,
	io_cgrp_id,
	memory_cgrp_id,
};

enum memcg_memory_event {
	MEMCG_HIGH,
	MEMCG_MAX,
};

enum node_stat_item {
	WORKINGSET_REFAULT_ANON,
	WORKINGSET_REFAULT_FILE,
	NR_FILE_PAGES,
	NR_SWAPCACHE, /* with CONFIG_SWAP */
};

enum pageflags {
	PG_locked,
	PG_writeback,
	PG_uptodate,
	PG_waiters,
	PG_workingset,
	PG_swapbacked,
};

#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_NO_PREALLOC (1U << 0)
#define BPF_F_MMAPABLE (1U << 10)
#define BPF_F_CURRENT_CPU 0xffffffffULL
#define BPF_LOCAL_STORAGE_GET_F_CREATE 1
#define BPF_RB_AVAIL_DATA 0
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2

#define TASK_RUNNING 0
#define TASK_INTERRUPTIBLE 1
#define TASK_UNINTERRUPTIBLE 2
#define TASK_ASLEEP (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)
#define TASK_STOPPED 4
#define TASK_TRACED 8
#define TASK_DEAD 0x80
#define TASK_WAKEKILL 0x100
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000 /* from Linux 6.1 */
#define PF_IO_WORKER 0x10
#define PF_MEMALLOC 0x800
#define PF_USER_WORKER 0x4000 /* from Linux 6.4 */
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

#define EEXIST 17
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define TCPHDR_FIN 1
#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LISTEN 10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cpumask {
	unsigned long bits[1];
};

struct list_head {
	struct list_head *next, *prev;
};

struct kernfs_node {
	__u64 id;
	const char *name;
	void *priv;
};

struct kernfs_root {
	struct {
		struct {
			void *xa_head;
		} idr_rt;
	} ino_idr;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	unsigned int flags;
	int nr_populated_csets; /* in kernels whose struct cgroup lacks it */
	struct list_head sibling, children;
	__u64 serial_nr;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
	int nr_descendants;
	int nr_populated_csets;
	struct cgroup *dom_cgrp;
	int nr_threaded_children;
	__u32 subtree_control;
	struct cgroup_subsys_state *subsys[1];
};

/* These three need CONFIG_MEMCG, so only a program that is loaded with that may use them. */
struct page_counter {
	struct {
		__s64 counter;
	} usage;
	__s64 watermark;
	unsigned long high, max;
	struct page_counter *parent;
};

struct memcg_vmstats {
	long state[1];
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory, swap;
	struct memcg_vmstats *vmstats;
	struct {
		__s64 counter;
	} memory_events_local[1];
};

struct cgroup_root {
	struct kernfs_root *kf_root;
	int hierarchy_id;
	struct cgroup cgrp;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	int nr_threads;
	struct sigpending shared_pending;
	int group_exit_code;
	struct {
		int counter;
	} live;
};

struct file_system_type {
	int fs_flags;
};

struct super_block {
	struct file_system_type *s_type;
	struct block_device *s_bdev;
	__u32 s_dev;
	unsigned long s_magic;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};

struct file_lock {
	struct list_head fl_list, fl_blocked_requests;
	void *fl_owner;
	unsigned int fl_pid;
	struct file *fl_file;
	struct {
		struct list_head flc_list, flc_blocked_requests;
		void *flc_owner;
		unsigned int flc_pid;
		struct file *flc_file;
	} c; /* from Linux 6.9 */
};

struct inode {
	unsigned short i_mode;
	struct file_lock_context *i_flctx;
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_rdev;
	struct list_head i_io_list;
	unsigned int i_nlink;
	__s64 i_size;
	__s64 i_mtime_sec, i_ctime_sec; /* from Linux 6.11 */
	__u32 i_mtime_nsec, i_ctime_nsec;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode___old {
	struct timespec64 i_mtime, i_ctime;
	struct timespec64 __i_mtime, __i_ctime; /* from Linux 6.7 and 6.6 */
};

struct dentry {
	struct {
		const unsigned char *name;
	} d_name;
	struct inode *d_inode;
};

struct fs_struct {
	struct {
		struct dentry *dentry;
	} root;
};

struct linux_binprm {
	struct file *file;
	const char *interp;
};

struct file {
	struct inode *f_inode;
	void *private_data;
	struct {
		struct dentry *dentry;
	} f_path;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct xa_node {
	unsigned char shift, nr_values;
	void *slots[64];
	unsigned long marks[3];
};

struct address_space {
	struct inode *host;
	struct {
		void *xa_head;
	} i_pages;
};

struct page {
	struct address_space *mapping;
};

struct folio {
	struct address_space *mapping;
	unsigned long index;
};

struct wait_page_queue {
	struct folio *folio;
	int bit_nr;
	struct {
		void *private;
		struct list_head entry;
	} wait;
};

struct bdi_writeback {
	struct list_head b_dirty, b_io, b_more_io;
};

struct request_queue {
	const struct blk_mq_ops *mq_ops;
	struct gendisk *disk;
	struct throtl_data *td; /* with CONFIG_BLK_DEV_THROTTLING */
};

struct gendisk {
	int major, first_minor;
	struct request_queue *queue;
};

struct block_device {
	__u32 bd_dev;
	struct gendisk *bd_disk;
};

struct bio_vec {
	struct page *bv_page;
};

struct bio {
	struct block_device *bi_bdev;
	__u32 bi_opf;
	unsigned short bi_flags;
	struct {
		unsigned int bi_size;
	} bi_iter;
	void *bi_end_io, *bi_private;
	struct bio_vec *bi_io_vec;
};

struct request {
	struct request_queue *q;
	__u32 cmd_flags;
	unsigned int __data_len;
	struct bio *bio, *biotail;
	struct block_device *part;
	__u64 start_time_ns;
	void *end_io;
};

struct blkcg {
	struct hlist_head blkg_list;
};

struct blkcg_gq {
	struct request_queue *q;
	struct hlist_node blkcg_node;
	struct blkg_policy_data *pd[1];
};

struct throtl_grp {
	struct throtl_data *td;
	__u64 bps[2];
	unsigned int iops[2];
};

/* Before Linux 6.10, each direction has a low limit and then the maximum. BTF flattens that. */
struct throtl_grp___old {
	__u64 bps_conf[4];
	unsigned int iops_conf[4];
};

struct oom_control {
	struct zonelist *zonelist;
	struct mem_cgroup *memcg;
	unsigned int gfp_mask;
	int order;
	unsigned long totalpages;
	struct task_struct *chosen;
	enum oom_constraint {
		CONSTRAINT_NONE
	} constraint;
};

struct pid_namespace {
	struct {
		struct {
			void *xa_head;
		} idr_rt;
	} idr;
};

struct pt_regs {
	unsigned long orig_ax, di, si, dx, bx, cx; /* x86-64 */
	__u64 regs[31], pstate, orig_x0;	   /* arm64 */
	__s32 syscallno;
};

struct mm_struct {
	unsigned long start_stack, start_code, end_code, exec_vm;
	struct file *exe_file;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct rq {
	__u64 clock, clock_pelt;
	unsigned long lost_idle_time;
	__u64 prev_steal_time, prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttle_count;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_self, throttled_clock_self_time; /* from Linux 6.5 */
};

struct task_group {
	struct cfs_rq **cfs_rq;
	struct {
		__s64 period;
		__u64 quota;
	} cfs_bandwidth;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	__u32 cpu;
	__u32 status;	     /* x86-64 */
	__u64 preempt_count; /* arm64 */
};

struct __call_single_node {
	unsigned int u_flags;
};

struct __call_single_data {
	struct __call_single_node node;
};

struct task_struct {
	struct thread_info thread_info;
	struct sched_entity se;
	struct task_group *sched_task_group;
	unsigned int __state;
	unsigned int flags;
	unsigned int in_execve : 1, in_iowait : 1, in_memstall : 1, frozen : 1;
	unsigned long jobctl;
	sigset_t blocked;
	struct sigpending pending;
	struct task_struct *parent;
	struct hlist_node pid_links[1];
	struct fs_struct *fs;
	struct files_struct *files;
	char comm[16];
	__u64 start_time;
	__u64 start_boottime;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct thread_struct thread;
	int on_cpu;
	struct __call_single_node wake_entry;
	unsigned long nvcsw, nivcsw;
	struct {
		__u64 read_bytes, write_bytes; /* with CONFIG_TASK_IO_ACCOUNTING */
	} ioac;
	int nr_dirtied;
	int pid;
	int tgid;
	struct css_set *cgroups;
	struct signal_struct *signal;
	int exit_code;
};

/* libbpf drops the suffix, and so finds these in older kernels' task_struct. */
struct task_struct___old {
	long state;	  /* before Linux 5.14 */
	unsigned int cpu; /* before Linux 5.16 */
};

struct perf_event {
	enum perf_event_state state;
	struct {
		struct {
			struct {
				__s64 counter;
			} a;
		} a;
	} count;
	__u64 total_time_enabled, total_time_running;
};

struct in6_addr {
	union {
		__be32 u6_addr32[4];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr;
	__be16 skc_dport;
	__u16 skc_num;
	__u32 skc_portpair; /* those two */
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr; /* with CONFIG_IPV6 */
};

struct sock {
	struct sock_common __sk_common;
	struct {
		int owned;
	} sk_lock;
	struct {
		__u32 qlen;
	} sk_receive_queue;
	struct {
		struct {
			int counter;
		} refs;
	} sk_wmem_alloc;
	__u16 sk_type, sk_protocol;
	__u32 sk_max_ack_backlog;
	struct {
		struct cgroup *cgroup;
	} sk_cgrp_data;
	struct socket *sk_socket;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct inet_connection_sock {
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	__u32 write_seq, snd_nxt, snd_una, rcv_nxt, copied_seq;
	__u32 data_segs_out, lsndtime;
	__u64 bytes_sent, bytes_retrans, bytes_acked, bytes_received;
	__u64 first_tx_mstamp, tcp_wstamp_ns, tcp_clock_cache;
	struct rb_root out_of_order_queue;
};

struct sk_buff {
	char cb[48];
};

struct tcp_skb_cb {
	__u32 seq, end_seq;
	__u8 tcp_flags;
};

struct bpf_array {
	void *ptrs[0];
};

struct bpf_event_entry {
	struct perf_event *event;
};

struct bpf_perf_event_data {
	__u64 sample_period;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
