#include "analysis/explain/search/stalls.h"

/* It takes this many threads or requests that wait, on average. */
#define LEAST_WAITING 0.9
/* A cgroup whose CPU time is less than this part of the time that it lost does no work. */
#define NO_WORK 0.02

/* Many cgroups wait for a peer all day, for their next piece of work. So that counts only in the
 * one that the reader asked about. Returns the threads or requests that waited, or 0. */
static double stall_of(const struct rates *rates, uint32_t cgroup, struct span span)
{
	struct span searched = step_span(rates->sum), lately = span;
	double lost = 0;

	/* A long poll may outlast a short window. A stall that began this late would be a finding.
	 */
	lately.from_ns = MIN(span.from_ns, searched.from_ns + span_length(searched) / 2);
	if (rates_mean(rates, cgroup, MEASURE_REPLIES, lately))
		return 0;
	FOR_EACH_LOSS(loss)
		lost += loss == MEASURE_PEER ? 0 : rates_mean(rates, cgroup, loss, span);
	if (rates_is_whole(rates, cgroup) && !rates_mean(rates, cgroup, MEASURE_CALLS, span))
		lost += MAX(rates_mean(rates, cgroup, MEASURE_PEER, span),
			    rates_mean(rates, cgroup, MEASURE_CALL_TIME, span));
	if (lost < LEAST_WAITING || rates_mean(rates, cgroup, MEASURE_CPU, span) >= NO_WORK * lost)
		lost = 0;
	return MAX(lost, rates_mean(rates, cgroup, MEASURE_REPLY_TIME, span));
}

char *stalled_cgroup(const struct rates *rates, struct span span)
{
	double most = LEAST_WAITING;
	char *path = NULL;

	for (uint32_t id = 0; id < rates->tracks.count; id++) {
		double stall = stall_of(rates, id, span);

		if (stall < most)
			continue;
		most = stall;
		free(path);
		path = rates_path(rates, id);
	}
	if (!path && rates->selector && stall_of(rates, WHOLE_SELECTION, span) >= most)
		path = rates_path(rates, WHOLE_SELECTION);
	return path;
}
