/* One reader's view of the history: the blocks that there were when it began, wherever they are. */
#pragma once

#include "history/block_kind.h"
#include "history/damage.h"
#include "history/window.h"

struct scope;

struct past_block {
	struct block *block;
	uint64_t shift_ns; /* from its times to the reader's; it may wrap around */
	struct span span, reach;
	bool is_sound; /* it has been read, and passed its checksum */
	/* What that unpacked, if there was room to keep it for the walk that takes the block. */
	struct buffer plain;
	struct reader content;
	bool stays; /* that is kept for all later walks too */
};

struct past {
	ARRAY(struct past_block) blocks; /* as block_compare() has them */
	struct block_reader reader;
	size_t kept_memory;			/* of the blocks' `plain` */
	size_t staying_memory;			/* likewise, of those that stay */
	const atomic_bool *cancelled;		/* may be NULL */
	uint64_t evicted_until_ns[BLOCK_KINDS]; /* the memory was full; 0 if it never was */
	struct buffer notes;			/* what the answer's reader should know */
	struct buffer unusable;			/* files; for notes, if the answer has gaps */
	const struct block_file *last_failed;
	int n_failed;
	struct damage damage; /* the blocks that have failed so far, and what an export skipped */
	bool noted_skipped;
	struct scope *scope; /* its own; with one, readers get nothing beyond that */
	bool partial; /* counts were read that leave cgroups out, as stored or by the scope */
};

/* Takes the blocks, and sorts them. `shift_of` may be NULL. */
struct past *past_new(block_list *blocks, uint64_t (*shift_of)(void *context, uint64_t run),
		      void *context);
void past_free(struct past *past);
DEFINE_CLEANUP(struct past *, past_free)

/* A directory, one of its files or an export. It is untrusted, and is only read. */
int past_open(const char *path, struct past **past, struct error *error);

static inline bool past_cancelled(const struct past *past)
{
	return past->cancelled && *past->cancelled;
}

/* From the first block of this kind to the last; empty if there is none. */
struct span past_extent(const struct past *past, enum block_kind kind);
/* The part of `span` that lies within the extent of the counts. */
struct span past_recorded(const struct past *past, struct span span);
/* Works out the ends and gaps of a window, from what was `measured` in it. One in which nothing was
 * grows to the whole gap. Notes what may explain the gaps, and what was skipped. */
struct gaps *past_gaps(struct past *past, enum block_kind kind, const struct window *window,
		       span_list *measured, struct span *ends);
/* The part of `span` that has blocks of unknown kinds, which no walk takes; all zeros if none. */
struct span past_skipped(struct past *past, struct span span);
/* One answer may read the same time more than once. */
void past_note_once(struct past *past, const char *lines);
/* Notes that a block could not be used. */
void past_note_failure(struct past *past, const struct block *block, const struct error *error);

/* Goes through the fewest blocks that hold a stretch of time once. */
struct walk {
	struct past *past;
	enum block_kind kind;
	struct span wanted;
	uint64_t step_ns; /* each step should go into this; or one of these two: */
#define ANY_STEP 0
#define FINEST_STEP 1
	uint64_t only_run; /* 0 for all */
	bool trusting;	   /* that finer blocks can be read, without trying */
	bool with_packed;
	bool repeated; /* its blocks will be read again, so some stay unpacked */
	/* If it is not empty, the blocks are as coarse as in a walk over this longer time. Their
	 * steps may then reach beyond `wanted`. */
	struct span part_of;

	size_t next, work;
	const struct past_block *last;
	struct reader content; /* of the block that walk_next() has just returned */
	const char *packed;    /* likewise, if `with_packed` */
};

/* NULL at the end. Where a block cannot be read, finer or coarser ones take its place. */
const struct past_block *walk_next(struct walk *walk);
/* The same without its content. */
const struct past_block *walk_plan(struct walk *walk);

/* How many stored bytes a walk would read, with the blocks' dictionaries. */
size_t planned_bytes(struct past *past, enum block_kind kind, struct span span, uint64_t step_ns);
/* The longest stored step of at most `wanted_ns`; or a longer one, if that would read more than
 * `bytes`. */
uint64_t past_quick_step(struct past *past, enum block_kind kind, struct span span,
			 uint64_t wanted_ns, size_t bytes);
