/* Works out how much time each pause stands for. */
#include "sample/pause_budgets.h"
#include "sample/pauses_private.h"

/* A pause that is far longer than its thread's usual ones would otherwise outweigh everything. */
#define MOST_QUANTA 64
#define MOST_INFLATION 4
/* A drawn pause that stands for less than this part of a quantum is drawn once more. */
#define LEAST_QUANTA 0.25

bool pause_is_for_sweeps(const struct pause *pause, uint64_t until_ns)
{
	return until_ns > pause->open.since_ns + least_age_ns(pause->open.reason) +
				  pause->margin_ns + (uint64_t)(pause->chance * SWEEP_PERIOD_NS);
}

static void add_share(struct pause *pause, uint64_t from_ns, uint64_t to_ns, double value_ns,
		      double quantum_ns)
{
	if (pause->open.reason < PAUSE_IDLE && from_ns < to_ns && value_ns > 0)
		PUSH(pause->shares,
		     ((struct pause_share){ from_ns, to_ns, value_ns, quantum_ns,
					    pause->open.cgroup, pause->open.reason }));
}

void swept_weigh_until(struct swept *swept, uint64_t time_ns)
{
	if (!swept->weight || time_ns <= swept->to_ns)
		return;
	swept->owed_ns += swept->weight * (double)(time_ns - swept->to_ns);
	swept->to_ns = time_ns;
}

void pause_share_until(struct pause *pause, uint64_t time_ns)
{
	struct swept *swept = &pause->swept;
	double weight, value_ns;

	if (time_ns <= swept->from_ns || !swept->owed_ns)
		return;
	weight = swept->owed_ns / (double)(swept->to_ns - swept->from_ns);
	value_ns = time_ns < swept->to_ns ? weight * (double)(time_ns - swept->from_ns)
					  : swept->owed_ns;
	add_share(pause, swept->from_ns, time_ns, value_ns,
		  weight * pause_least_quantum_ns(pause->pauses->options.board, class_of(pause)));
	swept->from_ns = time_ns;
	swept->owed_ns -= value_ns;
}

/* Taking the stack holds up the CPU, and so lengthens a very short pause, by up to the time that it
 * took. Within those bounds, the thread's last pause is the best guess. */
static uint64_t undisturbed_ns(const struct pause *pause, const struct pause_ticket *ticket,
			       uint64_t end_ns)
{
	uint64_t since_ns = pause->open.since_ns;
	uint64_t least_ns = end_ns - MIN(MAX(ticket->taken_ns, since_ns), end_ns);

	return MAX(least_ns, MIN(end_ns - since_ns, ticket->last_ns[pause->is_wait]));
}

static void share_drawn(struct pause *pause, const struct pause_ticket *ticket, uint64_t end_ns)
{
	struct pauses *pauses = pause->pauses;
	const struct pause_board *board = pauses->options.board;
	double value_ns =
		(double)undisturbed_ns(pause, ticket, end_ns) * pause->hits / pause->chance;
	double least_ns = LEAST_QUANTA * pause_least_quantum_ns(board, class_of(pause));

	value_ns = MIN(value_ns, 2.0 * SWEEP_PERIOD_NS +
					 MOST_QUANTA * pause_quantum_ns(board, pause->open.cgroup,
									class_of(pause)));
	if (value_ns < least_ns)
		value_ns = draw(pauses) * least_ns < value_ns ? least_ns : 0;
	add_share(pause, pause->open.since_ns, end_ns, value_ns, value_ns);
}

/* A pause that is shorter than the gap between sweeps also stands for those that fell into it. */
static void share_swept(struct pause *pause, uint64_t end_ns)
{
	struct swept *swept = &pause->swept;
	double length_ns = (double)(end_ns - pause->open.since_ns);
	double findable_ns =
		MAX(length_ns - (double)(least_age_ns(pause->open.reason) + swept->delay_ns),
		    length_ns / MOST_INFLATION);

	swept_weigh_until(swept, end_ns);
	if (swept->first_weight && findable_ns < (double)swept->gap_ns) {
		double more_ns =
			swept->first_weight * length_ns * ((double)swept->gap_ns / findable_ns - 1);

		add_share(pause, pause->open.since_ns, end_ns, more_ns, more_ns);
	}
	pause_share_until(pause, swept->to_ns);
}

void pause_share_part(struct pause *pause, const struct pause_ticket *ticket, uint64_t end_ns)
{
	if (pause_is_for_sweeps(pause, end_ns))
		share_swept(pause, end_ns);
	else if (pause->hits)
		share_drawn(pause, ticket, end_ns);
}

void pause_set_weight(struct pause *pause, const struct open_pause *open, double weight)
{
	const struct pauses *pauses = pause->pauses;
	uint64_t began_ns = pauses->options.began_ns;
	struct swept *swept = &pause->swept;

	swept->weight = weight;
	if (open->since_ns + least_age_ns(open->reason) > pauses->swept_before) {
		swept->from_ns = swept->to_ns = MAX(open->since_ns, began_ns);
		swept->first_weight = weight;
		swept->gap_ns = pauses->swept_at - pauses->swept_before;
	} else if (pauses->swept_before == began_ns) {
		swept->from_ns = swept->to_ns = began_ns;
	} else if (!swept->owed_ns) {
		swept->from_ns = swept->to_ns = pauses->swept_at;
	} else {
		swept->to_ns = pauses->swept_at;
	}
	swept_weigh_until(swept, pauses->swept_at);
}
