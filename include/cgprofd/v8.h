/* What the sampler is told about V8, and what it records. Include the __u64 family first.
 *
 * A frame holds its closure, which the collector may move at any moment. The closure's
 * SharedFunctionInfo seldom moves, so the record has that, with enough to know it again. */
#pragma once

#include "cgprofd/hash.h"

#define V8_MOST_FRAMES 680

/* A pointer to an object is its address plus one. Each object begins with its map. */
#define V8_TAG 1
#define V8_MAP_TYPE 12
#define V8_SCRIPT_ID 64

/* The details of a recipe. */
struct v8_recipe {
	__u16 closure_shared, shared_script, shared_flags; /* offsets */
	__u16 shared_type;
	__u16 pc_register, sp_register, link_register; /* in struct pt_regs */
};

/* Anything on the stack that looks like a frame of V8's, so some are left over from old calls. */
struct v8_frame {
	__u32 height;	    /* of its frame pointer above the stack pointer */
	__u32 return_check; /* of its return address */
	__u64 shared;	    /* 0 unless it runs a function */
	__u64 identity;
};

/* The frames follow, innermost first. */
struct v8_record {
	__u64 sp;
	/* Of the pc, and of where a leaf without a frame would return to. */
	__u32 pc_check, link_check;
};

static inline int v8_is_object(__u64 word)
{
	return (word & 7) == V8_TAG;
}

/* Where a function's frame has its context, any other has a small number for its type. */
static inline int v8_is_marker(__u64 word)
{
	return word && !(word & ~0xfeULL);
}

/* Scripts are numbered in their heap, and functions in their script: in the word of their flags.
 */
static inline __u64 v8_identity(__u64 script_id, __u64 flags_word)
{
	return script_id ^ flags_word >> 32;
}

/* The bytes before an address tell its code from other code that is put there later. */
struct v8_code_bytes {
	__u64 words[2];
};

/* Never 0. */
static inline __attribute__((always_inline)) __u32 v8_check(const struct v8_code_bytes *bytes)
{
	return hash_bits(bytes->words[1] + hash_bits(bytes->words[0], 32), 32) | 1;
}
