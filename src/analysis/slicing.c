#include "analysis/slicing.h"

/* This many stored bytes take about a fifth of a second to add up. */
#define QUICK_BYTES (16 << 20)
#define SLICE_MEMORY (16 << 20)
#define NAMES_MEMORY (8 << 20)
#define FEWEST_CULPRITS 8
/* What a slice costs the budget before it has any rows. */
#define NUMBERS_OF_A_SLICE 32

/* The page shows who held the CPU, and has no use for the histogram. */
static void add_culprits(struct slice *slice, struct slice_row *row, const culprit_list *culprits)
{
	FOR_EACH(entry, *culprits) {
		if (key_has_bucket(entry->key))
			continue;
		PUSH(slice->culprits, *entry);
		row->n_culprits++;
	}
}

/* Returns how many numbers the slice takes. */
static size_t add_slice(struct slices *slices, struct binning *binning,
			const struct snapshot_header *bin)
{
	struct slice slice = { { bin->started_ns, bin->time_ns },
			       bin->elapsed_ns,
			       .all_cpus_ns = bin->system[COLUMN_CPU_NS],
			       .unattributed_ns = bin->unattributed[COLUMN_CPU_NS],
			       .switches = bin->system[COLUMN_SWITCHES] };
	uint64_t known_ns = bin->idle[COLUMN_CPU_NS] + slice.unattributed_ns;

	memcpy(slice.measured_ns, bin->measured_ns, sizeof(slice.measured_ns));
	slice.host_use = xmemdup(&bin->host_use, host_use_size(&bin->host_use));
	memcpy(slice.losses, bin->losses, sizeof(slice.losses));
	for (struct bin_row row; binning_next_row(binning, &row);) {
		struct slice_row *kept = PUSH(
			slice.rows, ((struct slice_row){ row.cgroup, .removed = row.removed }));

		for (int i = 0; i < slices->columns.count; i++)
			PUSH(slice.values, row.values[i]);
		PUSH(slice.values, row.cycles);
		PUSH(slice.values, row.instructions);
		if (slices->has_culprits)
			add_culprits(&slice, kept, binning_culprits(binning));
		known_ns += row.values[0];
	}
	if (bin->filtered)
		slice.left_out_ns = slice.all_cpus_ns - MIN(known_ns, slice.all_cpus_ns);
	PUSH(slices->all, slice);
	return NUMBERS_OF_A_SLICE + (1 + slices->columns.count) * slice.rows.count +
	       2 * slice.culprits.count;
}

/* Sets the slices' length, and returns that of the stored steps to read. */
static uint64_t choose_steps(struct slices *slices, struct past *past, struct span span,
			     const struct slicing *slicing)
{
	struct span recorded = past_recorded(past, span);
	uint64_t length_ns = MAX(recorded.to_ns - recorded.from_ns, 1);
	uint64_t step_ns = binning_round_length(length_ns, slicing->most), stored_ns;

	if (slicing->most == 1)
		return ANY_STEP;
	stored_ns = past_quick_step(past, BLOCK_COUNTS, span, slicing->n_cuts ? 0 : step_ns,
				    QUICK_BYTES);
	slices->step_ns = roundup(step_ns, stored_ns);
	return stored_ns;
}

/* Returns the share of the window that fitted in the budget. */
static double try_slicing(struct slices *slices, struct past *past, const struct window *window,
			  const struct slicing *slicing, size_t most_culprits)
{
	struct span recorded = past_recorded(past, window_span(window));
	uint64_t stored_ns = choose_steps(slices, past, window_span(window), slicing);
	AUTO(binning_release)
	struct binning binning = { .columns = slices->columns,
				   .cgroups = &slices->cgroups,
				   .bin_memory = SLICE_MEMORY,
				   .most_culprits = slicing->culprits ? most_culprits : 0,
				   .cpu_only = true,
				   .bin_ns = slices->step_ns,
				   .cuts = slicing->cuts,
				   .n_cuts = MIN(slicing->n_cuts, slicing->most) };
	size_t numbers = 0;

	binning_begin(&binning, past, window, stored_ns);
	for (const struct snapshot_header *bin; (bin = binning_next(&binning));) {
		uint64_t reached_ns = MIN(MAX(bin->started_ns, recorded.from_ns), recorded.to_ns);

		if (numbers > slicing->budget ||
		    cgroup_table_memory(&slices->cgroups) > NAMES_MEMORY)
			return (double)(reached_ns - recorded.from_ns) /
			       (double)(recorded.to_ns - recorded.from_ns + SECOND);
		numbers += add_slice(slices, &binning, bin);
	}
	slices->header = binning_finish(&binning)->header;
	gaps_ref(slices->header.gaps);
	return 1;
}

/* If the slices exceed the budget, each row first gets fewer culprits. If that is not enough, the
 * slices get longer. */
struct slices *slices_make(struct past *past, const struct window *window, struct slicing slicing)
{
	for (size_t culprits = MAX_CULPRITS;; culprits = FEWEST_CULPRITS) {
		AUTO(slices_free) struct slices *slices = NEW(struct slices);
		double fitted;

		for (enum column column = 0; column < COLUMN_EVENTS; column++)
			if (column_table[column].page.title)
				slices->columns.items[slices->columns.count++] = column;
		cgroup_table_init(&slices->cgroups);
		slices->has_culprits = slicing.culprits;
		fitted = try_slicing(slices, past, window, &slicing, culprits);
		if (fitted == 1)
			return TAKE(slices);
		if (!slicing.culprits || culprits == FEWEST_CULPRITS)
			slicing.most = MAX((unsigned)(0.9 * fitted * slicing.most), 1);
	}
}

void slices_free(struct slices *slices)
{
	if (!slices)
		return;
	FOR_EACH(slice, slices->all) {
		free(slice->host_use);
		free(slice->rows.items);
		free(slice->values.items);
		free(slice->culprits.items);
	}
	free(slices->all.items);
	cgroup_table_release(&slices->cgroups);
	gaps_unref(slices->header.gaps);
	free(slices);
}

uint64_t window_cpu_ns(struct past *past, const struct window *window,
		       const struct selector *selector)
{
	AUTO(binning_release)
	struct binning binning = { selector, .bin_memory = SLICE_MEMORY, .flat = true };

	binning_begin(&binning, past, window, ANY_STEP);
	return binning_next(&binning) ? binning_total(&binning)[COLUMN_CPU_NS] : 0;
}
