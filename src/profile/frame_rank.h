/* How much a frame says about why its task sleeps. Every such stack ends in the scheduler, and most
 * pass through the same few libraries, so the user's own code says the most. Only names and paths
 * tell whose code a frame is. */
#pragma once

#include "profile/stacks.h"

enum frame_rank {
	RANK_CUT,
	RANK_SCHEDULER,
	RANK_KERNEL,
	RANK_C_LIBRARY,
	RANK_LIBRARY, /* a language's standard library, or its runtime */
	RANK_PACKAGE, /* of a third party */
	RANK_OWN,
	/* The native code around a script is its runtime's, or an extension. */
	RANK_SCRIPT_LIBRARY,
	RANK_SCRIPT_TOP, /* outside any function; it often only starts a package */
	RANK_SCRIPT_PACKAGE,
	RANK_SCRIPT_OWN,
};

enum frame_rank frame_rank(const struct frame *frame);
/* Whether it is a function of the user's script or program. */
bool frame_is_own(const struct frame *frame);
/* Whether it is where a whole program begins, such as `main`. */
bool frame_is_entry(const struct frame *frame);
/* Whether its name holds any of the words, each of which has a space after it. */
bool frame_name_has(const struct frame *frame, const char *words);
/* Whether it is a way into an allocator, or fills or copies memory for its caller. */
bool frame_is_allocator(const struct frame *frame);
