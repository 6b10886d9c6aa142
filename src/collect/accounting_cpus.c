#include <errno.h>

#include "collect/accounting_private.h"

#define RETRY_INTERVAL_NS (200 * MILLISECOND)
/* Far longer than any of the programs runs. */
#define LONGEST_PROGRAM_US 100000

/* The flush gives way to a program that it interrupts. Returns -ENODEV if the counters are dead. */
static int run_flush(const struct accounting *accounting, int cpu, __u64 command)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &command, .ctx_size_in = sizeof(command),
		    .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	int r;

	do
		r = bpf_prog_test_run_opts(bpf_program__fd(accounting->bpf->progs.flush), &options);
	while (r == 0 && options.retval == FLUSH_BUSY);
	return r == 0 && options.retval == FLUSH_DEAD ? -ENODEV : r;
}

/* Gives BPF the CPU's counters. An event lives on while it is in the map, so the ones that are
 * closed are taken out. */
static void publish_counters(struct accounting *accounting, int cpu)
{
	const struct counters *counters = &accounting->cpus[cpu].counters;
	int map = bpf_map__fd(accounting->bpf->maps.counters);
	int n_values = accounting->plan->n_values;

	for (int value = VALUE_COUNTERS; value <= n_values; value++) {
		int key = COUNTER_INDEX(cpu, n_values, value);
		int fd = value < n_values ? counters->fds[value] : counters->heartbeat;

		if (fd < 0)
			bpf_map_delete_elem(map, &key);
		else if (bpf_map_update_elem(map, &key, &fd, BPF_ANY) < 0)
			accounting->losses[LOSS_COUNTER_READ_FAILED]++;
	}
}

void accounting_stop_cpu(struct accounting *accounting, int cpu)
{
	counters_close(&accounting->cpus[cpu].counters);
	publish_counters(accounting, cpu);
	accounting->cpus[cpu].phase = CPU_STOPPED;
}

/* A CPU that is offline is no failure. */
static void note_failure(struct accounting *accounting, int cpu, int r)
{
	struct error *problem = &accounting->cpus[cpu].counters.problem;

	*problem->text = '\0';
	if (r == -ENODEV || r == -ENXIO)
		return;
	error_set(problem, "counting cannot start on CPU %d: %s%s", cpu, strerror(-r),
		  r == -EMFILE ? "; raise the limit on open files" : "");
	accounting->losses[LOSS_CPU_START_FAILED]++;
}

static void start_cpu(struct accounting *accounting, int index)
{
	const struct counter_plan *plan = accounting->plan;
	struct cpu_state *state = state_of(accounting, index);
	struct cpu *cpu = &accounting->cpus[index];
	uint32_t epoch = state->epoch;
	int r = counters_open(&cpu->counters, plan, index);

	if (r < 0) {
		note_failure(accounting, index, r);
		return;
	}
	publish_counters(accounting, index);
	state->event_mask = 0;
	for (int i = 0; i < plan->schema->n_events; i++)
		if (plan->event_value[i] != NO_VALUE &&
		    cpu->counters.fds[plan->event_value[i]] >= 0)
			state->event_mask |= 1U << i;
	r = run_flush(accounting, index, FLUSH_START);
	if (r < 0) {
		accounting_stop_cpu(accounting, index);
		note_failure(accounting, index, r);
		return;
	}
	if (*cpu->counters.problem.text)
		accounting->losses[LOSS_CPU_START_FAILED]++;
	memset(row_of(accounting, index, epoch, OVERFLOW_ROW), 0, accounting->rows.stride);
	memcpy(cpu->collected, state->flushed, sizeof(cpu->collected));
	memcpy(cpu->missed, state->missed, sizeof(cpu->missed));
	cpu->advanced_ns = 0;
	cpu->flushed_at = now_ns();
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
	if (grace_wait(&accounting->grace) < 0)
		usleep(LONGEST_PROGRAM_US);
	memcpy(state->flushed, state->last, sizeof(state->flushed));
	state->epoch++;
	accounting->cpus[cpu].phase = CPU_STOPPING;
	accounting->losses[LOSS_CPU_RESTARTED]++;
}

/* An idle CPU may still charge lost time, as it wakes tasks or moves them between others. */
static bool has_stayed_idle(const volatile struct cpu_state *state)
{
	const volatile struct bank_summary *summary = &state->summary[state->epoch % 2];

	return state->owner == OWNER_IDLE && state->switches == state->flushed[VALUE_SWITCHES] &&
	       !summary->has_cells;
}

/* Events that were opened before KVM got the mediated PMU would keep it from making vCPUs. */
static bool must_reopen(struct accounting *accounting)
{
	bool before = accounting->mediated;

	accounting->mediated = pmu_is_mediated();
	return accounting->mediated != before;
}

static void flush_cpu(struct accounting *accounting, int index, bool even_if_idle, bool reopen)
{
	struct cpu *cpu = &accounting->cpus[index];
	uint64_t now = now_ns();

	cpu->stayed_idle = !even_if_idle && !reopen && has_stayed_idle(state_of(accounting, index));
	if (cpu->stayed_idle) {
		cpu->idle_ns = now - cpu->flushed_at;
		cpu->flushed_at = now;
		return;
	}
	cpu->closed_epoch = state_of(accounting, index)->epoch;
	if (reopen || run_flush(accounting, index, FLUSH_BANK) < 0)
		close_bank_by_hand(accounting, index);
	cpu->flushed_at = now_ns();
}

void accounting_flush(struct accounting *accounting, bool in_full)
{
	uint64_t now = now_ns();
	bool retry = now >= accounting->retry_at, reopen = retry && must_reopen(accounting);
	/* Only its flush proves that a CPU has left the closed generation of the reserve. */
	bool even_if_idle =
		accounting->reserve_is_closed || (in_full && accounting->plan->counts_in_idle);

	if (retry)
		accounting->retry_at = now + RETRY_INTERVAL_NS;
	for (int index = 0; index < accounting->n_cpus; index++) {
		if (accounting->cpus[index].phase != CPU_STOPPED)
			flush_cpu(accounting, index, even_if_idle, reopen);
		else if (retry && CPU_ISSET(index, &accounting->chosen))
			start_cpu(accounting, index);
	}
	accounting_flush_io(accounting);
	if (now >= accounting->probation_ends_at && !accounting->bpf->bss->hides_switches)
		bpf_link__destroy(TAKE(accounting->bpf->links.after_switch));
}

void accounting_note_move(struct accounting *accounting, uint32_t process, uint64_t cgroup)
{
	for (int index = 0; index < accounting->n_cpus; index++) {
		const volatile struct cpu_state *state = state_of(accounting, index);

		accounting->cpus[index].has_move |=
			state->process == process && state->owner != cgroup;
	}
}

void accounting_follow_moves(struct accounting *accounting)
{
	for (int index = 0; index < accounting->n_cpus; index++) {
		struct cpu *cpu = &accounting->cpus[index];

		if (cpu->has_move && cpu->phase == CPU_COUNTING)
			run_flush(accounting, index, FLUSH_MOVE);
		cpu->has_move = false;
	}
}

const char *accounting_problem(const struct accounting *accounting)
{
	for (int cpu = 0; cpu < accounting->n_cpus; cpu++)
		if (*accounting->cpus[cpu].counters.problem.text)
			return accounting->cpus[cpu].counters.problem.text;
	return NULL;
}

uint64_t accounting_cpu_starts(const struct accounting *accounting)
{
	return accounting->cpu_starts;
}
