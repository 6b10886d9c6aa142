#include "analysis/explain/search/symptoms.h"

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/spans.h"

/* A server that replies this often, and no slower than usual, has come to no harm unless its
 * loss is notable. */
#define STEADY_REPLIES 1
/* A usual span need not be longer than this, or than the change. */
#define ENOUGH_USUAL_NS (5 * MINUTE)

/* Slower replies come first, as they are what the cgroup's users feel. */
static int by_precedence(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return COMPARE(y->finding.symptom == MEASURE_REPLY_TIME, x->finding.symptom == MEASURE_REPLY_TIME)
		       ?: COMPARE(finding_is_loss(&y->finding), finding_is_loss(&x->finding))
		       ?: change_compare(a, b)
			  ?: COMPARE(x->finding.span.from_ns, y->finding.span.from_ns);
}

/* Whether most of a longer change's loss falls into a span. */
static bool is_mostly_in(const struct search *search, const struct finding *longer,
			 struct span span)
{
	double within;

	if (!span_lies_mostly_in(span, longer->span))
		return false;
	within = rates_mean(search->rates, search->cgroup, longer->symptom, span);
	return 2 * (within - longer->usual) * (double)span_length(span) >= longer->size * SECOND;
}

/* While a cgroup is stalled it loses nothing else, which can make all other time seem a loss. */
static bool is_part_of(const struct search *search, const struct change *main,
		       const struct change *other)
{
	const struct finding *whole = &main->finding, *part = &other->finding;

	if (part->kind == &less_cpu_kind)
		return span_lies_mostly_in(part->span, whole->span) &&
		       2 * whole->size >= part->size;
	return finding_is_loss(part) && other->finding.symptom != main->finding.symptom &&
	       (span_lies_mostly_in(part->span, whole->span) ||
		is_mostly_in(search, part, whole->span) ||
		(!search->before && span_lies_mostly_in(part->usual_span, whole->span)));
}

static bool is_harmless(const struct search *search, const struct change *change)
{
	const struct finding *finding = &change->finding;

	return change->finding.symptom != MEASURE_REPLY_TIME &&
	       finding->size * SECOND < NOTABLE_LOSS * (double)span_length(finding->span) &&
	       rates_mean(search->rates, search->cgroup, MEASURE_REPLIES, finding->span) >=
		       STEADY_REPLIES;
}

/* Takes the nearest calm stretch that is as long as the change, looking back first. Failing that,
 * it takes the longest. */
static struct span usual_beside(const span_list *calm, struct span span)
{
	uint64_t most_ns = MAX(span_length(span), ENOUGH_USUAL_NS);
	struct span best = {};
	size_t before = 0;

	while (before < calm->count && calm->items[before].to_ns <= span.from_ns)
		before++;
	for (size_t n = 0; n < calm->count && span_length(best) < span_length(span); n++) {
		struct span each = calm->items[n < before ? before - 1 - n : n];

		if (span_length(each) > span_length(best))
			best = each;
	}
	if (span_length(best) <= most_ns)
		return best;
	return best.to_ns <= span.from_ns ? (struct span){ best.to_ns - most_ns, best.to_ns }
					  : (struct span){ best.from_ns, best.from_ns + most_ns };
}

/* The bins beside a change may hold a little of it. Less CPU time is no trouble of its own. */
static struct gaps *calm_times(const struct search *search, const change_list *changes)
{
	AUTO_FREE curve life = rates_curve(search->rates, search->cgroup, MEASURE_CPU);
	uint64_t margin_ns = search->rates->bin_ns;
	AUTO_FREE span_list troubled = {};
	unsigned symptoms = 0;

	if (!life.count)
		return gaps_new();
	FOR_EACH(change, *changes) {
		if (!finding_is_loss(&change->finding))
			continue;
		symptoms |= 1U << change->finding.symptom;
		PUSH(troubled, ((struct span){ change->finding.span.from_ns - margin_ns,
					       change->finding.span.to_ns + margin_ns }));
	}
	FOR_EACH(bin, search->rates->bins)
		if (bin->unmeasured & symptoms)
			PUSH(troubled, bin->span);
	FOR_EACH(gap, search->rates->sum->header.gaps->spans)
		PUSH(troubled, *gap);
	return gaps_between(&troubled,
			    rates_span(search->rates, &life, &(struct stretch){ 0, life.count }));
}

static void choose_usual_spans(const struct search *search, change_list *changes)
{
	AUTO(gaps_unref) struct gaps *calm = calm_times(search, changes);

	FOR_EACH(change, *changes) {
		struct span usual = usual_beside(&calm->spans, change->finding.span);
		bool lacks_replies =
			change->finding.symptom == MEASURE_REPLY_TIME &&
			!rates_mean(search->rates, search->cgroup, MEASURE_REPLIES, usual);

		if (finding_is_loss(&change->finding) && usual.to_ns && !lacks_replies)
			change->finding.usual_span = usual;
	}
}

void symptoms_join(const struct search *search, size_t first)
{
	change_list own = { search->changes->items + first, search->changes->count - first };

	if (!own.count)
		return;
	SORT(own, by_precedence);
	FOR_EACH(main, own) {
		if (!finding_is_loss(&main->finding) ||
		    (main->dropped |= is_harmless(search, main)))
			continue;
		for (struct change *other = main + 1; other < own.items + own.count; other++)
			other->dropped |= is_part_of(search, main, other);
	}
	changes_remove_dropped(&own);
	search->changes->count = first + own.count;
	if (!search->before && own.count && finding_is_loss(&own.items->finding))
		choose_usual_spans(search, &own);
}
