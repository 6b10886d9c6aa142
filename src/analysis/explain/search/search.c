#include "analysis/explain/search/search.h"

#include <math.h>

#include "analysis/explain/kinds/kind.h"
#include "analysis/explain/search/episodes.h"

/* Any host has a bad second now and then. One counts if it is worth this many seconds of work. */
#define LEAST_SPIKE 1.5
/* A loss counts if it is this part of the cgroup's CPU time. */
#define LEAST_LOSS_OF_CPU 0.05
/* With this many replies a second, their number is steady enough to measure work by. */
#define BUSY_SERVER 5
/* This many episodes are a habit. Only one that is BEYOND_HABIT times as large as most is news. */
#define HABIT 8
#define BEYOND_HABIT 4

/* Chooses the usual time that an episode is compared with: the nearest stretch between episodes
 * that is as long as it, looking back first. Failing that, it is the longest stretch. */
static struct span usual_beside(const struct search *search, const curve *points,
				const stretch_list *all, const struct stretch *episode)
{
	size_t index = episode - all->items, enough = episode->end - episode->first;
	struct stretch best = {};

	if (search->before)
		return step_span(search->before->sum);
	for (size_t n = 0; n <= all->count && best.end - best.first < enough; n++) {
		size_t next = n <= index ? index - n : n;
		struct stretch each = { next ? all->items[next - 1].end : 0,
					next < all->count ? all->items[next].first
							  : points->count };

		if (each.end - each.first > best.end - best.first)
			best = each;
	}
	return best.end ? rates_span(search->rates, points, &best) : (struct span){};
}

static double size_of(const struct stretch *episode, double usual)
{
	return fabs(episode->level - usual) * episode->weight;
}

static double least_beyond_habit(const struct episodes *episodes)
{
	size_t count = episodes->all.count;
	AUTO_FREE double *sizes = NULL;

	if (count < HABIT)
		return 0;
	sizes = xcalloc(count, sizeof(*sizes));
	for (size_t i = 0; i < count; i++)
		sizes[i] = size_of(&episodes->all.items[i], episodes->usual);
	qsort(sizes, count, sizeof(*sizes), compare_doubles);
	return BEYOND_HABIT * sizes[count * 3 / 4];
}

/* What a piece of work usually takes of a measure, and the usual amount of work. */
struct cost {
	double each, work;
};

/* Replies tell a server's work better than its sleeps, many of which are idle. */
static enum measure work_of(const struct search *search, enum measure measure)
{
	enum measure work = measure < N_AMOUNTS ? measure_table[measure].work : MEASURE_CPU;

	if (work == MEASURE_SLEEPS && rates_mean(search->rates, search->cgroup, MEASURE_REPLIES,
						 (struct span){ 0, UINT64_MAX }) >= BUSY_SERVER)
		return MEASURE_REPLIES;
	return work;
}

static struct cost usual_cost(const struct rates *rates, uint32_t cgroup, enum measure of_work,
			      const curve *points)
{
	AUTO_FREE ARRAY(double) costs = {}, works = {};

	FOR_EACH(point, *points) {
		double work = rates_in(rates, cgroup, of_work, point->bin);

		PUSH(works, work);
		if (work)
			PUSH(costs, point->value / work);
	}
	if (!costs.count)
		return (struct cost){};
	SORT(costs, compare_doubles);
	SORT(works, compare_doubles);
	return (struct cost){ costs.items[costs.count / 4], works.items[works.count / 2] };
}

/* Makes each point what it would have been at the usual amount of work. */
static void even_out(curve *points, const struct rates *rates, uint32_t cgroup,
		     enum measure of_work, struct cost cost)
{
	FOR_EACH(point, *points) {
		double work = rates_in(rates, cgroup, of_work, point->bin);

		point->value = MAX(point->value + cost.each * (cost.work - work), 0);
	}
}

/* It may even out the points. */
static struct episodes episodes_of(const struct search *search, curve *points, enum measure measure,
				   const struct episode_rule *rule)
{
	struct threshold threshold = { rule->least, rule->share, LEAST_SECONDS,
				       LEAST_SPIKE * MAX(search->cpus, 1), rule->usually_low };
	enum measure work = work_of(search, measure);
	AUTO_FREE curve before = {};

	if (search->before)
		before = rates_curve(search->before, search->cgroup_before, measure);
	if (work != MEASURE_CPU) {
		struct cost cost =
			search->before
				? usual_cost(search->before, search->cgroup_before, work, &before)
				: usual_cost(search->rates, search->cgroup, work, points);

		even_out(points, search->rates, search->cgroup, work, cost);
		even_out(&before, search->before, search->cgroup_before, work, cost);
	}
	return search->before ? episodes_compare(points, &before, &threshold)
			      : episodes_find(points, &threshold);
}

void search_episodes(const struct search *search, const struct finding_kind *kind,
		     enum measure measure, const struct episode_rule *rule)
{
	AUTO_FREE curve points = rates_curve(search->rates, search->cgroup, measure);
	AUTO(episodes_release)
	struct episodes episodes = episodes_of(search, &points, measure, rule);
	double least = rule->may_be_habit ? least_beyond_habit(&episodes) : 0;

	FOR_EACH(episode, episodes.all) {
		struct finding finding = {
			kind,
			measure,
			.span = rates_span(search->rates, &points, episode),
			.usual_span = usual_beside(search, &points, &episodes.all, episode),
			.occurrences = 1,
			.lasts = !search->before &&
				 points.items[episode->end - 1].bin + 2 >=
					 search->rates->bins.count &&
				 episode->end == points.count,
			.level = episode->level,
			.usual = episodes.usual,
			.size = size_of(episode, episodes.usual),
		};
		struct change change = { search->cgroup, finding };

		if (finding.size >= least && (!rule->judge || rule->judge(search, &change)))
			PUSH(*search->changes, change);
	}
}

static double usual_mean(const struct search *search, enum measure measure, struct span span)
{
	return search->before ? rates_mean(search->before, search->cgroup_before, measure, span)
			      : rates_mean(search->rates, search->cgroup, measure, span);
}

/* The plain figures must bear the change out: the loss has risen, and by more than the work. Where
 * nothing better tells the work, the CPU time does. */
static bool judge_loss(const struct search *search, struct change *change)
{
	const struct finding *finding = &change->finding;
	enum measure measure = finding->symptom, work = work_of(search, measure);
	double during = rates_mean(search->rates, search->cgroup, measure, finding->span);
	double usual = usual_mean(search, measure, finding->usual_span);
	double usual_work = usual_mean(search, work, finding->usual_span);

	if (!usual_work || measure == MEASURE_THROTTLED)
		return measure != MEASURE_REPLY_TIME;
	return has_risen(during, usual) &&
	       during * usual_work >=
		       SLOWER * usual *
			       rates_mean(search->rates, search->cgroup, work, finding->span);
}

void search_loss(const struct search *search, const struct finding_kind *kind, enum measure measure)
{
	const struct episode_rule rule = { MAX(LEAST_CHANGE, LEAST_LOSS_OF_CPU * search->cpus), 0.5,
					   .usually_low = true, .judge = judge_loss };

	if (rates_has(search->rates, search->cgroup, measure))
		search_episodes(search, kind, measure, &rule);
}
