/* Has BPF charge the waits and blocks that have not ended. Only their tasks are visited, so idle
 * threads cost nothing, unless there are so many that a visit to every task is quicker. */
#include <errno.h>

#include "collect/accounting_private.h"

/* An iterator for one task costs as much as this many tasks in an iterator for all. */
#define SINGLE_VISIT_COST 24
/* After a sweep, another waits for this many times the CPU time that it took. */
#define STEP_PAUSE 10
#define SNAPSHOT_PAUSE 100
/* A sweep that takes less costs no more than the snapshot itself. */
#define CHEAP_SWEEP_NS (10 * MILLISECOND)
/* The kernel's buffer has 32 KiB, and must have room for one more task after these. */
#define CELLS_PER_READ 512

_Static_assert((CELLS_PER_READ + SWEPT_CELLS) * sizeof(struct cell) < 32768, "a read may overflow");

typedef ARRAY(__u64 *) entry_list;

/* The threads of one cgroup tend to follow each other. */
static void keep_cell(struct sweeper *sweeper, const struct cell *cell)
{
	size_t count = sweeper->cells.count;
	struct cell *kept = sweeper->cells.items;

	if (count && kept[count - 1].victim == cell->victim && kept[count - 1].key == cell->key)
		kept[count - 1].amount += cell->amount;
	else
		PUSH(sweeper->cells, *cell);
}

/* A read never splits a cell, since both the request and all that is written are whole cells. */
static int read_cells(struct sweeper *sweeper, int iterator)
{
	AUTO_CLOSE int fd = iterator;
	struct cell cells[CELLS_PER_READ];
	ssize_t size;

	if (fd < 0)
		return fd;
	while ((size = task_iterator_read(fd, cells, sizeof(cells))) > 0)
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*cells); i++)
			keep_cell(sweeper, &cells[i]);
	return (int)size;
}

int accounting_visit_all(struct accounting *accounting, const struct bpf_link *iterator)
{
	int r;

	accounting->bpf->bss->n_visited = 0;
	r = read_cells(&accounting->sweeper, bpf_iter_create(bpf_link__fd(iterator)));
	accounting->sweeper.n_tasks = accounting->bpf->bss->n_visited;
	return r;
}

static int sweep(void *context, __u64 *entry)
{
	struct accounting *accounting = context;
	struct accounting_bpf__bss *shared = accounting->bpf->bss;
	__u64 seen;
	int r;

	if (!entry)
		return accounting_visit_all(accounting, accounting->bpf->links.sweep);
	seen = __atomic_load_n(entry, __ATOMIC_RELAXED);
	if (!seen)
		return 0;
	shared->n_visited = 0;
	r = read_cells(&accounting->sweeper,
		       task_iterator_open(accounting->bpf->progs.sweep, OPEN_TID(seen)));
	/* The kernel has hidden the end, and the task is gone. */
	if (r == 0 && !shared->n_visited)
		__atomic_compare_exchange_n(entry, &seen, 0, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
	return r < 0 ? r : shared->n_visited > 1;
}

static entry_list find_old(const struct accounting *accounting, uint64_t age_ns)
{
	uint64_t now = now_ns();
	entry_list old = {};

	for (int cpu = 0; cpu < accounting->n_cpus; cpu++) {
		__u64 *entries = state_of(accounting, cpu)->open;

		for (__u64 *entry = entries; entry < entries + OPEN_PLACES; entry++) {
			__u64 seen = __atomic_load_n(entry, __ATOMIC_RELAXED);

			if (seen && OPEN_AGE_NS(seen, now) >= age_ns)
				PUSH(old, entry);
		}
	}
	return old;
}

int accounting_visit_old(const struct accounting *accounting, uint64_t age_ns, task_visitor *visit,
			 void *context)
{
	AUTO_FREE entry_list old = find_old(accounting, age_ns);
	int r = 0;

	if (accounting->bpf->bss->n_unlisted > 0 ||
	    old.count * SINGLE_VISIT_COST > accounting->sweeper.n_tasks)
		return visit(context, NULL);
	for (size_t i = 0; i < old.count && r == 0; i++)
		r = visit(context, old.items[i]);
	return MIN(r, 0);
}

void accounting_sweep(struct accounting *accounting, bool for_snapshot)
{
	struct sweeper *sweeper = &accounting->sweeper;
	uint64_t second = clock_ns(CLOCK_REALTIME) / SECOND, now = now_ns(), cpu_ns;
	bool ends_step = second != sweeper->second;

	if (!accounting->plan->schema->waits ||
	    !(ends_step || (for_snapshot && now >= sweeper->next_for_snapshot)))
		return;
	sweeper->second = second;
	if (ends_step && now < sweeper->next_for_step) {
		accounting->losses[LOSS_SWEEP_SKIPPED]++;
		return;
	}
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (accounting_visit_old(accounting, SWEEP_AGE_NS, sweep, accounting) < 0)
		accounting->losses[LOSS_SWEEP_SKIPPED]++;
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	if (cpu_ns < CHEAP_SWEEP_NS)
		return;
	sweeper->next_for_snapshot = now + SNAPSHOT_PAUSE * cpu_ns;
	if (ends_step)
		sweeper->next_for_step = now + STEP_PAUSE * cpu_ns;
}

void accounting_collect_swept(struct accounting *accounting)
{
	struct sweeper *sweeper = &accounting->sweeper;

	FOR_EACH(cell, sweeper->cells)
		accounting_charge_cell(accounting, cell);
	free(sweeper->cells.items);
	sweeper->cells = (typeof(sweeper->cells)){};
}
