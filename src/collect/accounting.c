#include <bpf/btf.h>
#include <errno.h>

#include "base/random.h"
#include "collect/accounting_private.h"
#include "collect/calls.h"

#include "accounting_direct.skel.h"

/* A kernel that hides switches does so many times within this. */
#define PROBATION_NS MINUTE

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
	*link = attach_remote(accounting, "call_function_single_exit");
	if (!*link)
		*link = attach_remote(accounting, "ipi_exit");
	accounting->second_remote_link = attach_remote(accounting, "call_function_exit");
}

static void configure_waits(const struct accounting *accounting, const struct btf *kernel,
			    bool is_direct)
{
	struct accounting_bpf *bpf = accounting->bpf;
	struct bpf_program *programs[] = { bpf->progs.on_wakeup,    bpf->progs.on_first_wakeup,
					   bpf->progs.on_migration, bpf->progs.on_new_task,
					   bpf->progs.on_old_task,  bpf->progs.sweep };
	bool waits = accounting->plan->schema->waits;
	bool sees_calls = is_direct && btf__find_by_name(kernel, "btf_trace_csd_queue_cpu") > 0;
	int n_cpus = accounting->n_cpus;

	bpf->rodata->time_waits = waits;
	bpf->bss->chosen_cpus = loader_mask(&accounting->chosen);
	bpf_map__set_autocreate(bpf->maps.timings, waits);
	bpf_map__set_max_entries(bpf->maps.holders, waits ? n_cpus + 1 : 1);
	bpf_map__set_max_entries(bpf->maps.cells, waits ? 2 * n_cpus * BANK_CELLS : 1);
	bpf_map__set_max_entries(bpf->maps.reserve_cells, waits ? RESERVE_CELLS : 1);
	for (size_t i = 0; i < LENGTH(programs); i++)
		bpf_program__set_autoload(programs[i], waits);
	bpf_program__set_autoload(bpf->progs.on_remote_waking, waits && sees_calls);
	bpf_program__set_autoload(bpf->progs.on_waking, waits && !sees_calls);
	bpf->rodata->sample_pauses =
		accounting->plan->features & FEATURE_BIT(FEATURE_BLOCKED_STACKS);
	bpf_program__set_autoload(bpf->progs.list_pauses, bpf->rodata->sample_pauses);
	bpf_program__set_autoattach(bpf->progs.list_pauses, false);
	bpf->rodata->time_blocks = accounting->plan->features & FEATURE_BIT(FEATURE_BLOCKED);
	bpf_program__set_autoload(bpf->progs.on_flock, bpf->rodata->time_blocks);
	if (!bpf->rodata->time_blocks)
		return;
	bpf->rodata->preempt_layout = calls_find_preempt_layout(kernel);
	calls_classify(&bpf->rodata->call_kinds);
}

static int share_connections(const struct accounting *accounting)
{
	struct bpf_map *connections = accounting->bpf->maps.connections;

	accounting->bpf->rodata->address_seed = random_number();
	return accounting->replies
		       ? bpf_map__reuse_fd(connections, replies_connections_fd(accounting->replies))
		       : bpf_map__set_max_entries(connections, 1);
}

static int map_arrays(struct accounting *accounting)
{
	const struct accounting_bpf *bpf = accounting->bpf;
	int r = mapped_array_open(&accounting->states, bpf->maps.states);

	if (r < 0)
		return r;
	r = mapped_array_open(&accounting->rows, bpf->maps.rows);
	if (r < 0)
		return r;
	return mapped_array_open(&accounting->cells, bpf->maps.cells);
}

static int load_object(struct accounting *accounting, const struct btf *kernel, bool is_direct)
{
	int n_values = accounting->plan->n_values, n_cpus = accounting->n_cpus;
	int r = SKELETON_REOPEN(accounting_bpf, accounting->bpf,
				is_direct ? accounting_direct_bpf__elf_bytes
					  : accounting_bpf__elf_bytes);
	struct accounting_bpf *bpf = accounting->bpf;

	if (r < 0)
		return r;
	bpf->rodata->n_values = n_values;
	bpf->rodata->plain_counters = accounting->plan->plain_counters;
	bpf->rodata->n_cpus = n_cpus;
	bpf->rodata->count_steal = accounting->plan->features & FEATURE_BIT(FEATURE_STEAL);
	configure_waits(accounting, kernel, is_direct);
	r = accounting_configure_disks(accounting, kernel);
	if (r < 0)
		return r;
	bpf_map__set_max_entries(bpf->maps.states, n_cpus);
	bpf_map__set_max_entries(bpf->maps.rows, ROW_INDEX(2 * n_cpus, 0));
	bpf_map__set_value_size(bpf->maps.rows, ROW_SIZE(n_values));
	bpf_map__set_value_size(bpf->maps.reserve_accounts, ACCOUNT_SIZE(n_values));
	bpf_map__set_max_entries(bpf->maps.counters,
				 COUNTER_INDEX(n_cpus, n_values, VALUE_COUNTERS));
	r = share_connections(accounting);
	return r < 0 ? r : accounting_bpf__load(bpf);
}

static int load(struct accounting *accounting)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct accounting_bpf *bpf;
	int r;

	if (!kernel)
		return -errno;
	r = load_object(accounting, kernel, true);
	if (r < 0)
		r = load_object(accounting, kernel, false);
	btf__free(kernel);
	if (r < 0)
		return r;
	bpf = accounting->bpf;
	r = map_arrays(accounting);
	if (r < 0)
		return r;
	r = accounting_bpf__attach(bpf);
	if (r < 0)
		return r;
	r = bpf->links.on_old_task ? accounting_visit_all(accounting, bpf->links.on_old_task) : 0;
	if (r < 0)
		return r;
	attach_to_remote_calls(accounting);
	bpf->links.after_switch =
		bpf_program__attach_raw_tracepoint(bpf->progs.after_switch, "sched_exit_tp");
	if (bpf->rodata->time_blocks)
		bpf->links.on_flock =
			bpf_program__attach_raw_tracepoint(bpf->progs.on_flock, "flock_lock_inode");
	accounting->spills =
		ring_buffer__new(accounting_fd(accounting), accounting_on_spill, accounting, NULL);
	return accounting->spills ? 0 : -errno;
}

int accounting_new(const struct counter_plan *plan, const cpu_set_t *cpus,
		   const struct replies *replies, uint64_t losses[LOSS_COUNT],
		   struct accounting **result, struct error *error)
{
	int n_cpus = libbpf_num_possible_cpus(), r;
	struct accounting *accounting =
		xcalloc(1, sizeof(*accounting) + n_cpus * sizeof(struct cpu));

	accounting->plan = plan;
	accounting->losses = losses;
	accounting->replies = replies;
	accounting->chosen = *cpus;
	accounting->n_cpus = n_cpus;
	accounting->probation_ends_at = now_ns() + PROBATION_NS;
	r = grace_open(&accounting->grace);
	if (r == 0)
		r = load(accounting);
	if (r < 0) {
		accounting_free(accounting);
		return loader_fail(error, -r, features_name(plan->features));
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
	grace_close(&accounting->grace);
	bpf_link__destroy(accounting->second_remote_link);
	mapped_array_close(&accounting->states);
	mapped_array_close(&accounting->rows);
	mapped_array_close(&accounting->cells);
	accounting_bpf__destroy(accounting->bpf);
	buffer_release(&accounting->early_spills);
	free(accounting->io.items);
	free(accounting);
}

int accounting_fd(const struct accounting *accounting)
{
	return bpf_map__fd(accounting->bpf->maps.spills);
}
