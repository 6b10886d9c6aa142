/* The samples of a window. */
#pragma once

#include "counts/snapshot.h"
#include "history/past.h"
#include "history/stacks_reader.h"
#include "profile/profile.h"

/* The window, grown to whole steps of the blocks that hold its ends. */
struct span past_stacks_span(struct past *past, const struct window *window, uint64_t step_ns);
/* The same without reading any block, so it does not know of damage that nobody has met yet. */
struct span planned_stacks_span(struct past *past, struct span span);

/* The samples of the walk's time in its next blocks: as many as adjoin each other and are small. */
struct walked_samples {
	const struct selector *selector; /* the caller's; NULL for all cgroups */
	unsigned origins;		 /* likewise; as in a filter */
	bool sums_apart;		 /* likewise: only blocks of the finest tier are joined */
	struct past_block block;	 /* the first of them, with the span and the reach of all */
	struct samples *samples;
	struct sampling sampling;
	struct sample_filter filter;

	struct stacks_reader reader;
	const struct past_block *next; /* it was loaded, but did not go with those */
};

void walked_samples_release(struct walked_samples *walked);
DEFINE_CLEANUP_IN_PLACE(struct walked_samples, walked_samples_release)

/* `walked` begins as zeros beside the caller's fields. Nothing else may load a block of the past
 * until this has returned false. */
bool walk_next_samples(struct walk *walk, struct walked_samples *walked);

/* Fills an empty profile. `selector` may be NULL. */
void past_read_profile(struct past *past, const struct window *window,
		       const struct selector *selector, struct profile *profile);
/* What the counts say about the time of some samples. It has no gaps. */
struct snapshot_header past_header(struct past *past, struct span span);
/* Adds the names that came after the window's samples. */
void past_read_names(struct past *past, struct span window, struct profile *profile);
