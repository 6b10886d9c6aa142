/* An iseq has an entry for each run of instructions on one line. A position's entry is found by its
 * rank: the number of runs that begin at or before it. */
#pragma once

#include "ruby_objects.h"

/* The first ranks are written out, with seven bits each. */
#define RUBY_PLAIN_RANKS 54
#define RUBY_RANKS_IN_WORD 9
#define RUBY_BLOCK_BITS 512

/* These follow. They have a bit for each position. */
struct ruby_rank_block {
	__u32 rank;	  /* before the block */
	__u64 word_ranks; /* within it, before each word but the first, with nine bits each */
	__u64 words[RUBY_BLOCK_BITS / 64];
};

static __always_inline __u64 rb_rank(const struct capture *capture, __u64 table, __u64 position)
{
	__u64 block = table + RUBY_PLAIN_RANKS / RUBY_RANKS_IN_WORD * sizeof(__u64), word, rank;

	if (position < RUBY_PLAIN_RANKS) {
		word = rb_word(capture, table + position / RUBY_RANKS_IN_WORD * sizeof(__u64));
		return word >> position % RUBY_RANKS_IN_WORD * 7 & 0x7f;
	}
	position -= RUBY_PLAIN_RANKS;
	block += position / RUBY_BLOCK_BITS * sizeof(struct ruby_rank_block);
	word = position % RUBY_BLOCK_BITS / 64;
	rank = (__u32)rb_word(capture, block);
	block += __builtin_offsetof(struct ruby_rank_block, word_ranks);
	/* The top bit is not used, so the first word gets 0. */
	rank += rb_word(capture, block) >> (word + 7) % 8 * 9 & 0x1ff;
	return rank + __builtin_popcountll(rb_word(capture, block + (1 + word) * sizeof(__u64))
					   << (63 - position % 64));
}

/* 0 if it is not known. */
static __always_inline __s32 rb_line(const struct capture *capture, __u64 body, __u64 position)
{
	struct ruby_walk *walk = ruby_walk(capture);
	__u64 index = 0;

	RB_READ(capture, lines, body + ruby_layout(capture)->body_lines);
	if (walk->lines.count > 1)
		index = rb_rank(capture, walk->lines.ranks, position) - 1;
	if (index >= walk->lines.count)
		return 0;
	return (__s32)rb_word(capture, walk->lines.entries + index * sizeof(struct ruby_line));
}
