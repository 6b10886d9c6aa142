/* A cgroup waited for a CPU that others held. Its causes are those others, and a cause's figure is
 * its share of the waiting. */
#include "analysis/explain/culprits.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"
#include "cgroup/left_out.h"

static void read_stacks(struct stack_reader *reader, struct finding *finding)
{
	if (finding->n_causes && finding->causes->path && !is_left_out(finding->causes->path))
		find_hottest_of_cause(reader, finding);
}

static void add_holder(struct buffer *out, const struct name_table *names,
		       const struct cause *cause)
{
	if (cause->own)
		buffer_puts(out, "its own threads");
	else if (is_left_out(cause->path))
		buffer_puts(out, "cgroups that are not in this file");
	else if (cause->path)
		phrase_cgroup(out, names, cause->path);
	else if (cause->kind == CULPRIT_STOLEN)
		buffer_puts(out, "the hypervisor");
	else
		buffer_puts(out, cause->kind == CULPRIT_IDLE ? "an idle CPU that was waking up"
							     : "tasks of unknown cgroups");
}

static void describe(struct buffer *out, const struct finding *finding)
{
	buffer_puts(out, finding->lasts ? " has waited " : " waited ");
	phrase_wait_levels(out, finding);
	for (int i = 0; i < finding->n_causes; i++) {
		const struct cause *cause = &finding->causes[i];

		buffer_puts(out, i ? ", and " : "; ");
		add_holder(out, finding->names, cause);
		if (i)
			buffer_puts(out, " for ");
		else
			buffer_puts(out, cause->kind == CULPRIT_IDLE ? " accounts for "
								     : " held its CPU for ");
		phrase_percent(out, cause->figure);
		if (i)
			continue;
		buffer_puts(out, " of that");
		phrase_hottest(out, finding);
	}
}

/* The profile of a culprit that is the victim's ancestor has to leave its descendants out. */
static struct evidence evidence(const struct finding *finding)
{
	const struct cause *cause = finding->causes;

	if (finding->verdict != VERDICT_HOTTEST && finding->verdict != VERDICT_NOT_READ)
		return evidence_of_waits(finding);
	return (struct evidence){ "profile", cause->path,
				  !cause->subtree && !cause->own &&
					  path_is_within(finding->worst, cause->path),
				  .span = finding->span };
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	put_causes(out, finding, "share");
}

const struct finding_kind delayed_kind = {
	.name = "delayed",
	.measure = MEASURE_DELAY,
	.search = search_waiting,
	.find_causes = culprits_find,
	.measure_causes = culprits_measure,
	.read_stacks = read_stacks,
	.describe = describe,
	.evidence = evidence,
	.put_fields = put_fields,
};
