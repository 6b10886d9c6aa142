#include "analysis/explain/file_scope.h"

#include "history/past_counts.h"

/* Of a subtree that is a culprit, a file holds the largest members that make up this part of the
 * loss. The others were hardly more than bystanders. */
#define MEMBERS_PART 0.9
#define CULPRITS_MEMORY (8 << 20)

static struct step *read_sum(struct past *past, const struct selector *selector, struct span span)
{
	AUTO(steps_release) struct steps steps = { selector, .no_readings = true };
	struct step *sum = step_new(NULL);

	steps_begin(&steps, past, &(struct window){ span.from_ns, span.to_ns }, ANY_STEP);
	for (const struct step *step; (step = steps_next(&steps));) {
		step_add(sum, step);
		step_shrink(sum, CULPRITS_MEMORY);
	}
	return sum;
}

static void add_part(culprit_list *parts, uint32_t cgroup, uint64_t amount)
{
	culprits_add(parts, cgroup_key(REASON_CPU, cgroup, false), amount);
}

/* `tally` is of a cgroup that lost the link's time, and may be NULL. */
static void add_culprits(culprit_list *parts, const struct tally *tally, const struct link *link)
{
	if (tally && link->in_calls) {
		FOR_EACH(peer, tally->peers)
			if (peer->cgroup && !peer->descendants)
				add_part(parts, peer->cgroup - 1, peer->figures.reply_ns);
	} else if (tally) {
		culprit_list culprits = culprits_cgroups(&tally->culprits, link->part);

		FOR_EACH(entry, culprits)
			if (!key_descendants(entry->key))
				add_part(parts, key_cgroup(entry->key), entry->amount);
	}
}

/* Requests are counted in the row of the cgroup that sent them. */
static void add_caller(culprit_list *parts, const struct step *sum, uint32_t caller,
		       const struct selector *server)
{
	const struct tally *tally = sum->rows.items[caller].self;
	AUTO_BUFFER struct buffer text = {};

	if (!tally)
		return;
	FOR_EACH(peer, tally->peers)
		if (peer->cgroup &&
		    selector_includes(server,
				      cgroup_table_text(&sum->cgroups, peer->cgroup - 1, &text)))
			add_part(parts, caller, peer->figures.replies);
}

static void hold_largest(struct scope *scope, const struct cgroup_table *cgroups,
			 const culprit_list *parts, const char *top)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_FREE culprit_list members = {};
	double all = 0, held = 0;

	FOR_EACH(part, *parts) {
		const char *path = cgroup_table_text(cgroups, key_cgroup(part->key), &text);

		if (!path_is_within(path, top) || selector_includes(scope->subject, path))
			continue;
		PUSH(members, *part);
		all += (double)part->amount;
	}
	SORT(members, culprits_largest_first);
	FOR_EACH(member, members) {
		if (held >= MEMBERS_PART * all)
			break;
		held += (double)member->amount;
		scope_add(scope, cgroup_table_text(cgroups, key_cgroup(member->key), &text),
			  HOLD_TASKS);
	}
}

/* A link may blame a whole slice, most of whose tenants had no part in the loss. */
static void hold_members(struct scope *scope, struct past *past, const struct finding *finding,
			 int index, const char *top)
{
	const struct link *link = &finding->chain.links[index];
	bool asked = link->loss == MEASURE_REPLIES;
	AUTO(selector_free) struct selector *callers = asked ? selector_of_path(top) : NULL;
	AUTO(selector_free)
	struct selector *later = index ? selector_of_path(chain_party(finding, index).path) : NULL;
	const struct selector *victim = later ?: scope->subject;
	AUTO(step_unref) struct step *sum = read_sum(past, callers ?: victim, finding->span);
	AUTO_FREE culprit_list parts = {};

	for (uint32_t id = 0; id < sum->rows.count; id++) {
		if (asked) {
			add_caller(&parts, sum, id, victim);
		} else {
			add_culprits(&parts, sum->rows.items[id].self, link);
			add_culprits(&parts, sum->rows.items[id].departed, link);
		}
	}
	hold_largest(scope, &sum->cgroups, &parts, top);
}

static void hold_link(struct scope *scope, struct past *past, const struct finding *finding,
		      int index, bool culprits)
{
	const struct link *link = &finding->chain.links[index];

	if (culprits && !address_is_none(&link->address))
		PUSH(scope->addresses, link->address);
	for (const struct cause *cause = link->causes; cause < link->causes + link->n_causes;
	     cause++) {
		if (!cause->path)
			continue;
		if (link_is_limit(link)) {
			scope_add(scope, cause->path, HOLD_LIMITS);
		} else if (culprits && cause->subtree) {
			scope_add(scope, cause->path, HOLD_FAMILY);
			hold_members(scope, past, finding, index, cause->path);
		} else if (culprits) {
			scope_add(scope, cause->path, HOLD_TASKS);
		}
	}
}

static bool is_within_subject(const struct scope *scope, const struct finding *finding, int index)
{
	return !index || selector_includes(scope->subject, chain_party(finding, index).path);
}

/* Who grew before a kill is judged against the growth of all that lies below the limit. */
static void hold_grower(struct scope *scope, const struct death *death)
{
	if (!death->grower)
		return;
	scope_add(scope, death->grower, HOLD_TASKS);
	scope_add_memory(scope, death->grower);
	if (death->mark.limit_cgroup)
		scope_add_memory(scope, death->mark.limit_cgroup->text);
}

/* What a finding rests on beside its links. */
static void hold_rest(struct scope *scope, const struct finding *finding)
{
	FOR_EACH(path, finding->passed)
		scope_add(scope, *path, HOLD_TASKS);
	hold_grower(scope, &finding->death);
	if (finding->since.count && finding->since.kind == MARK_LIMIT_CHANGE)
		scope_add(scope, finding->since.cgroup->text, HOLD_LIMITS);
}

struct scope *file_scope(struct past *past, const struct selector *subject,
			 const struct findings *findings, bool culprits)
{
	struct scope *scope = scope_new(subject);

	FOR_EACH(finding, findings->all) {
		for (int i = 0; i < finding->chain.n_links &&
				(culprits || is_within_subject(scope, finding, i));
		     i++)
			hold_link(scope, past, finding, i, culprits);
		if (culprits)
			hold_rest(scope, finding);
	}
	return scope;
}
