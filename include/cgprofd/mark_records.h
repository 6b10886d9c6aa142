/* What BPF reports of the events from which marks are made. Include the __u64 family first. */
#pragma once

#define PROGRAM_PATH_SIZE 256

enum record_kind {
	RECORD_OOM_KILL,
	RECORD_SIGNAL,
	RECORD_POPULATED, /* a cgroup and its descendants had no process, and now have one */
	RECORD_EMPTIED,
	RECORD_EXEC,
	RECORD_RUNNING, /* a program that was executed before the daemon started */
};

/* The first four are the kernel's enum oom_constraint. */
enum oom_cause {
	OOM_HOST,
	OOM_CPUSET,
	OOM_MEMPOLICY,
	OOM_CGROUP,
	OOM_CGROUP_V1,
	OOM_UNKNOWN,
};

/* A record ends after the part of the union that it uses. Times are monotonic. */
struct mark_record {
	__u64 cgroup, time_ns;
	__u64 storm; /* if not 0, further records like this one are only counted, under this tag */
	__u32 kind;
	__u32 pid; /* in the host's namespace; 0 if a cgroup was emptied by a move */
	char process[16];
	union {
		struct {
			__u64 cgroup, pages; /* of the limit */
			__u32 cause;
		} oom;
		/* Of a signal, and of the process whose exit ended an emptied cgroup's run. */
		struct {
			__u64 began_ns; /* when the oldest of that cgroup's processes started */
			__u32 status;	/* as wait() gives it */
			__u32 below;	/* the process was in a descendant */
		} end;
		struct {
			__u64 version;	  /* a hash of the file's size and time of modification */
			__u64 name;	  /* a hash of its own name, without directories or links */
			__u64 changed_ns; /* its ctime, since the epoch */
			__u32 replaced;	  /* this cgroup has run another file by this path */
			__u32 root;	  /* a hash of the directory that is the process's "/" */
			char path[PROGRAM_PATH_SIZE]; /* as it was executed */
		} program;
	};
};

#define RECORD_SIZE(member) \
	(__builtin_offsetof(struct mark_record, member) + sizeof(((struct mark_record *)0)->member))

/* Whether a signal is a usual way to ask a process to end: SIGHUP, SIGINT, SIGPIPE or SIGTERM. */
static inline __attribute__((always_inline)) int is_routine_signal(__u32 signal)
{
	return signal == 1 || signal == 2 || signal == 13 || signal == 15;
}

/* A tally counts the like records since the daemon last cleared it. Its word has their tag above
 * their number, so that one atomic operation changes both. */
#define TALLY_BITS 9
#define TALLY_COUNT_MASK 0xffffffULL
#define STORM_TAG(hash, kind) ((hash) >> 28 << 28 | (__u64)(kind) << 24)
#define KIND_OF_TAG(tag) ((tag) >> 24 & 15)

struct storm_tally {
	__u64 word, last_ns;
	__u64 name; /* a hash of the last sent record's process, or 0 if a later one had another */
};

/* How many like records are sent before the rest are only counted. */
static inline __attribute__((always_inline)) __u32 records_before_storm(__u32 kind)
{
	return kind == RECORD_EXEC ? 64 : 8;
}

#define NO_LIMIT (~0ULL)
#define DEFAULT_PERIOD_NS 100000000
#define LIMITED_DISKS 4
#define CHANGES_PER_RUN 16

struct disk_limits {
	__u32 major, minor;
	__u64 bytes[2]; /* a second, read and written */
	__u32 requests[2];
};

struct cgroup_limits {
	__u64 quota_ns, period_ns;
	__u64 max_pages, high_pages;
	__u64 n_disks; /* that have a limit; it may be more than are listed */
	struct disk_limits disks[LIMITED_DISKS];
};

struct limit_change {
	__u64 cgroup;
	__u64 serial; /* grows with each cgroup that is made */
	struct cgroup_limits before, after;
};
