/* Random histories, with every kind of answer held against what was recorded. Set FUZZ_SEED for
 * others. */
#include "fuzz.h"
#include "history/past_stacks.h"
#include "random_past_checks.h"

#define KEEP_NS (10 * DAY)
#define BURSTS 7

static uint64_t random_time(uint64_t below_ns)
{
	return random_below(below_ns / MILLISECOND) * MILLISECOND;
}

/* As the run's clock does, it leaves the slack after a whole second alone. */
static uint64_t at_boundary(uint64_t time_ns)
{
	return time_ns % SECOND < STEP_SLACK_NS ? time_ns - time_ns % SECOND : time_ns;
}

static void step_by(struct random_past *truth, uint64_t most_ns)
{
	uint64_t end_ns = truth->now_ns + SECOND + random_time(most_ns);

	random_past_step(truth, (random_below(8) ? end_ns - end_ns % SECOND : at_boundary(end_ns)) -
					truth->now_ns);
}

/* Long steps let the days pass, and short ones give the tiers something to add up. */
static void record_burst(struct random_past *truth, bool leap)
{
	static const uint64_t scales[] = { MILLISECOND, MILLISECOND, 8 * SECOND, MINUTE,
					   10 * MINUTE };
	uint64_t scale_ns = scales[random_below(LENGTH(scales))];

	if (leap)
		step_by(truth, 16 * HOUR);
	for (uint64_t n = scale_ns < SECOND ? 25 : 6; n; n--)
		step_by(truth, scale_ns);
}

/* Mostly near a step, as the bursts are a small part of the time. */
static uint64_t time_within(const struct random_past *truth, struct span range)
{
	for (int tries = 0; tries < 100; tries++) {
		uint64_t time_ns =
			truth->steps.items[random_below(truth->steps.count)].span.from_ns;

		if (random_below(2))
			time_ns += random_time(random_below(4) ? 3 * SECOND : HOUR);
		if (time_ns >= range.from_ns && time_ns < range.to_ns)
			return time_ns;
	}
	return range.from_ns;
}

static struct span window_within(const struct random_past *truth, struct span range)
{
	static const uint64_t lengths[] = { 3 * SECOND, MINUTE, HOUR, 4 * DAY };
	uint64_t from_ns = time_within(truth, range);
	uint64_t to_ns =
		from_ns + MILLISECOND + random_time(lengths[random_below(LENGTH(lengths))]);

	return (struct span){ from_ns, MIN(to_ns, range.to_ns) };
}

/* Each part agrees with the truth, so they add up if the second begins where the first ends. */
static void check_split(const struct random_past *truth, struct past *past, struct span asked,
			int path)
{
	unsigned paths = random_past_subtree(path);
	struct span first = { asked.from_ns, time_within(truth, asked) + MILLISECOND };
	struct span second = { check_snapshot(truth, past, first, paths).to_ns, asked.to_ns };

	if (second.from_ns < second.to_ns) {
		AUTO_SNAPSHOT *rest = snapshot_of(past, second);

		if (rest->header.elapsed_ns)
			assert_int_equal(check_snapshot(truth, past, second, paths).from_ns,
					 second.from_ns);
	}
	second.from_ns = check_profile(truth, past, first, path).to_ns;
	if (second.from_ns < second.to_ns) {
		AUTO(profile_free) struct profile *rest = profile_of(past, second, NULL);

		if (rest->duration_ns)
			assert_int_equal(check_profile(truth, past, second, path).from_ns,
					 second.from_ns);
	}
}

/* `past` has the subtree of `path`. */
static void check_window(const struct random_past *truth, struct past *past, struct span asked,
			 int path)
{
	static const uint64_t steps[] = { 0, SECOND, 7 * SECOND, MINUTE, 10 * MINUTE, DAY };
	int below = (int)random_below(N_PATHS);

	if (!(random_past_subtree(path) >> below & 1) || random_below(2))
		below = path;
	check_snapshot(truth, past, asked, random_past_subtree(path));
	check_names(truth, past, asked, random_past_subtree(path));
	check_profile(truth, past, asked, below);
	check_timeline(truth, past, asked, below, random_past_subtree(path),
		       steps[random_below(LENGTH(steps))]);
	check_split(truth, past, asked, path);
	assert_lacks(buffer_text(&past->notes), "cannot read");
}

static void assert_is_own(const char *text, int path)
{
	text = after_prefix(text, LATE_PREFIX) ?: text;
	assert_true(*text != '/' || path_is_within(text, random_past_paths[path]));
}

/* A dictionary could also have entries that no sample refers to. */
static void assert_no_other_entries(struct past *past, struct block *last, int path)
{
	AUTO(dictionary_reader_release) struct dictionary_reader reader = { &past->reader };
	struct error error;

	assert_int_equal(dictionary_reader_open(&reader, last, &error), 0);
	for (uint64_t id = 0; id < last->info.span.to_ns; id++) {
		AUTO_FREE char *text = NULL;
		struct entry entry;

		assert_int_equal(dictionary_reader_get(&reader, id, &entry, &error), 0);
		text = xstrndup(entry.key, entry.type == ENTRY_TEXT ? entry.size : 0);
		assert_is_own(text, path);
	}
}

static void assert_no_other_stacks(struct past *past, int path)
{
	for (enum block_kind kind = BLOCK_STACKS; kind <= BLOCK_NAMES; kind++) {
		AUTO(walked_samples_release) struct walked_samples walked = {};
		struct walk walk = { past, kind, { 0, UINT64_MAX } };

		while (walk_next_samples(&walk, &walked)) {
			const struct stacks *stacks = &walked.samples->stacks;

			for (uint32_t id = 0; id < interner_count(&stacks->texts); id++)
				assert_is_own(stacks_text(stacks, id), path);
		}
	}
	FOR_EACH(each, past->blocks)
		if (each->block->dictionary)
			assert_no_other_entries(past, each->block->dictionary, path);
}

static void check_export(const struct random_past *truth, struct past *past, struct span asked,
			 bool whole, int path)
{
	AUTO(selector_free) struct selector *selector = path ? random_past_selector(path) : NULL;
	AUTO_BUFFER struct buffer bytes =
		export_of(past, whole ? (struct span){} : asked, selector);
	AUTO_SNAPSHOT *source = snapshot_of(past, asked);
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_FREE char *file = xprintf("%s/export", scratch.path);
	AUTO_PAST *copy = NULL;

	if (!source->header.elapsed_ns)
		return;
	file_save(file, bytes.data, bytes.size);
	copy = past_at(file);
	if (!whole) {
		struct span ends = check_snapshot(truth, copy, asked, random_past_subtree(path));

		assert_span_equal(ends, ends_of(&source->header));
	}
	check_window(truth, copy, asked, path);
	check_window(truth, copy, window_within(truth, asked), path);
	assert_no_other_stacks(copy, path);
}

static void check_all(const struct random_past *truth, struct past *past, uint64_t kept_ns,
		      int windows)
{
	struct span range = { MAX(truth->steps.items[0].span.from_ns, truth->now_ns - kept_ns),
			      truth->now_ns };

	check_window(truth, past, range, 0);
	check_export(truth, past, range, true, 0);
	for (int i = 0; i < windows; i++) {
		check_window(truth, past, window_within(truth, range), 0);
		check_export(truth, past, window_within(truth, range), false,
			     i % 2 ? (int)random_below(N_PATHS) : 0);
	}
}

static void check_live(struct random_past *truth, uint64_t kept_ns, int windows)
{
	AUTO_PAST *past = history_past(truth->history, &(struct present){ truth->now_ns });

	check_all(truth, past, kept_ns, windows);
}

static void assert_all_tiers_expired(const struct random_past *truth, const struct past *past)
{
	uint64_t oldest_ns[N_TIERS] = {};

	FOR_EACH(each, past->blocks) {
		uint64_t *oldest = &oldest_ns[each->block->info.tier];

		*oldest = MIN(*oldest ?: UINT64_MAX, each->span.from_ns);
	}
	assert_true(oldest_ns[LAST_TIER] > truth->steps.items[0].span.from_ns);
	for (int tier = 0; tier < LAST_TIER; tier++)
		assert_true(oldest_ns[tier] > oldest_ns[tier + 1]);
}

/* The oldest day that is kept may have lost its census, so no window begins in it. */
TEST(a_directory_agrees_with_the_truth_at_every_age)
{
	AUTO(random_past_release) struct random_past truth = { .now_ns = DAWN };
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_PAST *reopened = NULL;

	fuzz_seed();
	for (int run = 0; truth.now_ns < DAWN + KEEP_NS + 3 * DAY; run++) {
		AUTO_HISTORY *history = truth.history = history_in(&scratch, KEEP_NS);

		truth.now_ns = at_boundary(truth.now_ns + SECOND +
					   random_time(run % 2 ? 20 * SECOND : 5 * HOUR));
		random_past_begin_run(&truth);
		for (int burst = 0; burst < BURSTS; burst++)
			record_burst(&truth, burst < BURSTS - 2);
		random_past_settle(&truth);
		if (run % 4 == 0)
			check_live(&truth, KEEP_NS - DAY, 3);
	}
	reopened = past_at(scratch.path);
	check_all(&truth, reopened, KEEP_NS - DAY, 10);
	assert_all_tiers_expired(&truth, reopened);
}

TEST(the_memory_agrees_with_the_truth)
{
	AUTO(random_past_release) struct random_past truth = { .now_ns = DAWN - 20 * MINUTE };
	AUTO_HISTORY *history = truth.history = history_in(NULL, 0);

	fuzz_seed();
	for (int run = 0; run < 2; run++) {
		truth.now_ns += 3 * SECOND;
		random_past_begin_run(&truth);
		for (int i = 0; i < 200; i++)
			step_by(&truth, i / 50 % 2 ? MILLISECOND : 30 * SECOND);
		random_past_settle(&truth);
		check_live(&truth, 15 * MINUTE - 30 * SECOND, 4);
	}
}
