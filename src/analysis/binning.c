#include "analysis/binning.h"

uint64_t binning_round_length(uint64_t length_ns, unsigned bins)
{
	static const unsigned seconds[] = { 1,	 2,    5,    10,   30,	  60,	 120,  300,
					    600, 1800, 3600, 7200, 10800, 21600, 43200 };

	for (size_t i = 0; i < LENGTH(seconds); i++)
		if (length_ns <= SECOND * seconds[i] * bins)
			return SECOND * seconds[i];
	return roundup(length_ns / bins, DAY);
}

void binning_begin(struct binning *binning, struct past *past, const struct window *window,
		   uint64_t stored_step_ns)
{
	binning->window = *window;
	binning->steps = (struct steps){
		binning->selector, .usage_only = !binning->most_culprits && !binning->with_peers,
		.no_readings = !binning->with_readings, .with_idle = binning->with_readings
	};
	if (binning->with_readings)
		binning->selected = selected_readings_new();
	binning->sum = step_new(NULL);
	binning->whole = step_new(NULL);
	steps_begin(&binning->steps, past, window, stored_step_ns);
}

void binning_release(struct binning *binning)
{
	steps_release(&binning->steps);
	step_unref(binning->sum);
	step_unref(binning->whole);
	cgroup_copier_release(&binning->copier);
	free(binning->culprits.items);
	selected_readings_free(binning->selected);
	readings_unref(binning->readings);
	peers_release(&binning->peers);
}

bool binning_continues(const struct binning *binning, struct span span, uint64_t start_ns)
{
	if (!binning->bin_ns)
		return true;
	for (size_t i = 0; i < binning->n_cuts; i++)
		if (span.from_ns < binning->cuts[i] && binning->cuts[i] <= start_ns)
			return false;
	return (start_ns == span.to_ns || binning->spans_gaps) &&
	       (start_ns + binning->offset_ns) / binning->bin_ns ==
		       (span.from_ns + binning->offset_ns) / binning->bin_ns;
}

static void add_step(struct binning *binning, const struct step *step)
{
	const uint64_t *folds = &binning->sum->header.losses[LOSS_HISTORY_FOLDED];
	uint64_t stored_folds;

	if (binning->selected)
		selected_readings_add(binning->selected, &binning->steps, step);
	if (binning->flat)
		step_add_flat(binning->sum, step);
	else
		step_add(binning->sum, step);
	stored_folds = *folds;
	step_shrink(binning->sum, binning->bin_memory);
	binning->folded |= *folds != stored_folds;
}

/* Returns the step that has the bin's rows. Where one stored step fills the bin, that is the stored
 * step itself, which saves copying each row. */
static const struct step *add_up_bin(struct binning *binning, const struct step *step)
{
	struct step *sum = binning->sum;

	step_clear(sum);
	if (!binning->flat && !binning_continues(binning, step_span(step), step->header.time_ns)) {
		step_add_header(sum, step);
		step_add_header(binning->whole, step);
		return step;
	}
	do {
		add_step(binning, step);
		step_add_header(binning->whole, step);
		step = steps_next(&binning->steps);
	} while (step && binning_continues(binning, step_span(sum), step->header.started_ns));
	binning->pending = step;
	return sum;
}

/* The steps of a block share their table of cgroups, so its names are looked up only once. */
static void prepare_rows(struct binning *binning, const struct step *rows)
{
	const struct past_block *block = rows == binning->sum ? NULL : binning->steps.block;
	const struct schema *schema = &rows->header.schema;
	const struct event_info *ipc = schema_ratio_event(schema, ROLE_INSTRUCTIONS);

	if (!block || block != binning->copied_from) {
		cgroup_copier_release(&binning->copier);
		binning->copier = cgroup_copier_make(&rows->cgroups, binning->cgroups);
	}
	binning->copied_from = block;
	binning->rows = rows;
	binning->next_row = 0;
	binning->ipc = ipc && ipc->measured_ns == schema->events[ipc->per].measured_ns ? ipc : NULL;
}

const struct snapshot_header *binning_next(struct binning *binning)
{
	const struct step *first = TAKE(binning->pending) ?: steps_next(&binning->steps);

	if (!first)
		return NULL;
	prepare_rows(binning, add_up_bin(binning, first));
	readings_unref(TAKE(binning->readings));
	if (binning->selected)
		binning->readings = selected_readings_take(binning->selected);
	return &binning->sum->header;
}

/* Returns whether the tally has a figure in any of the columns. */
static bool add_tally(const struct binning *binning, struct bin_row *row, const struct tally *tally)
{
	const struct event_info *ipc = binning->ipc, *events = binning->rows->header.schema.events;
	uint64_t cycles, instructions, any = 0;

	if (!tally)
		return false;
	for (int i = 0; i < binning->columns.count; i++) {
		row->values[i] += tally->usage[binning->columns.items[i]];
		any |= row->values[i];
	}
	for (size_t i = 0; binning->with_peers && i < tally->peers.count; i++) {
		peer_figures_add(&row->peers, &tally->peers.items[i].figures);
		any = true;
	}
	if (ipc && usage_value(ipc, tally->usage, &instructions) &&
	    usage_value(&events[ipc->per], tally->usage, &cycles) && cycles) {
		row->cycles += cycles;
		row->instructions += instructions;
	}
	return any;
}

static uint32_t name_row(struct binning *binning, uint32_t id)
{
	if (!binning->copier.ids[id] && binning->names_memory &&
	    cgroup_table_memory(binning->cgroups) > binning->names_memory)
		return NO_ROOM_FOR_NAME;
	return cgroup_copier_id(&binning->copier, id);
}

bool binning_next_row(struct binning *binning, struct bin_row *row)
{
	while (binning->next_row < binning->rows->rows.count) {
		uint32_t id = binning->next_row++;
		const struct step_row *stored = &binning->rows->rows.items[id];
		bool any;

		if (!stored->listed)
			continue;
		*row = (struct bin_row){ .removed = stored->removed };
		any = add_tally(binning, row, stored->self);
		any |= add_tally(binning, row, stored->departed);
		if (any || (row->removed && binning->with_removals)) {
			row->cgroup = name_row(binning, id);
			return true;
		}
	}
	return false;
}

static void gather_culprits(struct binning *binning, const struct tally *tally)
{
	culprit_list own = tally ? tally->culprits : (culprit_list){};

	if (binning->cpu_only)
		own = culprits_of(&own, REASON_CPU);
	FOR_EACH(entry, own)
		culprits_add(&binning->culprits, entry->key, entry->amount);
}

const culprit_list *binning_culprits(struct binning *binning)
{
	uint32_t id = binning->flat ? ROOT_CGROUP : binning->next_row - 1;
	const struct step_row *row = &binning->rows->rows.items[id];
	culprit_list *all = &binning->culprits;

	all->count = 0;
	gather_culprits(binning, row->self);
	gather_culprits(binning, row->departed);
	culprits_fold(all, &binning->rows->cgroups, binning->most_culprits);
	FOR_EACH(entry, *all)
		if (key_has_cgroup(entry->key))
			entry->key = key_renumbered(
				entry->key,
				cgroup_copier_id(&binning->copier, key_cgroup(entry->key)));
	return all;
}

const uint64_t *binning_total(struct binning *binning)
{
	return step_tally(binning->sum, ROOT_CGROUP, false)->usage;
}

const peer_list *binning_peers(struct binning *binning)
{
	peers_release(&binning->peers);
	peers_copy(&binning->peers, &step_tally(binning->sum, ROOT_CGROUP, false)->peers);
	FOR_EACH(peer, binning->peers)
		if (peer->cgroup)
			peer->cgroup = cgroup_copier_id(&binning->copier, peer->cgroup - 1) + 1;
	return &binning->peers;
}

struct step *binning_finish(struct binning *binning)
{
	steps_finish(&binning->steps, &binning->window, binning->whole);
	return binning->whole;
}
