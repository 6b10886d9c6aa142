/* Messages between the daemon and its opener, one to a packet. Replies come in any order. */
#pragma once

#include <limits.h>

#include "unwinder/protocol.h"

/* A descriptor that stays in the opener: even closing a tenant's file can block. 0 is none. */
typedef uint64_t file_handle;

/* The pid of the opener that made it. */
static inline int handle_owner(file_handle handle)
{
	return (int)(handle >> 32);
}

enum opener_task {
	OPENER_READ_MAPS,     /* `process`; brings the lines of its executable mappings */
	OPENER_OPEN,	      /* `process` and `mapping`; gives `handle` and `identity` */
	OPENER_COPY_ELF,      /* `handle` and `identity`; brings `copies`, and gives `digest` */
	OPENER_READ_PERF_MAP, /* `process` and `cursor`; brings `bytes` of lines */
	OPENER_READ_ITERATOR, /* comes with a BPF iterator; brings a pipe with its output */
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

struct opener_request {
	uint64_t id;
	enum opener_task task;
	struct process_key process;
	struct mapping_key mapping;
	file_handle handle;
	struct file_identity identity;
	struct perf_map_cursor cursor;
	char name[PATH_MAX]; /* the mapping's; a packet ends after its NUL */
};

/* An iterator that was read to its end is followed by SAMPLE_HEAD_SIZE zeros. The pipe's own end
 * proves nothing, since a failed read and the opener's death close it too. */
static inline bool is_end_of_list(const struct raw_sample *sample)
{
	return !sample->tid;
}

/* What a reply brings is a descriptor, of a file in memory unless said otherwise. */
struct opener_reply {
	uint64_t id;
	int result;	/* 0 or a negative errno */
	uint64_t bytes; /* that were read */
	file_handle handle;
	struct file_identity identity;
	struct elf_copies copies;
	uint8_t digest[DIGEST_SIZE];
	struct perf_map_cursor cursor;
	bool rewritten; /* the perf map's earlier lines are void */
	bool more;	/* of the perf map is left to read */
};
