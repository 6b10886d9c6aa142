#include <math.h>

#include "analysis/explain/search/rates.h"
#include "plain_past.h"

#define CHILDREN 400
#define LENGTH_NS (20 * MINUTE)

/* A cgroup that runs now and then takes little to store, but has a cell for every bin between. */
TEST(too_many_cells_make_the_bins_longer_and_lose_nothing)
{
	const struct span span = { DAWN, DAWN + LENGTH_NS };
	AUTO_HISTORY *history = history_in(NULL, DAY);
	AUTO_PAST *past = NULL;
	AUTO(rates_free) struct rates *rates = NULL;

	history_begin_run(history, &(struct run){ 1, .started_ns = DAWN });
	for (uint64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += SECOND) {
		int children = at_ns % (4 * MINUTE) ? 0 : CHILDREN;
		struct step *step = plain_step((struct span){ at_ns, at_ns + SECOND }, children);

		for (int id = 1; id <= children; id++)
			step_tally(step, id, false)->usage[COLUMN_CPU_NS] = SECOND;
		history_add_step(history, step);
		history_wait(history);
	}
	past = history_past(history, &(struct present){});
	rates = rates_read(past, &(struct window){ span.from_ns, span.to_ns }, NULL);
	assert_int_equal(rates->bin_ns, 2 * SECOND);
	assert_int_equal(rates->bins.count, LENGTH_NS / rates->bin_ns);
	FOR_EACH(bin, rates->bins)
		assert_true(bin->seconds == 2 && bin->span.from_ns % rates->bin_ns == 0);
	assert_false(rates->crowded);
	assert_true(rates_mean(rates, ROOT_CGROUP, MEASURE_CPU, span) == 1);
	for (uint32_t id = 1; id <= CHILDREN; id++)
		assert_true(fabs(240 * rates_mean(rates, id, MEASURE_CPU, span) - 1) < 1e-9);
}
