/* A CPU quota held a cgroup back. Its cause is the cgroup that has the quota, and that cause's
 * figure is the quota in CPUs. */
#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

static void search_throttling(const struct search *search, const struct finding_kind *kind)
{
	search_loss(search, kind, MEASURE_THROTTLED);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	buffer_puts(out, finding->lasts ? " has been throttled " : " was throttled ");
	phrase_wait_levels(out, finding);
	phrase_quota(out, finding, 0);
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	put_causes(out, finding, "quota_cpus");
}

const struct finding_kind throttled_kind = {
	.name = "throttled",
	.search = search_throttling,
	.read_stacks = find_functions_of_chain,
	.describe = describe,
	.evidence = evidence_of_chain,
	.put_fields = put_fields,
};
