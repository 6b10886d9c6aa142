/* Steps as the tree makes them, and as they are made smaller. */
#include "fuzz.h"
#include "host.h"

#define CGROUPS 300

static struct host *host_with_steps(enum host_kind kind, uint64_t retain_ns)
{
	struct host *host = host_new(kind, NULL);

	tree_free(host->tree);
	host->tree =
		tree_new(&host->header.schema, ROOT,
			 &(struct tree_options){ retain_ns, .steps = true }, host->header.losses);
	return host;
}

/* Only a cgroup's last child can go, so the living are one chain of ids. */
static void churn(struct host *host, uint64_t *chain, size_t *depth, uint64_t *next_id)
{
	uint64_t any = ROOT + random_below(*next_id - ROOT), live = chain[random_below(*depth)];
	const uint64_t owners[] = { live, live, any, OWNER_IDLE, OWNER_NONE };
	uint64_t dice = random_below(10), owner = PICK(owners);

	if (dice == 0 && *depth < 4) {
		host_add(host, *next_id, chain[*depth - 1], random_below(2) ? "a" : "b");
		chain[(*depth)++] = (*next_id)++;
	} else if (dice == 1 && *depth > 1) {
		tree_remove(host->tree, chain[--*depth], host->now);
	} else if (dice < 6) {
		host_run(host, owner, random_below(MILLISECOND));
	} else {
		host_lose_somehow(host, owner, any, random_below(MILLISECOND));
	}
}

static void assert_same_totals(struct snapshot *a, struct snapshot *b, bool with_losses)
{
	AUTO_SNAPSHOT *totals_a = view_total_waits(a), *totals_b = view_total_waits(b);
	const struct waits *waits_a = totals_a->rows[0].total_waits;
	const struct waits *waits_b = totals_b->rows[0].total_waits;
	const struct peer_figures peers_a = peers_total(waits_a), peers_b = peers_total(waits_b);
	size_t size = a->header.schema.width * sizeof(uint64_t);

	assert_sums(a);
	assert_sums(b);
	assert_int_equal(a->header.elapsed_ns, b->header.elapsed_ns);
	assert_memory_equal(a->header.system, b->header.system, size);
	assert_memory_equal(a->header.idle, b->header.idle, size);
	assert_memory_equal(a->rows[0].total, b->rows[0].total, size);
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		for (uint32_t key = reason_key(reason, 0); key_place(key) < FIRST_CGROUP_KEY; key++)
			assert_int_equal(waits_amount(waits_a, key), waits_amount(waits_b, key));
	assert_memory_equal(&peers_a, &peers_b, sizeof(peers_a));
	if (with_losses)
		assert_memory_equal(a->header.losses, b->header.losses, sizeof(a->header.losses));
}

static void assert_same_rows(struct snapshot *live, const struct snapshot *window)
{
	AUTO_SNAPSHOT *paths = view_by_path(live);

	assert_int_equal(window->n_rows, paths->n_rows);
	for (const struct snapshot_row *row = paths->rows; row < paths->rows + paths->n_rows;
	     row++) {
		const struct snapshot_row *same = row_at(window, row->path->text);

		assert_memory_equal(same->total, row->total,
				    live->header.schema.width * sizeof(uint64_t));
		assert_int_equal(same->removed, row->removed);
	}
}

TEST(the_trees_steps_add_up_to_its_snapshot)
{
	for (int seed = 0; seed < 8; seed++) {
		bool retains_all = seed & 2;
		AUTO_HOST *host = host_with_steps(seed & 1 ? HARDWARE : SOFTWARE,
						  retains_all ? DAY : seed / 4 * RETAIN);
		AUTO(step_unref) struct step *sum = step_new(NULL);
		uint64_t chain[4] = { ROOT }, next_id = ROOT + 1;
		size_t depth = 1;

		random_seed(seed);
		host_wait(host, ROOT, CULPRIT_OTHER, 0, 1);
		for (int step = 0; step < 40; step++) {
			AUTO(step_unref) struct step *part = NULL;
			AUTO_SNAPSHOT *live = NULL, *window = NULL;

			host->mode = random_below(SCALING_STARVED + 1);
			for (uint64_t n = random_below(40); n; n--)
				churn(host, chain, &depth, &next_id);
			live = host_snapshot(host, SECOND);
			step_unref(tree_peek_step(host->tree, &host->header));
			part = tree_take_step(host->tree, &host->header);
			step_add(sum, part);
			window = step_snapshot(sum);
			assert_same_totals(live, window, true);
			if (retains_all)
				assert_same_rows(live, window);
		}
	}
}

static void grow_random_tree(struct cgroup_table *cgroups)
{
	for (uint32_t id = 1; id < CGROUPS; id++) {
		char name[16];

		cgroup_table_child(cgroups, random_below(2) ? id - 1 : random_below(id), name,
				   snprintf(name, sizeof(name), "c%u", id));
	}
}

static struct step *crowded_step(void)
{
	struct step *step = step_new(NULL);

	grow_random_tree(&step->cgroups);
	for (int i = 0; i < 10 * CGROUPS; i++) {
		struct tally *tally = step_tally(step, random_below(CGROUPS), !random_below(8));
		uint64_t ns = 1 + random_below(SECOND);

		tally->usage[COLUMN_WAIT_NS] += ns;
		step->header.system[COLUMN_WAIT_NS] += ns;
		step_add_wait(step, tally, FIRST_BUCKET_KEY + random_below(WAIT_BUCKETS), 1);
		step_add_wait(step, tally,
			      i % 5 ? cgroup_key(REASON_CPU, random_below(CGROUPS), false)
				    : CULPRIT_IDLE,
			      ns);
		step_add_peer(
			step, tally,
			&(struct peer){ .cgroup = random_below(CGROUPS + 1), .figures = { 1, ns } },
			MAX_PEERS);
	}
	return step;
}

TEST(shrinking_keeps_the_total_of_every_cgroup_that_stays)
{
	for (int seed = 0; seed < 8; seed++) {
		AUTO(step_unref) struct step *step = NULL;
		AUTO_SNAPSHOT *before = NULL, *after = NULL;
		size_t budget;

		random_seed(seed);
		step = crowded_step();
		before = step_snapshot(step);
		budget = (step_memory(step) - sizeof(*step)) * (seed + 1) / 10;
		step_shrink(step, budget);
		after = step_snapshot(step);
		assert_same_totals(before, after, false);
		assert_in_range(after->n_rows, 2, CGROUPS - 1);
		assert_true(after->header.losses[LOSS_HISTORY_FOLDED] > 0);
		for (const struct snapshot_row *row = after->rows;
		     row < after->rows + after->n_rows; row++)
			assert_int_equal(row->total[COLUMN_WAIT_NS],
					 row_at(before, row->path->text)->total[COLUMN_WAIT_NS]);
	}
}

static bool is_within(const struct cgroup_table *cgroups, uint32_t id, uint32_t top)
{
	while (id > top)
		id = cgroup_table_parent(cgroups, id);
	return id == top;
}

static uint64_t blamed_within(const culprit_list *list, const struct cgroup_table *cgroups,
			      uint32_t top)
{
	uint64_t sum = 0;

	FOR_EACH(entry, *list)
		if (key_has_cgroup(entry->key) && is_within(cgroups, key_cgroup(entry->key), top))
			sum += entry->amount;
	return sum;
}

TEST(folding_moves_blame_only_upward_and_spares_the_largest)
{
	fuzz_seed();
	for (int round = 0; round < 20; round++) {
		AUTO(cgroup_table_release) struct cgroup_table cgroups;
		size_t most = 8 + random_below(MAX_CULPRITS);
		culprit_list before = {}, after = {};
		bool has_largest = false;

		cgroup_table_init(&cgroups);
		grow_random_tree(&cgroups);
		culprits_add(&before, CULPRIT_IDLE, 7);
		culprits_add(&before, cgroup_key(REASON_CPU, CGROUPS - 1, false), HOUR);
		for (uint64_t n = random_below(CGROUPS); n; n--)
			culprits_add(
				&before,
				cgroup_key(REASON_CPU, random_below(CGROUPS), !random_below(8)),
				1 + random_below(SECOND));
		FOR_EACH(entry, before)
			PUSH(after, *entry);
		culprits_fold(&after, &cgroups, most);
		assert_in_range(after.count, 2, most + 1);
		assert_int_equal(after.items[0].amount, 7);
		assert_int_equal(blamed_within(&after, &cgroups, ROOT_CGROUP),
				 blamed_within(&before, &cgroups, ROOT_CGROUP));
		for (uint32_t top = 1; top < CGROUPS; top += 7)
			assert_true(blamed_within(&after, &cgroups, top) <=
				    blamed_within(&before, &cgroups, top));
		FOR_EACH(entry, after)
			has_largest |= entry->key == cgroup_key(REASON_CPU, CGROUPS - 1, false) &&
				       entry->amount >= HOUR;
		assert_true(has_largest);
		free(before.items);
		free(after.items);
	}
}
