#include "analysis/explain/search/rates.h"

#include "analysis/binning.h"

#define MOST_BINS 4320
#define FEWEST_BINS 32
/* With the room that arrays keep for growing, the cells take up to twice these 16 MiB. */
#define MOST_CELLS ((16 << 20) / sizeof(struct amounts))
#define NAMES_MEMORY (16 << 20)
#define QUICK_BYTES (24 << 20)
/* In a cgroup that uses less, a few interrupts decide the IPC. */
#define FEWEST_CPUS_FOR_IPC 0.05

uint64_t rates_step_ns(struct past *past, struct span span, uint64_t wanted_ns)
{
	return past_quick_step(past, BLOCK_COUNTS, span, wanted_ns, QUICK_BYTES);
}

static void choose_steps(struct rates *rates, uint64_t shortest_ns)
{
	struct span span = window_span(&rates->window), recorded = past_recorded(rates->past, span);
	uint64_t wanted_ns = MAX((recorded.to_ns - recorded.from_ns) / MOST_BINS + 1, shortest_ns);

	rates->stored_step_ns = rates_step_ns(rates->past, span, wanted_ns);
	rates->bin_ns = roundup(wanted_ns, rates->stored_step_ns);
}

/* Returns the index of the bin. Only after widen_bins() can a part join the bin before it. */
static uint32_t add_time(struct rates *rates, struct binning *binning, struct bin part)
{
	size_t count = rates->bins.count;

	binning->spans_gaps = count >= MOST_BINS;
	if (count &&
	    binning_continues(binning, rates->bins.items[count - 1].span, part.span.from_ns)) {
		struct bin *last = &rates->bins.items[count - 1];

		last->span.to_ns = MAX(last->span.to_ns, part.span.to_ns);
		last->seconds += part.seconds;
		last->unattributed += part.unattributed;
		last->unmeasured |= part.unmeasured;
	} else {
		PUSH(rates->bins, part);
	}
	return rates->bins.count - 1;
}

static void add_cell(struct rates *rates, struct track *track, uint32_t bin,
		     const struct amounts *part)
{
	struct amounts *cell;

	if (!track->cells.count)
		track->first = bin;
	for (; track->first + track->cells.count <= bin; rates->n_cells++) {
		bool gone =
			track->cells.count && track->cells.items[track->cells.count - 1].removed;

		PUSH(track->cells, ((struct amounts){ .removed = gone }));
	}
	cell = &track->cells.items[bin - track->first];
	for (enum measure each = 0; each < N_AMOUNTS; each++) {
		cell->of[each] += part->of[each];
		track->measures |= (unsigned)(part->of[each] > 0) << each;
	}
	cell->cycles += part->cycles;
	cell->instructions += part->instructions;
	cell->removed = part->removed;
}

static void move_track(struct rates *rates, struct track *track, const uint32_t *new_bins)
{
	struct track old = *track;

	*track = (struct track){};
	for (size_t i = 0; i < old.cells.count; i++)
		add_cell(rates, track, new_bins[old.first + i], &old.cells.items[i]);
	free(old.cells.items);
}

/* Makes room by doubling the length of the bins, both those that are kept and those to come. */
static void widen_bins(struct rates *rates, struct binning *binning)
{
	size_t count = rates->bins.count;
	AUTO_FREE struct bin *old = xmemdup(rates->bins.items, count * sizeof(*old));
	AUTO_FREE uint32_t *new_bins = xcalloc(count, sizeof(*new_bins));

	rates->bin_ns = binning->bin_ns *= 2;
	rates->bins.count = rates->n_cells = 0;
	for (size_t i = 0; i < count; i++)
		new_bins[i] = add_time(rates, binning, old[i]);
	move_track(rates, &rates->whole, new_bins);
	FOR_EACH(track, rates->tracks)
		move_track(rates, track, new_bins);
	rates->crowded |= rates->bins.count == count;
}

static struct amounts amounts_of(const struct bin_row *row)
{
	struct amounts cell = { .cycles = (float)row->cycles,
				.instructions = (float)row->instructions };
	double amounts[N_AMOUNTS] = {};

	measures_add(amounts, row->values, &row->peers);
	for (enum measure each = 0; each < N_AMOUNTS; each++)
		cell.of[each] = (float)amounts[each];
	return cell;
}

static bool is_idle(const struct amounts *cell)
{
	for (enum measure each = 0; each < N_AMOUNTS; each++)
		if (cell->of[each])
			return false;
	return true;
}

static void add_row(struct rates *rates, uint32_t bin, const struct bin_row *row)
{
	struct amounts cell = amounts_of(row);

	if (!is_idle(&cell))
		add_cell(rates, &rates->whole, bin, &cell);
	if (row->cgroup == NO_ROOM_FOR_NAME || rates->n_cells > 2 * MOST_CELLS) {
		rates->crowded = true;
		return;
	}
	while (rates->tracks.count <= row->cgroup)
		PUSH(rates->tracks, (struct track){});
	cell.removed = row->removed;
	if (rates->tracks.items[row->cgroup].cells.count || !is_idle(&cell))
		add_cell(rates, &rates->tracks.items[row->cgroup], bin, &cell);
}

static void add_bin(struct rates *rates, struct binning *binning, const struct snapshot_header *bin)
{
	uint64_t lost_ns = bin->subtree ? 0 : bin->unattributed[COLUMN_CPU_NS];
	struct bin part = { { bin->started_ns, bin->time_ns },
			    (double)bin->elapsed_ns / SECOND,
			    .unattributed = (double)lost_ns / SECOND };
	uint32_t index;

	for (enum measure each = MEASURE_DELAY; each < N_AMOUNTS; each++)
		if (bin->measured_ns[measure_table[each].column] != bin->elapsed_ns)
			part.unmeasured |= 1U << each;
	index = add_time(rates, binning, part);
	for (struct bin_row row; binning_next_row(binning, &row);)
		add_row(rates, index, &row);
	if (rates->n_cells > MOST_CELLS && rates->bins.count > FEWEST_BINS && !rates->crowded)
		widen_bins(rates, binning);
}

struct rates *rates_read_coarsely(struct past *past, const struct window *window,
				  const struct selector *selector, uint64_t bin_ns)
{
	struct rates *rates = NEW(struct rates);
	AUTO(binning_release)
	struct binning binning = { selector,	      { COLUMN_EVENTS }, &rates->cgroups,
				   NAMES_MEMORY,      STEP_MEMORY,	 .with_removals = true,
				   .with_peers = true };

	*rates = (struct rates){ past, selector, *window };
	for (enum column column = 0; column < COLUMN_EVENTS; column++)
		binning.columns.items[column] = column;
	cgroup_table_init(&rates->cgroups);
	choose_steps(rates, bin_ns);
	binning.bin_ns = rates->bin_ns;
	binning_begin(&binning, past, window, rates->stored_step_ns);
	for (const struct snapshot_header *bin; (bin = binning_next(&binning));)
		if (bin->elapsed_ns)
			add_bin(rates, &binning, bin);
	rates->sum = step_ref(binning_finish(&binning));
	rates->crowded |= binning.folded;
	return rates;
}

struct rates *rates_read(struct past *past, const struct window *window,
			 const struct selector *selector)
{
	return rates_read_coarsely(past, window, selector, 0);
}

void rates_free(struct rates *rates)
{
	if (!rates)
		return;
	FOR_EACH(track, rates->tracks)
		free(track->cells.items);
	free(rates->tracks.items);
	free(rates->whole.cells.items);
	free(rates->bins.items);
	mark_list_release(&rates->marks);
	cgroup_table_release(&rates->cgroups);
	step_unref(rates->sum);
	free(rates);
}

uint32_t rates_same_cgroup(struct rates *rates, const struct cgroup_table *other, uint32_t id)
{
	AUTO_FREE ARRAY(uint32_t) line = {};
	uint32_t own = ROOT_CGROUP;

	if (id == WHOLE_SELECTION)
		return id;
	for (; id != ROOT_CGROUP; id = cgroup_table_parent(other, id))
		PUSH(line, id);
	while (line.count) {
		const char *name = cgroup_table_name(other, line.items[--line.count]);

		own = cgroup_table_child(&rates->cgroups, own, name, strlen(name));
	}
	return own;
}

char *rates_path(const struct rates *rates, uint32_t cgroup)
{
	AUTO_BUFFER struct buffer text = {};

	if (cgroup == WHOLE_SELECTION)
		return xstrdup(selector_path(rates->selector));
	return xstrdup(cgroup_table_text(&rates->cgroups, cgroup, &text));
}

static const struct track *track_of(const struct rates *rates, uint32_t cgroup)
{
	static const struct track none;

	if (cgroup == WHOLE_SELECTION)
		return &rates->whole;
	return cgroup < rates->tracks.count ? &rates->tracks.items[cgroup] : &none;
}

uint32_t rates_first_bin(const struct rates *rates, uint32_t cgroup)
{
	return track_of(rates, cgroup)->first;
}

uint32_t rates_end_bin(const struct rates *rates, uint32_t cgroup)
{
	const struct track *track = track_of(rates, cgroup);
	uint32_t count = track->cells.count;

	while (count && is_idle(&track->cells.items[count - 1]))
		count--;
	return track->first + count;
}

bool rates_was_removed(const struct rates *rates, uint32_t cgroup)
{
	const struct track *track = track_of(rates, cgroup);

	if (cgroup != WHOLE_SELECTION)
		return track->cells.count && track->cells.items[track->cells.count - 1].removed;
	FOR_EACH(each, rates->tracks)
		if (each->cells.count && !each->cells.items[each->cells.count - 1].removed)
			return false;
	return true;
}

bool rates_is_whole(const struct rates *rates, uint32_t cgroup)
{
	if (!rates->selector || cgroup == WHOLE_SELECTION)
		return rates->selector;
	FOR_EACH(each, rates->tracks)
		if (each->cells.count && each != track_of(rates, cgroup))
			return false;
	return true;
}

/* Returns false if the bin says nothing about this measure. */
static bool measure_cell(const struct amounts *cell, const struct bin *bin, enum measure measure,
			 struct point *point)
{
	if (measure != MEASURE_IPC) {
		point->value = cell->of[measure] / bin->seconds;
		point->weight = bin->seconds;
		return !(bin->unmeasured >> measure & 1);
	}
	point->value = cell->cycles ? cell->instructions / cell->cycles : 0;
	point->weight = cell->of[MEASURE_CPU];
	return cell->cycles && point->weight >= FEWEST_CPUS_FOR_IPC * bin->seconds;
}

/* A bin at the present, or beside a gap, may be too short to say anything. */
static bool is_sliver(const struct rates *rates, uint32_t bin)
{
	return 4 * rates->bins.items[bin].seconds * SECOND < (double)rates->bin_ns;
}

curve rates_curve(const struct rates *rates, uint32_t cgroup, enum measure measure)
{
	const struct track *track = track_of(rates, cgroup);
	bool begun = !track->first, first = false;
	curve points = {};

	for (uint32_t i = 0; i < track->cells.count; i++) {
		const struct amounts *cell = &track->cells.items[i];
		struct point point = { .bin = track->first + i, .first = first };
		bool ends = cell->removed ||
			    (i + 1 == track->cells.count && point.bin + 1 < rates->bins.count);

		if (ends && points.count)
			points.items[points.count - 1].last = true;
		if (ends || !begun) {
			begun = !ends && !is_idle(cell);
			first = true;
		} else if (!is_sliver(rates, point.bin) &&
			   measure_cell(cell, &rates->bins.items[point.bin], measure, &point)) {
			PUSH(points, point);
			first = false;
		}
	}
	return points;
}

static uint32_t first_bin_from(const struct rates *rates, uint64_t from_ns)
{
	uint32_t first = 0;

	for (uint32_t end = rates->bins.count; first < end;) {
		uint32_t middle = first + (end - first) / 2;

		if (rates->bins.items[middle].span.from_ns < from_ns)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

double rates_mean(const struct rates *rates, uint32_t cgroup, enum measure measure,
		  struct span span)
{
	const struct track *track = track_of(rates, cgroup);
	double amount = 0, seconds = 0;

	if (!rates_has(rates, cgroup, measure))
		return 0;
	for (uint32_t i = first_bin_from(rates, span.from_ns),
		      end = first_bin_from(rates, span.to_ns);
	     i < end; i++) {
		const struct bin *bin = &rates->bins.items[i];

		if (bin->unmeasured >> measure & 1)
			continue;
		seconds += bin->seconds;
		if (i - track->first < track->cells.count)
			amount += track->cells.items[i - track->first].of[measure];
	}
	return amount / (seconds ?: 1);
}

double rates_lost(const struct rates *rates, uint32_t cgroup, struct span span)
{
	double lost = 0;

	FOR_EACH_LOSS(loss)
		lost += MAX(rates_mean(rates, cgroup, loss, span),
			    loss == MEASURE_PEER
				    ? rates_mean(rates, cgroup, MEASURE_CALL_TIME, span)
				    : 0);
	return lost;
}

double rates_in(const struct rates *rates, uint32_t cgroup, enum measure measure, uint32_t bin)
{
	const struct track *track = track_of(rates, cgroup);

	if (bin - track->first >= track->cells.count)
		return 0;
	return track->cells.items[bin - track->first].of[measure] / rates->bins.items[bin].seconds;
}

bool rates_has(const struct rates *rates, uint32_t cgroup, enum measure measure)
{
	return track_of(rates, cgroup)->measures >> measure & 1;
}
