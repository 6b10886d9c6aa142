/* What the codec of a thinned kind provides: a function that adds blocks up into a coarser one. */
#pragma once

#include "history/dictionary.h"

struct thinning_options {
	size_t most_bytes; /* roughly, of the sum */
	/* Is called between blocks, since a large host's take minutes. False ends the sum there. */
	bool (*pause)(void *context);
	void *context;
	struct block *last_piece; /* in the file that the sum is for; or NULL */
	struct dictionary
		*dictionary; /* stays for the next sum, which then need not read it; or NULL */
};

struct thinning {
	const block_list *blocks; /* consecutive, of one kind, run and tier */
	size_t count;		  /* how many of them are due */
	const struct thinning_options *options;
	int tier;	  /* of the sum */
	uint64_t step_ns; /* likewise */
	struct block_reader reader;
};

/* Whether to take another block. */
static inline bool thinning_goes_on(const struct thinning *thinning, size_t taken)
{
	const struct thinning_options *options = thinning->options;

	return taken < thinning->count &&
	       (!taken || !options->pause || options->pause(options->context));
}

/* Describes the sum of the first `taken` blocks. */
static inline struct block_info thinning_info(const struct thinning *thinning, size_t taken)
{
	struct block_info info = thinning->blocks->items[0]->info;

	info.tier = thinning->tier;
	for (size_t i = 0; i < taken; i++) {
		const struct block_info *part = &thinning->blocks->items[i]->info;

		info.span.to_ns = part->span.to_ns;
		info.reach.from_ns = MIN(info.reach.from_ns, part->reach.from_ns);
		info.reach.to_ns = MAX(info.reach.to_ns, part->reach.to_ns);
	}
	return info;
}

/* Returns how many blocks the sum has, or the failure to read the first. */
typedef int thinning_function(struct thinning *thinning, struct block **sum, struct error *error);

thinning_function counts_add_up, stacks_add_up, names_add_up, marks_add_up;
