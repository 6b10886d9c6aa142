#include "analysis/explain/grouping/ranking.h"

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/marks/deaths.h"

#define MOST_CHANGES 4096
/* A cgroup that uses this many times its usual CPU time has come to compete for a CPU or a disk.
 * Any other loss also hurts a service that has grown, and so takes the second. */
#define NEWCOMER 2
#define WAS_IDLE 10
/* Each kill or crash ranks as a loss of at least this many seconds. */
#define FATAL_SECONDS 10
/* Where findings must be left out, only this many that look alike come before the others. */
#define MOST_ALIKE 2

bool change_is_newcomer(const struct change *change)
{
	const struct link *link = change->finding.chain.links;
	bool competes =
		link->loss == MEASURE_DELAY || (link->loss == MEASURE_DISK && !link_is_limit(link));
	double growth = competes ? NEWCOMER : WAS_IDLE;

	return finding_is_loss(&change->finding) && change->finding.symptom != MEASURE_REPLY_TIME &&
	       link->loss != MEASURE_STOPPED && change->cpus > growth * change->usual_cpus;
}

static bool waits_for_itself(const struct finding *finding)
{
	FOR_EACH_LINK(link, finding)
		if (!link->causes->own || link_is_limit(link) || link->loss == MEASURE_STOPPED)
			return false;
	return finding->chain.n_links;
}

enum standing change_standing(const struct change *change)
{
	const struct finding *finding = &change->finding;
	const struct link *first = finding->chain.links;

	if (finding->death.is_minor)
		return STANDING_MILD;
	if (finding->kind->is_fatal)
		return finding->death.hops ? STANDING_SLOWER : STANDING_FATAL;
	if (finding->symptom == MEASURE_REPLY_TIME)
		return STANDING_SLOWER;
	if (!finding_is_loss(finding))
		return STANDING_MILD;
	if (change_is_newcomer(change) || waits_for_itself(finding))
		return STANDING_OWN_DOING;
	if (first->n_causes && first->causes->kind == CULPRIT_IDLE)
		return STANDING_MILD;
	return finding->size * SECOND >= NOTABLE_LOSS * (double)span_length(finding->span)
		       ? STANDING_HELD_UP
		       : STANDING_MILD;
}

static double weight_of(const struct finding *finding)
{
	double seconds = MAX(finding->total, finding->size);

	if (finding->death.is_minor)
		return signal_is_fault(finding->death.mark.signal) ? FATAL_SECONDS : 0;
	return finding->kind->is_fatal ? MAX(seconds, FATAL_SECONDS * MAX(finding->occurrences, 1))
				       : seconds;
}

int change_compare_rank(const void *a, const void *b)
{
	const struct change *x = a, *y = b;
	int order = COMPARE(x->distance_ns, y->distance_ns)
			    ?: COMPARE(y->finding.harmed, x->finding.harmed);

	order = order ?: COMPARE(weight_of(&y->finding), weight_of(&x->finding));
	order = order ?: change_compare(a, b);
	return order ?: COMPARE(x->finding.span.from_ns, y->finding.span.from_ns);
}

size_t changes_limit(change_list *changes)
{
	if (changes->count <= MOST_CHANGES)
		return 0;
	FOR_EACH(change, *changes)
		change->finding.harmed = change_is_harm(change);
	SORT(*changes, change_compare_rank);
	for (size_t i = MOST_CHANGES / 2; i < changes->count; i++)
		changes->items[i].dropped = true;
	return changes_remove_dropped(changes);
}

static bool are_siblings(const char *a, const char *b)
{
	size_t length = (size_t)(strrchr(a, '/') - a);

	return !strncmp(a, b, length + 1) && !strchr(b + length + 1, '/');
}

/* A periodic job may have a new cgroup for each run, or too few samples to prove that its runs are
 * repeats. Their findings then look alike. */
static bool look_alike(const struct change *a, const struct change *b)
{
	const struct cause *x = finding_culprit(&a->finding), *y = finding_culprit(&b->finding);

	return a->cgroup == b->cgroup && a->finding.kind == b->finding.kind &&
	       a->finding.chain.ending == b->finding.chain.ending &&
	       (x && y ? are_siblings(x->path, y->path) : x == y);
}

typedef ARRAY(const struct change *) chosen_list;

static bool has_room(const chosen_list *chosen, const struct change *change, size_t most_alike)
{
	size_t alike = 0;

	if (chosen->count >= (change->finding.harmed ? MAX_FINDINGS : USUAL_FINDINGS))
		return false;
	FOR_EACH(other, *chosen)
		alike += look_alike(*other, change);
	return alike < most_alike;
}

void changes_choose(change_list *changes, struct findings *findings)
{
	static const size_t most_alike[] = { MOST_ALIKE, SIZE_MAX };
	AUTO_FREE chosen_list chosen = {};

	SORT(*changes, change_compare_rank);
	FOR_EACH(change, *changes)
		change->dropped = true;
	for (size_t round = 0; round < LENGTH(most_alike); round++) {
		FOR_EACH(change, *changes) {
			if (!change->dropped || !has_room(&chosen, change, most_alike[round]))
				continue;
			change->dropped = false;
			PUSH(chosen, change);
		}
	}
	FOR_EACH(change, *changes)
		findings->harm_left_out += change->dropped && change->finding.harmed;
	findings->left_out = changes_remove_dropped(changes);
}
