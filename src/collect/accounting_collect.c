#include <errno.h>

#include "collect/accounting_private.h"

/* To the columns that need no counter. */
static void add_time(const struct counter_plan *plan, uint64_t *usage, uint64_t ns)
{
	usage[COLUMN_CPU_NS] += ns;
	for (int i = 0; i < plan->schema->n_events; i++)
		if (plan->event_value[i] == VALUE_NS)
			usage[plan->schema->events[i].column] += ns;
}

static void charge_row(struct accounting *accounting, int index, const struct row *row)
{
	struct cpu *cpu = &accounting->cpus[index];
	uint64_t usage[MAX_WIDTH];

	accounting_usage(accounting, state_of(accounting, index)->event_mask, row->values, usage);
	if (row->owner == OWNER_IDLE) {
		uint64_t counted_ns = MIN(cpu->advanced_ns, row->values[VALUE_NS]);

		add_time(accounting->plan, usage, -counted_ns);
		cpu->advanced_ns -= counted_ns;
		cpu->repaid_ns += counted_ns;
	}
	tree_charge(accounting->tree, row->owner, usage);
}

static size_t spill_size(const struct accounting *accounting, const struct spill_header *header)
{
	return sizeof(*header) + (header->kind == SPILL_CELL
					  ? sizeof(struct cell)
					  : ROW_SIZE(accounting->plan->n_values));
}

static void charge_spill(struct accounting *accounting, const struct spill_header *header)
{
	accounting->cpus[header->cpu].spills_seen[header->epoch % 2]++;
	if (header->kind == SPILL_CELL)
		accounting_charge_cell(accounting, (const struct cell *)(header + 1));
	else
		charge_row(accounting, header->cpu, (const struct row *)(header + 1));
}

/* A record from after the flush has to wait, or the rows would be ahead of `system`. */
int accounting_on_spill(void *context, void *record, size_t size)
{
	struct accounting *accounting = context;
	const struct spill_header *header = record;

	if (header->epoch == accounting->cpus[header->cpu].closed_epoch) {
		charge_spill(accounting, header);
		return 0;
	}
	buffer_add(&accounting->early_spills, record, size);
	return -EAGAIN;
}

/* A record that another CPU is still writing holds up those behind it, so count them. */
static void collect_spills(struct accounting *accounting)
{
	struct buffer *early = &accounting->early_spills;

	for (size_t at = 0; at < early->size;) {
		const struct spill_header *header = (const void *)(early->data + at);

		charge_spill(accounting, header);
		at += spill_size(accounting, header);
	}
	early->size = 0;
	for (int index = 0; index < accounting->n_cpus; index++) {
		const struct cpu *cpu = &accounting->cpus[index];
		unsigned bank = cpu->closed_epoch % 2;

		while (cpu->spills_seen[bank] < state_of(accounting, index)->summary[bank].spilled)
			ring_buffer__consume(accounting->spills);
	}
}

static void collect_waits(struct accounting *accounting, unsigned bank,
			  const struct bank_summary *summary)
{
	struct cell *cells = mapped_array_at(&accounting->cells, (size_t)bank * BANK_CELLS);

	for (struct cell *cell = cells; cell < cells + BANK_CELLS; cell++) {
		if (cell->victim == OWNER_NONE)
			continue;
		accounting_charge_cell(accounting, cell);
		*cell = (struct cell){};
	}
	accounting_charge_cell(accounting, &(struct cell){ OWNER_NONE, KEY_THROTTLED,
							   summary->dropped_throttled_ns });
	for (enum reason reason = 0; reason < N_REASONS; reason++) {
		uint64_t left_ns = summary->dropped_ns[reason] -
				   (reason == REASON_CPU ? summary->dropped_throttled_ns : 0);

		accounting_charge_cell(accounting, &(struct cell){ VICTIM_OF(OWNER_NONE, reason),
								   KEY_OTHER, left_ns });
	}
	accounting->losses[LOSS_WAIT_UNTIMED] += summary->untimed_waits;
}

/* A group's clock and the CPU's are read at different moments, so only the kernel's own times show
 * whether it has run throughout. */
static void add_group_times(struct accounting *accounting, int index, const __u64 *progress,
			    struct group_times times[MAX_EVENTS])
{
	const struct cpu_state *state = state_of(accounting, index);
	struct cpu *cpu = &accounting->cpus[index];
	uint64_t enabled_ns = progress[VALUE_NS];

	for (int group = 0; enabled_ns && group < MAX_EVENTS; group++) {
		int clock = accounting->plan->clock_value[group];

		if (cpu->counters.leaders[group] < 0)
			continue;
		times[group].enabled_ns += enabled_ns;
		times[group].running_ns += cpu->missed[clock] == state->missed[clock]
						   ? enabled_ns
						   : MIN(progress[clock], enabled_ns - 1);
		cpu->missed[clock] = state->missed[clock];
	}
}

static void advance_idle(struct accounting *accounting, struct cpu *cpu, uint64_t *system)
{
	uint64_t usage[MAX_WIDTH] = {};

	add_time(accounting->plan, usage, cpu->idle_ns);
	add_time(accounting->plan, system, cpu->idle_ns);
	tree_charge(accounting->tree, OWNER_IDLE, usage);
	cpu->advanced_ns += cpu->idle_ns;
}

static void collect_bank(struct accounting *accounting, int index, uint64_t *system,
			 struct group_times times[MAX_EVENTS])
{
	struct cpu *cpu = &accounting->cpus[index];
	struct cpu_state *state = state_of(accounting, index);
	struct bank_summary *summary = &state->summary[cpu->closed_epoch % 2];
	struct row *reserved = row_of(accounting, index, cpu->closed_epoch, RESERVED_ROW);
	__u64 progress[MAX_VALUES] = {}, charged[MAX_VALUES] = {};
	uint64_t usage[MAX_WIDTH];

	row_of(accounting, index, cpu->closed_epoch, IDLE_ROW)->owner = OWNER_IDLE;
	for (unsigned slot = 0; slot <= OVERFLOW_ROW; slot++) {
		struct row *row = row_of(accounting, index, cpu->closed_epoch, slot);

		if (row->owner == OWNER_NONE && slot != OVERFLOW_ROW)
			continue;
		charge_row(accounting, index, row);
		memset(row, 0, accounting->rows.stride);
	}
	for (int i = 0; i < accounting->plan->n_values; i++) {
		progress[i] = state->flushed[i] - cpu->collected[i];
		cpu->collected[i] = state->flushed[i];
		/* The rest joins `system` when it joins the tree, so that the sums always hold. */
		charged[i] = progress[i] - reserved->values[i];
	}
	memset(reserved, 0, accounting->rows.stride);
	accounting_usage(accounting, state->event_mask, charged, usage);
	add_time(accounting->plan, usage, -cpu->repaid_ns);
	cpu->repaid_ns = 0;
	usage_add(system, usage, accounting->plan->schema->width);
	add_group_times(accounting, index, progress, times);

	if (accounting->plan->schema->waits)
		collect_waits(accounting, BANK_INDEX(index, cpu->closed_epoch), summary);
	accounting->losses[LOSS_SPILL_RING_FULL] += summary->dropped;
	accounting->losses[LOSS_LATE_MOVE] += summary->late_moves;
	accounting->losses[LOSS_COUNTER_READ_FAILED] += summary->failed_reads;
	*summary = (struct bank_summary){};
	cpu->spills_seen[cpu->closed_epoch % 2] = 0;
}

void accounting_collect(struct accounting *accounting, struct tree *tree, uint64_t *system,
			struct group_times times[MAX_EVENTS])
{
	accounting->tree = tree;
	accounting->system = system;
	accounting_collect_swept(accounting);
	collect_spills(accounting);
	accounting_collect_io(accounting);
	for (int index = 0; index < accounting->n_cpus; index++) {
		struct cpu *cpu = &accounting->cpus[index];

		if (cpu->stayed_idle)
			advance_idle(accounting, cpu, system);
		else if (cpu->phase != CPU_STOPPED)
			collect_bank(accounting, index, system, times);
		if (cpu->phase == CPU_STOPPING)
			accounting_stop_cpu(accounting, index);
	}
	if (accounting->reserve_is_closed)
		accounting_collect_reserve(accounting);
}
