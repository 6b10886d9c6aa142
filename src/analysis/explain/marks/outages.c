#include "analysis/explain/marks/outages.h"

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/marks/deaths.h"
#include "analysis/explain/marks/dependents.h"
#include "analysis/explain/spans.h"

#define USUAL_NS (30 * SECOND)
/* A cgroup is out of service while it does less than this part of its usual work. That is no chance
 * once so many replies, or sleeps, are missing. */
#define DOWN 0.25
#define FEWEST_MISSING 5
/* Its recovery is first sought this far after the last mark. */
#define SOON_NS (30 * SECOND)
/* The stored bytes that may be read to follow all recoveries. */
#define RECOVERY_BUDGET (24 << 20)
/* What leads up to a death, or follows from it, begins this near to it. */
#define REACH_NS (5 * SECOND)
/* This many crashes in a row are no accident. */
#define FEWEST_CRASHES 3

struct outage {
	struct death *death;
	const dependent_list *parties; /* the dead cgroup, and those that rely on it */
	struct span span;
	bool lasts;
	bool is_out; /* it was restarted, or was seen to stop working */
};

static bool is_selected(const struct rates *rates, uint32_t cgroup)
{
	AUTO_FREE char *path = rates_path(rates, cgroup);

	return !rates->selector || selector_includes(rates->selector, path);
}

static bool concerns_selection(const struct rates *rates, const dependent_list *parties)
{
	FOR_EACH(party, *parties)
		if (party->relies && is_selected(rates, party->usual.cgroup))
			return true;
	return false;
}

/* What shows that it works. Replies over a unix socket are not counted, but each ends in a sleep.
 */
static enum measure sign_of_life(const dependent_list *parties)
{
	const struct probe *usual = &parties->items->usual;

	return usual->amounts[MEASURE_REPLIES] < FEWEST_MISSING && parties->count > 1
		       ? MEASURE_SLEEPS
		       : MEASURE_REPLIES;
}

/* Returns whether it was still out of service at `until_ns`. */
static bool follow_until(const struct rates *coarse, struct outage *outage, uint64_t until_ns)
{
	struct death *death = outage->death;
	enum measure sign = sign_of_life(outage->parties);
	double usual = probe_rate(&outage->parties->items->usual, sign), seconds = 0;
	AUTO(selector_free) struct selector *selector = selector_of_path(death->mark.cgroup->text);
	AUTO(rates_free)
	struct rates *rates = rates_read(
		coarse->past, &(struct window){ death->span.from_ns, until_ns }, selector);
	uint64_t end_ns = 0;
	bool down = false;

	for (uint32_t i = 0; i < rates->bins.count; i++) {
		const struct bin *bin = &rates->bins.items[i];

		down = !(bin->unmeasured >> sign & 1) &&
		       rates_in(rates, WHOLE_SELECTION, sign, i) < DOWN * usual;
		if (!down && bin->span.from_ns >= death->span.to_ns)
			break;
		seconds += down ? bin->seconds : 0;
		end_ns = down ? bin->span.to_ns : end_ns;
	}
	if (seconds * usual < FEWEST_MISSING)
		return false;
	outage->is_out = true;
	outage->span.to_ns = MAX(outage->span.to_ns, end_ns);
	death->silent_seconds = sign == MEASURE_REPLIES ? seconds : 0;
	return down;
}

static bool may_read(const struct rates *rates, struct span span, size_t *budget)
{
	uint64_t step_ns = rates_step_ns(rates->past, span, 0);
	bool may = *budget;

	*budget -= MIN(*budget, planned_bytes(rates->past, BLOCK_COUNTS, span, step_ns));
	return may;
}

/* A container's cgroup never works again. Another takes its place, perhaps in another pod. */
static void follow_recovery(const struct rates *rates, struct outage *outage, size_t *budget)
{
	const struct death *death = outage->death;
	bool container = death->mark.cgroup->container_end;
	uint64_t end_ns = step_span(rates->sum).to_ns;
	uint64_t until_ns = MIN(death->span.to_ns + (container ? REACH_NS : SOON_NS), end_ns);

	if (outage->parties->items->usual.amounts[sign_of_life(outage->parties)] < FEWEST_MISSING ||
	    (container && death->restarts) || until_ns <= death->span.from_ns ||
	    !may_read(rates, (struct span){ death->span.from_ns, until_ns }, budget))
		return;
	outage->lasts = follow_until(rates, outage, until_ns);
	if (container) {
		outage->lasts = false;
		outage->death->silent_seconds = 0;
	} else if (outage->lasts && until_ns < end_ns) {
		may_read(rates, (struct span){ until_ns, end_ns }, budget);
		outage->lasts = follow_until(rates, outage, end_ns);
	}
}

/* A build's or a test's processes are killed and crash all the time, and nobody is the worse. */
static bool is_minor(const struct outage *outage)
{
	const struct mark *mark = &outage->death->mark;

	if (outage->is_out || mark->kind == MARK_OOM_KILL)
		return false;
	return !signal_is_fault(mark->signal) ||
	       (mark->count < FEWEST_CRASHES &&
		outage->parties->items->usual.amounts[MEASURE_REPLIES] < FEWEST_MISSING);
}

static void add_link(struct chain *chain, enum measure loss, enum reason part, struct cause cause)
{
	chain->links[chain->n_links++] = (struct link){ loss, part, { cause }, !!cause.path };
}

static void add_shortage(struct chain *chain, const struct mark *mark)
{
	const struct path *owner = mark->limit_cgroup;

	if (!owner || !mark->limit || !streq(mark->limit, reason_table[REASON_MEMORY_MAX].name)) {
		add_link(chain, MEASURE_MEMORY, REASON_MEMORY, (struct cause){});
		return;
	}
	add_link(chain, MEASURE_MEMORY, REASON_MEMORY_MAX,
		 (struct cause){ CULPRIT_CGROUP, xstrdup(owner->text), true,
				 path_equal(owner, mark->cgroup), 1 });
	chain->ending = ENDING_LIMITED;
}

static struct change change_of(const struct rates *rates, const struct outage *outage,
			       const struct dependent *party)
{
	const struct mark *mark = &outage->death->mark;
	struct change change = { party->usual.cgroup,
				 { mark->kind == MARK_OOM_KILL ? &killed_kind : &crashed_kind,
				   .span = outage->span, .usual_span = party->usual.span,
				   .occurrences = 1, .lasts = outage->lasts, .pid = mark->pid,
				   .death = *outage->death } };
	struct finding *finding = &change.finding;

	finding->death.service = xstrdup(outage->death->service);
	finding->death.mark = mark_copy(mark);
	finding->death.hops = party->hops;
	finding->death.is_minor = is_minor(outage);
	while (party->hops) {
		party = &outage->parties->items[party->relies_on];
		add_link(&finding->chain, MEASURE_PEER, REASON_PEER,
			 (struct cause){ CULPRIT_CGROUP, rates_path(rates, party->usual.cgroup),
					 .figure = 1 });
	}
	if (mark->kind == MARK_OOM_KILL)
		add_shortage(&finding->chain, mark);
	return change;
}

static bool feels(const struct outage *outage, const struct dependent *party)
{
	return party->relies && (!party->hops || outage->is_out);
}

static bool is_party(const struct rates *rates, const struct outage *outage, const char *path)
{
	AUTO_BUFFER struct buffer text = {};

	FOR_EACH(party, *outage->parties)
		if (feels(outage, party) &&
		    streq(path, cgroup_table_text(&rates->cgroups, party->usual.cgroup, &text)))
			return true;
	return false;
}

/* An effect begins with the marks or with the recovery, unless it began before all that was
 * searched. And where the outage was taken for the usual time, its end looks like a change. */
static bool is_at_its_time(const struct rates *rates, const struct outage *outage,
			   const struct finding *finding)
{
	uint64_t reach_ns = REACH_NS + rates->bin_ns, start_ns = finding->span.from_ns;
	const struct span wide = { outage->span.from_ns - reach_ns, outage->span.to_ns + reach_ns };

	if (!span_lies_mostly_in(finding->span, wide))
		return outage->is_out && !finding_is_loss(finding) &&
		       span_lies_mostly_in(finding->usual_span, outage->span);
	return start_ns <=
		       MAX(outage->death->span.to_ns, step_span(rates->sum).from_ns) + reach_ns ||
	       start_ns + reach_ns >= outage->span.to_ns;
}

/* A change that has a cause outside the outage stays a finding of its own. */
static bool is_effect(const struct rates *rates, const struct outage *outage,
		      const struct finding *finding)
{
	if (!is_at_its_time(rates, outage, finding))
		return false;
	FOR_EACH_LINK(link, finding)
		if (link_is_limit(link) || link->loss == MEASURE_STOPPED || !link->causes->path ||
		    (!link->causes->own && !is_party(rates, outage, link->causes->path)))
			return false;
	return true;
}

static void take_effects(const struct rates *rates, const struct outage *outage,
			 struct change *fatal, change_list *changes)
{
	FOR_EACH(other, *changes) {
		if ((other->cgroup != fatal->cgroup && other->cgroup != WHOLE_SELECTION) ||
		    other->dropped || !is_effect(rates, outage, &other->finding))
			continue;
		other->dropped = true;
		if (other->cgroup == fatal->cgroup && finding_is_loss(&other->finding))
			fatal->finding.size = fatal->finding.lost += other->finding.size;
	}
}

static void add_changes(const struct rates *rates, const struct outage *outage, change_list *others,
			change_list *fatal)
{
	FOR_EACH(party, *outage->parties) {
		struct change *change;

		if (!feels(outage, party) || !is_selected(rates, party->usual.cgroup))
			continue;
		change = PUSH(*fatal, change_of(rates, outage, party));
		if (!change->finding.death.is_minor)
			take_effects(rates, outage, change, others);
	}
}

/* The budgets go to those that are likely to matter, and then to the latest. */
static int by_promise(const void *a, const void *b)
{
	const struct death *x = a, *y = b;

	return COMPARE(y->restarts || y->mark.kind == MARK_OOM_KILL,
		       x->restarts || x->mark.kind == MARK_OOM_KILL)
		       ?: COMPARE(y->span.from_ns, x->span.from_ns);
}

/* The step in which it died is not usual any more. */
static dependent_list begin_parties(struct rates *rates, const struct death *death)
{
	uint64_t step_ns = rates->stored_step_ns,
		 end_ns = (death->span.from_ns / step_ns - 1) * step_ns;

	return dependents_begin(cgroup_table_add(&rates->cgroups, death->mark.cgroup),
				(struct span){ end_ns - roundup(USUAL_NS, step_ns), end_ns });
}

void outages_add(const struct lookback *lookback, struct rates *rates, change_list *changes)
{
	AUTO(death_list_release) death_list deaths = deaths_find(&rates->marks);
	AUTO_FREE ARRAY(dependent_list) parties = {};
	AUTO_FREE change_list fatal = {};
	size_t budget = RECOVERY_BUDGET;

	SORT(deaths, by_promise);
	FOR_EACH(death, deaths)
		PUSH(parties, begin_parties(rates, death));
	dependents_find(rates, parties.items, parties.count);
	for (size_t i = 0; i < parties.count; i++) {
		struct death *death = &deaths.items[i];
		struct outage outage = { death, &parties.items[i], death->span,
					 .is_out = death->restarts };

		outage.span.to_ns = MAX(outage.span.to_ns, death->restarted_ns);
		if (concerns_selection(rates, outage.parties)) {
			follow_recovery(rates, &outage, &budget);
			add_changes(rates, &outage, changes, &fatal);
		}
		dependents_release(&parties.items[i]);
	}
	lookback_select(lookback, rates, &fatal, 0);
	changes_remove_dropped(changes);
	FOR_EACH(change, fatal)
		PUSH(*changes, *change);
}
