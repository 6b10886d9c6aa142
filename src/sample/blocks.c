#include "sample/blocks.h"

#include "base/hash.h"

struct block {
	struct blocks *blocks;
	uint64_t since_ns, weight;
	size_t size; /* of its raw sample */
	bool ended, has_stack;
	struct sample sum;
};

struct thread {
	uint32_t tid;
	uint64_t latest_ns;
	struct block *block; /* if it is blocked now */
	UT_hash_handle hh;
};

static void settle(struct block *block)
{
	if (!block->ended || !block->has_stack)
		return;
	if (block->sum.value)
		profile_count(block->blocks->profile, &block->sum);
	free(block);
}

static void on_stack(void *context, const struct sample *sample)
{
	struct block *block = context;

	block->sum.stack = sample->stack;
	block->sum.task = sample->task;
	block->has_stack = true;
	block->blocks->unnamed_bytes -= block->size;
	settle(block);
}

static void end_block(struct block *block, uint64_t time_ns)
{
	uint64_t from_ns = MAX(block->since_ns, block->blocks->from_ns);
	uint64_t to_ns = MIN(time_ns, block->blocks->to_ns);

	block->sum.count = block->weight;
	block->sum.value = from_ns < to_ns ? (to_ns - from_ns) * block->weight : 0;
	block->ended = true;
	settle(block);
}

static struct block *begin_block(struct blocks *blocks, const struct raw_sample *sample)
{
	struct profile *profile = blocks->profile;
	struct block *block;

	if (profile_memory(profile) >= profile->budget) {
		blocks->dropped++;
		return NULL;
	}
	block = NEW(struct block);
	*block = (struct block){ blocks, sample->time_ns, sample->weight, SAMPLE_SIZE(sample) };
	blocks->unnamed_bytes += block->size;
	symbolizer_submit(blocks->symbolizer, sample,
			  (struct sample_sink){ &profile->sums, on_stack, block });
	return block;
}

void blocks_add(struct blocks *blocks, const struct raw_sample *sample)
{
	bool resumed = sample->kind == SAMPLE_RESUMED;
	struct thread *thread;

	HASH_GET(blocks->threads, sample->tid, thread);
	if (!thread) {
		thread = NEW(struct thread);
		thread->tid = sample->tid;
		HASH_PUT(blocks->threads, tid, thread);
	}
	if (sample->time_ns < thread->latest_ns)
		return;
	thread->latest_ns = sample->time_ns;
	/* A block whose end was lost counts for nothing, as its length is unknown. */
	if (thread->block)
		end_block(TAKE(thread->block), resumed ? sample->time_ns : 0);
	if (!resumed)
		thread->block = begin_block(blocks, sample);
	if (!thread->block && blocks->from_ns != UINT64_MAX) {
		HASH_DEL(blocks->threads, thread);
		free(thread);
	}
}

void blocks_close(struct blocks *blocks)
{
	for (struct thread *thread = blocks->threads; thread; thread = thread->hh.next)
		if (thread->block)
			end_block(thread->block, blocks->to_ns);
	HASH_DESTROY(blocks->threads, free);
}
