/* Messages between the daemon and its unwinder, one to a packet. The unwinder reads hostile files,
 * so the daemon trusts nothing in a reply. */
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "base/buffer.h"
#include "cgprofd/samples.h"

/* The unwinder's descriptors. On the second it gets nothing but the debug files that it asks for.
 */
#define UNWINDER_REQUEST_FD 3
#define UNWINDER_DEBUG_FD 4

#define MAX_MESSAGE (192 << 10)
#define MAX_MAPPINGS 3000
#define MAX_USER_FRAMES 512
#define MAX_FUNCTION_NAME 1024
#define BUILD_ID_SIZE 81 /* in hex, with its NUL */
#define NO_FILE 0

enum message_kind {
	/* To the unwinder. The first two come with a descriptor. */
	MESSAGE_ADD_ELF,
	MESSAGE_ADD_JIT_MAP,
	MESSAGE_DROP,
	MESSAGE_UNWIND, /* struct unwind_request, the regions, the stack; answered by MESSAGE_FRAMES
			 */
	MESSAGE_NAME,	/* addresses in `file`, a JIT map; answered likewise */
	/* From the unwinder. */
	MESSAGE_PARSING,
	MESSAGE_WANT_DEBUG, /* a build id; answered with MESSAGE_ADD_ELF, with or without a
			       descriptor */
	MESSAGE_PARSED,	    /* a build id; `value` is the memory that it takes, or 0 if it is no ELF
			       file */
	MESSAGE_FRAMES,	    /* struct wire_frame and its name, repeated; `value` is an enum cut */
};

struct message {
	uint32_t kind, file;
	uint64_t value;
};

/* Why a stack's outer part is missing. */
enum cut {
	CUT_NONE,
	CUT_STACK_TOO_LARGE,
	CUT_TOO_MANY_FRAMES,
	CUT_NO_UNWIND_RULES,
	CUT_UNKNOWN_MAPPING,
	CUT_UNWINDER_DOWN,
	CUT_CAUSES,
};

/* An executable mapping. Regions are sorted, and do not overlap. */
struct region {
	uint64_t start, end, offset;
	uint32_t file;
	uint32_t generated; /* the code may be a JIT compiler's */
};

struct unwind_request {
	uint64_t registers[MAX_REGISTER_WORDS];
	uint64_t stack_address, stack_start;
	uint32_t stack_size, n_regions;
};

struct wire_frame {
	uint64_t address; /* for a caller, within its call instruction */
	uint32_t region;
	uint32_t name_size; /* with the NUL; 0 if unknown */
};

/* `fd` may be -1. Returns 0 or a negative errno. */
int message_send(int socket, const struct buffer *message, int fd);
/* Leaves the descriptor that came along, or -1, in *fd, if that is not NULL. -EPIPE is the end. */
int message_receive(int socket, struct buffer *message, int *fd);

static inline void message_begin(struct buffer *out, enum message_kind kind, uint32_t file,
				 uint64_t value)
{
	buffer_add(out, &(struct message){ kind, file, value }, sizeof(struct message));
}
