/* The estimate of paused time, on a made-up host whose clock and whose BPF the test plays. */
#include "sample/pause_budgets.h"
#include "sample/pause_choice.h"
#include "sample/pause_samples.h"
#include "sample/pauses.h"
#include "unit.h"

#define RATE 19
#define BEGAN_NS (1000 * SECOND)
#define CGROUP 7

struct thread {
	struct open_pause open;
	const char *function;
	uint32_t chance;
};

struct host {
	struct pause_board board;
	struct pauses *pauses;
	struct samples *samples;
	ARRAY(struct thread) threads; /* by tid - 1 */
	uint64_t now, random;
	int unwound, too_early, cut;
	uint64_t slow_cgroup;
	bool fetches_fail;
	struct raw_sample raw;
};

static void unwind(void *context, struct pause *pause, const struct raw_sample *raw,
		   struct samples **into)
{
	struct host *host = context;
	struct frame frame = { host->threads.items[raw->tid - 1].function };
	struct sample sample = {};
	uint32_t id;

	if (host->unwound++ < host->too_early)
		frame = (struct frame){ "interpreter", .flags = FRAME_TOO_EARLY };
	else if (host->unwound <= host->cut)
		frame = (struct frame){ "[cut]", .kind = FRAME_CUT };
	id = stacks_add_frame(&(*into)->stacks, &frame);
	sample.stack = stacks_add(&(*into)->stacks, (struct stack){ &id, 1 });
	sample.task = samples_add_task(*into, &(struct task_labels){ .tid = raw->tid });
	pauses_take_stack(pause, &sample);
}

static bool is_slow(void *context, uint64_t cgroup)
{
	return ((struct host *)context)->slow_cgroup == cgroup;
}

static struct host *host_new(size_t n_threads)
{
	struct host *host = NEW(struct host);

	pause_budgets_make(&host->board, host->board.hz = RATE, 2);
	host->now = BEGAN_NS;
	host->samples = samples_new();
	host->pauses = pauses_new(&(struct pauses_options){
		&host->board, BEGAN_NS, { 10, 5, 1 }, 32, 1, unwind, host, is_slow });
	while (host->threads.count < n_threads)
		PUSH(host->threads, (struct thread){});
	return host;
}

static void host_free(struct host *host)
{
	pauses_free(host->pauses);
	samples_unref(host->samples);
	free(host->threads.items);
	free(host);
}
DEFINE_CLEANUP(struct host *, host_free)
#define AUTO_HOST AUTO(host_free) struct host

static struct pause_ticket *ticket_of(struct host *host, uint32_t tid)
{
	uint32_t number = host->threads.items[tid - 1].open.ticket;

	return number ? &host->board.tickets[number % TICKETS] : NULL;
}

static void give_ticket(struct host *host, uint32_t tid, int hits)
{
	struct thread *thread = &host->threads.items[tid - 1];

	do
		thread->open.ticket = ++host->board.last_ticket;
	while (ticket_of(host, tid)->held);
	*ticket_of(host, tid) =
		(struct pause_ticket){ thread->open.since_ns, .number = thread->open.ticket,
				       .chance = thread->chance, .hits = hits,
				       .reason = thread->open.reason };
	host->raw.weight = thread->open.ticket;
}

static uint64_t below(struct host *host, uint64_t limit)
{
	return scramble(++host->random) % limit;
}

static void block(struct host *host, uint32_t tid, uint32_t reason, const char *function,
		  double chance)
{
	host->threads.items[tid - 1] = (struct thread){ { host->now, CGROUP, tid, reason },
							function,
							(uint32_t)(chance * CERTAIN) };
	if (below(host, CERTAIN) >= host->threads.items[tid - 1].chance)
		return;
	give_ticket(host, tid, 1);
	host->raw.tid = tid;
	host->raw.cgroup = CGROUP;
	pauses_take_drawn(host->pauses, &host->raw);
}

static void wake(struct host *host, uint32_t tid)
{
	host->threads.items[tid - 1].open.since_ns = host->now;
	host->threads.items[tid - 1].open.reason = REASON_CPU;
	if (ticket_of(host, tid))
		ticket_of(host, tid)->woken_ns = host->now;
}

static void run(struct host *host, uint32_t tid)
{
	if (ticket_of(host, tid))
		ticket_of(host, tid)->ran_ns = host->now;
	host->threads.items[tid - 1] = (struct thread){};
}

static void sweep(struct host *host)
{
	struct open_pause open;
	struct pause *pause;

	pauses_begin_sweep(host->pauses, host->now);
	FOR_EACH(thread, host->threads)
		pauses_offer(host->pauses,
			     &(struct open_pause){ thread->open.since_ns, thread->open.cgroup,
						   thread->open.tid, thread->open.reason });
	pauses_end_sweep(host->pauses);
	while ((pause = pauses_next_fetch(host->pauses, NULL, 0, &open))) {
		if (!open.ticket)
			give_ticket(host, open.tid, 0);
		host->raw.tid = open.tid;
		if (host->fetches_fail)
			pauses_fail_fetch(pause);
		else
			pauses_take_fetched(pause, &host->raw, ticket_of(host, open.tid)->number);
	}
	pauses_collect(host->pauses, host->samples, 0, false);
}

static void sweep_for(struct host *host, int seconds)
{
	for (int i = 0; i < seconds; i++) {
		host->now += SECOND;
		sweep(host);
	}
}

/* In milliseconds, of the samples in one second, or with 0 of all. */
static uint64_t total(struct host *host, enum origin origin, const char *function, uint64_t second)
{
	const struct stacks *stacks = &host->samples->stacks;
	uint64_t sum = 0;

	pauses_collect(host->pauses, host->samples, 0, true);
	FOR_EACH(sample, host->samples->all)
		if (samples_origin(host->samples, sample->task) == origin &&
		    (!second || sample->time_ns / SECOND == second) &&
		    !strcmp(stacks_frame(stacks, stacks_get(stacks, sample->stack).frames[0])
				    .function,
			    function))
			sum += sample->value;
	return (sum + MILLISECOND / 2) / MILLISECOND;
}

TEST(a_long_block_is_exact_in_each_second_whether_or_not_it_was_drawn)
{
	for (int drawn = 0; drawn < 2; drawn++) {
		AUTO_HOST *host = host_new(1);

		host->now += 300 * MILLISECOND;
		block(host, 1, REASON_LOCK, "f", drawn);
		host->now += 100 * MILLISECOND;
		sweep(host);
		sweep_for(host, 3);
		host->now += 200 * MILLISECOND;
		wake(host, 1);
		sweep_for(host, 2);
		run(host, 1);
		assert_int_equal(total(host, ORIGIN_LOCK, "f", 1000), 700);
		assert_int_equal(total(host, ORIGIN_LOCK, "f", 1001), 1000);
		assert_int_equal(total(host, ORIGIN_LOCK, "f", 1003), 600);
		assert_int_equal(total(host, ORIGIN_LOCK, "f", 0), 3300);
		assert_int_equal(total(host, ORIGIN_WAITING, "f", 0), 2000);
		assert_int_equal(host->unwound, 1);
	}
}

TEST(a_drawn_block_that_a_sweep_sees_counts_once)
{
	AUTO_HOST *host = host_new(1);

	block(host, 1, REASON_PEER, "f", 1);
	host->now += 200 * MILLISECOND;
	sweep(host);
	host->now += 200 * MILLISECOND;
	run(host, 1);
	assert_int_equal(total(host, ORIGIN_PEER, "f", 0), 400);
}

TEST(the_taking_of_a_stack_does_not_lengthen_its_block)
{
	static const uint64_t last_ms[] = { 0, 150, 900 }, counted_ms[] = { 100, 150, 400 };

	for (size_t i = 0; i < LENGTH(last_ms); i++) {
		AUTO_HOST *host = host_new(1);

		block(host, 1, REASON_DISK, "f", 1);
		ticket_of(host, 1)->last_ns[false] = last_ms[i] * MILLISECOND;
		ticket_of(host, 1)->taken_ns = host->now + 300 * MILLISECOND;
		host->now += 400 * MILLISECOND;
		run(host, 1);
		assert_int_equal(total(host, ORIGIN_DISK, "f", 0), counted_ms[i]);
	}
}

TEST(a_block_from_before_the_start_counts_from_the_start)
{
	AUTO_HOST *host = host_new(1);

	host->threads.items[0] = (struct thread){ { 1, CGROUP, 1, REASON_IO_MAX }, "f" };
	sweep_for(host, 2);
	assert_int_equal(total(host, ORIGIN_DISK, "f", 0), 2000);
}

TEST(a_stack_from_before_its_runtime_was_known_is_taken_again)
{
	AUTO_HOST *host = host_new(1);

	host->too_early = 1;
	block(host, 1, REASON_LOCK, "f", 1);
	sweep_for(host, 3);
	assert_int_equal(total(host, ORIGIN_LOCK, "f", 0), 3000);
	assert_int_equal(total(host, ORIGIN_LOCK, "interpreter", 0), 0);
	assert_int_equal(host->unwound, 2);
}

TEST(a_cut_stack_is_taken_again_ever_more_rarely)
{
	AUTO_HOST *host = host_new(1);

	host->cut = 3;
	block(host, 1, REASON_LOCK, "f", 0);
	sweep_for(host, 60);
	assert_int_equal(total(host, ORIGIN_LOCK, "[cut]", 0), (4 + 8 + 16) * 1000);
	assert_int_equal(total(host, ORIGIN_LOCK, "f", 0), 32000);
	assert_int_equal(host->unwound, 4);
}

TEST(a_few_of_a_crowd_stand_for_all_and_crowd_out_no_other_cgroup)
{
	AUTO_HOST *host = host_new(20001);

	for (uint32_t tid = 1; tid <= 20001; tid++)
		block(host, tid, REASON_LOCK, tid > 1 ? "crowd" : "alone", 0);
	host->threads.items[0].open.cgroup++;
	sweep_for(host, 12);
	assert_int_equal(total(host, ORIGIN_LOCK, "crowd", 0), 20000 * 12000);
	assert_int_equal(total(host, ORIGIN_LOCK, "alone", 0), 12000);
	assert_in_range(host->unwound, 9, 17);
}

TEST(each_sleep_of_a_slow_server_gets_its_stack_at_once_among_many_that_sleep)
{
	AUTO_HOST *host = host_new(100);

	host->slow_cgroup = CGROUP;
	for (uint32_t tid = 1; tid <= 100; tid++) {
		block(host, tid, PAUSE_SLEEP,
		      tid == 1	 ? "locked"
		      : tid <= 8 ? "idle"
				 : "others",
		      0);
		if (tid > 8)
			host->threads.items[tid - 1].open.cgroup = CGROUP + tid % 8 + 1;
	}
	sweep_for(host, 2);
	assert_int_equal(total(host, ORIGIN_SLEEP, "locked", 0), 2000);
	assert_int_equal(total(host, ORIGIN_SLEEP, "idle", 0), 7 * 2000);
	assert_in_range(host->unwound, 8, 8 + 3);
}

TEST(a_sleep_counts_until_its_thread_is_idle)
{
	AUTO_HOST *host = host_new(2);

	block(host, 1, PAUSE_SLEEP, "active", 0);
	block(host, 2, PAUSE_IDLE, "idle", 1);
	sweep_for(host, 20);
	assert_int_equal(total(host, ORIGIN_SLEEP, "active", 0), 11000);
	assert_int_equal(total(host, ORIGIN_SLEEP, "idle", 0), 0);
	for (size_t i = 0; i < TICKETS; i++)
		assert_false(host->board.tickets[i].held);
}

TEST(a_stack_that_cannot_be_fetched_is_lost_under_its_origin)
{
	AUTO_HOST *host = host_new(1);

	host->fetches_fail = true;
	block(host, 1, REASON_MEMORY, "f", 0);
	sweep_for(host, 3);
	assert_int_equal(host->samples->all.count, 0);
	assert_int_equal(host->samples->lost.count, 3);
	FOR_EACH(loss, host->samples->lost)
		assert_int_equal(loss->origin, ORIGIN_MEMORY);
}

/* The seed is fixed. Each length has about a third of the time. */
TEST(no_length_and_no_chance_is_favoured)
{
	static const struct {
		const char *function;
		uint64_t ns, odds;
	} kinds[] = { { "short", 2 * MILLISECOND, 300 },
		      { "middle", 60 * MILLISECOND, 310 },
		      { "long", 600 * MILLISECOND, 311 } };
	static const double chances[] = { 0.002, 0.03, 0.3 };

	for (size_t i = 0; i < LENGTH(chances); i++) {
		AUTO_HOST *host = host_new(1);
		uint64_t true_ns[LENGTH(kinds)] = {}, sweep_at = host->now + SECOND;

		while (host->now < BEGAN_NS + HOUR) {
			uint64_t pick = below(host, 311), kind = 0, end;

			while (pick >= kinds[kind].odds)
				kind++;
			block(host, 1, REASON_DISK, kinds[kind].function, chances[i]);
			for (end = host->now + kinds[kind].ns; sweep_at < end;
			     sweep_at += 300 * MILLISECOND + below(host, 700 * MILLISECOND)) {
				host->now = sweep_at;
				sweep(host);
			}
			host->now = end;
			true_ns[kind] += kinds[kind].ns;
			run(host, 1);
		}
		for (size_t kind = 0; kind < LENGTH(kinds); kind++)
			assert_in_range(total(host, ORIGIN_DISK, kinds[kind].function, 0),
					true_ns[kind] / MILLISECOND * 92 / 100,
					true_ns[kind] / MILLISECOND * 108 / 100);
	}
}

TEST(a_budget_that_is_not_used_gives_its_chances_back)
{
	AUTO_FREE struct pause_board *board = NEW(struct pause_board);
	struct pause_budgets budgets = pause_budgets_make(board, RATE, 2);

	board->shifts[3][CLASS_BLOCK] = board->shifts[HOST_BUDGET][CLASS_SLEEP] = 9;
	for (int i = 0; i < 100; i++) {
		board->levels[3][CLASS_BLOCK] +=
			(int32_t)(budgets.cgroup[CLASS_BLOCK] * SAMPLE_LEVEL);
		pause_budgets_drain(&budgets, board, SECOND);
	}
	assert_int_equal(board->shifts[3][CLASS_BLOCK], 9);
	assert_int_equal(board->shifts[HOST_BUDGET][CLASS_SLEEP], 5);
	for (int i = 0; i < 100; i++)
		pause_budgets_drain(&budgets, board, SECOND);
	assert_int_equal(board->shifts[3][CLASS_BLOCK], 0);
}
