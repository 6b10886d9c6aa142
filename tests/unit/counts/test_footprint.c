/* What the tree, its series and a ledger hold, by the allocator's own count. */
#include "counts/ledger.h"
#include "counts/step.h"
#include "host.h"

#define BATCH 4000

/* NOLINTNEXTLINE(bugprone-reserved-identifier): AddressSanitizer's, which GCC does not declare */
size_t __sanitizer_get_current_allocated_bytes(void);

/* No path comes twice, and all are of one length. */
static void churn(struct host *host, struct ledger *ledger, uint64_t *id, int batches)
{
	while (batches--) {
		struct error error;
		uint64_t had;

		for (int i = 0; i < BATCH; i++, ++*id) {
			AUTO_FREE char *name = xprintf("job%06d", (int)*id);

			host_add(host, *id, ROOT, name);
			host_run(host, *id, MILLISECOND);
			host_wait(host, *id, CULPRIT_CGROUP, ROOT, MILLISECOND);
			tree_remove(host->tree, *id, host->now);
		}
		AUTO_SNAPSHOT *snapshot = host_snapshot(host, SECOND);
		AUTO(series_capture_unref)
		struct series_capture *capture = series_capture(host->series);

		step_unref(tree_take_step(host->tree, &host->header));
		assert_int_equal(ledger_scrape(ledger, snapshot, capture,
					       &(struct ledger_request){ .depth = ANY_DEPTH }, &had,
					       &error),
				 0);
	}
}

TEST(endless_churn_comes_to_take_no_more_memory)
{
	AUTO_HOST *host = host_new(SOFTWARE, &(struct host_options){ HOUR, .names = true });
	AUTO(ledger_free) struct ledger *ledger = ledger_new();
	uint64_t id = ROOT + 1;
	size_t full;

	churn(host, ledger, &id, 12);
	full = __sanitizer_get_current_allocated_bytes();
	churn(host, ledger, &id, 6);
	/* A byte for each further cgroup would be too much. */
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 1, full + (size_t)6 * BATCH - 1);
}

/* What a tree takes while a census, a snapshot, a ledger and a view of it all exist. */
static size_t size_of_idle_host(bool with_memory)
{
	size_t before = __sanitizer_get_current_allocated_bytes();
	AUTO_HOST *host = host_new(SOFTWARE, &(struct host_options){ HOUR, .names = true });
	AUTO(ledger_free) struct ledger *ledger = ledger_new();
	AUTO(series_capture_unref) struct series_capture *capture = series_capture(host->series);
	AUTO_SNAPSHOT *snapshot = NULL, *view = NULL;
	struct readings memory = {};
	struct error error;
	uint64_t had;

	for (uint64_t id = ROOT + 1; id <= ROOT + BATCH; id++) {
		AUTO_FREE char *name = xprintf("job%06d", (int)id);

		host_add(host, id, ROOT, name);
		for (int column = COLUMN_MEMORY_BYTES; column <= COLUMN_REFAULTS; column++)
			readings_set(&memory, column, column == COLUMN_REFAULTS ? 0 : id);
		if (with_memory)
			tree_set_readings(host->tree, id, MEMORY_COLUMNS, &memory);
	}
	snapshot = host_snapshot(host, SECOND);
	step_unref(tree_take_step(host->tree, &host->header));
	tree_list_all(host->tree);
	assert_int_equal(ledger_scrape(ledger, snapshot, capture,
				       &(struct ledger_request){ .depth = ANY_DEPTH }, &had,
				       &error),
			 0);
	view = ledger_view(ledger, had, true, NULL);
	assert_int_equal(readings_have(view->rows[BATCH].readings, COLUMN_SWAP_BYTES), with_memory);
	return __sanitizer_get_current_allocated_bytes() - before;
}

TEST(the_memory_figures_of_an_idle_cgroup_are_kept_once)
{
	size_t one = offsetof(struct readings, values) +
		     __builtin_popcountll(MEMORY_COLUMNS) * sizeof(uint64_t);

	assert_in_range((size_of_idle_host(true) - size_of_idle_host(false)) / BATCH, 1, one);
}
