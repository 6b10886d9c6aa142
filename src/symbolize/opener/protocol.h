/* Messages between the daemon and its opener, one to a packet. Replies come in any order.
 *
 * Waking a thread costs more than opening a file. So a packet may instead have a batch of requests
 * to open, or to close, which one thread serves in turn. Their replies share a packet too. */
#pragma once

#include <limits.h>

#include "unwinder/unwinder.h"

#define OPENER_BATCH 16

/* A descriptor that stays in the opener: even closing a tenant's file can block. 0 is none. */
typedef uint64_t file_handle;

/* The pid of the opener that made it. */
static inline int handle_owner(file_handle handle)
{
	return (int)(handle >> 32);
}

enum opener_task {
	OPENER_READ_MAPS, /* `process`; brings the lines of its executable mappings */
	/* `process` and `mapping`; gives `handle` and `identity`. It gives no handle if it was
	 * offered one whose file still has the `identity` that came with it. */
	OPENER_OPEN,
	OPENER_COPY_ELF,      /* `handle` and `identity`; brings `copies`, and gives `digest` */
	OPENER_FIND_DEBUG,    /* `process` and `search`; gives `search` */
	OPENER_READ_PERF_MAP, /* `process` and `cursor`; brings `bytes` of lines */
	OPENER_OPEN_MEMORY,   /* `process`; brings its /proc/PID/mem, to be read only */
	OPENER_READ_ITERATOR, /* comes with a BPF iterator; brings a pipe with its output */
	OPENER_RUN_ITERATOR,  /* comes with one that has no output, and replies at its end */
	OPENER_PING,
	OPENER_CLOSE, /* `handle`; has no reply */
};

/* A sampled process. The last three tell it from a later one with its pid. */
struct process_key {
	uint32_t pid, tid, parent, ns_pid;
	uint64_t stack_start, code_end, started_ns;
};

/* An executable mapping, as the kernel reported it. */
struct mapping_key {
	uint64_t start, length, offset;
	uint64_t device, inode;
};

/* The mount is part of it, since the debug files that go with a file depend on where it is seen. */
struct file_identity {
	uint64_t mount, device, inode, size, changed_ns, modified_ns;
};

#define DIGEST_SIZE 32
#define PERF_MAP_TAIL 128

/* How far a perf map has been read. All zeros is the start. */
struct perf_map_cursor {
	file_handle directory, file;
	uint32_t uid; /* the process's */
	uint64_t offset, modified_ns;
	char tail[PERF_MAP_TAIL]; /* the bytes before `offset` */
};

/* What leads to a file's debug file. */
struct debug_search {
	char build_id[BUILD_ID_SIZE];
	struct debug_link link;
	uint64_t found; /* a hash of the identities of the files that these led to; 0 for none */
};

struct opener_request {
	uint64_t id;
	enum opener_task task;
	struct process_key process;
	struct mapping_key mapping;
	file_handle handle;
	struct file_identity identity;
	struct perf_map_cursor cursor;
	struct debug_search search;
	bool frugal;	     /* the cgroup has used up its allowance for DWARF */
	char name[PATH_MAX]; /* the mapping's; only sent up to its NUL */
};

static inline size_t opener_request_size(const struct opener_request *request)
{
	return (offsetof(struct opener_request, name) + strlen(request->name) + 8) & ~(size_t)7;
}

/* An iterator that was read to its end is followed by SAMPLE_HEAD_SIZE zeros. The pipe's own end
 * proves nothing, since a failed read and the opener's death close it too. */
static inline bool is_end_of_list(const struct raw_sample *sample)
{
	return !sample->tid;
}

/* What a reply brings is a descriptor, of a file in memory unless said otherwise. */
struct opener_reply {
	uint64_t id;
	int result;	      /* 0 or a negative errno */
	uint64_t bytes;	      /* that were read */
	uint64_t dwarf_bytes; /* that were read or will be inflated for lines, beside those */
	file_handle handle;
	struct file_identity identity;
	char started_as[16]; /* a better name for an opened program than its file's; or empty */
	struct elf_copies copies;
	uint8_t digest[DIGEST_SIZE];
	struct debug_search search;
	bool lacks_debug; /* a debug file would add to the copies */
	bool lacks_lines; /* there is DWARF that was left out */
	bool deferred;	  /* a request that is not frugal would have got more */
	struct perf_map_cursor cursor;
	bool rewritten; /* the perf map's earlier lines are void */
	bool more;	/* of the perf map is left to read */
};
