#include "analysis/explain/grouping/repeats.h"

#include <math.h>

#include "analysis/explain/chains/chain.h"
#include "analysis/explain/grouping/ranking.h"
#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/kinds/phrases.h"

/* The stored bytes of stacks that may be read to tell repeats apart. */
#define STACKS_BUDGET (8 << 20)
#define MOST_TIMES 100
/* Bursts are no further apart than this. One that is no longer has too few samples to compare. */
#define BURST_NS (6 * SECOND)
/* A loss is far higher than another from this many times its seconds a second. */
#define FAR_HIGHER 2
#define OUT_OF_PROPORTION 5
/* A new program may be noticed this long after the change that it made. */
#define NOTICED_NS (3 * SECOND)
/* Without a function to go by, it takes this many changes whose levels and lengths are alike. */
#define FEWEST_UNPROVEN 3
#define ALIKE 1.5
/* Repeats have a period if no interval differs from the mean by more than this part. */
#define REGULAR 0.25

static bool have_one_chain(const struct change *a, const struct change *b)
{
	const struct finding *x = &a->finding, *y = &b->finding;

	if (x->kind == y->kind && x->kind->are_alike)
		return x->kind->are_alike(x, y);
	return a->cgroup == b->cgroup && x->kind == y->kind &&
	       chains_are_same(&x->chain, &y->chain);
}

/* Whether the cause is in some cgroup's own code, so that its name alone does not tell it. */
static bool ends_in_own_code(const struct finding *finding)
{
	if (finding->kind->is_fatal || !finding->kind->read_stacks)
		return false;
	return !finding_is_loss(finding) || finding->chain.ending == ENDING_RAN_MORE ||
	       finding->chain.ending == ENDING_SLEPT;
}

static bool was_deployed_between(struct repeats *repeats, const struct finding *a,
				 const struct finding *b)
{
	const struct rates *rates = repeats->rates;
	struct party last = chain_party(a, a->chain.n_links);
	struct span between = { MIN(a->span.from_ns, b->span.from_ns) + NOTICED_NS,
				MAX(a->span.from_ns, b->span.from_ns) + NOTICED_NS };

	if (!ends_in_own_code(a) || !last.path)
		return false;
	FOR_EACH(mark, rates->marks)
		if (mark->kind == MARK_NEW_PROGRAM && spans_overlap(mark_span(mark), between) &&
		    (last.subtree ? path_is_within(mark->cgroup->text, last.path)
				  : streq(mark->cgroup->text, last.path)))
			return true;
	return false;
}

/* A function that merely leads among many may lead by chance. */
static const char *telling_function(const struct finding *finding)
{
	if (finding->verdict == VERDICT_SAME_MIX)
		return "";
	if (finding->chain.ending == ENDING_RAN && finding->function.share < MOSTLY)
		return NULL;
	return finding->caller.name ?: finding->function.name ?: finding->function.file;
}

/* Returns "" for more or less of the same work, and NULL if the stacks do not tell. */
static const char *function_of(struct repeats *repeats, struct change *change)
{
	struct stack_reader reader = { repeats->rates->past, repeats->rates->selector,
				       STACKS_BUDGET - repeats->stacks_read };
	struct finding copy;

	if (change->has_function || !reader.budget)
		return change->function;
	copy = change->finding;
	find_culprits_function(&reader, &copy);
	repeats->stacks_read = STACKS_BUDGET - reader.budget;
	change->has_function = true;
	change->function = telling_function(&copy) ? xstrdup(telling_function(&copy)) : NULL;
	finding_forget_stacks(&copy);
	return change->function;
}

static double height_of(const struct finding *finding)
{
	return finding->size / (double)span_length(finding->span);
}

static bool is_near(double a, double b)
{
	return a <= ALIKE * b && b <= ALIKE * a;
}

/* If the culprit ran as much and the loss was far higher, something else was wrong too. */
static bool is_out_of_proportion(const struct finding *a, const struct finding *b)
{
	double x = height_of(a), y = height_of(b);

	return a->chain.ending == ENDING_RAN_MORE && MAX(x, y) > OUT_OF_PROPORTION * MIN(x, y) &&
	       is_near(a->chain.cpus - a->chain.usual_cpus, b->chain.cpus - b->chain.usual_cpus);
}

enum likeness {
	DIFFERENT,
	UNPROVEN,
	SAME
};

/* Of two changes that have one chain. A neighbour that ran is a cause whatever it ran, but it may
 * be a cgroup that runs one job after another. */
static enum likeness compare_causes(struct repeats *repeats, struct change *a, struct change *b)
{
	bool own_code = ends_in_own_code(&a->finding);
	const char *x, *y;

	if (!own_code && (a->finding.chain.ending != ENDING_RAN || !a->finding.kind->read_stacks))
		return SAME;
	if (is_out_of_proportion(&a->finding, &b->finding))
		return DIFFERENT;
	x = function_of(repeats, a);
	y = x ? function_of(repeats, b) : NULL;
	if (!y)
		return own_code ? UNPROVEN : SAME;
	return streq(x, y) ? SAME : DIFFERENT;
}

/* A long and mild stretch would water down the figures of a short and sharp one. */
static bool dilutes(const struct finding *mild, const struct finding *sharp)
{
	return height_of(sharp) > FAR_HIGHER * height_of(mild) &&
	       span_length(mild->span) > MAX(span_length(sharp->span), BURST_NS);
}

static bool is_next_burst(struct repeats *repeats, struct change *last, struct change *next)
{
	const struct finding *x = &last->finding, *y = &next->finding;

	if (!have_one_chain(last, next) || finding_is_loss(x) != finding_is_loss(y) ||
	    dilutes(x, y) || dilutes(y, x) || was_deployed_between(repeats, x, y))
		return false;
	return MIN(span_length(x->span), span_length(y->span)) <= BURST_NS ||
	       compare_causes(repeats, last, next) == SAME;
}

static int by_cgroup_and_time(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return COMPARE(x->cgroup, y->cgroup)
		       ?: COMPARE(x->finding.span.from_ns, y->finding.span.from_ns)
			  ?: change_compare(a, b);
}

/* Returns a change that stands for all bursts from `first` on, and has no chain yet. Each of them
 * gets `number` in `joined`, if there are several. */
static struct change join_from(struct repeats *repeats, const change_list *changes, size_t first,
			       size_t *joined, size_t number)
{
	struct change *last = &changes->items[first];
	const struct finding *start = &last->finding;
	uint64_t distance_ns = last->distance_ns;
	struct finding all = { start->kind,
			       start->symptom,
			       .worst_is_subtree = start->worst_is_subtree,
			       .span = start->span,
			       .usual_span = start->usual_span,
			       .occurrences = 1,
			       .bursts = 1,
			       .usual = start->usual,
			       .size = start->size };

	for (size_t i = first + 1; i < changes->count; i++) {
		struct change *next = &changes->items[i];

		if (next->cgroup != last->cgroup ||
		    next->finding.span.from_ns > all.span.to_ns + BURST_NS)
			break;
		if (joined[i] || !is_next_burst(repeats, last, next))
			continue;
		joined[first] = joined[i] = number;
		all.bursts += next->finding.span.from_ns > all.span.to_ns;
		span_widen(&all.span, next->finding.span);
		all.lasts |= next->finding.lasts;
		all.size += next->finding.size;
		if (next->finding.symptom == MEASURE_REPLY_TIME)
			all.symptom = MEASURE_REPLY_TIME;
		if (span_length(next->finding.usual_span) > span_length(all.usual_span))
			all.usual_span = next->finding.usual_span;
		distance_ns = MIN(distance_ns, next->distance_ns);
		last = next;
	}
	all.level = rates_mean(repeats->rates, last->cgroup, all.symptom, all.span);
	return (struct change){ last->cgroup, all, .distance_ns = distance_ns };
}

/* The calm between bursts may thin their cause out until it is lost. They then stay repeats. */
void repeats_join_bursts(struct repeats *repeats, change_list *changes)
{
	AUTO_FREE size_t *joined = xcalloc(changes->count + 1, sizeof(*joined));
	AUTO_FREE change_list wholes = {};

	SORT(*changes, by_cgroup_and_time);
	for (size_t i = 0; i + 1 < changes->count; i++) {
		const struct change *first = &changes->items[i];
		struct change whole;

		if (joined[i] || first[1].cgroup != first->cgroup ||
		    first->finding.kind->is_fatal || first->finding.symptom == MEASURE_IPC)
			continue;
		whole = join_from(repeats, changes, i, joined, wholes.count + 1);
		if (joined[i])
			PUSH(wholes, whole)->finding.worst = xstrdup(first->finding.worst);
	}
	if (!wholes.count)
		return;
	chains_follow(repeats->rates, repeats->before, repeats->rates->stored_step_ns, &wholes);
	for (size_t i = 0; i < changes->count; i++) {
		struct change *whole = joined[i] ? &wholes.items[joined[i] - 1] : NULL;

		if (!whole)
			continue;
		whole->dropped |= !have_one_chain(whole, &changes->items[i]);
		changes->items[i].dropped = !whole->dropped;
	}
	FOR_EACH(whole, wholes) {
		if (finding_is_loss(&whole->finding) && whole->finding.symptom > MEASURE_THROTTLED)
			whole->finding.size = whole->finding.lost;
		PUSH(*changes, *whole);
	}
	changes_remove_dropped(changes);
}

/* The most harmed victim may differ from one time to the next, so this looks among all. */
static struct change *counterpart(const struct incident_parts *incident,
				  const struct change *change)
{
	if (have_one_chain(change, incident->lead))
		return incident->lead;
	if (finding_is_loss(&change->finding) &&
	    incident->lead->finding.kind == change->finding.kind)
		FOR_EACH(victim, incident->victims)
			if (have_one_chain(change, *victim))
				return *victim;
	return NULL;
}

static bool have_one_shape(const struct rates *rates, const struct finding *a,
			   const struct finding *b)
{
	uint64_t x = span_length(a->span), y = span_length(b->span);

	return is_near(height_of(a), height_of(b)) &&
	       is_near((double)(x + rates->bin_ns), (double)(y + rates->bin_ns));
}

/* An incident that may repeat another, with its change in the other's victim. */
struct repeat {
	const struct incident_parts *incident;
	const struct change *change;
	enum likeness likeness;
};

typedef ARRAY(struct repeat) repeat_list;

static repeat_list repeats_of(struct repeats *repeats, const struct incident_parts *main,
			      const struct incident_parts *end)
{
	struct change *lead = main->lead;
	repeat_list all = {};

	PUSH(all, ((struct repeat){ main, lead, SAME }));
	for (const struct incident_parts *other = main + 1; other < end; other++) {
		struct change *change = other->lead->dropped ? NULL : counterpart(other, lead);
		enum likeness likeness;

		if (!change || was_deployed_between(repeats, &lead->finding, &change->finding))
			continue;
		likeness = compare_causes(repeats, lead, change);
		if (likeness == SAME ||
		    (likeness == UNPROVEN &&
		     have_one_shape(repeats->rates, &lead->finding, &change->finding)))
			PUSH(all, ((struct repeat){ other, change, likeness }));
	}
	if (all.count < FEWEST_UNPROVEN && all.items[all.count - 1].likeness == UNPROVEN)
		all.count--;
	return all;
}

static int by_start(const void *a, const void *b)
{
	const struct occurrence *x = a, *y = b;

	return COMPARE(x->span.from_ns, y->span.from_ns);
}

static uint64_t period_of(const struct occurrence *times, size_t count)
{
	double mean;

	if (count < 3)
		return 0;
	mean = (double)(times[count - 1].span.from_ns - times->span.from_ns) / (double)(count - 1);
	for (size_t i = 1; i < count; i++)
		if (fabs((double)(times[i].span.from_ns - times[i - 1].span.from_ns) - mean) >
		    REGULAR * mean)
			return 0;
	return (uint64_t)mean;
}

/* Times that touch are one occurrence, whose level changed. This joins them in place. */
static size_t count_occurrences(struct occurrence *times, size_t count)
{
	size_t kept = 1;

	for (size_t i = 1; i < count; i++) {
		if (times[i].span.from_ns <= times[kept - 1].span.to_ns)
			span_widen(&times[kept - 1].span, times[i].span);
		else
			times[kept++] = times[i];
	}
	return kept;
}

/* The repeats are in the order of their rank, so the times that are listed matter most. */
static void take_repeats(struct finding *finding, const repeat_list *repeats)
{
	AUTO_FREE ARRAY(struct occurrence) all = {};
	double size = 0;

	FOR_EACH(repeat, *repeats) {
		const struct finding *each = &repeat->change->finding;
		const struct occurrence time = { each->span, each->size };

		repeat->incident->lead->dropped = repeat != repeats->items;
		PUSH(all, time);
		if (finding->times.count < MOST_TIMES)
			PUSH(finding->times, time);
		span_widen(&finding->repeats_span, each->span);
		size += each->size;
		finding->total += repeat->incident->total;
		finding->harmed |= repeat->incident->lead->finding.harmed;
	}
	SORT(all, by_start);
	SORT(finding->times, by_start);
	finding->size = size;
	finding->occurrences = count_occurrences(all.items, all.count);
	finding->period_ns = period_of(all.items, finding->occurrences);
}

static int by_rank_of_lead(const void *a, const void *b)
{
	const struct incident_parts *x = a, *y = b;

	return change_compare_rank(x->lead, y->lead);
}

void repeats_join(struct repeats *repeats, incident_list *incidents)
{
	SORT(*incidents, by_rank_of_lead);
	FOR_EACH(incident, *incidents) {
		AUTO_FREE repeat_list all = {};

		if (incident->lead->dropped)
			continue;
		all = repeats_of(repeats, incident, incidents->items + incidents->count);
		take_repeats(&incident->lead->finding, &all);
	}
}
