/* A cgroup used more CPU time than usual, or less. No other cgroup is the cause, but a function of
 * its own may be. One search finds both kinds. */
#include <math.h>

#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "analysis/explain/search/silence.h"

static double waiting_in(const struct search *search, uint64_t from_ns, uint64_t to_ns)
{
	return rates_lost(search->rates, search->cgroup, (struct span){ from_ns, to_ns });
}

/* CPU time falls when waiting takes its place, and rises again when the waiting ends. The usual
 * stretch may by chance be a brief delay, so a rise is put down to waiting only if the cgroup also
 * waited more in all the time before the rise, or in all the time after it. */
static bool is_due_to_waiting(const struct search *search, const struct finding *finding)
{
	struct span span = finding->span;
	double usual =
		search->before
			? rates_lost(search->before, search->cgroup_before, finding->usual_span)
			: rates_lost(search->rates, search->cgroup, finding->usual_span);
	double more;

	if (!search->before && finding->level > finding->usual)
		usual = fmin(usual, fmax(waiting_in(search, 0, span.from_ns),
					 waiting_in(search, span.to_ns, UINT64_MAX)));
	more = waiting_in(search, span.from_ns, span.to_ns) - usual;
	return more / (finding->usual - finding->level) >= 0.5;
}

/* The CPUs whose time has no cgroup, over the bins that begin within `span`. */
static double unattributed_in(const struct rates *rates, struct span span)
{
	double amount = 0, seconds = 0;

	if (!rates->sum->header.unattributed[COLUMN_CPU_NS])
		return 0;
	FOR_EACH(bin, rates->bins) {
		if (bin->span.from_ns < span.from_ns || bin->span.from_ns >= span.to_ns)
			continue;
		amount += bin->unattributed;
		seconds += bin->seconds;
	}
	return amount / (seconds ?: 1);
}

/* A cgroup's use seems to fall while its time goes unattributed, and to rise when that ends. */
static bool is_doubtful(const struct search *search, const struct finding *finding)
{
	double more = unattributed_in(search->rates, finding->span) -
		      unattributed_in(search->before ?: search->rates, finding->usual_span);

	return more / (finding->usual - finding->level) >= 0.5;
}

static bool judge(const struct search *search, struct change *change)
{
	struct finding *finding = &change->finding;

	if (finding->level < finding->usual)
		finding->kind = &less_cpu_kind;
	change->doubtful = is_doubtful(search, finding);
	return !is_due_to_waiting(search, finding);
}

static void search_use(const struct search *search, const struct finding_kind *kind)
{
	static const struct episode_rule rule = {
		.least = LEAST_CHANGE, .share = 0.2, .may_be_habit = true, .judge = judge
	};

	search_episodes(search, kind, MEASURE_CPU, &rule);
	search_silence(search, kind, &rule);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	if (finding->chain.n_links)
		phrase_requests(out, finding, 0);
	else if (finding_is_loss(finding))
		phrase_more_work(out, finding);
	else
		phrase_cpu_change(out, finding, finding->level, finding->usual);
}

static struct evidence evidence(const struct finding *finding)
{
	return finding->chain.n_links ? evidence_of_chain(finding) : evidence_of_stacks(finding);
}

const struct finding_kind more_cpu_kind = {
	.name = "more_cpu",
	.search = search_use,
	.read_stacks = find_functions_of_chain,
	.describe = describe,
	.evidence = evidence,
	.put_fields = put_shares,
};

const struct finding_kind less_cpu_kind = {
	.name = "less_cpu",
	.read_stacks = find_functions_of_chain,
	.describe = describe,
	.evidence = evidence,
	.put_fields = put_shares,
};
