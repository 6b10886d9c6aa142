#include "history/history.h"

#include <pthread.h>

#include "base/hash.h"
#include "cgprofd/losses.h"
#include "history/compress.h"
#include "history/sample_codec.h"

#define BLOCK_NS (10 * SECOND)
#define BLOCK_MEMORY (4 << 20)

/* Samples as they came, or packed. */
struct block {
	atomic_int references;
	uint64_t from_ns, to_ns; /* of its samples, and of those that its late names are for */
	uint64_t count;
	size_t size;
	struct samples *samples;
	char packed[];
};

typedef ARRAY(struct block *) block_list;

struct history {
	size_t budget;
	_Atomic uint64_t *losses;
	struct workers *writer;
	pthread_mutex_t lock;
	block_list blocks; /* oldest first; only the writer takes any away */
	size_t n_packed, size;
	uint64_t evicted_until, packed_at;
};

static void block_unref(struct block *block)
{
	if (--block->references)
		return;
	samples_unref(block->samples);
	free(block);
}

static void release_blocks(block_list *blocks)
{
	FOR_EACH(block, *blocks)
		block_unref(*block);
	free(blocks->items);
}

int history_new(size_t budget, _Atomic uint64_t *losses, struct history **result,
		struct error *error)
{
	AUTO_FREE struct history *history = NEW(struct history);
	int r;

	*history = (struct history){ budget, losses, .lock = PTHREAD_MUTEX_INITIALIZER };
	r = workers_new("cgprofd-write", 1, NULL, &history->writer, error);
	if (r == 0)
		*result = TAKE(history);
	return r;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	workers_free(history->writer);
	release_blocks(&history->blocks);
	free(history);
}

static void cover(struct block *block, uint64_t from_ns, uint64_t to_ns)
{
	block->from_ns = MIN(block->from_ns, from_ns);
	block->to_ns = MAX(block->to_ns, to_ns);
}

static struct block *block_new(size_t packed_size)
{
	struct block *block = xcalloc(1, sizeof(*block) + packed_size);

	block->references = 1;
	block->from_ns = UINT64_MAX;
	block->size = packed_size;
	return block;
}

static struct block *pack(const block_list *parts)
{
	AUTO(samples_unref) struct samples *all = samples_new();
	AUTO_BUFFER struct buffer plain = {}, packed = {};
	struct block *block;

	FOR_EACH(part, *parts)
		samples_append(all, (*part)->samples);
	samples_encode(all, &plain);
	block_compress(&plain, &packed);
	block = block_new(packed.size);
	memcpy(block->packed, packed.data, packed.size);
	FOR_EACH(part, *parts) {
		cover(block, (*part)->from_ns, (*part)->to_ns);
		block->count += (*part)->count;
	}
	return block;
}

/* The lock is held. Puts `block`, which may be NULL, in the place of `count` others. */
static void replace(struct history *history, size_t first, size_t count, struct block *block)
{
	struct block **at = history->blocks.items + first;

	for (size_t i = 0; i < count; i++) {
		history->size -= at[i]->size;
		block_unref(at[i]);
	}
	if (block) {
		history->size += block->size;
		*at++ = block;
		first++;
		count--;
	}
	history->blocks.count -= count;
	memmove(at, at + count, (history->blocks.count - first) * sizeof(*at));
}

/* A little is kept for longer than promised, as a request for all is answered a moment late. */
static void trim(struct history *history, uint64_t now)
{
	while (history->n_packed) {
		const struct block *oldest = history->blocks.items[0];

		if (oldest->to_ns + PROFILE_HISTORY_NS + BLOCK_NS > now) {
			if (history->size <= history->budget)
				return;
			history->evicted_until = MAX(history->evicted_until, oldest->to_ns);
			history->losses[LOSS_SAMPLE_EVICTED] += oldest->count;
		}
		replace(history, 0, 1, NULL);
		history->n_packed--;
	}
}

static void write_block(void *context)
{
	struct history *history = context;
	size_t memory = 0, enough = MIN(BLOCK_MEMORY, history->budget / 4);
	block_list parts = {};
	struct block *block;

	pthread_mutex_lock(&history->lock);
	for (size_t i = history->n_packed; i < history->blocks.count && memory < enough; i++)
		memory += (*PUSH(parts, history->blocks.items[i]))->size;
	pthread_mutex_unlock(&history->lock);
	if (memory >= enough || (parts.count && now_ns() >= history->packed_at + BLOCK_NS)) {
		block = pack(&parts);
		history->packed_at = now_ns();
		pthread_mutex_lock(&history->lock);
		replace(history, history->n_packed++, parts.count, block);
		trim(history, history->packed_at);
		pthread_mutex_unlock(&history->lock);
	}
	free(parts.items);
}

void history_add(struct history *history, struct samples *samples)
{
	struct block *block = block_new(0);

	block->samples = samples;
	block->size = samples_memory(samples);
	block->count = samples->all.count;
	FOR_EACH(sample, samples->all)
		cover(block, sample->time_ns, sample->time_ns);
	FOR_EACH(loss, samples->lost)
		cover(block, loss->time_ns, loss->time_ns);
	FOR_EACH(name, samples->names)
		cover(block, name->since_ns - MIN(name->since_ns, SECOND), now_ns());
	pthread_mutex_lock(&history->lock);
	PUSH(history->blocks, block);
	history->size += block->size;
	pthread_mutex_unlock(&history->lock);
	workers_submit(history->writer, write_block, NULL, history);
}

uint64_t history_stalled_ns(struct history *history)
{
	return workers_stalled_ns(history->writer);
}

static struct samples *unpack(const struct block *block)
{
	AUTO_BUFFER struct buffer plain = {};

	if (block->samples)
		return samples_ref(block->samples);
	if (!block_decompress(block->packed, block->size, &plain))
		return NULL;
	return samples_decode(plain.data, plain.size);
}

uint64_t history_visit(struct history *history, uint64_t from_ns, uint64_t to_ns,
		       bool (*visit)(void *context, const struct samples *samples), void *context)
{
	block_list blocks = {};
	uint64_t evicted_until;

	pthread_mutex_lock(&history->lock);
	FOR_EACH(block, history->blocks)
		if ((*block)->from_ns < to_ns && (*block)->to_ns >= from_ns)
			(*PUSH(blocks, *block))->references++;
	evicted_until = history->evicted_until;
	pthread_mutex_unlock(&history->lock);
	FOR_EACH(block, blocks) {
		AUTO(samples_unref) struct samples *samples = unpack(*block);

		if (samples && !visit(context, samples))
			break;
	}
	release_blocks(&blocks);
	return evicted_until;
}
