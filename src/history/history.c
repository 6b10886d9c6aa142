#include "cgprofd/losses.h"
#include "history/history_private.h"
#include "history/thinning.h"

#define STEPS_MEMORY (8 << 20)
#define SETS_MEMORY (4 << 20)
/* A full memory loses a block every few seconds, so one line in the log tells of many. */
#define QUIET_NS (10 * MINUTE)

int history_new(const struct history_options *options, struct history **result, struct error *error)
{
	AUTO(history_free) struct history *history = NEW(struct history);
	int r;

	*history = (struct history){
		*options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.was_loaded = PTHREAD_COND_INITIALIZER,
		.recent = { .losses = history->losses, .has_store = options->store.directory },
	};
	for (int kind = 0; kind < BLOCK_KINDS; kind++)
		history->recent.budgets[kind] = block_kinds[kind].memory;
	history->recent.budgets[BLOCK_STACKS] = options->stacks_memory;
	r = workers_new("cgprofd-write", 1, NULL, &history->packer, error);
	if (r == 0 && options->store.directory)
		r = history_start_storing(history, error);
	if (r == 0)
		*result = TAKE(history);
	return r;
}

/* Without a directory, this is what makes room for 15 minutes of thousands of cgroups. */
static void thin_in_memory(struct history *history, uint64_t now_ns)
{
	AUTO(block_list_release) block_list finest = {};
	struct block *sum = NULL;
	struct error ignored;
	size_t due;
	int taken;

	pthread_mutex_lock(&history->lock);
	recent_list_crowding(&history->recent, &finest);
	pthread_mutex_unlock(&history->lock);
	due = thinning_due(&finest, now_ns);
	taken = due ? thinning_add_up(&finest, due, &(struct thinning_options){ SIZE_MAX }, &sum,
				      &ignored)
		    : 0;
	if (taken <= 0)
		return;
	pthread_mutex_lock(&history->lock);
	recent_replace(&history->recent, &finest, taken, sum);
	pthread_mutex_unlock(&history->lock);
}

/* Each file gets a dictionary of its own. If a file ends early, the next one gets a copy, so that
 * must be a small part of a file. In memory it stays as long as any of its blocks does. */
static void renew_dictionary(struct history *history, uint64_t time_ns)
{
	const struct store_options *store = &history->options.store;
	struct dictionary *dictionary = &history->dictionary;
	uint64_t period = time_ns / (store->directory ? store_file_ns(store, 0) : tiers[0].file_ns);

	if (period != history->dictionary_period || dictionary_is_full(dictionary) ||
	    dictionary_memory(dictionary) > history->recent.budgets[BLOCK_STACKS] / 2 ||
	    (store->directory && dictionary->packed_size > store->size / SIZE_PARTS / 4))
		dictionary_release(dictionary);
	history->dictionary_period = period;
}

static size_t room_for_marks(const struct history *history)
{
	return marks_block_room(history->storer ? history->options.store.size : UINT64_MAX, 0);
}

static void pack_oldest(void *context)
{
	struct history *history = context;
	block_list blocks = {};
	struct batch batch;

	pthread_mutex_lock(&history->lock);
	batch = history->sealed.items[0];
	pthread_mutex_unlock(&history->lock);
	batch_pack_counts(&batch, &blocks);
	renew_dictionary(history, batch.span.from_ns);
	batch_pack_stacks(&batch, &history->dictionary, &blocks);
	history->losses[LOSS_MARK_FOLDED] +=
		batch_pack_marks(&batch, room_for_marks(history), &blocks);
	thin_in_memory(history, batch.span.from_ns);

	pthread_mutex_lock(&history->lock);
	memmove(history->sealed.items, history->sealed.items + 1,
		--history->sealed.count * sizeof(batch));
	FOR_EACH(block, blocks)
		recent_add(&history->recent, *block, history->storer);
	recent_trim(&history->recent);
	pthread_mutex_unlock(&history->lock);
	if (now_ns() >= history->quiet_until_ns && recent_log_losses(&history->recent))
		history->quiet_until_ns = now_ns() + QUIET_NS;
	free(blocks.items);
	batch_release(&batch);
	if (history->storer)
		history_store_soon(history);
}

/* The lock is held. Samples without a step stay for the next batch. */
static void seal(struct history *history)
{
	struct batch *open = &history->open;

	if (!open->steps.count)
		return;
	PUSH(history->sealed, *open);
	*open = (struct batch){ open->run,
				{ open->span.to_ns, open->span.to_ns },
				open->sampled,
				open->sampling,
				.marks.noticed = open->marks.noticed };
	workers_submit(history->packer, pack_oldest, NULL, history);
}

void history_free(struct history *history)
{
	if (!history)
		return;
	pthread_mutex_lock(&history->lock);
	seal(history);
	pthread_mutex_unlock(&history->lock);
	history->stopping = true;
	workers_free(history->packer);
	dictionary_release(&history->dictionary);
	recent_log_losses(&history->recent);
	if (!history_stop_storing(history))
		return;
	batch_release(&history->open);
	free(history->sealed.items);
	recent_release(&history->recent);
	free(history);
}

void history_begin_run(struct history *history, const struct run *run)
{
	struct run *runs = history->runs;

	pthread_mutex_lock(&history->lock);
	seal(history);
	memmove(runs + 1, runs, (REMEMBERED_RUNS - 1) * sizeof(*runs));
	history->open.run = *runs = *run;
	history->open.span = (struct span){ run->started_ns, run->started_ns };
	pthread_mutex_unlock(&history->lock);
}

void history_begin_sampling(struct history *history, const struct sampling *sampling,
			    uint64_t wall_ns)
{
	pthread_mutex_lock(&history->lock);
	history->open.sampled = true;
	history->open.sampling = *sampling;
	history->open.sampled_from_ns = wall_ns - wall_ns % MILLISECOND;
	pthread_mutex_unlock(&history->lock);
}

void history_add_step(struct history *history, struct step *step)
{
	uint64_t block_ns = block_kinds[BLOCK_COUNTS].block_ns[0];
	struct batch *open = &history->open;

	pthread_mutex_lock(&history->lock);
	batch_add_step(open, step);
	if (open->span.to_ns / block_ns != open->span.from_ns / block_ns ||
	    open->steps_memory >= STEPS_MEMORY ||
	    open->sets_memory >= MIN(SETS_MEMORY, history->options.stacks_memory / 4))
		seal(history);
	pthread_mutex_unlock(&history->lock);
}

void history_add_samples(struct history *history, struct samples *samples)
{
	pthread_mutex_lock(&history->lock);
	batch_add_samples(&history->open, samples);
	pthread_mutex_unlock(&history->lock);
}

void history_add_marks(struct history *history, unsigned noticed, mark_list *marks)
{
	pthread_mutex_lock(&history->lock);
	history->open.marks.noticed = noticed;
	FOR_EACH(mark, *marks) {
		/* What happened just before the clock was set to 1970 would be earlier than any. */
		mark->first_ns = MAX((int64_t)mark->first_ns, (int64_t)STEP_SLACK_NS);
		mark->last_ns = MAX((int64_t)mark->last_ns, (int64_t)mark->first_ns);
		history->losses[LOSS_MARK_FOLDED] += marks_add(&history->open.marks.marks, mark);
	}
	pthread_mutex_unlock(&history->lock);
	marks->count = 0;
}

/* Once a census has expired, idle cgroups are unknown up to the next. Each period goes into the
 * longest, which is as far as readers look back. */
uint64_t history_census_ns(const struct history *history)
{
	static const uint64_t periods[] = { CENSUS_PERIOD_NS, HOUR, RECENT_CENSUS_NS, 30 * SECOND };

	if (!history->storer)
		return RECENT_CENSUS_NS;
	for (size_t i = 0; i < LENGTH(periods); i++)
		if (periods[i] <= history->options.store.keep_ns / TIME_PARTS)
			return periods[i];
	return block_kinds[BLOCK_COUNTS].block_ns[0];
}

void history_wait(struct history *history)
{
	workers_wait(history->packer);
	if (history->storer)
		workers_wait(history->storer);
}

void history_add_losses(const struct history *history, uint64_t losses[])
{
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		losses[loss] += history->losses[loss];
}

uint64_t history_stalled_ns(struct history *history)
{
	return workers_stalled_ns(history->packer);
}

/* By how much the clock has been set since. A host's sleep is time that really passed. */
static uint64_t shift_of(void *context, uint64_t id)
{
	const struct run *runs = context;

	for (int i = 1; i < REMEMBERED_RUNS; i++)
		if (runs[i].id == id)
			return runs[0].booted_ns - runs[i].booted_ns;
	return 0;
}

/* The open step may have ended since it was copied, and is then in the batch already. */
static void bring_up_to_date(struct batch *open, const struct present *present)
{
	if (present->step && present->step->header.started_ns == open->span.to_ns)
		batch_add_step(open, step_ref(present->step));
	/* Unless the clock has been set in between. */
	if (present->wall_ns > open->span.to_ns && present->wall_ns - open->span.to_ns < HOUR)
		open->span.to_ns = roundup(present->wall_ns, MILLISECOND);
}

/* Memory comes first: a block that leaves it afterwards is in the store by then. */
struct past *history_past(struct history *history, const struct present *present)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO_BUFFER struct buffer unusable = {};
	AUTO(dictionary_release) struct dictionary dictionary = {};
	uint64_t evicted_until_ns[BLOCK_KINDS];
	struct run runs[REMEMBERED_RUNS];
	ARRAY(struct batch) batches = {};
	struct past *past;

	pthread_mutex_lock(&history->lock);
	FOR_EACH(each, history->recent.blocks)
		PUSH(blocks, block_ref(each->block));
	FOR_EACH(batch, history->sealed)
		PUSH(batches, batch_copy(batch));
	bring_up_to_date(PUSH(batches, batch_copy(&history->open)), present);
	memcpy(runs, history->runs, sizeof(runs));
	memcpy(evicted_until_ns, history->recent.evicted_until_ns, sizeof(evicted_until_ns));
	pthread_mutex_unlock(&history->lock);

	FOR_EACH(batch, batches) {
		batch_pack_counts(batch, &blocks);
		if (present->wall_ns)
			batch_pack_stacks(batch, &dictionary, &blocks);
		batch_pack_marks(batch, room_for_marks(history), &blocks);
		batch_release(batch);
	}
	free(batches.items);
	if (history->storer)
		history_list_stored(history, &blocks, &unusable);
	past = past_new(&blocks, present->relative ? shift_of : NULL, runs);
	memcpy(past->evicted_until_ns, evicted_until_ns, sizeof(evicted_until_ns));
	buffer_add(&past->unusable, unusable.data, unusable.size);
	return past;
}
