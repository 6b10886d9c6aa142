/* Adds blocks of stacks up into one with longer steps. The second tier has every stack whole, in as
 * many blocks as that takes. In the later ones, rare stacks make way, or a varied host's would
 * never take less room, and would crowd all else out. */
#include "history/stacks_reader.h"
#include "history/thinning_job.h"

/* What decoding the sum may take; half as much again at the worst. */
#define STACKS_MEMORY (40 << 20)
/* The memory of the stacks that go from a dictionary into the sum together. */
#define COPIED_AT_ONCE (512 << 10)
/* A stack's sums for so many tasks are found without sorting. */
#define TASKS_AT_HAND 4

struct stacks_sum {
	struct thinning *thinning;
	struct stacks_reader reader;
	struct samples *samples;
	struct sampling sampling;
	size_t room;
	size_t taken;		 /* blocks */
	size_t coarsened;	 /* how many of the samples are so */
	uint64_t came_shortened; /* samples whose stacks an earlier thinning has cut */
};

static void stacks_sum_release(struct stacks_sum *sum)
{
	stacks_reader_release(&sum->reader);
	samples_unref(sum->samples);
}
DEFINE_CLEANUP_IN_PLACE(struct stacks_sum, stacks_sum_release)

static void coarsen(struct stacks_sum *sum)
{
	samples_coarsen(sum->samples, sum->thinning->step_ns);
	sum->coarsened = sum->samples->all.count;
}

static bool may_shorten(const struct stacks_sum *sum)
{
	return sum->thinning->tier > 1;
}

/* Stacks that may be shortened need only half of the room, but samples and tasks cannot give way.
 */
static size_t unyielding_memory(const struct stacks_sum *sum, const struct samples *samples)
{
	return samples_memory(samples) - (may_shorten(sum) ? stacks_memory(&samples->stacks) : 0);
}

static bool fits(const struct stacks_sum *sum, size_t more)
{
	return unyielding_memory(sum, sum->samples) + more <= sum->room;
}

static bool has_room(struct stacks_sum *sum, size_t more)
{
	if (!fits(sum, more) && sum->samples->all.count > sum->coarsened + sum->coarsened / 8)
		coarsen(sum);
	return !sum->taken || fits(sum, more);
}

/* Returns the details that were given up for it. */
static unsigned shorten(struct stacks_sum *sum)
{
	sum->coarsened = 0;
	return samples_shorten(sum->samples, sum->room / 5 * 2);
}

/* Coarsening sorts all the samples so far, so it is put off unless it may save stacks. */
static void make_fit(struct stacks_sum *sum)
{
	size_t stacks = stacks_memory(&sum->samples->stacks);

	if (!may_shorten(sum) || samples_memory(sum->samples) <= sum->room ||
	    stacks <= sum->room / 2)
		return;
	if (stacks < sum->room)
		coarsen(sum);
	if (samples_memory(sum->samples) > sum->room)
		shorten(sum);
}

static uint64_t count_shortened(const struct samples *samples)
{
	uint64_t count = 0;

	FOR_EACH(sample, samples->all)
		count += stack_is_shortened(&samples->stacks, sample->stack) ? sample->count : 0;
	return count;
}

static void take_block(struct stacks_sum *sum)
{
	if (!sum->taken++)
		sum->sampling = sum->reader.sampling;
}

/* Adds the next block with all its stacks. Returns 1 if more may follow, 0, or the failure to read.
 * One of format 4 goes straight into the sum, so the stacks that it shares are copied only once,
 * and it may pass the room. */
static int add_whole(struct stacks_sum *sum, struct error *error)
{
	const struct block *block = sum->thinning->blocks->items[sum->taken];
	AUTO(samples_unref) struct samples *part = NULL;
	struct stacks_reader *reader = &sum->reader;
	struct reader content;
	int r = block_reader_load(&sum->thinning->reader, block, &content, NULL, error);

	if (r != 0 || !has_room(sum, 0))
		return r;
	reader->samples = block->version > 3 ? samples_ref(sum->samples) : NULL;
	r = stacks_reader_add(reader, block, content, NULL, error);
	part = TAKE(reader->samples);
	if (r != 0)
		return r;
	if (part != sum->samples) {
		if (!has_room(sum, unyielding_memory(sum, part)))
			return 0;
		sum->came_shortened += count_shortened(part);
		samples_append(sum->samples, part, NULL, 0);
		make_fit(sum);
	}
	take_block(sum);
	return 1;
}

/* What the sum has learned about the entries of a dictionary, by their ids. */
struct weights {
	struct block *last_piece;
	size_t end;    /* of the blocks that were weighed */
	unsigned omit; /* the details that the stacks so far had to give up */
	struct weighed_stack {
		/* 0 if no sample has it, or else one more than those of the CPU. It stops growing
		 * at its most. */
		uint32_t count;
		union {
			uint32_t next; /* first the next id of its cgroup, plus one */
			struct {
				uint32_t copy : 31, came_shortened : 1;
			};
		};
	} * stacks;
	/* The other origins weigh by value. */
	unsigned origins;
	struct interner timed; /* an id and an origin */
	ARRAY(uint64_t) values;
	uint32_t tasks[MAX_ORIGINS]; /* of the samples that stand in; each plus one */
	/* A cgroup's stacks share their frames, so they are copied together. */
	struct interner cgroups;
	ARRAY(uint32_t) firsts; /* by cgroup: its first id, plus one */
	ARRAY(uint32_t) order;
};

static void weights_release(struct weights *weights)
{
	free(weights->stacks);
	interner_release(&weights->timed);
	free(weights->values.items);
	interner_release(&weights->cgroups);
	free(weights->firsts.items);
	free(weights->order.items);
}
DEFINE_CLEANUP_IN_PLACE(struct weights, weights_release)

static int read_ids(struct stacks_sum *sum, size_t index, struct samples **part,
		    struct error *error)
{
	const struct block *block = sum->thinning->blocks->items[index];
	struct reader content;
	int r = block_reader_load(&sum->thinning->reader, block, &content, NULL, error);

	if (r == 0)
		r = stacks_reader_add_ids(&sum->reader, block, content, NULL, error);
	*part = stacks_reader_take(&sum->reader);
	return r;
}

/* Finds the blocks that share the next one's dictionary. */
static void find_sharers(const struct stacks_sum *sum, struct weights *weights)
{
	struct block *const *blocks = sum->thinning->blocks->items;

	weights->last_piece = blocks[sum->taken]->dictionary;
	for (weights->end = sum->taken + 1; weights->end < sum->thinning->count; weights->end++) {
		struct block *next = blocks[weights->end]->dictionary;

		if (!next || next->file != weights->last_piece->file ||
		    !piece_is_within(weights->last_piece, next))
			break;
		weights->last_piece = next;
	}
}

static void add_to_cgroup(struct weights *weights, uint32_t id, const char *path)
{
	uint32_t cgroup = interner_add_text(&weights->cgroups, path);

	while (weights->firsts.count <= cgroup)
		PUSH(weights->firsts, 0);
	weights->stacks[id].next = weights->firsts.items[cgroup];
	weights->firsts.items[cgroup] = id + 1;
}

static void add_value(struct weights *weights, const struct sample *sample, enum origin origin)
{
	const uint32_t key[] = { sample->stack, origin };
	uint32_t place = interner_add(&weights->timed, key, sizeof(key));

	if (place == weights->values.count)
		PUSH(weights->values, 0);
	weights->values.items[place] += sample->value;
	weights->origins |= ORIGIN_BIT(origin);
}

static void weigh_samples(struct weights *weights, const struct samples *part)
{
	FOR_EACH(sample, part->all) {
		uint32_t *count = &weights->stacks[sample->stack].count;
		enum origin origin = samples_origin(part, sample->task);

		if (!*count)
			add_to_cgroup(weights, sample->stack,
				      samples_task(part, sample->task).cgroup);
		*count = MAX(*count, 1);
		if (origin == ORIGIN_CPU)
			*count += MIN(MAX(sample->count, 1), UINT32_MAX - *count);
		else
			add_value(weights, sample, origin);
	}
}

static int weigh(struct stacks_sum *sum, struct weights *weights, struct error *error)
{
	size_t index = sum->taken;
	int r;

	do {
		AUTO(samples_unref) struct samples *part = NULL;

		r = read_ids(sum, index, &part, error);
		if (!part)
			break;
		weigh_samples(weights, part);
	} while (++index < weights->end &&
		 interner_memory(&weights->cgroups) + interner_memory(&weights->timed) <
			 sum->room &&
		 thinning_goes_on(sum->thinning, index));
	weights->end = index;
	return index > sum->taken ? 0 : r;
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Lists the stacks cgroup by cgroup. Stems come before their stacks, which are then quick to copy.
 */
static void order_stacks(struct weights *weights)
{
	FOR_EACH(first, weights->firsts) {
		size_t start = weights->order.count;

		for (uint32_t id = *first; id--; id = weights->stacks[id].next)
			PUSH(weights->order, id);
		qsort(weights->order.items + start, weights->order.count - start, sizeof(uint32_t),
		      by_id);
	}
}

/* For each origin that has the stack, one sample stands in for all, so that shortening knows their
 * weight. Its time is the stack's id in the dictionary. */
static void add_stand_ins(struct stacks_sum *sum, struct weights *weights, uint32_t id,
			  uint32_t copy)
{
	for (unsigned left = weights->origins | ORIGIN_BIT(ORIGIN_CPU); left; left &= left - 1) {
		enum origin origin = __builtin_ctz(left);
		const uint32_t key[] = { id, origin };
		uint32_t place = origin == ORIGIN_CPU
					 ? NOT_INTERNED
					 : interner_find(&weights->timed, key, sizeof(key));
		struct sample sample = { id, copy };

		if (origin == ORIGIN_CPU)
			sample.count = weights->stacks[id].count - 1;
		if (place != NOT_INTERNED)
			sample.value = weights->values.items[place];
		else if (!sample.count)
			continue;
		if (!weights->tasks[origin])
			weights->tasks[origin] =
				1 + samples_add_task(sum->samples,
						     &(struct task_labels){ .origin = origin });
		sample.task = weights->tasks[origin] - 1;
		PUSH(sum->samples->all, sample);
	}
}

/* Adds the stacks of that list from *next on, as many as a cache holds. */
static int add_some_stacks(struct stacks_sum *sum, struct weights *weights, size_t *next,
			   struct error *error)
{
	AUTO(stacks_release) struct stacks stacks = {};
	AUTO(stack_copier_release) struct stack_copier copier = {};
	size_t first = sum->samples->all.count;
	int r = 0;

	for (; *next < weights->order.count && stacks_memory(&stacks) < COPIED_AT_ONCE && r == 0;
	     ++*next) {
		uint32_t id = weights->order.items[*next];
		struct sample sample = { .stack = id };

		r = dictionary_reader_copy(&sum->reader.dictionary, &sample, 1, &stacks,
					   2 * (size_t)STACKS_MEMORY, error);
		weights->stacks[id].came_shortened =
			r == 0 && stack_is_shortened(&stacks, sample.stack);
		add_stand_ins(sum, weights, id, sample.stack);
	}
	dictionary_reader_forget(&sum->reader.dictionary);
	if (r < 0)
		return r;
	copier = stack_copier_make(&stacks, &sum->samples->stacks);
	copier.omit = weights->omit;
	stack_copier_samples(&copier, sum->samples->all.items + first,
			     sum->samples->all.count - first);
	return 0;
}

static int add_stacks(struct stacks_sum *sum, struct weights *weights, struct error *error)
{
	const struct thinning_options *options = sum->thinning->options;
	size_t first = sum->samples->all.count, next = 0;
	bool overflowed = false;
	int r = 0;

	order_stacks(weights);
	while (r == 0 && next < weights->order.count) {
		r = add_some_stacks(sum, weights, &next, error);
		if (r < 0 || stacks_memory(&sum->samples->stacks) <= sum->room / 2 * 3)
			continue;
		overflowed = true;
		weights->omit |= shorten(sum);
		if (options->pause)
			options->pause(options->context);
	}
	/* Otherwise the last cgroups would keep their rare stacks, and no other would. */
	if (overflowed && r == 0)
		shorten(sum);
	for (size_t i = first; i < sum->samples->all.count; i++)
		weights->stacks[sum->samples->all.items[i].time_ns].copy =
			sum->samples->all.items[i].stack;
	sum->samples->all.count = first;
	return r;
}

/* Adds up most of the samples from `first` on that are alike, which leaves far fewer to sort.
 * `latest` has a guess at the sum for a stack and a task. */
static void merge_samples(struct stacks_sum *sum, size_t first, uint32_t *latest)
{
	struct sample *all = sum->samples->all.items;
	size_t count = first;

	for (size_t i = first; i < sum->samples->all.count; i++) {
		struct sample sample = all[i];
		uint32_t *guess =
			&latest[sample.stack * TASKS_AT_HAND + sample.task % TASKS_AT_HAND];

		sample.time_ns -= sample.time_ns % sum->thinning->step_ns;
		if (*guess < count && sample_is_like(&all[*guess], &sample)) {
			all[*guess].count += sample.count;
			all[*guess].value += sample.value;
		} else {
			*guess = count;
			all[count++] = sample;
		}
	}
	sum->samples->all.count = count;
}

/* Returns as add_whole() does. */
static int add_samples(struct stacks_sum *sum, const struct weights *weights, struct error *error)
{
	AUTO_FREE uint32_t *latest = xcalloc(interner_count(&sum->samples->stacks.stacks),
					     TASKS_AT_HAND * sizeof(*latest));

	for (size_t first = sum->taken; sum->taken < weights->end; take_block(sum)) {
		AUTO(samples_unref) struct samples *part = NULL;
		int r;

		if (sum->taken > first && !thinning_goes_on(sum->thinning, sum->taken))
			return 0;
		r = read_ids(sum, sum->taken, &part, error);
		if (!part || !has_room(sum, unyielding_memory(sum, part)))
			return r;
		/* Only a file that was changed in between has other stacks this time. */
		FOR_EACH(sample, part->all)
			if (!weights->stacks[sample->stack].count)
				return block_refuse(weights->last_piece, error);
		FOR_EACH(sample, part->all) {
			const struct weighed_stack *stack = &weights->stacks[sample->stack];

			sum->came_shortened += stack->came_shortened ? sample->count : 0;
			sample->stack = stack->copy;
		}
		samples_append_without_stacks(sum->samples, part, NULL, 0);
		merge_samples(sum, sum->samples->all.count - part->all.count, latest);
	}
	return 1;
}

/* Adds the next blocks that share a dictionary. A large host's stacks do not fit in the sum, so
 * block by block each would be copied and cut again and again. Here the stacks are weighed first,
 * then added once, and the samples come last. Returns as add_whole() does. */
static int add_by_weight(struct stacks_sum *sum, struct error *error)
{
	AUTO(weights_release) struct weights weights = {};
	int r;

	find_sharers(sum, &weights);
	r = dictionary_reader_open(&sum->reader.dictionary, weights.last_piece, error);
	if (r < 0)
		return r;
	weights.stacks = xcalloc(weights.last_piece->info.span.to_ns, sizeof(*weights.stacks));
	r = weigh(sum, &weights, error);
	if (r == 0)
		r = add_stacks(sum, &weights, error);
	if (r == 0)
		r = add_samples(sum, &weights, error);
	make_fit(sum);
	return r;
}

static struct block *pack(struct stacks_sum *sum)
{
	struct thinning *thinning = sum->thinning;
	const struct block_info info = thinning_info(thinning, sum->taken);
	AUTO(dictionary_release) struct dictionary own = {};
	struct dictionary *dictionary = thinning->options->dictionary ?: &own;
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(dictionary);
	uint64_t shortened =
		may_shorten(sum) ? count_shortened(sum->samples) - sum->came_shortened : 0;
	struct block *block;

	dictionary_reader_close(&sum->reader.dictionary);
	dictionary_resume(dictionary, &thinning->reader, thinning->options->last_piece);
	dictionary->tier = thinning->tier;
	stacks_encoder_add(&encoder, sum->samples, 0);
	samples_unref(TAKE(sum->samples));
	block = stacks_encoder_pack(&encoder, &info, &sum->sampling, thinning->step_ns);
	block->n_shortened = shortened;
	return block;
}

int stacks_add_up(struct thinning *thinning, struct block **result, struct error *error)
{
	/* Packed, samples take less than an eighth of their memory. */
	AUTO(stacks_sum_release)
	struct stacks_sum sum = { thinning,
				  { { &thinning->reader } },
				  samples_new(),
				  .room = MIN(STACKS_MEMORY / 8, thinning->options->most_bytes) *
					  8 };
	int r = 1;

	while (r > 0 && thinning_goes_on(thinning, sum.taken)) {
		bool weighs = may_shorten(&sum) && thinning->blocks->items[sum.taken]->dictionary;

		r = (weighs ? add_by_weight : add_whole)(&sum, error);
	}
	if (!sum.taken)
		return r;
	*result = pack(&sum);
	return (int)sum.taken;
}
