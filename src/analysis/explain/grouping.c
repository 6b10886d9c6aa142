#include "analysis/explain/grouping.h"

#include <math.h>

#include "analysis/explain/kinds/kind.h"

#define MOST_MEMBERS 100
/* Two changes that no culprit ties are one if they overlap for this part of their time. */
#define SAME_TIME 0.8
/* Repeats have a period if no interval differs from the mean by more than this part. */
#define REGULAR 0.25

static bool have_one_cause(const struct finding *a, const struct finding *b)
{
	const struct link *x = &a->chain.links[MAX(a->chain.n_links, 1) - 1],
			  *y = &b->chain.links[MAX(b->chain.n_links, 1) - 1];

	return a->kind == b->kind && x->loss == y->loss && !x->n_causes == !y->n_causes &&
	       x->causes->kind == y->causes->kind &&
	       streq(x->causes->path ?: "", y->causes->path ?: "");
}

/* Drops a change of the whole selection if a change of one of its cgroups says the same. */
static void drop_doubled(change_list *changes)
{
	FOR_EACH(whole, *changes) {
		if (whole->cgroup != WHOLE_SELECTION)
			continue;
		FOR_EACH(part, *changes)
			if (part->cgroup != WHOLE_SELECTION &&
			    part->finding.kind == whole->finding.kind &&
			    spans_overlap(part->finding.span, whole->finding.span) &&
			    part->finding.size >= whole->finding.size / 10)
				whole->dropped = true;
	}
	changes_remove_dropped(changes);
}

static uint64_t period_of(uint64_t *starts, size_t count)
{
	double mean;

	if (count < 3)
		return 0;
	qsort(starts, count, sizeof(*starts), compare_u64);
	mean = (double)(starts[count - 1] - starts[0]) / (double)(count - 1);
	for (size_t i = 1; i < count; i++)
		if (fabs((double)(starts[i] - starts[i - 1]) - mean) > REGULAR * mean)
			return 0;
	return (uint64_t)mean;
}

/* Merges into `main` the smaller changes of its cgroup that have the same cause. */
static void take_repeats(struct change *main, const struct change *end)
{
	struct finding *finding = &main->finding;
	AUTO_FREE ARRAY(uint64_t) starts = {};

	finding->repeats_span = finding->span;
	PUSH(starts, finding->span.from_ns);
	for (struct change *other = main + 1; other < end; other++) {
		if (other->cgroup != main->cgroup || other->dropped ||
		    !have_one_cause(finding, &other->finding))
			continue;
		other->dropped = true;
		finding->size += other->finding.size;
		span_widen(&finding->repeats_span, other->finding.span);
		PUSH(starts, other->finding.span.from_ns);
	}
	finding->occurrences = starts.count;
	finding->period_ns = period_of(starts.items, starts.count);
}

static bool belong_together(const struct cgroup_table *cgroups, const struct change *a,
			    const struct change *b)
{
	struct span x = a->finding.repeats_span, y = b->finding.repeats_span;

	if (a->cgroup == b->cgroup || a->cgroup == WHOLE_SELECTION ||
	    b->cgroup == WHOLE_SELECTION || !spans_overlap(x, y) ||
	    !have_one_cause(&a->finding, &b->finding))
		return false;
	if (finding_culprit(&a->finding) && finding_culprit(&b->finding))
		return a->finding.chain.ending == ENDING_LIMITED ||
		       finding_culprit(&a->finding)->own == finding_culprit(&b->finding)->own;
	return cgroup_table_parent(cgroups, a->cgroup) == cgroup_table_parent(cgroups, b->cgroup) &&
	       (double)(MIN(x.to_ns, y.to_ns) - MAX(x.from_ns, y.from_ns)) >=
		       SAME_TIME * (double)(MAX(x.to_ns, y.to_ns) - MIN(x.from_ns, y.from_ns)) &&
	       a->finding.size < 4 * b->finding.size;
}

static uint32_t common_ancestor(const struct cgroup_table *cgroups, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (a > b)
			a = cgroup_table_parent(cgroups, a);
		else
			b = cgroup_table_parent(cgroups, b);
	}
	return a;
}

/* Merges into `main` the smaller changes of other cgroups that belong with it. */
static void take_relatives(const struct rates *rates, struct change *main, const struct change *end)
{
	struct finding *finding = &main->finding;
	uint32_t ancestor = main->cgroup;
	double size = finding->size;

	finding->n_members = 1;
	PUSH(finding->members, rates_path(rates, main->cgroup));
	for (struct change *other = main + 1; other < end; other++) {
		if (other->dropped || !belong_together(&rates->cgroups, main, other))
			continue;
		other->dropped = true;
		size += other->finding.size;
		ancestor = common_ancestor(&rates->cgroups, ancestor, other->cgroup);
		if (finding->n_members++ < MOST_MEMBERS)
			PUSH(finding->members, rates_path(rates, other->cgroup));
	}
	finding->size = size;
	finding->cgroup = rates_path(rates, ancestor);
	finding->worst = rates_path(rates, main->cgroup);
	finding->worst_is_subtree = main->cgroup == WHOLE_SELECTION;
}

void changes_group(const struct rates *rates, change_list *changes)
{
	drop_doubled(changes);
	SORT(*changes, change_compare);
	FOR_EACH(change, *changes)
		if (!change->dropped)
			take_repeats(change, changes->items + changes->count);
	changes_remove_dropped(changes);
	SORT(*changes, change_compare);
	FOR_EACH(change, *changes)
		if (!change->dropped)
			take_relatives(rates, change, changes->items + changes->count);
	changes_remove_dropped(changes);
	SORT(*changes, change_compare);
}
