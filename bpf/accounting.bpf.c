/* Charges each stretch between two readings of a CPU's counters to the cgroup that held the CPU.
 * The counters never stop and each reading ends one stretch and begins the next, so the charges
 * add up to the counters' own progress. */
#include "counters.h"
#include "pause_list.h"
#include "sweep.h"
#include "wakeups.h"

/* A stretch that went on for this long after its task was moved is nobody's. */
#define LATE_MOVE_NS 50000000

/* Without it the verifier removes all that concerns waits, and their programs are not loaded. */
const volatile bool time_waits;

/* Set by after_switch(), which user space detaches from a kernel that has no need of it. */
bool hides_switches;

static __always_inline __u64 current_owner(void)
{
	return (__u32)bpf_get_current_pid_tgid() ? bpf_get_current_cgroup_id() : OWNER_IDLE;
}

static __always_inline void advance(struct cpu_state *state, struct row *row, __u32 value,
				    __u64 reading)
{
	row->values[value] += reading - state->last[value];
	state->last[value] = reading;
}

/* Reads every counter and adds its progress to `row`. */
static __always_inline void charge(const struct here *here, struct row *row, __u64 steal_clock,
				   __u64 now)
{
	__u64 reading;

	charge_steal(here->state, row, steal_clock, now);
	advance(here->state, row, VALUE_NS, now);
	advance(here->state, row, VALUE_SWITCHES, here->state->switches);
	if (time_waits) {
		advance(here->state, row, VALUE_VOLUNTARY, here->state->voluntary);
		advance(here->state, row, VALUE_INVOLUNTARY, here->state->involuntary);
	}
	for (__u32 i = VALUE_COUNTERS; i < n_values; i++)
		if (read_counter(here, i, &reading))
			advance(here->state, row, i, reading);
}

/* Whether the note of a move is about the open stretch. Nothing clears a note: it is void once
 * the CPU has begun another stretch, even if that happened while the note was being written. */
static __always_inline bool has_move(const struct cpu_state *state)
{
	return state->moved_ns > state->last[VALUE_NS] && state->moved_from == state->owner;
}

/* Ends the open stretch. */
static __always_inline void settle(const struct here *here, __u64 steal_clock, __u64 now)
{
	__u32 slot = here->state->row;
	struct row *row;

	if (RARELY(has_move(here->state)) && (__s64)(now - here->state->moved_ns) > LATE_MOVE_NS &&
	    slot != OVERFLOW_ROW && current_owner() != here->state->owner) {
		bank_summary(here)->late_moves++;
		slot = OVERFLOW_ROW;
	}
	row = bank_row(here, slot);
	if (row)
		charge(here, row, steal_clock, now);
}

static __always_inline void hand_over(const struct here *here, struct task_struct *task,
				      __u64 owner, __u64 now)
{
	if (time_waits && owner != here->state->owner)
		holders_hand_over(here->cpu, task, owner, here->state->last[VALUE_STOLEN], now);
	here->state->owner = owner;
	here->state->row = claim_row(here, owner);
}

/* A task that is preempted on its way to sleep has its new state already, but stays runnable. The
 * idle task neither waits nor is preempted. Returns as is_drawn() does. */
static __always_inline bool switch_waits(void *context, const struct here *here, bool preempt,
					 struct task_struct *prev, struct task_struct *next,
					 __u64 owner, __u64 steal_clock, __u64 now)
{
	bool is_hasty = here->state->sleeps_hastily;
	__u32 spoke = here->state->spoke;

	here->state->spoke = here->state->sleeps_hastily = 0;
	if (owner != OWNER_IDLE)
		resume(here, next, owner, steal_clock, now);
	if (!prev->pid)
		return false;
	if (preempt || task_state(prev) == TASK_RUNNING) {
		here->state->involuntary++;
		return begin_preemption(here, prev, spoke, steal_clock, now);
	}
	here->state->voluntary++;
	if (time_blocks && !is_plainly_asleep(prev) && begin_sleep(context, prev, spoke, now))
		is_hasty = false;
	return sample_pauses && !is_passed_over(is_hasty, now) &&
	       is_drawn(timing_of(prev), here->state->owner, is_hasty, now);
}

/* Runs under the run-queue lock with interrupts off, while `prev` is still current. The test is
 * against the owner and not against `prev`, as a task can change its cgroup without a switch.
 * Switches are counted here since perf's own event fires later, and would land on `next`. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	__u64 owner = owner_of(next), steal_clock, now;
	bool drawn = false;
	struct here here;

	if (!find_here(&here))
		return 0;
	if (RARELY(!here.state->running)) {
		if (time_waits)
			forget_timing(timing_of(next), next);
		/* Or a block that begins just before the counting would never be known. */
		if (time_blocks && !preempt && mask_has(&chosen_cpus, here.cpu))
			begin_sleep(ctx, prev, 0, bpf_ktime_get_ns());
		return 0;
	}
	here.state->switches++;
	here.state->task = next->pid;
	here.state->process = next->tgid;
	if (!time_waits && owner == here.state->owner)
		return 0;
	now = bpf_ktime_get_ns();
	steal_clock = steal_clock_of(next);
	if (time_waits)
		drawn = switch_waits(ctx, &here, preempt, prev, next, owner, steal_clock, now);
	if (owner != here.state->owner) {
		settle(&here, steal_clock, now);
		hand_over(&here, next, owner, now);
	}
	if (RARELY(sample_pauses && drawn))
		take_stack(ctx);
	return 0;
}

/* Begins a new stretch if the running task does not belong to the owner. */
static __always_inline void follow_task(const struct here *here)
{
	__u64 owner = current_owner(), now;

	if (owner == here->state->owner)
		return;
	now = bpf_ktime_get_ns();
	settle(here, steal_clock_of(bpf_get_current_task_btf()), now);
	hand_over(here, bpf_get_current_task_btf(), owner, now);
}

/* On PREEMPT_RT a move's tracepoint leaves interrupts on, hence `busy`. */
static __always_inline void follow_move(void)
{
	struct here here;

	if (!find_here(&here) || !here.state->running || here.state->busy)
		return;
	here.state->busy = true;
	barrier();
	follow_task(&here);
	barrier();
	here.state->busy = false;
}

/* Runs in the task that a switch has led to, with interrupts on (from Linux 6.16). Some sandboxing
 * kernels run no BPF while one of their own tasks is current, and so hide the switch away from it.
 * This keeps the next task's counts from going to that one's cgroup. */
SEC("raw_tp")
int after_switch(void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task->pid;
	struct here here;

	if (!find_here(&here) || here.state->task == pid || !here.state->running)
		return 0;
	here.state->busy = true;
	barrier();
	hides_switches = true;
	here.state->task = pid;
	here.state->spoke = here.state->sleeps_hastily = 0;
	here.state->process = task->tgid;
	here.state->switches++;
	follow_task(&here);
	if (time_waits && pid) {
		struct timing *timing = timing_of(task);

		forget_timing(timing, task);
		if (timing)
			restore_spoke(&here, timing, task);
		bank_summary(&here)->untimed_waits++;
	}
	barrier();
	here.state->busy = false;
	return 0;
}

/* Leaves a note with `cpu` if it runs the moved task, or with `whole` any thread of the process
 * `id`, and still charges another cgroup. A stretch keeps the note of its first move. */
__noinline int note_move(__u32 cpu, __u32 id, bool whole, __u64 cgroup)
{
	struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);
	__u64 now, owner;

	if (!state || (whole ? state->process : state->task) != id)
		return 0;
	now = bpf_ktime_get_ns();
	owner = *(volatile __u64 *)&state->owner;
	if (owner == cgroup || has_move(state))
		return 0;
	/* The CPU may have switched to another task since the first look. */
	barrier();
	if ((whole ? state->process : state->task) != id)
		return 0;
	state->moved_from = owner;
	state->moved_ns = now;
	return 0;
}

/* Runs on the mover's CPU, once the move is complete. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_attach, struct cgroup *cgroup, const char *path, struct task_struct *task,
	     bool threadgroup)
{
	__u64 id = cgroup->kn->id;
	__u32 process = task->tgid;

	if (!is_v2(cgroup))
		return 0;
	follow_move();
	if (!threadgroup || task->signal->nr_threads == 1) {
		note_move(task_cpu(task), task->pid, false, id);
		return 0;
	}
	for (__u32 cpu = 0; cpu < n_cpus; cpu++)
		note_move(cpu, process, true, id);
	return 0;
}

/* Runs after a call from another CPU, with interrupts off. When a running task is moved, the
 * perf_event controller makes such a call to its CPU before the mover's write returns, so a move
 * from outside is exact too. */
SEC("raw_tp")
int on_remote_call(void *arguments)
{
	follow_move();
	return 0;
}

static __always_inline void close_bank(const struct here *here, bool is_start)
{
	struct cpu_state *state = here->state;
	__u64 now = bpf_ktime_get_ns();

	/* This takes the first readings, and user space discards the charge. */
	if (is_start) {
		state->owner = OWNER_NONE;
		state->row = OVERFLOW_ROW;
		state->started_at = now;
		state->run_queue = run_queue_of(bpf_get_current_task_btf());
		state->task = bpf_get_current_pid_tgid();
		state->process = bpf_get_current_pid_tgid() >> 32;
	}
	settle(here, steal_clock_of(bpf_get_current_task_btf()), now);
	for (__u32 i = 0; i < n_values; i++)
		state->flushed[i] = state->last[i];
	for (__u32 i = VALUE_COUNTERS; i < n_values; i++)
		if (!(plain_counters >> (i - VALUE_COUNTERS) & 1))
			state->missed[i] = time_missed(here, i, now);
	state->epoch++;
	hand_over(here, bpf_get_current_task_btf(), current_owner(), now);
	state->running = true;
}

/* Never attached: user space runs it on a CPU with BPF_F_TEST_RUN_ON_CPU, which is all that a
 * collection interrupts that CPU for. On the caller's own CPU interrupts stay on, hence `busy`.
 * Test runs bypass the kernel's recursion guard, so there must be only one caller. */
SEC("raw_tp")
int flush(const __u64 *arguments)
{
	enum flush_command command = arguments[0];
	struct here here;

	if (!find_here(&here) || here.state->busy)
		return FLUSH_BUSY;
	if (command == FLUSH_MOVE) {
		follow_move();
		return FLUSH_DONE;
	}
	if (command == FLUSH_START)
		find_events(&here);
	if (counters_are_dead(&here))
		return FLUSH_DEAD;
	here.state->busy = true;
	barrier();
	close_bank(&here, command == FLUSH_START);
	barrier();
	here.state->busy = false;
	return FLUSH_DONE;
}
