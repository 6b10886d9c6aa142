/* Dictionaries in a daemon's history: each file has its names once, and needs no other file. */
#include <sqlite3.h>

#include "history/past_stacks.h"
#include "history/recent.h"
#include "history/thinning.h"
#include "made_samples.h"
#include "plain_store.h"
#include "profile/functions.h"

#define BLOCK_NS (5 * SECOND)
#define COMMON "a_function_that_always_runs"
#define AUTO_PROFILE AUTO(profile_free) struct profile

static void add_call(struct samples *samples, const char *cgroup, const char *function,
		     uint64_t time_ns)
{
	add_sample(samples, &(struct task_labels){ cgroup, "comm" },
		   (const struct frame *[]){ &(struct frame){ COMMON }, &(struct frame){ function },
					     NULL })
		->time_ns = time_ns;
}

/* Each step has two samples, of /a and of /b, whose functions are named after the cgroup and time.
 */
static void record(const struct history_options *options, uint64_t length_ns, uint64_t step_ns,
		   int children)
{
	AUTO_HISTORY *history = NULL;
	struct error error;

	assert_int_equal(history_new(options, &history, &error), 0);
	history_begin_run(history, &(struct run){ 1, .started_ns = DAWN });
	history_begin_sampling(history, &(struct sampling){ .origins = ORIGIN_BIT(ORIGIN_CPU) }, 0);
	for (uint64_t at_ns = DAWN; at_ns < DAWN + length_ns; at_ns += step_ns) {
		AUTO_FREE char *of_a = xprintf("of_a_%lu", at_ns),
			       *of_b = xprintf("of_b_%lu", at_ns);
		struct samples *samples = samples_new();

		add_call(samples, "/a", of_a, at_ns);
		add_call(samples, "/b", of_b, at_ns);
		history_add_samples(history, samples);
		plain_record(history, (struct span){ at_ns, at_ns + step_ns }, step_ns, children);
	}
}

static void record_in(const struct scratch *scratch, uint64_t length_ns, uint64_t step_ns)
{
	record(&(struct history_options){ { scratch->path, 1 << 30, 30 * DAY }, 16 << 20 },
	       length_ns, step_ns, 0);
}

/* Checks that the window's samples are those of steps of this length, and returns their number. */
static uint64_t count_samples(struct past *past, struct span window, uint64_t step_ns)
{
	AUTO_PROFILE *profile = profile_of(past, window, NULL);

	FOR_EACH(sum, profile->sums->all) {
		struct stack stack = profile_stack(profile, sum);
		const char *function = profile_frame(profile, stack.frames[1]).function;
		uint64_t time_ns = strtoull(function + strlen("of_a_"), NULL, 10);

		assert_int_equal(sum->count, 1);
		assert_string_equal(profile_frame(profile, stack.frames[0]).function, COMMON);
		assert_int_equal(function[3], samples_task(profile->sums, sum->task).cgroup[1]);
		assert_in_range(time_ns, profile->span.from_ns, profile->span.to_ns - 1);
		assert_int_equal(time_ns % step_ns, 0);
	}
	return profile->sums->all.count;
}

/* How often a word is in the blocks and the pieces of a file, unpacked. */
static int count_word(struct past *past, const char *word)
{
	AUTO(block_list_release) block_list all = {};
	const struct block *known = NULL;
	int count = 0;

	FOR_EACH(each, past->blocks) {
		block_list_add_pieces(&all, each->block->dictionary, known);
		PUSH(all, block_ref(each->block));
		known = each->block->dictionary ?: known;
	}
	FOR_EACH(block, all) {
		struct reader in;
		struct error error;

		assert_int_equal(block_reader_load(&past->reader, *block, &in, NULL, &error), 0);
		for (; (in.next = memmem(in.next, in.end - in.next, word, strlen(word))); in.next++)
			count++;
	}
	return count;
}

/* Returns how many of the files have stacks. */
static int check_files_alone(const struct scratch *scratch, const char *pattern, uint64_t step_ns)
{
	AUTO(globfree) glob_t files = scratch_find(scratch, pattern);
	int count = 0;

	for (size_t i = 0; i < files.gl_pathc; i++) {
		AUTO_PAST *past = past_at(files.gl_pathv[i]);
		struct span span = past_extent(past, BLOCK_STACKS);

		if (!span.to_ns)
			continue;
		assert_int_equal(count_samples(past, span, step_ns),
				 2 * (span.to_ns - span.from_ns) / step_ns);
		assert_int_equal(count_word(past, COMMON), 1);
		count++;
	}
	return count;
}

TEST(each_file_of_each_tier_has_a_name_once)
{
	AUTO_SCRATCH scratch = scratch_make();

	record_in(&scratch, 7 * HOUR, 5 * MINUTE);
	assert_in_range(check_files_alone(&scratch, "*-1s.db", 5 * MINUTE), 6, 8);
	assert_int_equal(check_files_alone(&scratch, "*-10s.db", 5 * MINUTE), 4);
	assert_int_equal(check_files_alone(&scratch, "*-1m.db", 5 * MINUTE), 1);
	assert_int_equal(check_files_alone(&scratch, "*-10m.db", 5 * MINUTE), 1);
}

TEST(the_bytes_of_a_window_include_its_dictionary_once)
{
	AUTO_SCRATCH scratch = scratch_make();
	const struct span window = { DAWN, DAWN + 3 * MINUTE };
	AUTO_PAST *past = NULL;
	size_t planned;

	record_in(&scratch, 3 * MINUTE, MINUTE);
	past = past_at(scratch.path);
	planned = planned_bytes(past, BLOCK_STACKS, window, ANY_STEP);
	FOR_EACH(each, past->blocks) {
		struct reader content;
		struct error error;

		if (each->block->info.kind == BLOCK_STACKS)
			block_reader_load(&past->reader, each->block, &content, NULL, &error);
	}
	assert_int_equal(interner_count(&past->reader.checked), 3);
	assert_int_equal(planned, past->reader.packed_size);
}

TEST(a_file_that_follows_a_full_one_gets_the_whole_dictionary)
{
	AUTO_SCRATCH scratch = scratch_make();

	random_seed(1);
	record(&(struct history_options){ { scratch.path, 4 << 20, 30 * DAY }, 16 << 20 }, MINUTE,
	       BLOCK_NS, 1000);
	assert_true(check_files_alone(&scratch, "*-1s.db", BLOCK_NS) > 2);
}

static void run_sql(const char *path, const char *statement)
{
	sqlite3 *db;

	assert_int_equal(sqlite3_open(path, &db), 0);
	assert_int_equal(sqlite3_exec(db, statement, NULL, NULL, NULL), 0);
	assert_int_equal(sqlite3_changes(db), 1);
	sqlite3_close(db);
}

#define SECOND_PIECE "(SELECT id FROM blocks WHERE kind = 255 LIMIT 1 OFFSET 1)"

static void damage_file(const struct scratch *scratch, const char *pattern, size_t index,
			const char *statement)
{
	AUTO(globfree) glob_t files = scratch_find(scratch, pattern);

	run_sql(files.gl_pathv[index], statement);
}

static const char *const damages[] = {
	"UPDATE contents SET packed = zeroblob(length(packed)) WHERE id = " SECOND_PIECE,
	"DELETE FROM blocks WHERE id = " SECOND_PIECE,
	"UPDATE blocks SET run = 1 WHERE id = " SECOND_PIECE,
};

TEST(a_damaged_piece_costs_the_rest_of_its_file_and_is_told)
{
	for (size_t i = 0; i < LENGTH(damages); i++) {
		AUTO_SCRATCH scratch = scratch_make();
		AUTO_PAST *past = NULL;

		record_in(&scratch, 24 * MINUTE, 2 * MINUTE);
		damage_file(&scratch, "*-1s.db", 1, damages[i]);
		past = past_at(scratch.path);
		assert_int_equal(count_samples(past, (struct span){}, MINUTE), 2 * (12 - 4));
		assert_contains(buffer_text(&past->notes), "-1s.db: it is damaged");
	}
}

TEST(other_steps_stand_in_for_a_damaged_piece)
{
	static const char *const patterns[] = { "*-1s.db", "*-10s.db" };
	const struct span window = { DAWN + 2 * MINUTE, DAWN + HOUR };

	for (size_t i = 0; i < LENGTH(patterns) * LENGTH(damages); i++) {
		AUTO_SCRATCH scratch = scratch_make();
		AUTO_PAST *past = NULL;

		record_in(&scratch, HOUR, 2 * MINUTE);
		damage_file(&scratch, patterns[i % 2], 0, damages[i / 2]);
		past = past_at(scratch.path);
		assert_int_equal(count_samples(past, window, MINUTE), 2 * 29);
	}
}

TEST(the_daemon_makes_a_sum_again_whose_piece_is_damaged)
{
	AUTO_STORE *plain = plain_store_new(1 << 30, 30 * DAY);
	AUTO(globfree) glob_t finest = {};
	AUTO_PAST *past = NULL;
	struct error error;

	plain_store_close(plain);
	record_in(&plain->scratch, HOUR, 2 * MINUTE);
	damage_file(&plain->scratch, "*-10s.db", 0, damages[0]);
	plain_store_reopen(plain);
	while (store_thin(plain->store, &error) > 0)
		;
	assert_int_equal(plain->losses[LOSS_HISTORY_DAMAGED], 1);
	plain_store_close(plain);
	finest = scratch_find(&plain->scratch, "*-1s.db");
	for (size_t i = 0; i < finest.gl_pathc; i++)
		unlink(finest.gl_pathv[i]);
	past = past_at(plain->scratch.path);
	assert_int_equal(count_samples(past, (struct span){}, MINUTE), 2 * 30);
}

TEST(an_export_has_no_name_of_another_cgroup_or_time)
{
	AUTO(selector_free) struct selector *selector = selector_of_path("/a");
	const struct span window = { DAWN + 4 * MINUTE, DAWN + 36 * MINUTE };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);
	AUTO_BUFFER struct buffer bytes = {};
	AUTO_PAST *past = NULL, *copy = NULL;

	record_in(&scratch, 40 * MINUTE, 2 * MINUTE);
	past = past_at(scratch.path);
	bytes = export_of(past, window, selector);
	file_save(path, bytes.data, bytes.size);
	copy = past_at(path);
	assert_int_equal(count_samples(copy, (struct span){}, MINUTE), 16);
	assert_int_equal(count_word(copy, "of_a_"), 16);
	assert_int_equal(count_word(copy, "of_b_"), 0);
	assert_int_equal(count_word(copy, COMMON), 1);
}

static void write_half_hour(struct plain_store *plain)
{
	const struct span span = { plain->now_ns, plain->now_ns + 30 * MINUTE };
	AUTO_FREE char *function = xprintf("of_a_%lu", span.from_ns);
	AUTO(samples_unref) struct samples *samples = samples_new();
	AUTO(block_list_release) block_list blocks = {};
	struct error error;

	for (uint64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += 15 * MINUTE) {
		const struct span half = { at_ns, at_ns + 15 * MINUTE };

		samples->all.count = 0;
		if (at_ns == span.from_ns)
			add_call(samples, "/a", function, at_ns);
		PUSH(blocks,
		     stacks_block_pack(
			     &(struct block_info){ BLOCK_STACKS, 0, plain->run, half, half },
			     &(struct sampling){ .origins = ORIGIN_BIT(ORIGIN_CPU) }, samples));
	}
	assert_int_equal(store_write(plain->store, &blocks, &error), 0);
	plain_store_run(plain, 30 * MINUTE, 30 * MINUTE);
}

/* A block of an earlier time ends the file that is being written. */
static bool end_file_of_sums(void *context)
{
	const struct span span = { DAWN - SECOND, DAWN };
	struct plain_store *plain = context;
	AUTO(samples_unref) struct samples *none = samples_new();
	AUTO(block_unref)
	struct block *block =
		stacks_block_pack(&(struct block_info){ BLOCK_STACKS, 1, 99, span, span },
				  &(struct sampling){}, none);
	struct error error;

	store_set_pause(plain->store, NULL, NULL);
	assert_int_equal(store_write(plain->store, &(block_list){ &block, 1 }, &error), 0);
	return true;
}

TEST(a_sum_is_made_again_if_the_file_with_its_dictionary_ends_meanwhile)
{
	AUTO_STORE *plain = plain_store_new(1 << 30, 30 * DAY);
	AUTO_FREE char *path = NULL;
	AUTO_PAST *past = NULL;

	write_half_hour(plain);
	store_set_pause(plain->store, end_file_of_sums, plain);
	write_half_hour(plain);
	path = plain_store_file(plain, 1, 1);
	past = past_at(path);
	assert_int_equal(count_samples(past, (struct span){}, MINUTE), 1);
	assert_int_equal(count_word(past, COMMON), 1);
}

TEST(a_dictionary_in_memory_counts_once_and_until_its_last_block_goes)
{
	AUTO(dictionary_release) struct dictionary dictionary = {};
	_Atomic uint64_t losses[LOSS_COUNT] = {};
	struct recent recent = { .losses = losses };
	size_t of_blocks = 0;

	for (uint64_t at_ns = DAWN; at_ns < DAWN + 3 * BLOCK_NS; at_ns += BLOCK_NS) {
		const struct span span = { at_ns, at_ns + BLOCK_NS };
		AUTO(stacks_encoder_release)
		struct stacks_encoder encoder = stacks_encoder_make(&dictionary);
		AUTO(samples_unref) struct samples *samples = samples_new();
		struct block *block;

		add_shape(samples, at_ns / SECOND % 100 + 1, at_ns, 1);
		stacks_encoder_add(&encoder, samples, 0);
		block = stacks_encoder_pack(&encoder,
					    &(struct block_info){ BLOCK_STACKS, 0, 1, span, span },
					    &(struct sampling){}, 1);
		of_blocks += sizeof(*block) + block->size;
		recent_add(&recent, block, false);
	}
	assert_int_equal(recent.sizes[BLOCK_STACKS], of_blocks + dictionary.packed_size);
	recent.budgets[BLOCK_STACKS] = recent.sizes[BLOCK_STACKS] - 1;
	recent_trim(&recent);
	assert_int_equal(recent.blocks.count, 2);
	assert_true(recent.sizes[BLOCK_STACKS] > dictionary.packed_size);
	recent.budgets[BLOCK_STACKS] = dictionary.packed_size;
	recent_trim(&recent);
	assert_int_equal(recent.sizes[BLOCK_STACKS], 0);
	recent_release(&recent);
}

#define RARE 1000

/* Each has stacks of its own, and the one of COMMON, which is rare too in all but the last. */
static void add_varied_block(block_list *blocks, struct dictionary *dictionary, bool is_last)
{
	uint64_t from_ns = DAWN + blocks->count * (30 * MINUTE);
	const struct span span = { from_ns, from_ns + 30 * MINUTE };
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(dictionary);
	AUTO(samples_unref) struct samples *samples = samples_new();

	for (int n = 0; n < RARE; n++) {
		AUTO_FREE char *function = xprintf("rare_%lu_%d", from_ns, n);

		add_call(samples, "/a", function, from_ns);
	}
	add_call(samples, "/b", "busy_at_last", from_ns);
	samples->all.items[RARE].count = is_last ? 100 : 1;
	stacks_encoder_add(&encoder, samples, 0);
	PUSH(*blocks,
	     stacks_encoder_pack(&encoder, &(struct block_info){ BLOCK_STACKS, 1, 1, span, span },
				 &(struct sampling){ .origins = ORIGIN_BIT(ORIGIN_CPU) }, 1));
}

/* Replaces the blocks with their sum, and returns how many samples that has newly shortened. */
static uint64_t thin(block_list *blocks, size_t most_bytes)
{
	struct block *sum;
	struct error error;

	assert_int_equal(thinning_add_up(blocks, blocks->count,
					 &(struct thinning_options){ most_bytes }, &sum, &error),
			 blocks->count);
	block_list_release(blocks);
	PUSH(*blocks, sum);
	return sum->n_shortened;
}

TEST(a_stack_is_weighed_over_its_whole_dictionary_and_counts_as_shortened_once)
{
	AUTO(dictionary_release) struct dictionary dictionary = {};
	AUTO(block_list_release) block_list blocks = {};
	uint64_t shortened, marked = 0, whole = 0;
	AUTO_PROFILE *profile = NULL;
	AUTO_PAST *past = NULL;

	for (int n = 0; n < 6; n++)
		add_varied_block(&blocks, &dictionary, n == 5);
	shortened = thin(&blocks, 32 << 10);
	assert_in_range(shortened, 4 * RARE, 6 * RARE - 1);
	shortened += thin(&blocks, 4 << 10);
	past = past_new(&blocks, NULL, NULL);
	profile = profile_of(past, (struct span){}, NULL);
	FOR_EACH(sum, profile->sums->all) {
		if (stack_is_shortened(&profile->sums->stacks, sum->stack))
			marked += sum->count;
		else if (samples_task(profile->sums, sum->task).cgroup[1] == 'b')
			whole += sum->count;
	}
	assert_int_equal(whole, 105);
	assert_int_equal(marked, shortened);
}

static void add_of_origin(struct samples *samples, enum origin origin, int n, uint64_t weight)
{
	static const struct frame start = { "main", "/bin/app" },
				  schedule = { "__schedule", "[kernel]", .kind = FRAME_KERNEL };
	AUTO_FREE char *caller = xprintf("caller_%d_%d", origin, n);
	struct sample *sample = add_sample(
		samples, &(struct task_labels){ "/a", "app", .origin = origin },
		(const struct frame *[]){ &start, &(struct frame){ caller, "/bin/app" },
					  &(struct frame){ origin_names[origin], "/bin/app" },
					  origin ? &schedule : NULL, NULL });

	sample->time_ns = DAWN;
	sample->count = origin == ORIGIN_LOCK ? 1 : weight;
	sample->value = weight * (1000 + origin);
}

/* The locks weigh by value alone, and each origin's weights dwarf those of another. */
static uint64_t weight_of(enum origin origin, int n)
{
	return (origin == ORIGIN_DISK  ? 1
		: origin == ORIGIN_CPU ? 10000
				       : 100000000) *
	       (uint64_t)(1 + n);
}

TEST(each_origin_keeps_its_total_its_heaviest_stacks_and_its_own_functions)
{
	static const enum origin origins[] = { ORIGIN_CPU, ORIGIN_DISK, ORIGIN_LOCK };
	const struct span span = { DAWN, DAWN + 30 * MINUTE };
	AUTO(dictionary_release) struct dictionary dictionary = {};
	AUTO(stacks_encoder_release)
	struct stacks_encoder encoder = stacks_encoder_make(&dictionary);
	AUTO(samples_unref) struct samples *samples = samples_new();
	AUTO(block_list_release) block_list blocks = {};
	uint64_t totals[ORIGINS] = {}, whole[ORIGINS] = {};
	AUTO_PAST *past = NULL;

	for (int i = 0; i < (int)LENGTH(origins) * RARE; i++)
		add_of_origin(samples, origins[i / RARE], i % RARE,
			      weight_of(origins[i / RARE], i % RARE));
	FOR_EACH(sample, samples->all)
		totals[samples_origin(samples, sample->task)] += sample->value;
	stacks_encoder_add(&encoder, samples, 0);
	PUSH(blocks,
	     stacks_encoder_pack(&encoder, &(struct block_info){ BLOCK_STACKS, 1, 1, span, span },
				 &(struct sampling){ .origins = WALL_ORIGINS }, 1));
	thin(&blocks, 24 << 10);
	past = past_new(&blocks, NULL, NULL);
	for (const enum origin *origin = origins; origin < origins + LENGTH(origins); origin++) {
		AUTO_PROFILE *profile = profile_new();
		AUTO(functions_release) struct functions functions = {};
		uint64_t lightest = UINT64_MAX;

		profile->origins = ORIGIN_BIT(*origin);
		past_read_profile(past, &(struct window){ span.from_ns, span.to_ns }, NULL,
				  profile);
		FOR_EACH(sum, profile->sums->all) {
			if (stack_is_shortened(&profile->sums->stacks, sum->stack))
				continue;
			whole[*origin]++;
			lightest = MIN(lightest, sum->value);
		}
		assert_in_range(whole[*origin], 50, RARE - 1);
		assert_int_equal(lightest,
				 weight_of(*origin, RARE - whole[*origin]) * (1000 + *origin));
		functions = functions_of(profile);
		assert_string_equal(functions_hottest(&functions)->frame.function,
				    origin_names[*origin]);
		assert_int_equal(functions_hottest(&functions)->own[SIDE_NOW].value,
				 totals[*origin]);
	}
	assert_in_range(whole[ORIGIN_DISK], whole[ORIGIN_LOCK] - 2, whole[ORIGIN_LOCK] + 2);
	assert_in_range(whole[ORIGIN_CPU], 2 * whole[ORIGIN_LOCK] - 4, 3 * whole[ORIGIN_LOCK]);
}
