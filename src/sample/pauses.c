/* Follows each paused thread, and gets its stack. */
#include "sample/pause_budgets.h"
#include "sample/pauses_private.h"

/* Of a crowd, others are chosen after this long. */
#define ROTATION_NS (16 * SECOND)
#define FETCH_BURST_SECONDS 2
/* The first may come before the runtime is known, and the second while it starts. */
#define PROMPT_FETCHES 3
#define RETAKE_NS (2 * SECOND)
#define MOST_DOUBLINGS 12
/* For so long its time is kept back for a better stack. */
#define BETTER_STACK_NS (15 * SECOND)
/* On a busy host a fetch takes long, and misses the pauses that end meanwhile. So those of up to
 * this many times its usual delay are left to the draw. */
#define SAFE_DELAYS 3
#define LONGEST_DELAY_NS (100 * MILLISECOND)
#define SPARE_MEMORY (256 << 10)

static struct pause_ticket *find_ticket(const struct pauses *pauses, uint32_t number)
{
	struct pause_ticket *ticket = &pauses->options.board->tickets[number % TICKETS];

	return number && __atomic_load_n(&ticket->number, __ATOMIC_ACQUIRE) == number ? ticket
										      : NULL;
}

void pauses_count_lost(struct pauses *pauses, uint32_t reason, uint64_t count)
{
	if (reason < PAUSE_IDLE)
		pauses->lost[reason] += count;
}

/* For a pause that the last sweep would have had a sample of. */
static void count_unswept(struct pauses *pauses, uint32_t reason)
{
	double quantum_ns = pause_least_quantum_ns(pauses->options.board, pause_class_of(reason));

	pauses_count_lost(
		pauses, reason,
		MAX((uint64_t)((double)(pauses->swept_at - pauses->swept_before) / quantum_ns), 1));
}

static void end_part(struct pause *pause, const struct pause_ticket *ticket, uint64_t end_ns)
{
	end_ns = MAX(end_ns, pause->open.since_ns);
	pause_share_part(pause, ticket, end_ns);
	pause->swept = (struct swept){};
	pause->open.since_ns = end_ns;
	pause->open.reason = REASON_CPU;
	pause->is_wait = true;
}

/* Stops following the thread. What has been weighed still counts. */
static void end(struct pause *pause)
{
	struct pause_ticket *ticket = find_ticket(pause->pauses, pause->open.ticket);

	if (pause->ended)
		return;
	if (pause_is_for_sweeps(pause, pause->swept.to_ns))
		pause_share_until(pause, pause->swept.to_ns);
	if (ticket)
		ticket->held = false;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds the pause */
	HASH_DEL(pause->pauses->by_tid, pause);
	pause->ended = true;
	if (pause->state == STACK_WANTED)
		pause->state = STACK_SETTLED;
}

static void read_ticket(struct pause *pause)
{
	const struct pause_ticket *ticket = find_ticket(pause->pauses, pause->open.ticket);
	uint64_t ran_ns, woken_ns;

	if (pause->ended || !pause->open.ticket)
		return;
	if (!ticket || __atomic_load_n(&ticket->lost, __ATOMIC_RELAXED)) {
		pauses_count_lost(pause->pauses, pause->open.reason, 1);
		end(pause);
		return;
	}
	ran_ns = __atomic_load_n(&ticket->ran_ns, __ATOMIC_ACQUIRE);
	woken_ns = __atomic_load_n(&ticket->woken_ns, __ATOMIC_ACQUIRE) ?: ran_ns;
	if (woken_ns && !pause->is_wait)
		end_part(pause, ticket, woken_ns);
	if (ran_ns) {
		end_part(pause, ticket, ran_ns);
		end(pause);
	}
}

static struct pause *find(const struct pauses *pauses, uint32_t tid)
{
	struct pause *pause;

	HASH_GET(pauses->by_tid, tid, pause);
	return pause;
}

/* A thread has one pause at a time. */
static struct pause *begin(struct pauses *pauses, const struct open_pause *open)
{
	struct pause *earlier = find(pauses, open->tid), *pause = NEW(struct pause);

	if (earlier) {
		read_ticket(earlier);
		end(earlier);
	}
	*pause = (struct pause){ pauses, *open, open->reason == REASON_CPU,
				 .margin_ns = SAFE_DELAYS * pauses->usual_delay_ns };
	DL_APPEND(pauses->all, pause);
	HASH_PUT(pauses->by_tid, open.tid, pause);
	return pause;
}

static void hold_ticket(struct pause *pause, struct pause_ticket *ticket)
{
	ticket->held = true;
	pause->open.ticket = ticket->number;
	pause->chance = (double)ticket->chance / CERTAIN;
}

static void unwind(struct pause *pause, const struct raw_sample *sample)
{
	struct pauses *pauses = pause->pauses;

	pause->state = STACK_UNWINDING;
	pauses->options.unwind(pauses->options.context, pause, sample, &pauses->stacks);
}

void pauses_take_drawn(struct pauses *pauses, const struct raw_sample *sample)
{
	struct pause_ticket *ticket = &pauses->options.board->tickets[sample->weight % TICKETS];
	struct pause *pause;

	/* Its place has gone to a later ticket, whose reason is as good a guess as any. */
	if (ticket->number != sample->weight) {
		pauses_count_lost(pauses, ticket->reason, 1);
		return;
	}
	pause = begin(pauses, &(struct open_pause){ ticket->began_ns, sample->cgroup, sample->tid,
						    ticket->reason });
	pause->hits = ticket->hits;
	hold_ticket(pause, ticket);
	read_ticket(pause);
	/* Most brief pauses come to nothing, and must not cost the parsing of their programs. */
	if (!pause->ended || pause->shares.count)
		unwind(pause, sample);
}

/* What has cut a stack, such as a slow file, may pass. So it is taken again, ever more rarely. */
static void want_better_stack(struct pause *pause)
{
	const struct stacks *stacks = &pause->pauses->stacks->stacks;
	bool is_due = pause->pauses->swept_at >= pause->retake_at;

	if (pause->state != STACK_SETTLED || pause->ended || !pause->swept.weight)
		return;
	if ((pause->is_too_early && (is_due || pause->fetches < PROMPT_FETCHES)) ||
	    (is_due && stack_is_cut(stacks, pause->kept.stack)))
		pause->state = STACK_WANTED;
}

void pauses_take_stack(struct pause *pause, const struct sample *sample)
{
	pause->kept = (struct kept_stack){ sample->stack, sample->task };
	pause->has_stack = true;
	pause->is_too_early = stack_is_too_early(&pause->pauses->stacks->stacks, sample->stack);
	pause->state = STACK_SETTLED;
	want_better_stack(pause);
}

/* The last sweep has not got this one's stack. A better stack may still come. */
static void give_up_waiting(struct pause *pause)
{
	if (pause->has_stack) {
		pause->state = pause->state == STACK_WANTED ? STACK_SETTLED : pause->state;
		return;
	}
	if (pause->swept.weight)
		count_unswept(pause->pauses, pause->open.reason);
	pause->swept = (struct swept){};
	if (pause->state == STACK_WANTED)
		end(pause);
}

void pauses_begin_sweep(struct pauses *pauses, uint64_t now)
{
	for (struct pause *pause = pauses->all; pause; pause = pause->next) {
		read_ticket(pause);
		if (pause->ended)
			continue;
		if (pause->state <= STACK_FETCHING)
			give_up_waiting(pause);
		swept_weigh_until(&pause->swept, now);
		pause->swept.weight = 0;
	}
	pauses->swept_before = pauses->swept_at;
	pauses->swept_at = now;
	pauses->choice.salt = scramble(pauses->options.seed + now / ROTATION_NS);
}

static int queue_of(const struct pauses *pauses, const struct open_pause *open)
{
	const struct pauses_options *options = &pauses->options;

	if (open->reason == PAUSE_SLEEP && options->is_slow &&
	    options->is_slow(options->context, open->cgroup))
		return QUEUE_OF_SLOW;
	return pause_class_of(open->reason);
}

/* The class whose limits a queue has. */
static enum pause_class class_of_queue(int queue)
{
	return queue == QUEUE_OF_SLOW ? CLASS_BLOCK : queue;
}

void pauses_offer(struct pauses *pauses, const struct open_pause *open)
{
	if (!open->since_ns || open->reason >= PAUSE_IDLE ||
	    open->since_ns + least_age_ns(open->reason) > pauses->swept_at ||
	    (open->reason == PAUSE_SLEEP && open->since_ns + LONGEST_SLEEP_NS < pauses->swept_at))
		return;
	if (pause_choice_offer(&pauses->choice, open, class_of_queue(queue_of(pauses, open))) < 0)
		count_unswept(pauses, open->reason);
}

static void choose(struct pause *pause, const struct open_pause *open, double weight)
{
	pause->open.cgroup = open->cgroup;
	pause->open.reason = open->reason;
	pause_set_weight(pause, open, weight);
	want_better_stack(pause);
}

static void on_chosen(void *context, const struct open_pause *open, double weight)
{
	struct pauses *pauses = context;
	struct pause *pause = find(pauses, open->tid);

	if (pause && pause->open.since_ns == open->since_ns)
		choose(pause, open, weight);
	else
		PUSH(pauses->unknown[queue_of(pauses, open)],
		     ((struct candidate){ *open, weight }));
}

/* Where too many lack their stacks, a random part stands for all. The others have their turn at
 * later sweeps. */
static void choose_unknown(struct pauses *pauses, int queue)
{
	double rate = pauses->options.fetch_rates[class_of_queue(queue)];
	double *left = &pauses->fetches_left[queue];
	struct candidate *all = pauses->unknown[queue].items;
	size_t count = pauses->unknown[queue].count, taken;

	*left = MIN(*left + rate * (double)(pauses->swept_at - pauses->swept_before) / SECOND,
		    rate * FETCH_BURST_SECONDS);
	taken = MIN(count, (size_t)MAX(*left, 1));
	*left = MAX(*left - (double)taken, 0);
	for (size_t i = 0; i < taken; i++) {
		struct candidate *picked = &all[i + (size_t)(draw(pauses) * (double)(count - i))];

		choose(begin(pauses, &picked->open), &picked->open,
		       picked->weight * (double)count / (double)taken);
		*picked = all[i];
	}
	pauses->unknown[queue].count = 0;
}

/* Whether its end can still make a difference. A drawn one's wait is yet to come. */
static bool is_worth_following(const struct pause *pause, uint64_t now)
{
	const struct swept *swept = &pause->swept;
	uint64_t age_ns = now - MIN(pause->open.since_ns, now);

	return swept->weight || pause->state == STACK_FETCHING ||
	       (pause->hits && age_ns < LONGEST_SLEEP_NS) ||
	       (swept->owed_ns && !pause_is_for_sweeps(pause, swept->to_ns) &&
		!pause_is_for_sweeps(pause, now)) ||
	       (swept->first_weight && age_ns < swept->gap_ns + SWEPT_SLEEP_NS);
}

void pauses_end_sweep(struct pauses *pauses)
{
	pause_choice_end(&pauses->choice, pauses->options.usual_followed, on_chosen, pauses);
	for (int queue = 0; queue < QUEUES; queue++)
		choose_unknown(pauses, queue);
	for (struct pause *pause = pauses->all; pause; pause = pause->next) {
		if (pause->ended || is_worth_following(pause, pauses->swept_at))
			continue;
		pause_share_until(pause, pause->swept.to_ns);
		end(pause);
	}
}

struct pause *pauses_next_fetch(struct pauses *pauses, const uint64_t *cgroups, size_t n_cgroups,
				struct open_pause *open)
{
	for (struct pause *pause = pauses->all; pause; pause = pause->next) {
		bool is_free = pause->state == STACK_WANTED;

		for (size_t i = 0; is_free && i < n_cgroups; i++)
			is_free = cgroups[i] != pause->open.cgroup;
		if (!is_free)
			continue;
		pause->state = STACK_FETCHING;
		pause->fetches++;
		pause->retake_at =
			pauses->swept_at + (RETAKE_NS << MIN(pause->fetches, MOST_DOUBLINGS));
		*open = pause->open;
		return pause;
	}
	return NULL;
}

/* A stack stays as it is until its thread runs, so one that was copied before then is whole. */
void pauses_take_fetched(struct pause *pause, const struct raw_sample *sample, uint32_t number)
{
	struct pauses *pauses = pause->pauses;
	struct pause_ticket *ticket = find_ticket(pauses, number);

	pause->state = STACK_SETTLED;
	if (sample && !pause->has_stack) {
		pause->swept.delay_ns = sample->time_ns - MIN(pauses->swept_at, sample->time_ns);
		pauses->usual_delay_ns = (7 * pauses->usual_delay_ns +
					  MIN(pause->swept.delay_ns, LONGEST_DELAY_NS)) /
					 8;
	}
	if (!sample || !ticket || pause->ended || ticket->lost ||
	    __atomic_load_n(&ticket->ran_ns, __ATOMIC_ACQUIRE)) {
		if (!pause->has_stack)
			end(pause);
		return;
	}
	hold_ticket(pause, ticket);
	unwind(pause, sample);
}

void pauses_fail_fetch(struct pause *pause)
{
	if (!pause->has_stack && pause->swept.weight)
		count_unswept(pause->pauses, pause->open.reason);
	pauses_take_fetched(pause, NULL, 0);
}

bool pauses_await_stacks(const struct pauses *pauses)
{
	for (const struct pause *pause = pauses->all; pause; pause = pause->next)
		if (pause->state != STACK_SETTLED && pause->swept.weight)
			return true;
	return false;
}

static void release(struct pause *pause)
{
	DL_DELETE(pause->pauses->all, pause);
	free(pause->shares.items);
	free(pause);
}

/* Leaves out the stacks that no pause has any more. */
static void compact(struct pauses *pauses)
{
	AUTO(samples_unref) struct samples *old = pauses->stacks;
	AUTO(stack_mover_release)
	struct stack_mover mover = stack_mover_make(old, pauses->stacks = samples_new());

	for (struct pause *pause = pauses->all; pause; pause = pause->next)
		if (pause->has_stack)
			pause->kept = stack_mover_copy(&mover, pause->kept);
	pauses->compact_at = 2 * samples_memory(pauses->stacks) + SPARE_MEMORY;
}

static void collect_samples(struct pauses *pauses, struct samples *into, uint64_t offset_ns,
			    bool all)
{
	AUTO(stack_mover_release) struct stack_mover mover = stack_mover_make(pauses->stacks, into);
	struct pause *pause, *next;

	DL_FOREACH_SAFE(pauses->all, pause, next) {
		uint64_t to_ns = pause->swept.to_ns;

		if (pause->state != STACK_SETTLED &&
		    (!pause->has_stack || to_ns < pause->swept.from_ns + BETTER_STACK_NS))
			continue;
		if (pause_is_for_sweeps(pause, to_ns))
			pause_share_until(pause,
					  all ? to_ns
					      : to_ns - MIN((to_ns + offset_ns) % SECOND, to_ns));
		FOR_EACH(share, pause->shares)
			if (pause->has_stack)
				stack_mover_add_share(&mover, pause->kept, share, offset_ns);
		pause->shares.count = 0;
		if (pause->ended && pause->state == STACK_SETTLED)
			release(pause);
	}
}

uint64_t pauses_collect(struct pauses *pauses, struct samples *into, uint64_t offset_ns, bool all)
{
	uint64_t n_lost = 0;

	for (struct pause *pause = pauses->all; pause; pause = pause->next)
		read_ticket(pause);
	if (pauses->all)
		collect_samples(pauses, into, offset_ns, all);
	if (samples_memory(pauses->stacks) > pauses->compact_at)
		compact(pauses);
	for (uint32_t reason = 0; reason < PAUSE_IDLE; reason++) {
		if (pauses->lost[reason])
			PUSH(into->lost,
			     ((struct sample_loss){ pauses->swept_at, pauses->lost[reason],
						    origin_of_pause(reason) }));
		n_lost += pauses->lost[reason];
		pauses->lost[reason] = 0;
	}
	return n_lost;
}

struct pauses *pauses_new(const struct pauses_options *options)
{
	struct pauses *pauses = NEW(struct pauses);

	*pauses = (struct pauses){ *options, .stacks = samples_new(), .compact_at = SPARE_MEMORY,
				   .swept_at = options->began_ns, .random = options->seed };
	for (int queue = 0; queue < QUEUES; queue++)
		pauses->fetches_left[queue] =
			options->fetch_rates[class_of_queue(queue)] * FETCH_BURST_SECONDS;
	return pauses;
}

void pauses_free(struct pauses *pauses)
{
	if (!pauses)
		return;
	HASH_CLEAR(hh, pauses->by_tid);
	while (pauses->all)
		release(pauses->all);
	for (int queue = 0; queue < QUEUES; queue++)
		free(pauses->unknown[queue].items);
	samples_unref(pauses->stacks);
	free(pauses);
}
