#include "counts/tree_memory.h"

#include "host.h"

#define MIB (1 << 20)
#define POD 2
#define FIRST_LEAF 3
#define MANY 10000
#define LAST_LEAF (FIRST_LEAF + MANY - 1)

/* A made-up kernel, whose root has one pod with all the leaves. */
static struct {
	struct {
		uint64_t bytes, watermark, reads;
	} of[LAST_LEAF + 2];
	uint64_t pods_limit, reads, vanished;
} kernel;

static void read_kernel(void *context, const uint64_t *ids, size_t count,
			struct memory_reading *readings)
{
	assert_in_range(count, 1, MEMORY_BATCH);
	kernel.reads += count;
	for (size_t i = 0; i < count; i++) {
		uint64_t id = ids[i];

		kernel.of[id].reads++;
		if (id == kernel.vanished) {
			readings[i] = (struct memory_reading){};
			continue;
		}
		readings[i] = (struct memory_reading){ .charged = kernel.of[id].bytes,
						       .watermark = kernel.of[id].watermark,
						       .hands_down = id < FIRST_LEAF };
		readings_set(&readings[i].figures, COLUMN_MEMORY_BYTES, kernel.of[id].bytes);
		if (id != ROOT && kernel.pods_limit)
			readings_set(&readings[i].figures, COLUMN_LIMIT_BYTES, kernel.pods_limit);
	}
}

static void charge(uint64_t leaf, int64_t bytes)
{
	for (uint64_t id = leaf; id; id = MIN(id - 1, POD)) {
		kernel.of[id].bytes += bytes;
		kernel.of[id].watermark = MAX(kernel.of[id].watermark, kernel.of[id].bytes);
	}
}

static void add_leaf(struct host *host, uint64_t id)
{
	AUTO_FREE char *name = xprintf("%d", (int)id);

	host_add(host, id, POD, name);
}

/* Each leaf has 8 MiB, and has had 16. */
static struct host *start(int n_leaves)
{
	struct host *host = host_new(SOFTWARE, NULL);

	memset(&kernel, 0, sizeof(kernel));
	host_add(host, POD, ROOT, "pod");
	for (int id = FIRST_LEAF; id < FIRST_LEAF + n_leaves; id++) {
		add_leaf(host, id);
		charge(id, 16 * MIB);
		charge(id, -8 * MIB);
	}
	tree_follow_memory(host->tree, (struct memory_source){ read_kernel });
	return host;
}

/* Returns the number of reads. The root is busy, as the daemon itself makes it. */
static uint64_t pass(struct host *host, int rounds)
{
	kernel.reads = 0;
	while (rounds--) {
		host_run(host, ROOT, 1);
		tree_memory_round(host->tree);
	}
	return kernel.reads;
}

static uint64_t shown(struct host *host, uint64_t id, int column)
{
	AUTO_SNAPSHOT *snapshot = host_snapshot(host, 1);

	return readings_get(row_at(snapshot, tree_path(host->tree, id))->readings, column);
}

TEST(every_cgroup_is_read_at_the_start_and_an_old_watermark_is_no_peak)
{
	AUTO_HOST *host = start(100);

	assert_int_equal(kernel.reads, 102);
	pass(host, 3);
	assert_int_equal(shown(host, POD, COLUMN_MEMORY_BYTES), 800 * MIB);
	assert_int_equal(shown(host, FIRST_LEAF + 99, COLUMN_MEMORY_BYTES), 8 * MIB);
	assert_int_equal(shown(host, FIRST_LEAF + 99, COLUMN_PEAK_BYTES), 8 * MIB);
}

TEST(a_cgroup_that_ran_is_read_with_its_ancestors_for_a_few_rounds)
{
	AUTO_HOST *host = start(MANY);

	host_run(host, LAST_LEAF, 1);
	tree_read_active(host->tree);
	assert_int_equal(pass(host, 10), 10 * (1 + SWEEP_READS) + 2 * ACTIVE_ROUNDS);
	assert_int_equal(kernel.of[LAST_LEAF].reads, 2 + ACTIVE_ROUNDS);
	assert_int_equal(kernel.of[POD].reads, 2 + ACTIVE_ROUNDS);
}

TEST(a_risen_watermark_is_the_peak_also_of_a_new_or_removed_cgroup)
{
	AUTO_HOST *host = start(MANY);

	add_leaf(host, LAST_LEAF + 1);
	for (int id = LAST_LEAF; id <= LAST_LEAF + 1; id++) {
		charge(id, 30 * MIB);
		charge(id, -30 * MIB);
	}
	host_run(host, LAST_LEAF, 1);
	for (int id = FIRST_LEAF; id <= FIRST_LEAF + 1; id++)
		tree_remove(host->tree, id, 0);
	tree_set_last_watermark(host->tree, FIRST_LEAF, 50 * MIB);
	tree_set_last_watermark(host->tree, FIRST_LEAF + 1, 16 * MIB);
	pass(host, 2);
	assert_int_equal(shown(host, LAST_LEAF, COLUMN_PEAK_BYTES), 38 * MIB);
	assert_int_equal(shown(host, LAST_LEAF + 1, COLUMN_PEAK_BYTES), 30 * MIB);
	assert_int_equal(shown(host, FIRST_LEAF, COLUMN_PEAK_BYTES), 50 * MIB);
	assert_int_equal(shown(host, FIRST_LEAF, COLUMN_MEMORY_BYTES), 0);
	assert_int_equal(shown(host, FIRST_LEAF + 1, COLUMN_PEAK_BYTES), 8 * MIB);
}

TEST(an_old_watermark_is_no_peak_of_a_cgroup_that_is_read_amid_its_removal)
{
	AUTO_HOST *host = start(1);

	kernel.vanished = FIRST_LEAF;
	pass(host, 1);
	tree_remove(host->tree, FIRST_LEAF, 0);
	tree_set_last_watermark(host->tree, FIRST_LEAF, 16 * MIB);
	assert_int_equal(shown(host, FIRST_LEAF, COLUMN_PEAK_BYTES), 8 * MIB);
}

TEST(a_small_change_of_an_idle_cgroup_is_found_by_the_sweep)
{
	AUTO_HOST *host = start(MANY);

	charge(LAST_LEAF, -4096);
	pass(host, MANY / SWEEP_READS + 1);
	assert_int_equal(shown(host, LAST_LEAF, COLUMN_MEMORY_BYTES), 8 * MIB - 4096);
}

TEST(a_large_change_or_an_ancestors_limit_starts_one_search)
{
	AUTO_HOST *host = start(MANY / 2);
	const int lap = MANY / 2 / SEARCH_READS + 1, last = FIRST_LEAF + MANY / 2 - 1;

	charge(last, -4 * MIB);
	pass(host, lap);
	assert_int_equal(shown(host, last, COLUMN_MEMORY_BYTES), 4 * MIB);
	pass(host, ACTIVE_ROUNDS + 1);
	assert_int_equal(pass(host, 1), 1 + SWEEP_READS);

	/* No leaf explains this one. */
	charge(POD, 4 * MIB);
	pass(host, lap + ACTIVE_ROUNDS);
	assert_int_equal(pass(host, 1), 1 + SWEEP_READS);

	kernel.pods_limit = 100 * MIB;
	tree_refresh_memory(host->tree, POD);
	pass(host, lap);
	for (int id = FIRST_LEAF; id <= last; id += 999)
		assert_int_equal(shown(host, id, COLUMN_LIMIT_BYTES), 100 * MIB);
}

TEST(the_growth_of_a_running_cgroup_starts_no_search)
{
	AUTO_HOST *host = start(MANY);

	for (int round = 0; round < 5; round++) {
		charge(LAST_LEAF, 100 * MIB);
		host_run(host, LAST_LEAF, 1);
		assert_int_equal(pass(host, 1), 3 + SWEEP_READS);
	}
}

TEST(endless_searches_and_a_crowd_stay_within_the_budget)
{
	AUTO_HOST *host = start(MANY);
	uint64_t reads = 0;

	for (int round = 0; round < 100; round++) {
		charge(POD, 4 * MIB);
		reads += pass(host, 1);
	}
	assert_in_range(reads, MOST_SAVED_READS, MOST_SAVED_READS + 100 * (2 + 2 * SWEEP_READS));
	for (int round = 0; round <= MANY / ACTIVE_READS + 1; round++) {
		for (int id = FIRST_LEAF; id <= LAST_LEAF; id++) {
			charge(id, round ? 0 : 4096);
			host_run(host, id, 1);
		}
		assert_int_equal(pass(host, 1), ACTIVE_READS);
	}
	assert_int_equal(shown(host, LAST_LEAF, COLUMN_MEMORY_BYTES), 8 * MIB + 4096);
}

TEST(the_sweep_goes_on_when_its_next_cgroup_departs)
{
	AUTO_HOST *host = start(200);

	pass(host, 1);
	for (int id = FIRST_LEAF; id < FIRST_LEAF + 199; id++) {
		host_run(host, id, 1);
		tree_remove(host->tree, id, 0);
	}
	snapshot_unref(host_snapshot(host, RETAIN));
	charge(FIRST_LEAF + 199, -4096);
	pass(host, 1);
	assert_int_equal(shown(host, FIRST_LEAF + 199, COLUMN_MEMORY_BYTES), 8 * MIB - 4096);
}
