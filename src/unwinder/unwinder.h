/* The ways into the code that parses tenants' files. Each confines its process for good first. */
#pragma once

#include "unwinder/protocol.h"

/* The word that makes the program run as the unwinder. */
#define UNWINDER_COMMAND "--internal-unwinder"

/* Parses copies of files and walks stacks, until the daemon goes. */
int unwinder_main(void);

/* Lies in memory that the copier shares with its parent, which trusts nothing in it. */
struct elf_copy {
	/* The order. */
	uint64_t file_size;
	uint64_t offset; /* where the copy goes; a multiple of the page size */
	bool symbols_only;
	/* The result. */
	uint64_t size;	       /* 0 if it is no ELF file for this machine */
	uint64_t extract_size; /* of its runtime, which follows the copy */
	bool stripped;
	char build_id[BUILD_ID_SIZE];
};

#define MAX_ELF_COPY (UINT64_C(256) << 20)

/* For a freshly forked process: makes a smaller ELF file of what the unwinder needs, and exits with
 * status 0 unless the file could not be read. */
__attribute__((noreturn)) void copier_main(int from, int to, struct elf_copy *copy);
