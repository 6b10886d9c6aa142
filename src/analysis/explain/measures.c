#include "analysis/explain/measures.h"

#include "base/clock.h"

const struct measure_info measure_table[] = {
	[MEASURE_CPU] = { COLUMN_CPU_NS },
	[MEASURE_DELAY] = { COLUMN_WAIT_NS, REASON_CPU },
	[MEASURE_THROTTLED] = { COLUMN_THROTTLED_NS, REASON_CPU },
	[MEASURE_DISK] = { COLUMN_BLOCKED_DISK_NS, REASON_DISK, MEASURE_SLEEPS },
	[MEASURE_MEMORY] = { COLUMN_BLOCKED_MEMORY_NS, REASON_MEMORY },
	[MEASURE_LOCK] = { COLUMN_BLOCKED_LOCK_NS, REASON_LOCK, MEASURE_SLEEPS },
	[MEASURE_PEER] = { COLUMN_BLOCKED_PEER_NS, REASON_PEER, MEASURE_SLEEPS },
	[MEASURE_STOPPED] = { COLUMN_BLOCKED_STOPPED_NS, REASON_STOPPED },
	[MEASURE_OTHER] = { COLUMN_BLOCKED_OTHER_NS, REASON_OTHER, MEASURE_SLEEPS },
	[MEASURE_REPLY_TIME] = { COLUMN_REPLY_NS, .work = MEASURE_REPLIES },
	[MEASURE_CALL_TIME] = { COLUMN_REPLY_NS, REASON_PEER, MEASURE_CALLS },
	[MEASURE_REPLIES] = { COLUMN_REPLIES },
	[MEASURE_CALLS] = { COLUMN_REPLIES },
	[MEASURE_SLEEPS] = { COLUMN_VOLUNTARY },
};

void measures_add(double amounts[N_AMOUNTS], const uint64_t *usage,
		  const struct peer_figures *peers)
{
	for (enum measure each = 0; each < N_AMOUNTS; each++) {
		uint64_t amount = usage[measure_table[each].column];

		if (each == MEASURE_DELAY)
			amount -= MIN(amount, usage[COLUMN_THROTTLED_NS]);
		else if (each == MEASURE_CALL_TIME)
			amount = peers->reply_ns;
		else if (each == MEASURE_CALLS)
			amount = peers->replies;
		amounts[each] += (double)amount * (each < MEASURE_REPLIES ? 1.0 / SECOND : 1);
	}
}
