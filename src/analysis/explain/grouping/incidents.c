#include "analysis/explain/grouping/incidents.h"

#include "analysis/explain/grouping/ranking.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/spans.h"

#define MOST_MEMBERS 100
/* A change that lasts this many times as long as another is not the same event. */
#define FAR_LONGER 4
/* Changes that nothing else ties are one if their ends differ by no more than this part. */
#define SHARP 0.2
/* Ends are known no better than this, or than a bin. */
#define BLUR_NS (2 * SECOND)
/* A kill or a crash is a moment, and what leads up to it or follows it takes some time. */
#define FATAL_REACH_NS (5 * SECOND)
/* A caller tells the incident if it lost this part of what the cgroup that it called lost. */
#define NEARLY_ALL 0.8
/* A cgroup whose CPU time fell to this part of the usual has passed less work on. */
#define SLOWED 0.9

void incident_list_release(incident_list *incidents)
{
	FOR_EACH(incident, *incidents)
		free(incident->victims.items);
	free(incidents->items);
}

static struct span reach_of(const struct change *change)
{
	struct span span = change->finding.span;

	if (!change->finding.kind->is_fatal)
		return span;
	return (struct span){ span.from_ns - FATAL_REACH_NS, span.to_ns + FATAL_REACH_NS };
}

/* Whether `part` overlaps the greater part of `whole`, or lies mostly within it. */
static bool falls_in(const struct change *whole, const struct change *part)
{
	struct span x = reach_of(whole), y = reach_of(part);

	return span_length(y) < FAR_LONGER * span_length(x) &&
	       (span_lies_mostly_in(x, y) || span_lies_mostly_in(y, x));
}

static bool are_at_one_time(const struct change *a, const struct change *b)
{
	return falls_in(a, b) && falls_in(b, a);
}

static bool have_same_ends(const struct rates *rates, const struct change *a,
			   const struct change *b)
{
	struct span x = a->finding.span, y = b->finding.span;
	uint64_t blur_ns = MAX(MAX(BLUR_NS, rates->bin_ns),
			       (uint64_t)(SHARP * (double)MIN(span_length(x), span_length(y))));

	return times_apart(x.from_ns, y.from_ns) <= blur_ns &&
	       times_apart(x.to_ns, y.to_ns) <= blur_ns;
}

static bool holds(struct party party, const char *path)
{
	return party.path &&
	       (party.subtree ? path_is_within(path, party.path) : streq(path, party.path));
}

static bool is_limited(const struct finding *finding)
{
	return finding->chain.n_links && link_is_limit(finding_last_link(finding));
}

/* Whether the chains end at the same culprit, limit or address. */
static bool have_one_origin(const struct finding *a, const struct finding *b)
{
	const struct link *x = finding_last_link(a), *y = finding_last_link(b);
	struct party p = finding_origin(a), q = finding_origin(b);

	if (x->causes->kind == CULPRIT_STOLEN && y->causes->kind == CULPRIT_STOLEN)
		return true;
	if (!address_is_none(&x->address) || !address_is_none(&y->address))
		return !address_compare(&x->address, &y->address);
	if (is_limited(a) || is_limited(b))
		return x->loss == y->loss && x->part == y->part && streq(p.path, q.path);
	return holds(p, q.path) || holds(q, p.path);
}

/* Whether the cgroup is one that the chain leads to or through. The owner of a limit is not. */
static bool is_on_chain(const struct finding *finding, const char *path)
{
	for (int i = 1; i <= finding->chain.n_links - is_limited(finding); i++)
		if (holds(chain_party(finding, i), path))
			return true;
	return false;
}

static bool is_culprit(const struct finding *finding, const char *path)
{
	return !is_limited(finding) && address_is_none(&finding_last_link(finding)->address) &&
	       holds(finding_origin(finding), path);
}

static bool is_plain(const struct change *change, const struct finding_kind *kind)
{
	return change->finding.kind == kind && !finding_is_loss(&change->finding);
}

static bool ends_in_running(const struct change *change)
{
	enum ending ending = change->finding.chain.ending;

	return ending == ENDING_RAN || ending == ENDING_RAN_MORE ||
	       is_plain(change, &more_cpu_kind);
}

/* A short change within a long one is part of that only if the culprit did the same in both. */
static bool end_alike(const struct change *lead, const struct change *other)
{
	if (lead->finding.kind->is_fatal)
		return finding_is_loss(&other->finding);
	if (is_plain(other, &more_cpu_kind))
		return false;
	return ends_in_running(lead) ? ends_in_running(other)
				     : lead->finding.chain.ending == other->finding.chain.ending;
}

/* Siblings that changed alike with no culprit are replicas, or share a parent's fate. */
static bool are_like_siblings(const struct rates *rates, const struct change *lead,
			      const struct change *other)
{
	const struct finding *a = &lead->finding, *b = &other->finding;

	return a->kind == b->kind && !a->kind->is_fatal && !finding_culprit(a) &&
	       !finding_culprit(b) && lead->cgroup != other->cgroup && !a->worst_is_subtree &&
	       !b->worst_is_subtree &&
	       cgroup_table_parent(&rates->cgroups, lead->cgroup) ==
		       cgroup_table_parent(&rates->cgroups, other->cgroup) &&
	       chains_are_same(&a->chain, &b->chain) && have_same_ends(rates, lead, other) &&
	       a->size < FAR_LONGER * b->size;
}

/* In long bins, a search may spread a link's loss over far more time than it took. */
static bool is_blurred_link(const struct change *lead, const struct change *other)
{
	const struct finding *a = &lead->finding, *b = &other->finding;

	return spans_overlap(a->span, b->span) && finding_is_loss(b) &&
	       NEARLY_ALL * b->size <= a->size && is_on_chain(a, b->worst) &&
	       a->chain.ending == b->chain.ending && have_one_origin(a, b);
}

/* Of two culprits with like shares, each chain may have chosen another. */
static bool end_in_one_loss(const struct finding *a, const struct finding *b)
{
	const struct link *x = finding_last_link(a), *y = finding_last_link(b);

	return a->chain.n_links && b->chain.n_links && x->loss == y->loss && x->part == y->part &&
	       (x->loss == MEASURE_DELAY || x->loss == MEASURE_DISK || x->loss == MEASURE_MEMORY) &&
	       streq(chain_party(a, a->chain.n_links - 1).path ?: "",
		     chain_party(b, b->chain.n_links - 1).path ?: "");
}

/* Whether a change has the lead's cause. */
static bool shares_cause(const struct rates *rates, const struct change *lead,
			 const struct change *other)
{
	const struct finding *a = &lead->finding, *b = &other->finding;

	if (is_blurred_link(lead, other))
		return true;
	if (!falls_in(lead, other) || (b->kind->is_fatal && a->kind != b->kind))
		return false;
	if (are_like_siblings(rates, lead, other) ||
	    (are_at_one_time(lead, other) && end_in_one_loss(a, b)))
		return true;
	if (!are_at_one_time(lead, other) && !end_alike(lead, other))
		return false;
	return have_one_origin(a, b) || (lead->cgroup != other->cgroup && finding_is_loss(b) &&
					 is_on_chain(b, a->worst) && change_is_harm(lead));
}

static bool blames_a_victim(const struct incident_parts *incident, const struct finding *finding)
{
	FOR_EACH(victim, incident->victims)
		if (is_on_chain(finding, (*victim)->finding.worst))
			return true;
	return is_on_chain(finding, incident->lead->finding.worst);
}

static bool passed_less_on(const struct incident_parts *incident)
{
	const struct change *lead = incident->lead;

	FOR_EACH(victim, incident->victims)
		if ((*victim)->cpus < SLOWED * (*victim)->usual_cpus)
			return true;
	return lead->cpus < SLOWED * lead->usual_cpus || lead->finding.kind->is_fatal;
}

static bool has_surge(const struct finding *finding)
{
	FOR_EACH_LINK(link, finding)
		if (link->loss == MEASURE_REPLIES)
			return true;
	return false;
}

/* Whether a change that names another cause, or none, is yet an effect of the incident. Only its
 * times tie a cgroup that is on no chain, and those say nothing if they are the window's own. */
static bool is_side_effect(const struct rates *rates, const struct incident_parts *incident,
			   const struct change *other)
{
	const struct change *lead = incident->lead;
	const struct finding *a = &lead->finding, *b = &other->finding;
	bool involved, coincides;

	if (!falls_in(lead, other) || b->kind->is_fatal)
		return false;
	/* A lasting rise in its own CPU time does not explain a short wait within that. */
	if (is_plain(lead, &more_cpu_kind) && !are_at_one_time(lead, other))
		return false;
	if (finding_is_loss(b))
		return is_culprit(a, b->worst) &&
		       (change_is_newcomer(other) || blames_a_victim(incident, b));
	if ((!finding_is_loss(a) && !a->kind->is_fatal) || !are_at_one_time(lead, other))
		return false;
	involved = is_on_chain(a, b->worst) || b->worst_is_subtree;
	coincides = have_same_ends(rates, lead, other) &&
		    b->span.from_ns > rates->bins.items->span.from_ns;
	if (is_plain(other, &less_cpu_kind))
		return involved || lead->cgroup == other->cgroup ||
		       (coincides && passed_less_on(incident));
	return is_plain(other, &more_cpu_kind) &&
	       (involved || (is_limited(a) && holds(finding_origin(a), b->worst)) ||
		(coincides && has_surge(a)));
}

/* A caller's chain tells all that the callee's does, and shows who felt it in the end. */
static struct change *outermost_caller(const change_list *changes, struct change *lead)
{
	struct change *first = lead;

	if (!finding_is_loss(&lead->finding))
		return lead;
	for (struct change *other = lead + 1; other < changes->items + changes->count; other++)
		if (!other->dropped && other->finding.chain.n_links > lead->finding.chain.n_links &&
		    other->finding.size >= NEARLY_ALL * first->finding.size &&
		    are_at_one_time(first, other) &&
		    change_standing(other) == change_standing(first) &&
		    have_one_origin(&first->finding, &other->finding) &&
		    is_on_chain(&other->finding, lead->finding.worst) &&
		    !is_on_chain(&lead->finding, other->finding.worst))
			lead = other;
	return lead;
}

static bool is_victim(const struct change *lead, const struct change *other)
{
	const struct finding *a = &lead->finding, *b = &other->finding;

	return lead->cgroup != other->cgroup && !b->worst_is_subtree && !is_culprit(a, b->worst) &&
	       (finding_is_loss(b) || a->kind == b->kind || b->chain.n_links);
}

/* The seconds that a change lost to the origin directly, and not by way of another cgroup. */
static double direct_loss(const struct change *lead, const struct change *change)
{
	const struct finding *finding = &change->finding;
	const struct link *link = finding->chain.links;

	if (finding->chain.n_links > 1)
		return 0;
	if (link->loss != MEASURE_PEER)
		return finding->size;
	if (change != lead && is_culprit(&lead->finding, lead->finding.worst))
		return 0;
	return finding->size * link->causes->figure;
}

/* What a cgroup lost, its callers lost too, and not all calls are on the chains. So only direct
 * losses add up. CPU time that was used does not add up with time that was lost. */
static double total_of(const struct incident_parts *incident)
{
	const struct change *lead = incident->lead;
	double direct = direct_loss(lead, lead), largest = lead->finding.size;

	if (lead->finding.worst_is_subtree)
		return largest;
	FOR_EACH(victim, incident->victims) {
		if (finding_is_loss(&(*victim)->finding) && !finding_is_loss(&lead->finding) &&
		    !lead->finding.kind->is_fatal)
			continue;
		direct += direct_loss(lead, *victim);
		largest = MAX(largest, (*victim)->finding.size);
	}
	return MAX(direct, largest);
}

/* A kill or a crash has no size but what its cgroup lost by it. */
static void take_own_loss(struct finding *fatal, const struct finding *loss)
{
	if (!finding_is_loss(loss) || loss->size <= fatal->size)
		return;
	fatal->size = fatal->lost = loss->size;
	span_widen(&fatal->span, loss->span);
}

static void gather(const struct rates *rates, const change_list *changes,
		   struct incident_parts *incident)
{
	struct change *lead = incident->lead;

	FOR_EACH(other, *changes) {
		if (other->dropped || !shares_cause(rates, lead, other))
			continue;
		other->dropped = true;
		if (is_victim(lead, other))
			PUSH(incident->victims, other);
		else if (lead->finding.kind->is_fatal && lead->cgroup == other->cgroup)
			take_own_loss(&lead->finding, &other->finding);
	}
	FOR_EACH(other, *changes)
		if (!other->dropped && is_side_effect(rates, incident, other))
			other->dropped = true;
	incident->total = total_of(incident);
}

static int by_standing(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return COMPARE(change_standing(y), change_standing(x))
		       ?: change_compare(a, b) ?: COMPARE(x->finding.span.from_ns, y->finding.span.from_ns);
}

incident_list incidents_find(const struct rates *rates, change_list *changes)
{
	incident_list incidents = {};

	SORT(*changes, by_standing);
	FOR_EACH(change, *changes) {
		while (!change->dropped) {
			struct change *lead = outermost_caller(changes, change);

			lead->dropped = true;
			gather(rates, changes, PUSH(incidents, (struct incident_parts){ lead }));
		}
	}
	FOR_EACH(incident, incidents)
		incident->lead->dropped = false;
	return incidents;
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

void incident_name_members(const struct rates *rates, const struct incident_parts *incident)
{
	struct finding *finding = &incident->lead->finding;
	AUTO_FREE bool *named = xcalloc(cgroup_table_count(&rates->cgroups), sizeof(*named));
	uint32_t ancestor = ROOT_CGROUP;

	PUSH(finding->members, xstrdup(finding->worst));
	FOR_EACH(each, incident->victims) {
		const struct change *victim = *each;

		if (named[victim->cgroup] || is_on_chain(finding, victim->finding.worst))
			continue;
		named[victim->cgroup] = true;
		ancestor = finding->n_others++
				   ? common_ancestor(&rates->cgroups, ancestor, victim->cgroup)
				   : victim->cgroup;
		if (finding->members.count < MOST_MEMBERS)
			PUSH(finding->members, xstrdup(victim->finding.worst));
	}
	if (finding->n_others)
		finding->others_in = rates_path(rates, ancestor);
}
