/* Times each wait for a CPU, and splits it over the owners that held the CPU meanwhile.
 *
 * Each CPU keeps the running total of its most recent owners. A task copies those totals when it
 * begins to wait, and the differences at its end are the split. The cost is the same however many
 * switches lie between. The scheduler's tracepoints hold the lock of the CPU in question. */
#pragma once

#include "banks.h"

#include "cgprofd/waits.h"

#define HOLDERS 32
/* A family with this many slots makes room among its own, so that a crowd leaves others theirs. */
#define FAMILY_HOLDERS 24
#define HINT_BITS 7
#define CELL_PROBES 4
#define UNKNOWN (~0ULL)

struct holders {
	__u64 turns; /* changes of owner */
	__u64 since; /* the latest of them */
	__u32 current;
	__u32 n_siblings;    /* while a slot is being chosen */
	__u64 held[HOLDERS]; /* since the family came to its slot, without the open turn */
	__u64 owner[HOLDERS], arrived_in[HOLDERS], last_turn[HOLDERS];
	/* An owner that takes a sibling's slot carries its total on. A wait with more owners than
	 * slots can thus still blame their parent. */
	__u64 parent[HOLDERS], family_arrived_in[HOLDERS], held_by_siblings[HOLDERS];
	__u8 hints[1 << HINT_BITS];
} __attribute__((aligned(64)));

struct wait {
	__u64 start; /* 0 while the task is not waiting */
	/* The rest is of the part that it has spent in its present queue. */
	__u64 since, turns, throttled;
	__u32 cpu;
	__u64 held[HOLDERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct holders);
} holders SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct cell);
} cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct wait);
} task_waits SEC(".maps");

static __always_inline __u32 hint_of(__u64 owner)
{
	return hash_bits(owner, HINT_BITS) % (1 << HINT_BITS);
}

/* Returns whether the owner has no slot, and so needs holders_admit(). This and the other
 * functions that are not static are verified once, and not at each call. But a call can cost more
 * than all the work, so the usual cases do without. */
__noinline int holders_search(__u32 cpu, __u64 owner)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &cpu);

	if (!all)
		return 0;
	for (__u32 i = 0; i < HOLDERS; i++) {
		if (all->owner[i] == owner) {
			all->current = all->hints[hint_of(owner)] = i;
			return 0;
		}
	}
	return 1;
}

/* Returns as holders_search() does. */
static __always_inline bool holders_hand_over(__u32 cpu, __u64 owner, __u64 now)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &cpu);
	__u32 slot;

	if (!all)
		return false;
	slot = all->current % HOLDERS;
	all->held[slot] += now - all->since;
	all->last_turn[slot] = ++all->turns;
	all->since = now;
	slot = all->hints[hint_of(owner)] % HOLDERS;
	if (all->owner[slot] != owner)
		return holders_search(cpu, owner);
	all->current = slot;
	return false;
}

/* Takes the slot that has been unused for longest. `parent` is 0 if the owner has none. Interim
 * results go through memory, so that the verifier does not follow each value they can have. */
__noinline int holders_admit(__u32 cpu, __u64 owner, __u64 parent)
{
	struct holders *all = bpf_map_lookup_elem(&holders, &cpu);
	volatile __u32 *best, *n_siblings;
	__u32 slot;

	if (!all)
		return 0;
	best = &all->current;
	n_siblings = &all->n_siblings;
	*n_siblings = 0;
	for (__u32 i = 0; parent && i < HOLDERS; i++) {
		if (all->parent[i] == parent) {
			*n_siblings += 1;
			*best = i;
		}
	}
	for (__u32 i = 0; i < HOLDERS; i++)
		if (all->last_turn[i] < all->last_turn[*best % HOLDERS] &&
		    (*n_siblings < FAMILY_HOLDERS || all->parent[i] == parent))
			*best = i;
	slot = *best % HOLDERS;
	all->hints[hint_of(owner)] = slot;
	all->owner[slot] = owner;
	all->arrived_in[slot] = all->turns;
	if (!parent || parent != all->parent[slot]) {
		all->parent[slot] = parent;
		all->family_arrived_in[slot] = all->turns;
		all->held[slot] = 0;
	}
	all->held_by_siblings[slot] = all->held[slot];
	return 0;
}

/* 0 for the root, for idle, and for a task that has just left `owner`. */
static __always_inline __u64 parent_of(struct task_struct *task, __u64 owner)
{
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	struct cgroup_subsys_state *parent = cgroup->self.parent;

	return parent && cgroup->kn->id == owner ? parent->cgroup->kn->id : 0;
}

static __always_inline struct cell *bank_cell(const struct here *here, __u32 slot)
{
	__u32 index = BANK_INDEX(here->cpu, here->state->epoch) * BANK_CELLS + slot % BANK_CELLS;

	return bpf_map_lookup_elem(&cells, &index);
}

static __always_inline __u32 home_of(__u64 victim, __u64 key)
{
	return hash_bits(victim + (key << 24), BANK_CELL_BITS);
}

/* Like claim_row(), but returns NULL if there is no room. */
static __always_inline struct cell *claim_cell(const struct here *here, __u64 victim, __u64 key)
{
	__u32 home = home_of(victim, key);
	struct spill_header *header;
	struct cell *cell;

	for (__u32 probe = 0; probe < CELL_PROBES; probe++) {
		cell = bank_cell(here, home + probe);
		if (cell &&
		    (cell->victim == OWNER_NONE || (cell->victim == victim && cell->key == key)))
			return cell;
	}
	cell = bank_cell(here, home);
	if (!cell || !(header = spill_begin(here, SPILL_CELL, sizeof(*cell))))
		return NULL;
	*(struct cell *)(header + 1) = *cell;
	spill_end(here, header, sizeof(*cell));
	cell->amount = 0;
	return cell;
}

/* Interrupts must be off. */
__noinline int add_to_cell(__u64 victim, __u64 key, __u64 amount)
{
	struct bank_summary *summary;
	struct cell *cell;
	struct here here;

	if (!amount || !find_here(&here) || !here.state->running)
		return 0;
	summary = bank_summary(&here);
	cell = claim_cell(&here, victim, key);
	if (cell)
		*cell = (struct cell){ victim, key, cell->amount + amount };
	if (key >= KEY_FIRST_BUCKET && key < KEY_OTHER)
		return 0;
	summary->wait_ns += amount;
	summary->dropped_wait_ns += cell ? 0 : amount;
	if (key == KEY_THROTTLED) {
		summary->throttled_ns += amount;
		summary->dropped_throttled_ns += cell ? 0 : amount;
	}
	return 0;
}

/* The same, for a CPU that is counting. Returns whether the summary has yet to be added to. */
static __always_inline bool add_to_known_cell(const struct here *here, __u64 victim, __u64 key,
					      __u64 amount)
{
	struct cell *cell = bank_cell(here, home_of(victim, key));

	if (!cell || cell->victim != victim || cell->key != key) {
		add_to_cell(victim, key, amount);
		return false;
	}
	cell->amount += amount;
	return true;
}

/* For how long a quota, its own or an ancestor's, has held back the task's queue in all. Before
 * Linux 6.5 only the load tracker keeps that time, on a clock that follows the CPU's frequency. */
static __always_inline __u64 throttled_total(struct task_struct *task)
{
	struct cfs_rq *queue = NULL;

	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    !bpf_core_field_exists(queue->throttle_count))
		return 0;
	queue = task->se.cfs_rq;
	if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
		__u64 since = queue->throttled_clock_self;

		return queue->throttled_clock_self_time + (since ? queue->rq->clock - since : 0);
	}
	if (!queue->throttle_count)
		return queue->throttled_clock_pelt_time;
	return queue->throttled_clock_pelt_time + queue->rq->clock_pelt -
	       queue->rq->lost_idle_time - queue->throttled_clock_pelt;
}

/* The same for the queue that the task is about to move to, which is not throttled now. */
static __always_inline __u64 throttled_total_on(struct task_struct *task, __u32 cpu)
{
	struct task_group *group = NULL;
	struct cfs_rq *queue = NULL;

	if (!bpf_core_field_exists(queue->throttle_count) || !bpf_core_field_exists(group->cfs_rq))
		return UNKNOWN;
	group = BPF_CORE_READ(task, sched_task_group);
	bpf_probe_read_kernel(&queue, sizeof(void *), BPF_CORE_READ(group, cfs_rq) + cpu);
	if (BPF_CORE_READ(queue, tg) != group)
		return UNKNOWN;
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	return BPF_CORE_READ(queue, throttled_clock_pelt_time);
}

static __always_inline void enter_queue(struct wait *wait, __u32 cpu, __u64 now, __u64 throttled)
{
	__u32 key = cpu;
	struct holders *all = bpf_map_lookup_elem(&holders, &key);

	if (!all)
		return;
	wait->since = now;
	wait->cpu = cpu;
	wait->turns = all->turns;
	wait->throttled = throttled;
	__builtin_memcpy(wait->held, all->held, sizeof(wait->held));
	wait->held[all->current % HOLDERS] += now - all->since;
}

/* Blames `key` for `scale` / 2^16 of `held`, and `left` at most. Returns what is still left. */
static __always_inline __u64 blame(__u64 victim, __u64 key, __u64 held, __u64 left, __u64 scale)
{
	/* The totals of a migration's target were read without its lock, so `held` may be
	 * negative or too large. */
	held = (held & ~(__u64)((__s64)held >> 63)) * scale >> 16;
	held = held < left ? held : left;
	add_to_cell(victim, key, held);
	return left - held;
}

/* Blames each holder for its part of the wait. Returns what is still left. */
static __always_inline __u64 split(const struct wait *wait, const struct holders *all, __u64 victim,
				   __u64 now, __u64 left, __u64 scale)
{
	for (__u32 i = 0; i < HOLDERS; i++) {
		__u64 before, held = all->held[i];

		if (all->last_turn[i] <= wait->turns && i != all->current)
			continue;
		held += i == all->current ? now - all->since : 0;
		before = all->family_arrived_in[i] > wait->turns ? 0 : wait->held[i];
		if (all->arrived_in[i] > wait->turns) {
			left = blame(victim, all->parent[i] | KEY_DESCENDANTS,
				     all->held_by_siblings[i] - before, left, scale);
			before = all->held_by_siblings[i];
		}
		left = blame(victim, all->owner[i], held - before, left, scale);
	}
	return left;
}

/* Charges the time that the task has spent in its present queue. */
static __always_inline void leave_queue(const struct here *here, const struct wait *wait,
					struct task_struct *task, __u64 victim, __u64 now)
{
	__u32 cpu = wait->cpu;
	const struct holders *all = bpf_map_lookup_elem(&holders, &cpu);
	__s64 length = (__s64)(now - wait->since);
	__s64 throttled =
		wait->throttled == UNKNOWN ? 0 : (__s64)(throttled_total(task) - wait->throttled);
	__u64 left;

	/* A CPU that is not counted has had no turn. */
	if (!all || !all->turns || length <= 0)
		return;
	if (throttled <= 0 && all->since <= wait->since) {
		if (add_to_known_cell(here, victim, all->owner[all->current % HOLDERS] ?: KEY_OTHER,
				      length))
			bank_summary(here)->wait_ns += length;
		return;
	}
	throttled = throttled < 0 ? 0 : throttled < length ? throttled : length;
	left = length - throttled;
	left = split(wait, all, victim, now, left, (left << 16) / (__u64)length);
	if (throttled)
		add_to_cell(victim, KEY_THROTTLED, throttled);
	if (left)
		add_to_cell(victim, KEY_OTHER, left);
}

static __always_inline __u32 bucket_of(__u64 ns)
{
	__u32 power = 0;

	if (ns >> WAIT_LAST_POWER)
		return WAIT_BUCKETS - 1;
	if (!(ns >> WAIT_FIRST_POWER))
		return 0;
	/* A binary search without branches, of which the verifier would follow each. */
	for (__u32 step = 32; step; step /= 2)
		power += step & (__u32)(-(__s64)(ns >> power >> step) >> 63);
	return 1 + 2 * (power - WAIT_FIRST_POWER) + (ns >> (power - 1) & 1);
}

static __always_inline void begin_wait(struct task_struct *task, __u32 cpu, __u64 now)
{
	struct wait *wait = bpf_task_storage_get(&task_waits, task, NULL, 0);

	/* A task that was preempted on its way to sleep is waiting already when it is woken. */
	if (!wait || wait->start)
		return;
	wait->start = now;
	enter_queue(wait, cpu, now, throttled_total(task));
}

static __always_inline void end_wait(const struct here *here, struct task_struct *task,
				     __u64 victim, __u64 now)
{
	struct wait *wait = bpf_task_storage_get(&task_waits, task, NULL, 0);

	if (!wait)
		bank_summary(here)->untimed_waits++;
	if (!wait || !wait->start)
		return;
	if (wait->since >= here->state->started_at) {
		leave_queue(here, wait, task, victim, now);
		add_to_known_cell(here, victim, KEY_FIRST_BUCKET + bucket_of(now - wait->start), 1);
	}
	wait->start = 0;
}

/* For a wait whose end was not seen: it must not seem to go on through the task's next sleep. */
static __always_inline void forget_wait(struct task_struct *task)
{
	struct wait *wait = bpf_task_storage_get(&task_waits, task, NULL, 0);

	if (wait)
		wait->start = 0;
}

/* A task that is woken before it has left its CPU does not wait. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	if (!BPF_CORE_READ_BITFIELD(task, on_cpu))
		begin_wait(task, task_cpu(task), bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
	begin_wait(task, task_cpu(task), bpf_ktime_get_ns());
	return 0;
}

/* Runs on any CPU with interrupts off, under the lock of the queue that the task leaves. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migration, struct task_struct *task, int cpu)
{
	struct wait *wait = bpf_task_storage_get(&task_waits, task, NULL, 0);
	struct here here;
	__u64 now;

	if (!wait || !wait->start || !find_here(&here))
		return 0;
	now = bpf_ktime_get_ns();
	if (here.state->running)
		leave_queue(&here, wait, task, owner_of(task), now);
	enter_queue(wait, cpu, now, throttled_total_on(task, cpu));
	return 0;
}

/* Storage is made here and in the iterator, since allocating under a run-queue lock can deadlock.
 */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task)
{
	bpf_task_storage_get(&task_waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

/* Runs once, in the daemon's own system call, for the tasks that exist already. */
SEC("iter/task")
int on_old_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task)
		bpf_task_storage_get(&task_waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}
