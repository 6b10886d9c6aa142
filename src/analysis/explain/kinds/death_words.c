#include "analysis/explain/kinds/death_words.h"

#include <inttypes.h>

#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/phrases.h"
#include "base/human.h"
#include "counts/mark_words.h"

static void add_aftermath(struct buffer *out, const struct finding *finding)
{
	const struct death *death = &finding->death;
	bool restarted = death->restarts && death->mark.kind != MARK_RESTART;

	if (!restarted && !death->silent_seconds)
		return;
	buffer_puts(out, ". ");
	if (death->hops)
		phrase_cgroup(out, finding->names, death->mark.cgroup->text);
	else
		buffer_puts(out, "It");
	if (death->silent_seconds)
		buffer_printf(out, " %s next to no replies for %s%s",
			      finding->lasts ? "has given" : "gave",
			      human_duration((uint64_t)(death->silent_seconds * SECOND)).text,
			      restarted ? ", and" : "");
	if (restarted)
		buffer_puts(out, " was restarted");
	if (restarted && death->restarts > 1)
		buffer_printf(out, " %" PRIu64 " times", death->restarts);
}

void phrase_death(struct buffer *out, const struct finding *finding, const char *verb)
{
	const struct death *death = &finding->death;

	for (int i = 1; i <= death->hops; i++) {
		buffer_puts(out, " relies on ");
		phrase_cgroup(out, finding->names, chain_party(finding, i).path);
		buffer_puts(out, ", which");
	}
	buffer_printf(out, "%s %s: ", death->mark.descendants ? " or a cgroup below it" : "", verb);
	mark_add_words(out, &death->mark);
	if (death->others)
		buffer_printf(out, "; %" PRIu64 " more ended in another way", death->others);
	add_aftermath(out, finding);
	if (!finding->lost)
		return;
	buffer_puts(out, ". Meanwhile ");
	phrase_cgroup(out, finding->names, finding->worst);
	buffer_printf(out, " lost %s", human_duration((uint64_t)(finding->lost * SECOND)).text);
}

struct evidence evidence_of_death(const struct finding *finding)
{
	struct evidence evidence = evidence_of_counts(finding);

	evidence.cgroup = chain_party(finding, finding->death.hops).path;
	return evidence;
}
