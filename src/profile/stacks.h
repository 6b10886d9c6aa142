/* A table of call stacks. A stack is a list of frames, and a frame refers to texts; the table keeps
 * each of them once, under an id. Its texts are valid UTF-8, but come from tenants. A struct of all
 * zeros is an empty table. */
#pragma once

#include "base/interner.h"
#include "cgprofd/frames.h"

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	/* A mark that is no code. It stands where a stack's outer part is missing, and `function`
	 * is
	 * "[cut: CAUSE]". A finished wall profile also has its states so. */
	FRAME_CUT,
	FRAME_KINDS,
};

struct frame {
	const char *function; /* NULL if it is unknown */
	const char *file;     /* a path, or a name such as "[kernel]", "[vdso]" or "[jit:node]" */
	const char *build_id; /* in hex; may be empty */
	uint64_t offset;      /* in the file, if the function is unknown; otherwise 0 */
	uint64_t process;     /* tells generated code of different processes apart; otherwise 0 */
	enum frame_kind kind;
	const char *source; /* the source file; may be empty */
	uint32_t line;	    /* 0 if it is unknown */
	uint32_t flags;
	/* If the function is unknown, as far as the file tells; otherwise 0. */
	uint64_t address; /* `offset` as the file's symbols count it */
	uint32_t into;	  /* how far that lies beyond the function's start */
	enum language language;
};

/* The files of frames in generated code. */
#define JIT_NODE "[jit:node]"
#define JIT_JAVA "[jit:java]"
#define JIT_OTHER "[jit]"

static inline bool frame_is_generated(const struct frame *frame)
{
	return !strcmp(frame->file, JIT_NODE) || !strcmp(frame->file, JIT_JAVA) ||
	       !strcmp(frame->file, JIT_OTHER);
}

/* A frame as the table keeps it, with ids for its texts. It has no padding. */
struct frame_key {
	uint64_t offset, process, address;
	uint32_t function, file, build_id, source;
	uint32_t line, into, flags;
	uint16_t kind, language;
};

/* Details of frames that a profile can do without. Stacks that differ only in them become one. */
enum omission {
	OMIT_LINES = 1 << 0,
	OMIT_ADDRESSES = 1 << 1, /* within a nameless function */
	OMIT_INTERPRETER = 1 << 2,
	OMIT_ALL = (1 << 3) - 1,
};

void frame_key_omit(struct frame_key *key, unsigned omit);

struct stack {
	const uint32_t *frames; /* outermost first */
	size_t depth;
};

/* How many of their outer frames two stacks of one table have in common. */
static inline size_t stack_shared(struct stack a, struct stack b)
{
	size_t most = MIN(a.depth, b.depth), shared = 0;

	while (shared < most && a.frames[shared] == b.frames[shared])
		shared++;
	return shared;
}

struct stacks {
	struct interner texts, frames, stacks;
};

void stacks_release(struct stacks *stacks);
DEFINE_CLEANUP_IN_PLACE(struct stacks, stacks_release)
size_t stacks_memory(const struct stacks *stacks);

/* Each returns an id. NULL is taken for the empty text. */
uint32_t stacks_add_text(struct stacks *stacks, const char *text);
uint32_t stacks_add_frame(struct stacks *stacks, const struct frame *frame);
uint32_t stacks_add(struct stacks *stacks, struct stack stack);

/* What these return points into the table, until the next addition. */
static inline const char *stacks_text(const struct stacks *stacks, uint32_t id)
{
	return interner_key(&stacks->texts, id);
}

static inline struct frame stacks_frame(const struct stacks *stacks, uint32_t id)
{
	const struct frame_key *key = interner_key(&stacks->frames, id);
	const char *function = stacks_text(stacks, key->function);

	return (struct frame){ .function = *function ? function : NULL,
			       .file = stacks_text(stacks, key->file),
			       .build_id = stacks_text(stacks, key->build_id),
			       .offset = key->offset,
			       .process = key->process,
			       .kind = key->kind,
			       .source = stacks_text(stacks, key->source),
			       .line = key->line,
			       .flags = key->flags,
			       .address = key->address,
			       .into = key->into,
			       .language = key->language };
}

static inline struct stack stacks_get(const struct stacks *stacks, uint32_t id)
{
	return (struct stack){ interner_key(&stacks->stacks, id),
			       interner_size(&stacks->stacks, id) / sizeof(uint32_t) };
}
