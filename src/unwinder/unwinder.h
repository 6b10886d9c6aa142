/* The ways into the code that parses tenants' files. Each confines its process for good first. */
#pragma once

#include <limits.h>

#include "unwinder/protocol.h"

/* The word that makes the program run as the unwinder. */
#define UNWINDER_COMMAND "--internal-unwinder"

/* Parses copies of files and walks stacks, until the daemon goes. */
int unwinder_main(void);

/* What .gnu_debuglink says. */
struct debug_link {
	char name[NAME_MAX + 1]; /* empty if there is none */
	uint32_t crc;
};

/* Lies in memory that the copier shares with its parent, which trusts nothing in it. */
struct elf_copy {
	/* The order. */
	uint64_t file_size;
	uint64_t offset;   /* where the copy goes; a multiple of the page size */
	bool symbols_only; /* it is a debug file: no running code is its own */
	bool embedded;	   /* take the one in its .gnu_debugdata */
	bool linked;	   /* it counts only if it has this CRC */
	uint32_t crc;
	bool without_lines;
	uint64_t patience_ns; /* for reading them; 0 is endless */
	/* The result. */
	uint64_t size;		/* 0 if it is no ELF file for this machine */
	uint64_t extract_size;	/* of its runtime, which follows the copy */
	uint64_t lines_size;	/* the part of the copy that is DWARF for lines */
	uint64_t dwarf_size;	/* that, once it is inflated */
	uint64_t inflated_size; /* of all else that may be compressed */
	bool stripped, has_dwarf, has_embedded, dwarf_left_out, reads_memory;
	char build_id[BUILD_ID_SIZE];
	struct debug_link link;
};

#define MAX_ELF_COPY (UINT64_C(256) << 20)
/* MiniDebugInfo, inflated. */
#define MAX_EMBEDDED (64 << 20)

/* For a freshly forked process: makes a smaller ELF file of what the unwinder needs, and exits with
 * status 0 unless the file could not be read. */
__attribute__((noreturn)) void copier_main(int from, int to, struct elf_copy *copy);
