/* A cgroup lost more time to a disk, memory, a lock, a peer, a stop or another sleep. Its causes
 * are the culprits of that, and a cause's figure is its share of the time. */
#include "analysis/explain/kinds/chain_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

static void search_blocks(const struct search *search, const struct finding_kind *kind)
{
	FOR_EACH_BLOCK(block)
		search_loss(search, kind, block);
	search_loss(search, kind, MEASURE_CALL_TIME);
}

const struct finding_kind blocked_kind = {
	.name = "blocked",
	.search = search_blocks,
	.read_stacks = find_functions_of_chain,
	.describe = phrase_blocked_chain,
	.evidence = evidence_of_chain,
	.put_fields = put_shares,
};
