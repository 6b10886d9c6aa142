/* Random histories of a cgroup hierarchy, with the invariants checked at every snapshot. */
#include "host.h"

#define SEEDS 24
#define STEPS 1500

/* What the kernel knows. A cgroup's id is its index. */
struct world {
	struct host *host;
	struct node {
		uint64_t parent;
		char name[2];
		bool alive;
	} nodes[ROOT + 1 + STEPS];
	uint64_t count;
	bool lossy;
	struct snapshot *last;
	ARRAY(struct snapshot *) series;
};

typedef void checker(struct world *world, struct snapshot *snapshot);

static const char *const excluded[] = { "c" };
static const struct series_policy hiding = { 2, excluded, LENGTH(excluded) };

static uint64_t any_id(const struct world *world)
{
	return ROOT + random_below(world->count - ROOT);
}

static uint64_t live_id(const struct world *world)
{
	for (;;) {
		uint64_t id = any_id(world);

		if (world->nodes[id].alive)
			return id;
	}
}

static bool delivered(const struct world *world)
{
	return !world->lossy || random_below(8);
}

/* There are only three names, so paths come back often. */
static void create(struct world *world)
{
	struct node node = { live_id(world), { "abc"[random_below(3)] }, true };

	for (const struct node *other = world->nodes; other < world->nodes + world->count; other++)
		if (other->alive && other->parent == node.parent && streq(other->name, node.name))
			return;
	if (delivered(world))
		tree_add(world->host->tree, world->count, node.parent, node.name);
	world->nodes[world->count++] = node;
}

static void remove_subtree(struct world *world, uint64_t id)
{
	for (uint64_t child = id + 1; child < world->count; child++)
		if (world->nodes[child].alive && world->nodes[child].parent == id)
			remove_subtree(world, child);
	world->nodes[id].alive = id == ROOT;
	if (delivered(world))
		tree_remove(world->host->tree, id, world->host->now);
}

static void walk(struct world *world)
{
	struct tree *tree = world->host->tree;

	tree_begin_walk(tree);
	for (uint64_t id = ROOT + 1; id < world->count; id++)
		if (world->nodes[id].alive)
			host_add(world->host, id, world->nodes[id].parent, world->nodes[id].name);
	tree_end_walk(tree, world->host->now);
	AUTO_SNAPSHOT *walked = tree_snapshot(
		tree, &(struct snapshot_header){ .schema = world->host->header.schema });
	AUTO(row_index_free) struct row_index *index = row_index_new(walked);

	for (uint64_t id = ROOT + 1; id < world->count; id++) {
		int row = row_index_find(index, id);

		assert_int_equal(row != NO_ROW && !walked->rows[row].removed
					 ? walked->rows[row].parent_id
					 : 0,
				 world->nodes[id].alive ? world->nodes[id].parent : 0);
	}
}

static void step(struct world *world, checker *check)
{
	const uint64_t owners[] = { live_id(world), live_id(world), any_id(world),
				    any_id(world),  OWNER_IDLE,	    OWNER_NONE };
	uint64_t dice = random_below(100), ns = random_below(MILLISECOND);
	uint64_t owner = owners[random_below(LENGTH(owners))];

	if (dice < 25) {
		create(world);
	} else if (dice < 32) {
		remove_subtree(world, live_id(world));
	} else if (dice < 34) {
		walk(world);
	} else if (dice < 70) {
		host_run(world->host, owner, ns);
	} else if (dice < 94) {
		host_lose_somehow(world->host, owner, any_id(world), ns);
	} else {
		struct snapshot *snapshot = host_snapshot(world->host, random_below(RETAIN / 2));

		check(world, snapshot);
		snapshot_unref(world->last);
		world->last = snapshot;
		world->host->mode = random_below(SCALING_STARVED + 1);
	}
}

static void run(checker *check, bool lossy)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct host_options options = { seed % 3 ? RETAIN : 0,
						.policy = seed & 2 ? &hiding : NULL };
		AUTO_HOST *host = host_new(seed & 1 ? HARDWARE : SOFTWARE, &options);
		struct world world = {
			host, { [ROOT].alive = true }, ROOT + 1, lossy, host_snapshot(host, 0)
		};

		random_seed(seed);
		for (int i = 0; i < STEPS; i++)
			step(&world, check);
		assert_true(world.last->rows[0].departed[COLUMN_CPU_NS] > 0);
		snapshot_unref(world.last);
		FOR_EACH(series, world.series)
			snapshot_unref(*series);
		free(world.series.items);
	}
}

static void assert_no_fall(const struct snapshot_row *before, const struct snapshot_row *after,
			   int width)
{
	for (int column = 0; column < width; column++) {
		assert_in_range(after->total[column], before->total[column], INT64_MAX);
		assert_in_range(after->self[column], before->self[column], INT64_MAX);
	}
	assert_true(waits_count(after->waits) >= waits_count(before->waits));
}

/* host_ask() gives each remote peer the time that it blames on addresses, so the two must agree. */
static void assert_peers_agree(const struct snapshot *snapshot)
{
	const uint32_t key = reason_key(REASON_PEER, CULPRIT_ADDRESS);

	for (const struct snapshot_row *row = snapshot->rows;
	     row < snapshot->rows + snapshot->n_rows; row++) {
		assert_int_equal(peers_total(row->waits).blocked_ns, waits_amount(row->waits, key));
		assert_int_equal(peers_total(row->departed_waits).blocked_ns,
				 waits_amount(row->departed_waits, key));
	}
}

static void check_sums(struct world *world, struct snapshot *snapshot)
{
	AUTO(row_index_free) struct row_index *index = row_index_new(world->last);
	AUTO_SNAPSHOT *window = view_window(world->last, snapshot, 0);
	AUTO_SNAPSHOT *paths = view_by_path(snapshot), *totals = view_total_waits(snapshot);

	assert_sums(window);
	assert_sums(paths);
	assert_peers_agree(window);
	assert_peers_agree(paths);
	assert_sums(world->last);
	if (!world->lossy)
		assert_int_equal(snapshot->header.losses[LOSS_UNNAMED_CGROUP], 0);
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct waits *waits = totals->rows[i].total_waits;
		const struct snapshot_row *row = &snapshot->rows[i];
		int old = row_index_find(index, row->id);

		assert_culprits_add_up(waits, row->total);
		if (old != NO_ROW)
			assert_no_fall(&world->last->rows[old], row, snapshot->header.schema.width);
	}
}

/* Each series is held against its last appearance, however long ago that was. */
static void check_series(struct world *world, struct snapshot *snapshot)
{
	struct snapshot *series = host_series(world->host, snapshot);

	for (int i = 0; i < series->n_rows; i++) {
		const struct snapshot_row *row = &series->rows[i], *old = NULL;

		assert_ptr_equal(row_at(series, row->path->text), row);
		for (size_t n = world->series.count; n-- && !old;)
			old = row_find(world->series.items[n], row->path->text);
		if (old)
			assert_no_fall(old, row, series->header.schema.width);
	}
	PUSH(world->series, series);
}

TEST(the_sums_hold_under_churn)
{
	run(check_sums, false);
}

TEST(the_sums_hold_when_records_are_lost)
{
	run(check_sums, true);
}

TEST(no_series_falls_under_churn)
{
	run(check_series, false);
}

TEST(no_series_falls_when_records_are_lost)
{
	run(check_series, true);
}
