#include "count/accounting.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "accounting.skel.h"
#include "host/loader.h"

#define RETRY_INTERVAL_NS (200 * MILLISECOND)
/* A kernel that hides switches does so many times within this. */
#define PROBATION_NS MINUTE

enum cpu_phase {
	CPU_STOPPED,
	CPU_COUNTING,
	CPU_STOPPING, /* BPF ignores it, and its last bank is yet to be collected */
};

struct cpu {
	enum cpu_phase phase;
	struct counters counters;
	bool has_event[MAX_EVENTS];
	bool failing;
	uint32_t closed_epoch; /* of the bank that awaits collection */
	uint64_t spills_seen[2];
	uint64_t collected[MAX_VALUES]; /* the readings up to which `system` has been counted */
};

struct accounting {
	const struct counter_plan *plan;
	uint64_t *losses;
	struct accounting_bpf *bpf;
	struct mapped_array states, rows, cells;
	struct bpf_link *second_remote_link;
	struct ring_buffer *spills;
	struct buffer early_spills; /* records of banks that were not closed yet */
	struct tree *tree;	    /* during a collection */
	cpu_set_t chosen;
	uint64_t cpu_starts, retry_at, probation_ends_at;
	int n_cpus;
	struct cpu cpus[];
};

static struct cpu_state *state_of(const struct accounting *accounting, int cpu)
{
	return mapped_array_at(&accounting->states, cpu);
}

static struct row *row_of(const struct accounting *accounting, int cpu, uint32_t epoch,
			  unsigned row)
{
	return mapped_array_at(&accounting->rows, ROW_INDEX(BANK_INDEX(cpu, epoch), row));
}

/* Turns BPF's values into a usage. */
static void to_usage(const struct accounting *accounting, int cpu, const __u64 *values,
		     uint64_t *usage)
{
	const struct counter_plan *plan = accounting->plan;

	memset(usage, 0, plan->schema->width * sizeof(*usage));
	usage[COLUMN_CPU_NS] = values[VALUE_NS];
	usage[COLUMN_SWITCHES] = values[VALUE_SWITCHES];
	usage[COLUMN_VOLUNTARY] = values[VALUE_VOLUNTARY];
	usage[COLUMN_INVOLUNTARY] = values[VALUE_INVOLUNTARY];
	for (int i = 0; i < plan->schema->n_events; i++) {
		const struct event_info *event = &plan->schema->events[i];

		if (plan->event_value[i] == NO_VALUE)
			continue;
		usage[event->column] = values[plan->event_value[i]];
		if (event->group == NO_GROUP || !accounting->cpus[cpu].has_event[i])
			continue;
		usage[event->column + EVENT_ENABLED_NS] = values[VALUE_NS];
		usage[event->column + EVENT_RUNNING_NS] = values[plan->clock_value[event->group]];
	}
}

static void charge_row(struct accounting *accounting, int cpu, const struct row *row)
{
	uint64_t usage[MAX_WIDTH];

	to_usage(accounting, cpu, row->values, usage);
	tree_charge(accounting->tree, row->owner, usage);
}

static void charge_cell(struct tree *tree, const struct cell *cell)
{
	enum culprit_kind kind = cell->key == OWNER_IDLE      ? CULPRIT_IDLE
				 : cell->key == KEY_THROTTLED ? CULPRIT_THROTTLED
				 : cell->key == KEY_OTHER     ? CULPRIT_OTHER
							      : CULPRIT_CGROUP;

	if (kind == CULPRIT_CGROUP && cell->key >= KEY_FIRST_BUCKET)
		tree_count_waits(tree, cell->victim, cell->key - KEY_FIRST_BUCKET, cell->amount);
	else
		tree_blame(tree, cell->victim, kind, cell->key, cell->amount);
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
		charge_cell(accounting->tree, (const struct cell *)(header + 1));
	else
		charge_row(accounting, header->cpu, (const struct row *)(header + 1));
}

/* A record from after the flush has to wait, or the rows would be ahead of `system`. */
static int on_spill(void *context, void *record, size_t size)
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

static struct bpf_link *attach_remote(struct accounting *accounting, const char *tracepoint)
{
	return bpf_program__attach_raw_tracepoint(accounting->bpf->progs.on_remote_call,
						  tracepoint);
}

/* The first exists from Linux 6.5. Before that arm64 has one of its own, and x86-64 has two, either
 * of which may serve a call. Without any, a move relies on the flush that it asks for. */
static void attach_to_remote_calls(struct accounting *accounting)
{
	struct bpf_link **link = &accounting->bpf->links.on_remote_call;

	*link = attach_remote(accounting, "csd_function_exit");
	if (*link)
		return;
	*link = attach_remote(accounting, "call_function_single_exit")
			?: attach_remote(accounting, "ipi_exit");
	accounting->second_remote_link = attach_remote(accounting, "call_function_exit");
}

static void configure_waits(struct accounting_bpf *bpf, bool waits, int n_cpus)
{
	struct bpf_program *programs[] = { bpf->progs.on_wakeup, bpf->progs.on_first_wakeup,
					   bpf->progs.on_migration, bpf->progs.on_new_task,
					   bpf->progs.on_old_task };

	bpf->rodata->time_waits = waits;
	bpf_map__set_max_entries(bpf->maps.holders, waits ? n_cpus : 1);
	bpf_map__set_max_entries(bpf->maps.cells, waits ? 2 * n_cpus * BANK_CELLS : 1);
	for (size_t i = 0; i < LENGTH(programs); i++)
		bpf_program__set_autoload(programs[i], waits);
}

/* The iterator writes nothing. A read stops with EAGAIN after each million tasks. */
static int visit_old_tasks(const struct accounting_bpf *bpf)
{
	AUTO_CLOSE int fd =
		bpf->links.on_old_task ? bpf_iter_create(bpf_link__fd(bpf->links.on_old_task)) : -1;

	while (fd >= 0 && read(fd, &(char){ 0 }, 1) < 0 && errno == EAGAIN)
		;
	return bpf->links.on_old_task ? MIN(fd, 0) : 0;
}

static int load(struct accounting *accounting)
{
	struct accounting_bpf *bpf = accounting->bpf = accounting_bpf__open();
	int n_values = accounting->plan->n_values, n_cpus = accounting->n_cpus, r;

	if (!bpf)
		return -errno;
	bpf->rodata->n_values = n_values;
	configure_waits(bpf, accounting->plan->schema->waits, n_cpus);
	bpf_map__set_max_entries(bpf->maps.states, n_cpus);
	bpf_map__set_max_entries(bpf->maps.rows, ROW_INDEX(2 * n_cpus, 0));
	bpf_map__set_value_size(bpf->maps.rows, ROW_SIZE(n_values));
	bpf_map__set_max_entries(bpf->maps.counters, MAX(n_cpus * (n_values - VALUE_COUNTERS), 1));
	r = accounting_bpf__load(bpf) ?: mapped_array_open(&accounting->states, bpf->maps.states) ?:
	    mapped_array_open(&accounting->rows, bpf->maps.rows) ?: mapped_array_open(&accounting->cells, bpf->maps.cells) ?: accounting_bpf__attach(bpf) ?: visit_old_tasks(bpf);
	if (r < 0)
		return r;
	attach_to_remote_calls(accounting);
	bpf->links.after_switch =
		bpf_program__attach_raw_tracepoint(bpf->progs.after_switch, "sched_exit_tp");
	accounting->spills =
		ring_buffer__new(accounting_fd(accounting), on_spill, accounting, NULL);
	return accounting->spills ? 0 : -errno;
}

int accounting_new(const struct counter_plan *plan, const cpu_set_t *cpus,
		   uint64_t losses[LOSS_COUNT], struct accounting **result, struct error *error)
{
	int n_cpus = libbpf_num_possible_cpus(), r;
	struct accounting *accounting =
		xcalloc(1, sizeof(*accounting) + n_cpus * sizeof(struct cpu));

	accounting->plan = plan;
	accounting->losses = losses;
	accounting->chosen = *cpus;
	accounting->n_cpus = n_cpus;
	accounting->probation_ends_at = now_ns() + PROBATION_NS;
	r = load(accounting);
	if (r < 0) {
		accounting_free(accounting);
		return loader_fail(error, -r, "counting");
	}
	*result = accounting;
	return 0;
}

void accounting_free(struct accounting *accounting)
{
	if (!accounting)
		return;
	for (int cpu = 0; cpu < accounting->n_cpus; cpu++)
		if (accounting->cpus[cpu].phase != CPU_STOPPED)
			counters_close(&accounting->cpus[cpu].counters);
	ring_buffer__free(accounting->spills);
	bpf_link__destroy(accounting->second_remote_link);
	mapped_array_close(&accounting->states);
	mapped_array_close(&accounting->rows);
	mapped_array_close(&accounting->cells);
	accounting_bpf__destroy(accounting->bpf);
	buffer_release(&accounting->early_spills);
	free(accounting);
}

int accounting_fd(const struct accounting *accounting)
{
	return bpf_map__fd(accounting->bpf->maps.spills);
}

/* Only a new epoch shows that the bank is closed: the flush gives way to a program that it
 * interrupts. */
static int run_flush(const struct accounting *accounting, int cpu, __u64 command)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &command, .ctx_size_in = sizeof(command),
		    .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	const struct cpu_state *state = state_of(accounting, cpu);
	uint32_t epoch = state->epoch;
	int r;

	do
		r = bpf_prog_test_run_opts(bpf_program__fd(accounting->bpf->progs.flush), &options);
	while (r == 0 && state->epoch == epoch);
	return r;
}

/* Gives BPF the CPU's counters. An event lives on while it is in the map, so the ones that are
 * closed are taken out. */
static void publish_counters(struct accounting *accounting, int cpu)
{
	int map = bpf_map__fd(accounting->bpf->maps.counters);
	int n_counters = accounting->plan->n_values - VALUE_COUNTERS;

	for (int i = 0; i < n_counters; i++) {
		int key = cpu * n_counters + i,
		    fd = accounting->cpus[cpu].counters.fds[VALUE_COUNTERS + i];

		if (fd < 0)
			bpf_map_delete_elem(map, &key);
		else if (bpf_map_update_elem(map, &key, &fd, BPF_ANY) < 0)
			accounting->losses[LOSS_COUNTER_READ_FAILED]++;
	}
}

static void stop_cpu(struct accounting *accounting, int cpu)
{
	counters_close(&accounting->cpus[cpu].counters);
	publish_counters(accounting, cpu);
	accounting->cpus[cpu].phase = CPU_STOPPED;
}

static void start_cpu(struct accounting *accounting, int index)
{
	const struct counter_plan *plan = accounting->plan;
	struct cpu_state *state = state_of(accounting, index);
	struct cpu *cpu = &accounting->cpus[index];
	uint32_t epoch = state->epoch;
	int r = counters_open(&cpu->counters, plan, index);

	cpu->failing = r < 0 && r != -ENODEV;
	accounting->losses[LOSS_CPU_START_FAILED] += cpu->failing;
	if (r < 0)
		return;
	publish_counters(accounting, index);
	if (run_flush(accounting, index, FLUSH_START) < 0) {
		stop_cpu(accounting, index);
		return;
	}
	memset(row_of(accounting, index, epoch, OVERFLOW_ROW), 0, accounting->rows.stride);
	memcpy(cpu->collected, state->flushed, sizeof(cpu->collected));
	for (int i = 0; i < plan->schema->n_events; i++)
		cpu->has_event[i] = plan->event_value[i] != NO_VALUE &&
				    cpu->counters.fds[plan->event_value[i]] >= 0;
	cpu->closed_epoch = epoch;
	cpu->phase = CPU_COUNTING;
	accounting->cpu_starts++;
}

/* Closes the bank of a CPU that cannot run the flush, or whose counters are dead. */
static void close_bank_by_hand(struct accounting *accounting, int cpu)
{
	struct cpu_state *state = state_of(accounting, cpu);

	__atomic_store_n(&state->running, false, __ATOMIC_SEQ_CST);
	/* Waits for a program that is still running there. */
	syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	memcpy(state->flushed, state->last, sizeof(state->flushed));
	state->epoch++;
	accounting->cpus[cpu].phase = CPU_STOPPING;
	accounting->losses[LOSS_CPU_RESTARTED]++;
}

void accounting_flush(struct accounting *accounting)
{
	uint64_t now = now_ns();
	bool retry = now >= accounting->retry_at;

	if (retry)
		accounting->retry_at = now + RETRY_INTERVAL_NS;
	for (int index = 0; index < accounting->n_cpus; index++) {
		struct cpu *cpu = &accounting->cpus[index];

		if (cpu->phase == CPU_STOPPED) {
			if (retry && CPU_ISSET(index, &accounting->chosen))
				start_cpu(accounting, index);
			continue;
		}
		cpu->closed_epoch = state_of(accounting, index)->epoch;
		if (counters_frozen(&cpu->counters, now) ||
		    run_flush(accounting, index, FLUSH_BANK) < 0)
			close_bank_by_hand(accounting, index);
	}
	if (now >= accounting->probation_ends_at && !accounting->bpf->bss->hides_switches)
		bpf_link__destroy(TAKE(accounting->bpf->links.after_switch));
	if (accounting->bpf->bss->moved_ns < now)
		accounting->bpf->bss->moved_ns = 0;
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
			  const struct bank_summary *summary, uint64_t *system)
{
	struct cell *cells = mapped_array_at(&accounting->cells, (size_t)bank * BANK_CELLS);

	for (struct cell *cell = cells; cell < cells + BANK_CELLS; cell++) {
		if (cell->victim == OWNER_NONE)
			continue;
		charge_cell(accounting->tree, cell);
		*cell = (struct cell){};
	}
	tree_blame(accounting->tree, OWNER_NONE, CULPRIT_THROTTLED, 0,
		   summary->dropped_throttled_ns);
	tree_blame(accounting->tree, OWNER_NONE, CULPRIT_OTHER, 0,
		   summary->dropped_wait_ns - summary->dropped_throttled_ns);
	system[COLUMN_WAIT_NS] += summary->wait_ns;
	system[COLUMN_THROTTLED_NS] += summary->throttled_ns;
	accounting->losses[LOSS_WAIT_UNTIMED] += summary->untimed_waits;
}

static void collect_bank(struct accounting *accounting, int index, uint64_t *system)
{
	struct cpu *cpu = &accounting->cpus[index];
	struct cpu_state *state = state_of(accounting, index);
	struct bank_summary *summary = &state->summary[cpu->closed_epoch % 2];
	__u64 progress[MAX_VALUES] = {};
	uint64_t usage[MAX_WIDTH];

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
	}
	to_usage(accounting, index, progress, usage);
	usage_add(system, usage, accounting->plan->schema->width);

	if (accounting->plan->schema->waits)
		collect_waits(accounting, BANK_INDEX(index, cpu->closed_epoch), summary, system);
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
	collect_spills(accounting);
	for (int index = 0; index < accounting->n_cpus; index++) {
		struct cpu *cpu = &accounting->cpus[index];

		if (cpu->phase == CPU_STOPPED)
			continue;
		collect_bank(accounting, index, system);
		counters_read_times(&cpu->counters, times);
		if (cpu->phase == CPU_STOPPING)
			stop_cpu(accounting, index);
	}
}

bool accounting_complete(const struct accounting *accounting)
{
	for (int cpu = 0; cpu < accounting->n_cpus; cpu++)
		if (accounting->cpus[cpu].failing)
			return false;
	return true;
}

uint64_t accounting_cpu_starts(const struct accounting *accounting)
{
	return accounting->cpu_starts;
}
