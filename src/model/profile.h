/* A profile: distinct stacks with their weights. All text in it is valid UTF-8, and untrusted. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_CUT, /* stands where a stack's outer part is missing; `function` is "[cut: CAUSE]" */
};

/* Frames and traces are interned: equal ones have one address. */
struct frame {
	const char *function; /* NULL if it is unknown */
	const char *file;     /* a path, or a name such as "[kernel]", "[vdso]" or "[jit:node]" */
	const char *build_id; /* in hex; may be empty */
	uint64_t offset;      /* in the file, if the function is unknown; otherwise 0 */
	uint64_t process;     /* tells generated code of different processes apart; otherwise 0 */
	enum frame_kind kind;
};

struct trace {
	const char *cgroup, *comm;
	uint32_t pid, ns_pid; /* on the host, and in the process's own namespace */
	uint64_t n_frames;
	const struct frame *frames[]; /* outermost first */
};

struct profile_entry {
	const struct trace *trace;
	uint64_t samples;
	uint64_t value; /* nanoseconds, or occurrences of `event` */
};

struct profile {
	bool off_cpu;	   /* values are the time spent blocked */
	const char *event; /* what was sampled on; NULL for the CPU clock, and off-CPU */
	uint64_t period;   /* the value of one sample; 0 if it varies */
	uint64_t start_ns; /* since the epoch */
	uint64_t duration_ns;
	const char *selection; /* the cgroup that was asked for; NULL for all */
	const char *notes;     /* what the reader should know, a line each; may be empty */
	ARRAY(struct profile_entry) entries; /* one for each trace */
};

/* What folded stacks and flame graphs count: samples, or microseconds off-CPU. */
static inline uint64_t profile_weight(const struct profile *profile,
				      const struct profile_entry *entry)
{
	return profile->off_cpu ? entry->value / 1000 : entry->samples;
}

/* The files of frames in generated code. */
#define JIT_NODE "[jit:node]"
#define JIT_JAVA "[jit:java]"
#define JIT_OTHER "[jit]"
