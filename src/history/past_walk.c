/* Choosing among the tiers. A block is followed by the finer ones that it is the sum of, so passing
 * it over leads to those. */
#include "history/past.h"

/* Honest blocks are looked at once for each way down to them through the tiers above. */
#define WORK_PER_BLOCK (1 << N_TIERS)
#define KEPT_MEMORY (12 << 20)
#define STAYING_MEMORY (20 << 20)

static bool is_inside(const struct past_block *inner, const struct past_block *outer)
{
	return inner->block->info.kind == outer->block->info.kind &&
	       inner->block->info.run == outer->block->info.run &&
	       inner->span.from_ns < outer->span.to_ns;
}

static bool finer_is_better(const struct walk *walk, const struct past_block *block)
{
	uint64_t tier = block->block->info.tier;
	struct span whole = walk->part_of.to_ns ? walk->part_of : walk->wanted;

	if (!tier || !kind_is_thinned(walk->kind))
		return false;
	return walk->step_ns % block_kinds[walk->kind].step_ns[tier] ||
	       block->reach.from_ns < whole.from_ns || block->reach.to_ns > whole.to_ns;
}

static bool try_reading(struct past *past, struct past_block *block)
{
	struct buffer *plain = &past->reader.plain;
	struct error ignored;

	if (block_reader_load(&past->reader, block->block, &block->content, NULL, &ignored) < 0)
		return false;
	if (past->kept_memory + plain->capacity <= KEPT_MEMORY) {
		past->kept_memory += plain->capacity;
		block->plain = *plain;
		*plain = (struct buffer){};
	}
	return true;
}

/* Once a coarser block has been passed over, there is no way back to it. */
static bool can_be_read(const struct walk *walk, struct past_block *block)
{
	const struct block_file *file = block->block->file;

	if (file && file->damaged)
		return false;
	if (file && !walk->trusting && !block->is_sound)
		block->is_sound = try_reading(walk->past, block);
	return !file || walk->trusting || block->is_sound;
}

/* Where only its late samples are wanted, those are in the block at that edge. A finer block that
 * will be passed over in its turn need not be read. */
static bool gives_way(struct walk *walk, struct past_block *block)
{
	const struct past_block *end = walk->past->blocks.items + walk->past->blocks.count;
	uint64_t from_ns =
		MIN(MAX(walk->wanted.from_ns, block->span.from_ns), block->span.to_ns - 1);
	uint64_t to_ns = MAX(MIN(walk->wanted.to_ns, block->span.to_ns), from_ns + 1);

	if (!finer_is_better(walk, block))
		return false;
	for (struct past_block *finer = block + 1;
	     finer < end && is_inside(finer, block) && finer->span.from_ns <= from_ns; finer++) {
		if (++walk->work > WORK_PER_BLOCK * walk->past->blocks.count)
			return false;
		if (finer->block->info.tier < block->block->info.tier &&
		    finer->span.to_ns > from_ns &&
		    (gives_way(walk, finer) || can_be_read(walk, finer)))
			from_ns = finer->span.to_ns;
		if (from_ns >= to_ns)
			return true;
	}
	return false;
}

static struct past_block *candidate(struct walk *walk)
{
	while (walk->next < walk->past->blocks.count && !past_cancelled(walk->past)) {
		struct past_block *block = &walk->past->blocks.items[walk->next++];
		const struct block_info *info = &block->block->info;

		if (info->kind != walk->kind || !spans_overlap(block->reach, walk->wanted) ||
		    (walk->only_run && info->run != walk->only_run))
			continue;
		/* An export's block may have no time of its own, only samples that were early. */
		if (walk->last && is_inside(block, walk->last) &&
		    block->span.from_ns < block->span.to_ns)
			continue;
		if (!gives_way(walk, block))
			return block;
	}
	return NULL;
}

const struct past_block *walk_plan(struct walk *walk)
{
	return walk->last = candidate(walk);
}

size_t planned_bytes(struct past *past, enum block_kind kind, struct span span, uint64_t step_ns)
{
	struct walk walk = { past, kind, span, step_ns, .trusting = true };
	const struct block *known = NULL;
	size_t bytes = 0;

	for (const struct past_block *block; (block = walk_plan(&walk));) {
		AUTO(block_list_release) block_list pieces = {};

		block_list_add_pieces(&pieces, block->block->dictionary, known);
		FOR_EACH(piece, pieces)
			bytes += (*piece)->size;
		bytes += block->block->size;
		known = block->block->dictionary ?: known;
	}
	return bytes;
}

uint64_t past_quick_step(struct past *past, enum block_kind kind, struct span span,
			 uint64_t wanted_ns, size_t bytes)
{
	const uint64_t *step_ns = block_kinds[kind].step_ns;
	int tier = 0;

	while (tier < LAST_TIER && (step_ns[tier + 1] <= wanted_ns ||
				    planned_bytes(past, kind, span, step_ns[tier]) > bytes))
		tier++;
	return step_ns[tier];
}

static int load(struct walk *walk, struct past_block *block, struct error *error)
{
	struct past *past = walk->past;

	if (!block->plain.data || walk->with_packed)
		return block_reader_load(&past->reader, block->block, &walk->content, &walk->packed,
					 error);
	walk->content = block->content;
	if (block->stays)
		return 0;
	past->kept_memory -= block->plain.capacity;
	buffer_release(&past->reader.plain);
	past->reader.plain = block->plain;
	block->plain = (struct buffer){};
	return 0;
}

static void let_stay(struct past *past, struct past_block *block, struct reader content)
{
	size_t size = content.end - content.next;
	char *copy;

	if (block->plain.data || !size || past->staying_memory + size > STAYING_MEMORY)
		return;
	copy = xmemdup(content.next, size);
	past->staying_memory += size;
	block->plain = (struct buffer){ copy, size, size };
	block->content = (struct reader){ copy, copy + size };
	block->stays = block->is_sound = true;
}

const struct past_block *walk_next(struct walk *walk)
{
	for (struct past_block *block; (block = candidate(walk));) {
		struct error error;

		if (load(walk, block, &error) == 0) {
			if (walk->repeated)
				let_stay(walk->past, block, walk->content);
			return walk->last = block;
		}
		past_note_failure(walk->past, block->block, &error);
	}
	return NULL;
}
