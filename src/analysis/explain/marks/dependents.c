#include "analysis/explain/marks/dependents.h"

#define MOST_HOPS 4
#define MOST_DEPENDENTS 32
/* The probes of all lists together, beyond the first of each. */
#define MOST_PROBES 4096
/* A health check or a scraper calls less often than this, a second. */
#define STEADY_CALLS 0.5
#define FEWEST_CALLS 5
/* A server relies on a peer that it calls for this part of its replies. */
#define PART_OF_REPLIES 0.05
/* Calls over a unix socket or a pipe show only as blocked time. This much of it is steady use. */
#define STEADY_BLOCKING 0.002

void dependents_release(dependent_list *dependents)
{
	FOR_EACH(dependent, *dependents)
		probe_release(&dependent->usual);
	free(dependents->items);
}

dependent_list dependents_begin(uint32_t cgroup, struct span usual)
{
	dependent_list list = {};

	PUSH(list, ((struct dependent){ { cgroup, .span = usual }, .relies = true }));
	return list;
}

static void add_dependent(dependent_list *list, size_t peer, uint32_t key, double calls)
{
	const struct dependent dependent = {
		{ key_cgroup(key), .span = list->items->usual.span },
		peer,
		list->items[peer].hops + 1,
		calls,
	};

	FOR_EACH(known, *list)
		if (known->usual.cgroup == dependent.usual.cgroup &&
		    (known->relies || known->relies_on == peer))
			return;
	if (!key_descendants(key) && list->count < MOST_DEPENDENTS)
		PUSH(*list, dependent);
}

static void add_callers(dependent_list *list, size_t peer)
{
	struct probe usual = list->items[peer].usual;

	SORT(usual.callers, culprits_largest_first);
	FOR_EACH(caller, usual.callers)
		if ((double)caller->amount >= MAX(FEWEST_CALLS, STEADY_CALLS * usual.seconds))
			add_dependent(list, peer, caller->key, (double)caller->amount);
	FOR_EACH(waiter, usual.waiters)
		if ((double)waiter->amount >= STEADY_BLOCKING * usual.seconds * SECOND)
			add_dependent(list, peer, waiter->key, 0);
}

/* Of several peers of one round that have the same caller, that caller's busiest counts. */
static bool relies(const dependent_list *list, const struct dependent *dependent)
{
	FOR_EACH(other, *list)
		if (other->usual.cgroup == dependent->usual.cgroup && other != dependent &&
		    (other->relies ||
		     (other->hops == dependent->hops && other->calls > dependent->calls)))
			return false;
	return !dependent->calls ||
	       dependent->calls >= PART_OF_REPLIES * dependent->usual.amounts[MEASURE_REPLIES];
}

static void take_round(dependent_list *list, int hops, size_t *budget)
{
	size_t count = list->count;

	for (size_t i = 0; i < count; i++) {
		if (list->items[i].hops != hops)
			continue;
		list->items[i].relies = relies(list, &list->items[i]);
		if (list->items[i].relies && hops < MOST_HOPS && *budget)
			add_callers(list, i);
	}
	*budget -= MIN(*budget, list->count - count);
}

void dependents_find(struct rates *rates, dependent_list *lists, size_t n_lists)
{
	size_t budget = MOST_PROBES;

	for (int hops = 0; hops <= MOST_HOPS; hops++) {
		AUTO_FREE probe_list probes = {};

		for (size_t i = 0; i < n_lists; i++)
			FOR_EACH(dependent, lists[i])
				if (dependent->hops == hops)
					PUSH(probes, &dependent->usual);
		probes_read(rates, rates->stored_step_ns, &probes);
		for (size_t i = 0; i < n_lists; i++)
			take_round(&lists[i], hops, &budget);
	}
}
