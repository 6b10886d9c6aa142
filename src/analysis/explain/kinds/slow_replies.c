/* A cgroup's replies got slower. The chain gives the finding another kind if some loss explains
 * that. What keeps this kind has no cause but, perhaps, a function in which it slept. */
#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

static void search_replies(const struct search *search, const struct finding_kind *kind)
{
	search_loss(search, kind, MEASURE_REPLY_TIME);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	phrase_ending(out, finding);
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	put_causes(out, finding, NULL);
}

const struct finding_kind slow_replies_kind = {
	.name = "slow_replies",
	.search = search_replies,
	.read_stacks = find_functions_of_chain,
	.describe = describe,
	.evidence = evidence_of_chain,
	.put_fields = put_fields,
};
