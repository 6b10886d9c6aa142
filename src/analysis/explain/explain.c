#include "analysis/explain/explain.h"

#include "analysis/explain/chains/chain.h"
#include "analysis/explain/grouping/grouping.h"
#include "analysis/explain/grouping/ranking.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/marks/coincidences.h"
#include "analysis/explain/marks/deaths.h"
#include "analysis/explain/marks/outages.h"
#include "analysis/explain/search/episodes.h"
#include "analysis/explain/search/lookback.h"
#include "analysis/explain/search/sharpening.h"
#include "analysis/explain/search/stalls.h"
#include "analysis/explain/search/symptoms.h"
#include "history/past_cgroups.h"
#include "history/past_marks.h"

/* The stored bytes that may be read for the stacks of all findings together. */
#define STACKS_BUDGET (48 << 20)

static int check_measured(const struct rates *rates, struct error *error)
{
	if (rates->bins.count || past_cancelled(rates->past))
		return 0;
	return past_fail_as_empty(rates->past, step_span(rates->sum), error);
}

static struct findings *describe_window(const struct lookback *lookback, const struct rates *rates,
					const struct rates *before)
{
	const struct span span = lookback_span(lookback, rates);
	const struct step *other = before ? before->sum : lookback->of_earlier;
	struct findings *findings = NEW(struct findings);

	findings->cgroup = rates->selector ? xstrdup(selector_path(rates->selector)) : NULL;
	findings->header = (lookback->of_window ?: rates->sum)->header;
	gaps_ref(findings->header.gaps);
	if (other) {
		findings->other = xmemdup(&other->header, sizeof(*findings->other));
		gaps_ref(findings->other->gaps);
		*(before ? &findings->against : &findings->earlier) = step_span(other);
	}
	FOR_EACH(bin, rates->bins)
		if (spans_overlap(bin->span, span))
			findings->step_ns =
				MAX(findings->step_ns, bin->span.to_ns - bin->span.from_ns);
	findings->too_short =
		before ? before->bins.count < 2 : rates->bins.count <= FEWEST_POINTS + 1;
	findings->crowded = rates->crowded || (before && before->crowded);
	for (enum measure each = 0; each < N_AMOUNTS; each++)
		findings->means[each] = rates_mean(rates, WHOLE_SELECTION, each, span);
	return findings;
}

/* A crash loop, or an outage, may have begun before the window. The selection's marks are read by
 * themselves, so that a storm elsewhere cannot cost them their details. */
static void read_marks(struct findings *findings, const struct lookback *lookback,
		       struct rates *rates)
{
	struct span span = { findings->header.started_ns, findings->header.time_ns };
	const struct selector *selector = rates->selector;
	AUTO(window_marks_release) struct window_marks host = {}, own = {};

	findings->missing = past_marks(rates->past, span, selector);
	mark_list_release(&findings->missing.all);
	findings->missing.all = (mark_list){};
	if (!lookback->confined)
		span.from_ns = step_span(rates->sum).from_ns - BACK_OFF_NS;
	host = past_marks(rates->past, span, NULL);
	if (selector)
		own = past_marks(rates->past, span, selector);
	FOR_EACH(mark, host.all)
		if (!selector || !selector_includes(selector, mark->cgroup->text))
			PUSH(rates->marks, mark_copy(mark));
	FOR_EACH(mark, own.all)
		if (selector_includes(selector, mark->cgroup->text))
			PUSH(rates->marks, mark_copy(mark));
}

static void search_cgroup(const struct lookback *lookback, const struct rates *rates,
			  struct rates *before, uint32_t cgroup, change_list *changes)
{
	const struct search search = {
		rates,
		before,
		cgroup,
		before ? rates_same_cgroup(before, &rates->cgroups, cgroup) : 0,
		changes,
		rates_mean(rates, cgroup, MEASURE_CPU, (struct span){ 0, UINT64_MAX }),
		lookback->asked.since_ns,
	};
	size_t first = changes->count;

	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->search)
			(*kind)->search(&search, *kind);
	symptoms_join(&search, first);
	lookback_select(lookback, rates, changes, first);
}

/* The selection is also searched as a whole, since it changes when its cgroups come and go. */
static void find_changes(struct findings *findings, const struct lookback *lookback,
			 const struct rates *rates, struct rates *before, change_list *changes)
{
	size_t n_tracks = 0;

	for (uint32_t id = 0; id < rates->tracks.count && !past_cancelled(rates->past); id++) {
		if (!rates->tracks.items[id].cells.count)
			continue;
		n_tracks++;
		search_cgroup(lookback, rates, before, id, changes);
		findings->unexamined += changes_limit(changes);
	}
	if (rates->selector && (n_tracks > 1 || before))
		search_cgroup(lookback, rates, before, WHOLE_SELECTION, changes);
	FOR_EACH(change, *changes)
		change->dropped = change->doubtful;
	findings->doubtful = changes_remove_dropped(changes);
}

/* Lends a kind a list of its own changes. */
static void find_causes(const struct finding_kind *kind, struct rates *rates, struct rates *before,
			change_list *changes)
{
	AUTO_FREE change_list own = {};
	size_t next = 0;

	FOR_EACH(change, *changes)
		if (change->finding.kind == kind)
			PUSH(own, *change);
	if (!own.count)
		return;
	kind->find_causes(rates, before, &own);
	FOR_EACH(change, *changes)
		if (change->finding.kind == kind)
			*change = own.items[next++];
}

/* A wait for a CPU keeps the size that the search gave it. The others depend on how much work was
 * done, which the chain has gone into. */
static void find_chains(struct rates *rates, const struct rates *before, change_list *changes)
{
	chains_follow(rates, before, rates->stored_step_ns, changes);
	FOR_EACH(change, *changes)
		if (finding_is_loss(&change->finding) &&
		    change->finding.symptom > MEASURE_THROTTLED)
			change->finding.size = change->finding.lost;
	changes_remove_dropped(changes);
}

static void take_findings(struct findings *findings, struct rates *rates, change_list *changes)
{
	size_t coincidences = COINCIDENCES_BUDGET;
	struct stack_reader stacks = { rates->past, rates->selector, STACKS_BUDGET,
				       STACKS_BUDGET / 2 };

	FOR_EACH(change, *changes) {
		struct finding *finding = PUSH(findings->all, change->finding);

		change->finding = (struct finding){};
		finding->partial = rates->past->partial;
		if (finding->kind->read_stacks)
			finding->kind->read_stacks(&stacks, finding);
		coincidences_find(rates, &coincidences, finding);
	}
}

static int explain_searched(struct past *past, const struct lookback *lookback,
			    const struct window *against, const struct selector *selector,
			    struct findings **result, struct error *error)
{
	AUTO(rates_free) struct rates *rates = rates_read(past, &lookback->searched, selector);
	AUTO(rates_free)
	struct rates *before = against ? rates_read(past, against, selector) : NULL;
	AUTO(change_list_release) change_list changes = {};
	struct findings *findings;
	int r = check_measured(rates, error);

	if (r == 0 && before)
		r = check_measured(before, error);
	if (r < 0)
		return r;
	findings = *result = describe_window(lookback, rates, before);
	read_marks(findings, lookback, rates);
	find_changes(findings, lookback, rates, before, &changes);
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->find_causes)
			find_causes(*kind, rates, before, &changes);
	find_chains(rates, before, &changes);
	outages_add(lookback, rates, &changes);
	changes_group(rates, before, &changes);
	changes_choose(&changes, findings);
	lookback_order(lookback, rates, &changes);
	if (!before)
		changes_sharpen(rates, &changes);
	take_findings(findings, rates, &changes);
	FOR_EACH(finding, findings->all)
		lookback_confine(lookback, rates, finding);
	if (!findings->all.count)
		findings->stalled = stalled_cgroup(rates, lookback_span(lookback, rates));
	findings_want_names(findings);
	past_name_cgroups(past, &lookback->asked, &findings->names);
	if (findings->other)
		past_name_cgroups(past, against ?: &lookback->searched, &findings->names);
	return 0;
}

int explain(struct past *past, const struct window *window, const struct window *against,
	    const struct selector *selector, struct findings **findings, struct error *error)
{
	AUTO(lookback_release) struct lookback lookback = { *window, *window };

	if (!against)
		lookback_begin(&lookback, past, selector);
	return explain_searched(past, &lookback, against, selector, findings, error);
}

int explain_for_file(struct past *past, const struct window *window, const struct window *against,
		     const struct selector *selector, struct findings **findings,
		     struct error *error)
{
	AUTO(lookback_release) struct lookback lookback = { *window, *window, .confined = true };

	if (!against)
		lookback_begin(&lookback, past, selector);
	return explain_searched(past, &lookback, against, selector, findings, error);
}
