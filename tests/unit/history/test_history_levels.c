/* Random memory figures go through a tree into a history. Every window, timeline and export must
 * agree with a plain list of what held in each step. */
#include "analysis/timeline.h"
#include "history/past_counts.h"
#include "plain_past.h"

#define SEEDS 2
#define STEPS 400
#define QUESTIONS 25

/* Only leaves come and go. The last is read only when a run begins. */
static const char *const paths[] = { "/", "/a", "/a/x", "/b1", "/b2", "/b3", "/idle" };
enum {
	A = 1,
	A_X,
	B1,
	B3 = B1 + 2,
	IDLE,
	N_PATHS
};

/* What is true of a path over some time. A figure of 0 was not measured, but for `refaults`. */
struct truth {
	bool existed, alive;
	uint64_t bytes, limit, peak, refaults;
};

struct entry {
	struct span span;
	struct truth of[N_PATHS];
};

struct world {
	struct history *history;
	struct host *host;
	uint64_t now_ns, last_id;
	uint64_t ids[N_PATHS], kernel_refaults[N_PATHS];
	bool counts_refaults[N_PATHS]; /* of a cgroup that is older than the run, not the first */
	struct truth open[N_PATHS];
	ARRAY(struct entry) entries;
};

static void world_release(struct world *world)
{
	host_free(world->host);
	history_free(world->history);
	free(world->entries.items);
}
DEFINE_CLEANUP_IN_PLACE(struct world, world_release)

static void make(struct world *world, int path)
{
	world->ids[path] = ++world->last_id;
	world->kernel_refaults[path] = 0;
	world->counts_refaults[path] = true;
	world->open[path].existed = world->open[path].alive = true;
	host_add(world->host, world->ids[path], path == A_X ? world->ids[A] : ROOT,
		 path_last_component(paths[path]));
}

/* Small numbers, so that a level often comes back. */
static void read_memory(struct world *world, int path)
{
	struct truth *truth = &world->open[path];
	uint64_t growth = random_below(3), bytes = 1 + random_below(5);
	uint64_t peak = bytes + (random_below(4) ? 0 : random_below(5));
	struct readings now = {};

	if (world->counts_refaults[path])
		truth->refaults += growth;
	world->counts_refaults[path] = true;
	truth->bytes = bytes;
	truth->limit = random_below(3);
	truth->peak = MAX(truth->peak, peak);
	readings_set(&now, COLUMN_REFAULTS, world->kernel_refaults[path] += growth);
	readings_set(&now, COLUMN_MEMORY_BYTES, bytes);
	if (peak > bytes)
		readings_set(&now, COLUMN_PEAK_BYTES, peak);
	if (truth->limit)
		readings_set(&now, COLUMN_LIMIT_BYTES, truth->limit);
	tree_set_readings(world->host->tree, world->ids[path], MEMORY_COLUMNS, &now);
}

static void end_memory(struct world *world, int path)
{
	world->open[path].bytes = world->open[path].limit = world->kernel_refaults[path] = 0;
}

/* The old cgroup's removal may be noticed after the new one has been read. */
static void remove_or_replace(struct world *world, int path)
{
	uint64_t old = world->ids[path];

	end_memory(world, path);
	world->open[path].alive = false;
	if (!random_below(3)) {
		make(world, path);
		read_memory(world, path);
	}
	tree_remove(world->host->tree, old, world->host->now);
}

static void act(struct world *world)
{
	int path = (int)random_below(IDLE);
	uint64_t choice = random_below(12);

	if (!world->open[path].alive) {
		make(world, path);
	} else if (choice < 2 && path >= A_X) {
		remove_or_replace(world, path);
	} else if (choice == 2) {
		end_memory(world, path);
		tree_set_readings(world->host->tree, world->ids[path], MEMORY_COLUMNS, NULL);
	} else if (choice == 3) {
		tree_set_readings(world->host->tree, world->ids[path], QUOTA_COLUMNS,
				  MADE_QUOTA(1 + random_below(9), 100, 0, 0, 0));
	} else {
		read_memory(world, path);
	}
}

static void begin_run(struct world *world)
{
	if (world->host)
		host_free(world->host);
	world->host = host_new(SOFTWARE, &(struct host_options){ RETAIN, .names = true });
	memset(world->open, 0, sizeof(world->open));
	world->open[0] = (struct truth){ true, true };
	world->ids[0] = world->last_id = ROOT;
	tree_begin_walk(world->host->tree);
	for (int path = A; path < N_PATHS; path++)
		if (path == A || path == IDLE || random_below(3))
			make(world, path);
	tree_end_walk(world->host->tree, 0);
	for (int path = 0; path < N_PATHS; path++) {
		world->kernel_refaults[path] = 1000;
		world->counts_refaults[path] = false;
		if (world->open[path].alive && random_below(5))
			read_memory(world, path);
	}
	history_begin_run(world->history,
			  &(struct run){ .id = world->now_ns, .started_ns = world->now_ns });
}

/* As the daemon does it. The step ends at a multiple of `length_ns`. */
static void record(struct world *world, uint64_t length_ns)
{
	struct span span = { world->now_ns, (world->now_ns / length_ns + 1) * length_ns };
	struct entry *entry = PUSH(world->entries, (struct entry){ span });
	uint64_t census_ns = history_census_ns(world->history);
	struct step *step;

	for (uint64_t n = random_below(3); n; n--)
		act(world);
	snapshot_unref(host_snapshot(world->host, span.to_ns - span.from_ns));
	step = tree_take_step(world->host->tree, &world->host->header);
	step->header.started_ns = span.from_ns;
	step->header.time_ns = world->now_ns = span.to_ns;
	history_add_step(world->history, step);
	history_wait(world->history);
	if (span.to_ns / census_ns != span.from_ns / census_ns)
		tree_list_all(world->host->tree);
	memcpy(entry->of, world->open, sizeof(entry->of));
	for (struct truth *truth = world->open; truth < world->open + N_PATHS; truth++)
		*truth = (struct truth){ truth->alive, truth->alive, truth->bytes, truth->limit,
					 truth->bytes };
}

static struct truth truth_of(const struct world *world, struct span span, int path)
{
	struct truth sum = {};

	FOR_EACH(entry, world->entries) {
		const struct truth *part = &entry->of[path];

		if (spans_overlap(entry->span, span))
			sum = (struct truth){ sum.existed || part->existed,
					      part->alive,
					      part->bytes,
					      part->limit,
					      MAX(sum.peak, part->peak),
					      sum.refaults + part->refaults };
	}
	return sum;
}

static void assert_figure(const struct readings *readings, int column, uint64_t expected)
{
	assert_int_equal(readings_have(readings, column), expected != 0);
	assert_int_equal(readings_get(readings, column), expected);
}

static void assert_readings(const struct readings *readings, struct truth truth)
{
	assert_figure(readings, COLUMN_MEMORY_BYTES, truth.bytes);
	assert_figure(readings, COLUMN_LIMIT_BYTES, truth.limit);
	assert_figure(readings, COLUMN_PEAK_BYTES, truth.peak);
	assert_int_equal(readings_get(readings, COLUMN_REFAULTS), truth.refaults);
	if (truth.bytes)
		assert_true(readings_have(readings, COLUMN_REFAULTS));
}

/* `held` has a bit for each path. */
static void check_rows(const struct world *world, const struct snapshot *snapshot, struct span span,
		       unsigned held)
{
	for (int path = 0; path < N_PATHS; path++) {
		const struct snapshot_row *row = row_find(snapshot, paths[path]);

		assert_readings(row ? row->readings : NULL,
				held >> path & 1 ? truth_of(world, span, path) : (struct truth){});
	}
}

static void check_several(const struct world *world, const struct timeline_step *step)
{
	struct truth sum = {}, only = {};
	int n_existed = 0;
	bool all_measured = true;

	for (int path = B1; path <= B3; path++) {
		struct truth truth = truth_of(world, step->span, path);

		if (truth.existed && !n_existed++)
			only = truth;
		all_measured &= !truth.alive || truth.bytes;
		sum.bytes += truth.bytes;
		sum.refaults += truth.refaults;
	}
	assert_readings(step->readings, n_existed < 2  ? only
					: all_measured ? sum
						       : (struct truth){});
}

/* B1 stands for the glob of all three. */
static void check_timeline(const struct world *world, struct past *past, struct span span, int path)
{
	static const uint64_t lengths[] = { 0, SECOND, 7 * SECOND, MINUTE, HOUR };
	AUTO(selector_free)
	struct selector *selector = selector_in(past, span, path == B1 ? "/b*" : paths[path]);
	AUTO(timeline_free) struct timeline *timeline = NULL;
	struct error error;

	if (!selector)
		return;
	assert_int_equal(timeline_make(past, &(struct window){ span.from_ns, span.to_ns },
				       path ? selector : NULL,
				       lengths[random_below(LENGTH(lengths))], &timeline, &error),
			 0);
	FOR_EACH(step, timeline->steps)
		if (path == B1)
			check_several(world, step);
		else
			assert_readings(step->readings, truth_of(world, step->span, path));
}

static struct span random_part(const struct world *world, struct span whole)
{
	const struct entry *entries = world->entries.items;
	size_t first, last;

	do
		first = random_below(world->entries.count);
	while (!spans_overlap(entries[first].span, whole));
	last = first + random_below(random_below(2) ? 4 : STEPS);
	last = MIN(last, world->entries.count - 1);
	return (struct span){ entries[first].span.from_ns,
			      MIN(entries[last].span.to_ns, whole.to_ns) };
}

static void check_past(const struct world *world, struct past *past, struct span span,
		       unsigned held)
{
	static const int selected[] = { 0, A, A_X, B1, B3, IDLE };
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, span);
	int path = selected[random_below(LENGTH(selected))];

	check_rows(world, snapshot, ends_of(&snapshot->header), held);
	check_timeline(world, past, span, held >> path & 1 ? path : A);
}

static void check_export(const struct world *world, struct past *past, struct span span, bool whole)
{
	AUTO_SCRATCH scratch = scratch_make();
	AUTO_FREE char *path = xprintf("%s/export", scratch.path);
	AUTO(selector_free) struct selector *selector = selector_in(past, span, whole ? "/" : "/a");
	AUTO_BUFFER struct buffer bytes = export_of(past, span, selector);
	AUTO_PAST *exported = NULL;

	file_save(path, bytes.data, bytes.size);
	exported = past_at(path);
	check_past(world, exported, random_part(world, span), whole ? ~0U : 1 << A | 1 << A_X);
}

/* The steps get shorter, so that the history ends with steps of every tier. */
static void live(struct world *world, const uint64_t *lengths, size_t n_lengths)
{
	begin_run(world);
	for (size_t i = 0; i < STEPS; i++) {
		record(world, lengths[i * n_lengths / STEPS]);
		if (random_below(80))
			continue;
		world->now_ns += random_below(2) * random_below(100) * SECOND;
		begin_run(world);
	}
}

static void ask(const struct world *world)
{
	AUTO_PAST *past = history_past(world->history, &(struct present){});
	struct span all = past_extent(past, BLOCK_COUNTS);

	assert_int_equal(all.from_ns, world->entries.items[0].span.from_ns);
	for (int i = 0; i < QUESTIONS; i++) {
		check_past(world, past, random_part(world, all), ~0U);
		if (i % 4 == 0)
			check_export(world, past, random_part(world, all), i % 8);
	}
}

TEST(levels_are_right_in_every_window_of_a_directory)
{
	static const uint64_t lengths[] = { 4 * HOUR, 10 * MINUTE, MINUTE, 5 * SECOND, SECOND };

	for (int seed = 0; seed < SEEDS; seed++) {
		AUTO_SCRATCH scratch = scratch_make();
		AUTO(world_release)
		struct world world = { history_in(&scratch, 30 * DAY), .now_ns = DAWN + HOUR };

		random_seed(seed);
		live(&world, lengths, LENGTH(lengths));
		ask(&world);
	}
}

TEST(levels_are_right_in_every_window_of_the_memory)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		AUTO(world_release)
		struct world world = { history_in(NULL, 0), .now_ns = DAWN - 2 * MINUTE };

		random_seed(seed);
		live(&world, (const uint64_t[]){ SECOND }, 1);
		ask(&world);
	}
}

TEST(a_window_between_two_snapshots_has_the_peaks_that_came_and_went)
{
	AUTO(world_release) struct world world = { history_in(NULL, 0), .now_ns = DAWN };

	random_seed(1);
	begin_run(&world);
	record(&world, SECOND);
	for (int i = 0; i < STEPS; i++) {
		AUTO_SNAPSHOT *before = host_snapshot(world.host, 0), *after = NULL, *window = NULL,
			      *merged = NULL;
		AUTO(peaks_unref) struct peaks *peaks = tree_watch_peaks(world.host->tree);
		uint64_t from_ns = world.now_ns;

		for (uint64_t n = 1 + random_below(6); n; n--)
			record(&world, SECOND);
		after = host_snapshot(world.host, 0);
		window = view_window(before, after, HOUR);
		peaks_apply(peaks, window);
		merged = view_by_path(window);
		check_rows(&world, merged, (struct span){ from_ns, world.now_ns }, ~0U);
	}
}

/* One step in which /a has this much memory, or no row if that is 0. */
static struct step *step_with(struct span span, uint64_t bytes)
{
	struct step *step = plain_step(span, 0);
	struct readings readings = {};

	readings_set(&readings, COLUMN_MEMORY_BYTES, bytes);
	readings_set(&readings, COLUMN_PEAK_BYTES, bytes);
	if (bytes)
		step_add_readings(step, cgroup_table_child(&step->cgroups, ROOT_CGROUP, "a", 1),
				  &readings);
	return step;
}

static struct span seconds(int from, int to)
{
	return (struct span){ DAWN + from * SECOND, DAWN + to * SECOND };
}

/* Takes over the step. */
static void add_block(block_list *blocks, int tier, struct step *step)
{
	AUTO(counts_encoder_release) struct counts_encoder encoder;

	counts_encoder_init(&encoder);
	counts_encoder_add(&encoder, step);
	PUSH(*blocks, counts_encoder_pack(&encoder, 1, tier));
	step_unref(step);
}

/* By a snapshot and by the last step of a timeline, which must agree. 0 if it is not measured. */
static uint64_t bytes_at_the_end(struct past *past, struct span span)
{
	AUTO_SNAPSHOT *snapshot = snapshot_of(past, span);
	AUTO(selector_free) struct selector *selector = selector_in(past, span, "/a");
	AUTO(timeline_free) struct timeline *timeline = NULL;
	uint64_t bytes = readings_get(row_at(snapshot, "/a")->readings, COLUMN_MEMORY_BYTES);
	struct error error;

	assert_int_equal(timeline_make(past, &(struct window){ span.from_ns, span.to_ns }, selector,
				       SECOND, &timeline, &error),
			 0);
	assert_figure(timeline->steps.items[timeline->steps.count - 1].readings,
		      COLUMN_MEMORY_BYTES, bytes);
	return bytes;
}

TEST(no_level_is_carried_over_a_lost_block)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO_PAST *past = NULL;

	add_block(&blocks, 0, step_with(seconds(0, 1), 7));
	add_block(&blocks, 0, step_with(seconds(1, 2), 0));
	add_block(&blocks, 0, step_with(seconds(3, 4), 0));
	add_block(&blocks, 0, step_with(seconds(4, 5), 0));
	past = past_new(&blocks, NULL, NULL);
	assert_int_equal(bytes_at_the_end(past, seconds(1, 2)), 7);
	for (int from = 0; from < 5; from++)
		if (from != 2)
			assert_int_equal(bytes_at_the_end(past, seconds(from, 5)), 0);
}

TEST(no_level_is_carried_over_a_step_that_lost_its_row)
{
	AUTO(block_list_release) block_list blocks = {};
	struct step *shrunk = step_with(seconds(1, 2), 9);
	AUTO_PAST *past = NULL;

	step_shrink(shrunk, 0);
	add_block(&blocks, 0, step_with(seconds(0, 1), 7));
	add_block(&blocks, 0, shrunk);
	add_block(&blocks, 0, step_with(seconds(2, 3), 0));
	past = past_new(&blocks, NULL, NULL);
	for (int from = 0; from < 3; from++)
		assert_int_equal(bytes_at_the_end(past, seconds(from, 3)), 0);
}

TEST(a_level_is_not_taken_from_a_long_step_that_ends_after_the_window)
{
	AUTO(block_list_release) block_list blocks = {};
	AUTO_PAST *past = NULL;

	add_block(&blocks, 1, step_with(seconds(0, 10), 7));
	add_block(&blocks, 1, step_with(seconds(10, 20), 9));
	add_block(&blocks, 0, step_with(seconds(15, 16), 0));
	add_block(&blocks, 0, step_with(seconds(16, 20), 9));
	past = past_new(&blocks, NULL, NULL);
	assert_int_equal(bytes_at_the_end(past, seconds(15, 16)), 0);
	assert_int_equal(bytes_at_the_end(past, seconds(15, 20)), 9);
}

TEST(an_idle_cgroup_with_much_memory_outranks_small_ones_in_a_shrunk_step)
{
	AUTO(step_unref) struct step *step = plain_step(seconds(0, 1), 1000);
	AUTO(step_unref) struct step *large = step_with(seconds(1, 2), 2ULL << 30);
	AUTO_SNAPSHOT *snapshot = NULL;

	step_add(step, large);
	step_shrink(step, step_memory(step) / 2);
	snapshot = step_snapshot(step);
	assert_true(step_was_shrunk(step));
	assert_figure(row_at(snapshot, "/a")->readings, COLUMN_MEMORY_BYTES, 2ULL << 30);
}

TEST(a_file_has_only_the_quota_of_an_ancestor_that_it_holds_in_part)
{
	AUTO(world_release) struct world world = { history_in(NULL, 0), .now_ns = DAWN };
	AUTO(selector_free) struct selector *subject = NULL;
	AUTO_SNAPSHOT *snapshot = NULL;
	AUTO_PAST *past = NULL;

	random_seed(1);
	begin_run(&world);
	if (!world.open[A_X].alive)
		make(&world, A_X);
	read_memory(&world, A);
	read_memory(&world, A_X);
	tree_set_readings(world.host->tree, world.ids[A], QUOTA_COLUMNS, MADE_QUOTA(1, 2, 0, 0, 0));
	record(&world, SECOND);
	past = history_past(world.history, &(struct present){});
	subject = selector_in(past, seconds(0, 1), "/a/x");
	past->scope = scope_new(subject);
	scope_add(past->scope, "/a", HOLD_TASKS);
	snapshot = snapshot_of(past, seconds(0, 1));
	assert_int_equal(row_at(snapshot, "/a")->readings->present, QUOTA_COLUMNS);
	assert_true(readings_have(row_at(snapshot, "/a/x")->readings, COLUMN_PEAK_BYTES));
}
