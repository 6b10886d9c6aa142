#include "analysis/explain/file_scope.h"

#include "analysis/explain/kinds/kind.h"
#include "history/past_counts.h"

/* Of a subtree that is a culprit, a file holds the largest members that make up this part of the
 * waiting. The others were hardly more than bystanders. */
#define MEMBERS_PART 0.9
#define CULPRITS_MEMORY (8 << 20)

/* Sums the subject's waits into the root's row of the result. */
static struct step *read_waits(struct past *past, const struct selector *subject, struct span span)
{
	AUTO(steps_release) struct steps steps = { subject, .no_readings = true };
	struct step *sum = step_new(NULL);

	steps_begin(&steps, past, &(struct window){ span.from_ns, span.to_ns }, ANY_STEP);
	for (const struct step *step; (step = steps_next(&steps));) {
		step_add_flat(sum, step);
		step_shrink(sum, CULPRITS_MEMORY);
	}
	return sum;
}

/* A finding may blame a whole slice, most of whose tenants had no part in the delay. */
static void add_members(struct scope *scope, struct past *past, struct span span, const char *top)
{
	AUTO(step_unref) struct step *sum = read_waits(past, scope->subject, span);
	AUTO_BUFFER struct buffer text = {};
	culprit_list all =
		culprits_cgroups(&step_tally(sum, ROOT_CGROUP, false)->culprits, REASON_CPU);
	AUTO_FREE culprit_list members = {};
	double all_ns = 0, held_ns = 0;

	FOR_EACH(entry, all) {
		const char *path;

		if (key_descendants(entry->key))
			continue;
		path = cgroup_table_text(&sum->cgroups, key_cgroup(entry->key), &text);
		if (!path_is_within(path, top) || selector_includes(scope->subject, path))
			continue;
		PUSH(members, *entry);
		all_ns += (double)entry->amount;
	}
	SORT(members, culprits_largest_first);
	FOR_EACH(member, members) {
		if (held_ns >= MEMBERS_PART * all_ns)
			break;
		held_ns += (double)member->amount;
		scope_add(scope, cgroup_table_text(&sum->cgroups, key_cgroup(member->key), &text),
			  HOLD_TASKS);
	}
}

struct scope *file_scope(struct past *past, const struct selector *subject,
			 const struct findings *findings, bool culprits)
{
	struct scope *scope = scope_new(subject);

	FOR_EACH(finding, findings->all) {
		const struct link *link = finding->chain.links;

		for (int i = 0; i < link->n_causes; i++) {
			const struct cause *cause = &link->causes[i];

			if (cause->path && link_is_limit(link)) {
				scope_add(scope, cause->path, HOLD_QUOTA);
			} else if (cause->path && culprits && cause->subtree) {
				scope_add(scope, cause->path, HOLD_FAMILY);
				add_members(scope, past, finding->span, cause->path);
			} else if (cause->path && culprits) {
				scope_add(scope, cause->path, HOLD_TASKS);
			}
		}
	}
	return scope;
}

/* The hottest function of a subtree may be that of a member which is not held. */
bool file_scope_covers(const struct findings *findings, bool culprits)
{
	FOR_EACH(finding, findings->all)
		FOR_EACH_LINK(link, finding)
			for (int i = 0; i < link->n_causes; i++)
				if (!link_is_limit(link) && (!culprits || link->causes[i].subtree))
					return false;
	return true;
}
