/* A cgroup waited for a CPU that others held. Its causes are those others, and a cause's figure is
 * its share of the waiting. */
#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

static void search_delays(const struct search *search, const struct finding_kind *kind)
{
	search_loss(search, kind, MEASURE_DELAY);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	buffer_puts(out, finding->lasts ? " has waited " : " waited ");
	phrase_wait_levels(out, finding);
	phrase_cpu_holders(out, finding, 0);
}

const struct finding_kind delayed_kind = {
	.name = "delayed",
	.search = search_delays,
	.read_stacks = find_functions_of_chain,
	.describe = describe,
	.evidence = evidence_of_chain,
	.put_fields = put_shares,
};
