#include "analysis/explain/kinds/evidence.h"

#include "analysis/explain/kinds/phrases.h"

struct evidence evidence_of_counts(const struct finding *finding)
{
	struct span span = finding->usual_span;

	span_widen(&span, finding->span);
	return (struct evidence){ "timeline", finding->worst, .span = span };
}

/* --against takes a window of the same length, so both spans are cut to the shorter. Only the
 * beginning of a long sleep is sampled. */
static void set_against(struct evidence *evidence, struct span usual)
{
	struct span *span = &evidence->span;
	uint64_t length_ns = MIN(span->to_ns - span->from_ns, usual.to_ns - usual.from_ns);

	evidence->against_ns =
		usual.from_ns < span->from_ns ? usual.to_ns - length_ns : usual.from_ns;
	if (evidence->origin == ORIGIN_SLEEP)
		span->to_ns = span->from_ns + length_ns;
	else
		span->from_ns = span->to_ns - length_ns;
}

/* A file may hold less of the usual time than was compared. */
struct evidence evidence_of_stacks(const struct finding *finding)
{
	struct evidence evidence = finding->stacks;
	struct span usual = { MAX(finding->compared.from_ns, finding->usual_span.from_ns),
			      MIN(finding->compared.to_ns, finding->usual_span.to_ns) };

	if (!finding->stacks_of || finding->verdict == VERDICT_NO_STACKS)
		return evidence_of_counts(finding);
	evidence.cgroup = finding->stacks_of;
	if (usual.from_ns < usual.to_ns)
		set_against(&evidence, usual);
	return evidence;
}

/* A limit matters more than what ran into it. A rise in requests is no loss, and so shows only in a
 * timeline. */
struct evidence evidence_of_chain(const struct finding *finding)
{
	const struct chain *chain = &finding->chain;
	const char *loser;

	if ((finding->function.file || finding->caller.file) && chain->ending != ENDING_LIMITED)
		return evidence_of_stacks(finding);
	if (!chain->n_links)
		return evidence_of_counts(finding);
	loser = chain_party(finding, chain->n_links - 1).path;
	if (chain->links[chain->n_links - 1].loss == MEASURE_REPLIES || is_glob(loser))
		return (struct evidence){ "timeline", loser,
					  .span = evidence_of_counts(finding).span };
	return (struct evidence){ "blame", loser, .span = finding->span };
}
