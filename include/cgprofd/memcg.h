/* What BPF reads of the memory controller. Include the __u64 family first. */
#pragma once

#define MEMCG_BATCH 64
#define MEMCG_MOST_SLOTS 256
#define MEMCG_LAST_WATERMARKS 1024

/* A run of statistics that the kernel keeps side by side, in this order. */
enum memcg_statistic {
	STATISTIC_REFAULT_ANON,
	STATISTIC_REFAULT_FILE,
	STATISTIC_ACTIVATE_ANON,
	STATISTIC_ACTIVATE_FILE,
	STATISTIC_RESTORE_ANON,
	STATISTIC_RESTORE_FILE,
	STATISTIC_NODERECLAIM,
	STATISTIC_ANON,
	STATISTIC_FILE_MAPPED,
	STATISTIC_FILE,
	N_STATISTICS,
};

/* The daemon gives the id, and BPF the rest. Sizes are in pages. */
struct memcg_figures {
	__u64 id;
	__u8 found;	 /* the cgroup has the controller; otherwise the rest means nothing */
	__u8 hands_down; /* its children have it too */
	__u8 has_swap;
	__s64 usage, watermark, swap;
	__u64 limit; /* the least of its own and its ancestors'; all ones if it is not known */
	__u64 max, high, max_hits, high_hits; /* its own */
	__s64 statistics[N_STATISTICS];	      /* a sum over CPUs can be below 0 for a while */
};

/* Of a cgroup that has been removed. */
struct last_watermark {
	__u64 id, pages;
};
