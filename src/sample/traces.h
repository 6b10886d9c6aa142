/* Builds a trace from a sample's kernel addresses and the unwinder's frames. */
#pragma once

#include "sample/kallsyms.h"
#include "sample/processes.h"

/* Reads the frames of a MESSAGE_FRAMES, which may be damaged in any way. */
struct frame_reader {
	const char *next, *end;
};

/* *function is NULL for a frame without a name. Returns false at the end. */
bool frame_reader_next(struct frame_reader *reader, struct wire_frame *frame,
		       const char **function);

/* A sample that awaits its user frames. */
struct draft {
	char *cgroup, *comm;
	uint32_t pid, ns_pid;
	uint64_t serial;
	struct space *space;
	const char *jit_label;
	ARRAY(const struct frame *) frames; /* innermost first */
};

struct trace_builder {
	struct profile_store *store;
	struct kallsyms *kallsyms;
	struct processes *processes;
	uint64_t *losses;
};

/* `process` is NULL for a sample without a user stack. */
void draft_begin(struct draft *draft, const struct trace_builder *builder,
		 const struct sample *sample, const char *cgroup, const struct process *process);
/* Releases the draft, and returns a reference. */
const struct trace *draft_finish(struct draft *draft, const struct trace_builder *builder,
				 struct frame_reader user_frames, enum cut cut);
