/* A signal ended processes of a cgroup, or it keeps being started again; or that happened to a peer
 * on which it relies, which is then its cause. outages.c finds it. */
#include "analysis/explain/kinds/death_words.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "analysis/explain/marks/deaths.h"

static void describe(struct buffer *out, const struct finding *finding)
{
	const struct mark *mark = &finding->death.mark;
	const char *verb = mark->count > 1 ? "lost processes" : "lost a process";

	if (mark->kind == MARK_RESTART)
		verb = "keeps being started again";
	else if (signal_is_fault(mark->signal))
		verb = "crashed";
	else if (!finding->death.is_minor)
		verb = "was killed";
	phrase_death(out, finding, verb);
}

const struct finding_kind crashed_kind = {
	.name = "crashed",
	.is_fatal = true,
	.are_alike = deaths_are_alike,
	.describe = describe,
	.evidence = evidence_of_death,
	.put_fields = put_shares,
};
