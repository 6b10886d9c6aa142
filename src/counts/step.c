#include "counts/step.h"

/* For each reason, a tally keeps far more culprits than can be shown, so that those which grow
 * slowly keep their names. */
#define MOST_ENTRIES ((size_t)8 * MAX_CULPRITS)

struct step *step_new(const struct schema *schema)
{
	struct step *step = NEW(struct step);

	step->references = 1;
	step->header.window = true;
	step->header.schema.width = COLUMN_EVENTS;
	if (schema)
		step->header.schema = *schema;
	cgroup_table_init(&step->cgroups);
	return step;
}

struct step *step_ref(struct step *step)
{
	reference_take(&step->references);
	return step;
}

static void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	free(tally->culprits.items);
	peers_release(&tally->peers);
	free(tally);
}

void step_unref(struct step *step)
{
	if (!step || !reference_drop(&step->references))
		return;
	FOR_EACH(row, step->rows) {
		tally_free(row->self);
		tally_free(row->departed);
		readings_unref(row->readings);
	}
	free(step->rows.items);
	cgroup_table_release(&step->cgroups);
	gaps_unref(step->header.gaps);
	free(step);
}

size_t step_memory(const struct step *step)
{
	return sizeof(*step) + cgroup_table_memory(&step->cgroups) +
	       step->rows.count * sizeof(struct step_row) + step->rows_memory +
	       step->readings_memory;
}

static void tally_clear(struct tally *tally, size_t size)
{
	if (!tally)
		return;
	tally->culprits.count = tally->peers.count = 0;
	memset(tally->usage, 0, size);
}

void step_clear(struct step *step)
{
	struct snapshot_header *header = &step->header;
	size_t size = header->schema.width * sizeof(uint64_t);

	step->readings_memory = 0;
	header->started_ns = header->time_ns = header->elapsed_ns = 0;
	memset(header->measured_ns, 0, sizeof(header->measured_ns));
	memset(header->system, 0, size);
	memset(header->idle, 0, size);
	memset(header->unattributed, 0, size);
	memset(header->losses, 0, sizeof(header->losses));
	host_use_clear(&header->host_use);
	for (int i = 0; i < header->schema.n_events; i++)
		header->schema.events[i].measured_ns = 0;
	FOR_EACH(row, step->rows) {
		if (!row->listed)
			continue;
		row->listed = row->removed = false;
		tally_clear(row->self, size);
		tally_clear(row->departed, size);
		readings_unref(TAKE(row->readings));
	}
}

struct step_row *step_row(struct step *step, uint32_t cgroup)
{
	while (step->rows.count <= cgroup)
		PUSH(step->rows, (struct step_row){});
	step->rows.items[cgroup].listed = true;
	return &step->rows.items[cgroup];
}

struct tally *step_tally(struct step *step, uint32_t cgroup, bool departed)
{
	struct step_row *row = step_row(step, cgroup);
	struct tally **tally = departed ? &row->departed : &row->self;
	size_t size = sizeof(**tally) + step->header.schema.width * sizeof(uint64_t);

	if (!*tally) {
		*tally = xcalloc(1, size);
		step->rows_memory += size;
	}
	return *tally;
}

void step_reserve_waits(struct step *step, struct tally *tally, size_t count)
{
	size_t capacity = tally->culprits.capacity;

	culprits_reserve(&tally->culprits, count);
	step->rows_memory += (tally->culprits.capacity - capacity) * sizeof(struct culprit_entry);
}

void step_bound_waits(const struct step *step, struct tally *tally)
{
	if (tally->culprits.count >= N_REASONS * MOST_ENTRIES)
		culprits_fold(&tally->culprits, &step->cgroups, MOST_ENTRIES / 2);
}

void step_add_wait(struct step *step, struct tally *tally, uint32_t key, uint64_t amount)
{
	size_t capacity = tally->culprits.capacity;

	if (!amount)
		return;
	culprits_add(&tally->culprits, key, amount);
	step_bound_waits(step, tally);
	step->rows_memory += (tally->culprits.capacity - capacity) * sizeof(struct culprit_entry);
}

void step_add_peer(struct step *step, struct tally *tally, const struct peer *peer, size_t most)
{
	size_t capacity = tally->peers.capacity;

	peers_add(&tally->peers, peer, most);
	step->rows_memory += (tally->peers.capacity - capacity) * sizeof(*peer);
}

void step_add_readings(struct step *step, uint32_t cgroup, const struct readings *later)
{
	const struct readings **sum = &step_row(step, cgroup)->readings;
	size_t before = readings_memory(*sum);

	readings_add(sum, later);
	step->readings_memory += readings_memory(*sum) - before;
}

void step_end_levels(struct step *sum)
{
	for (uint32_t id = 0; id < sum->rows.count; id++)
		if (sum->rows.items[id].readings)
			step_add_readings(sum, id, &(struct readings){});
}
