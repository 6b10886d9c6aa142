/* The process in which a client reads debug files, and the messages to it. Each request is one
 * packet and has one reply. The files are hostile, so the client trusts nothing in a reply. */
#pragma once

#include "unwinder/protocol.h"

/* The word that makes the program run as the namer. */
#define NAMER_COMMAND "--internal-namer"

/* Serves until the client goes. */
int namer_main(void);

enum namer_verb {
	/* These two come with a file, whose size is `value`. The reply is its build id, or empty.
	 */
	NAMER_IDENTIFY,
	NAMER_LOAD, /* in place of the last; a file that it cannot use has no build id */
	/* `value` is an address. The reply has a struct namer_place and its two texts for each call
	 * that is inlined there, innermost first, and then for the function that holds them. */
	NAMER_DESCRIBE,
};

struct namer_request {
	uint64_t verb, value;
};

/* A packet cannot be empty, so each reply begins with this. */
#define NAMER_REPLY_MARK '>'

struct namer_place {
	uint32_t line;			     /* 0 if unknown */
	uint16_t function_size, source_size; /* without NULs; 0 if unknown */
};
