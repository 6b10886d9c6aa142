/* The OOM killer ended a process of a cgroup, or of a peer on which it relies. Its chain ends at
 * the cgroup that has the limit. outages.c finds it. */
#include "analysis/explain/kinds/death_words.h"
#include "analysis/explain/kinds/evidence.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "analysis/explain/marks/deaths.h"
#include "analysis/explain/marks/growth.h"
#include "base/json_writer.h"
#include "history/past_stacks.h"

/* Who grew is judged by this much time before the kill, and in which function by a third of it. */
#define LEAD_UP_NS MINUTE

/* The kernel kills the largest process, which need not be the one that grew. */
static void find_growth(struct stack_reader *reader, struct finding *finding)
{
	struct death *death = &finding->death;
	const struct path *owner = death->mark.limit_cgroup;
	uint64_t ns = death->mark.first_ns;
	/* The step of the kill matters most, and so is taken whole. */
	const struct window last_steps = { ns - LEAD_UP_NS / 3, ns };
	struct finding growth = { .symptom = MEASURE_MEMORY,
				  .span = past_stacks_span(reader->past, &last_steps, ANY_STEP),
				  .usual_span = { ns - 2 * LEAD_UP_NS, ns - LEAD_UP_NS },
				  .chain.ending = ENDING_GREW };

	if (!reader->budget || death->mark.mixed || (death->mark.limit && !owner))
		return;
	if (path_equal(owner, death->mark.cgroup))
		death->grower = xstrdup(owner->text);
	else
		death->grower = growth_find(reader->past, (struct span){ ns - LEAD_UP_NS, ns },
					    owner ? owner->text : "/", &reader->budget);
	growth.worst = death->grower;
	if (growth.worst)
		find_culprits_function(reader, &growth);
	/* That step also has what the next process took as it started, in many functions. */
	if (growth.function.share >= MOSTLY) {
		finding->function = growth.function;
		growth.function = (struct function_share){};
		finding->stacks = growth.stacks;
		finding->stacks_of = TAKE(growth.stacks_of);
	}
	growth.worst = NULL;
	finding_release(&growth);
}

static void describe(struct buffer *out, const struct finding *finding)
{
	const struct death *death = &finding->death;

	phrase_death(out, finding, "was hit by the OOM killer");
	if (!death->grower ||
	    (!finding->function.file && path_equal(death->mark.limit_cgroup, death->mark.cgroup)))
		return;
	buffer_puts(out, ". The inferred cause is the growth of ");
	phrase_cgroup(out, finding->names, death->grower);
	if (!finding->function.file)
		return;
	buffer_puts(out, ", in ");
	phrase_function(out, &finding->function, NULL);
}

static struct evidence evidence(const struct finding *finding)
{
	return finding->stacks_of ? evidence_of_stacks(finding) : evidence_of_death(finding);
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	put_shares(out, finding);
	json_put_string(out, "grew", finding->death.grower);
}

const struct finding_kind killed_kind = {
	.name = "killed",
	.is_fatal = true,
	.are_alike = deaths_are_alike,
	.read_stacks = find_growth,
	.describe = describe,
	.evidence = evidence,
	.put_fields = put_fields,
};
