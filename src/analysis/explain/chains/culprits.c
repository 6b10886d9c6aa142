#include "analysis/explain/chains/culprits.h"

/* The parts of the rise that suffice for the main cause, and for a second one. */
#define MAIN_PART 0.5
#define SECOND_PART 0.2

/* A possible cause. Its key is as for REASON_CPU in a list of culprits, but the key for a cgroup's
 * descendants stands here for the whole subtree. */
struct suspect {
	uint32_t key;
	double during, rise;
};

struct suspects {
	struct interner keys; /* numbers `all` */
	ARRAY(struct suspect) all;
};

static void suspects_release(struct suspects *suspects)
{
	interner_release(&suspects->keys);
	free(suspects->all.items);
}
DEFINE_CLEANUP_IN_PLACE(struct suspects, suspects_release)

static void charge(struct suspects *suspects, uint32_t key, double during, double rise)
{
	uint32_t place = interner_add(&suspects->keys, &key, sizeof(key));

	if (place == suspects->all.count)
		PUSH(suspects->all, ((struct suspect){ key }));
	suspects->all.items[place].during += during;
	suspects->all.items[place].rise += rise;
}

static bool is_below(const struct cgroup_table *cgroups, uint32_t id, uint32_t ancestor)
{
	while (id > ancestor)
		id = cgroup_table_parent(cgroups, id);
	return id == ancestor;
}

static bool holds_victim(const struct rates *rates, uint32_t id, uint32_t victim)
{
	AUTO_BUFFER struct buffer path = {};

	if (victim != WHOLE_SELECTION)
		return is_below(&rates->cgroups, victim, id);
	return id == ROOT_CGROUP || path_is_within(selector_path(rates->selector),
						   cgroup_table_text(&rates->cgroups, id, &path));
}

/* Charges each culprit, and also the subtrees that it is in, since many small cgroups may be one
 * job. A subtree that also holds the victim is no answer, so the charging stops below it. */
static void charge_all(struct suspects *suspects, const struct rates *rates, uint32_t victim,
		       const culprit_list *waits, double during, double rise)
{
	FOR_EACH(entry, *waits) {
		double amount = (double)entry->amount;
		uint32_t id = key_cgroup(entry->key);

		charge(suspects, key_place(entry->key), during * amount, rise * amount);
		if (!key_has_cgroup(entry->key))
			continue;
		if (key_descendants(entry->key))
			id = cgroup_table_parent(&rates->cgroups, id);
		for (int up = 0; up < MAX_CULPRITS && !holds_victim(rates, id, victim);
		     up++, id = cgroup_table_parent(&rates->cgroups, id))
			charge(suspects, cgroup_key(REASON_CPU, id, true), during * amount,
			       rise * amount);
	}
}

static bool are_related(const struct cgroup_table *cgroups, uint32_t a, uint32_t b)
{
	if (a == b || !key_has_cgroup(a) || !key_has_cgroup(b))
		return a == b;
	return (key_descendants(a) && is_below(cgroups, key_cgroup(b), key_cgroup(a))) ||
	       (key_descendants(b) && is_below(cgroups, key_cgroup(a), key_cgroup(b)));
}

/* Chooses the suspect with the largest rise that is unrelated to `taken`, and then the narrowest
 * part of it that has `enough`. Keys with their lowest bit flipped grow as suspects narrow:
 * children come after their parents, and a cgroup after its subtree. */
static const struct suspect *choose(const struct suspects *suspects,
				    const struct cgroup_table *cgroups, double enough,
				    const struct suspect *taken)
{
	const struct suspect *best = NULL;

	FOR_EACH(each, suspects->all)
		if ((!taken || !are_related(cgroups, each->key, taken->key)) &&
		    (!best || each->rise > best->rise))
			best = each;
	FOR_EACH(each, suspects->all)
		if (best && each->rise >= MIN(enough, 0.9 * best->rise) &&
		    are_related(cgroups, each->key, best->key) && (each->key ^ 1) > (best->key ^ 1))
			best = each;
	return best;
}

static double sum_of(const culprit_list *list)
{
	double sum = 0;

	FOR_EACH(entry, *list)
		sum += (double)entry->amount;
	return sum;
}

double rise_amount(const struct rise *rise)
{
	return sum_of(&rise->during) - rise->scale * sum_of(&rise->usual);
}

/* The key must have a cgroup. */
static bool is_own(const struct rates *rates, uint32_t victim, uint32_t key)
{
	AUTO_FREE char *path = rates_path(rates, key_cgroup(key));

	return victim == WHOLE_SELECTION ? selector_includes(rates->selector, path)
					 : key == cgroup_key(REASON_CPU, victim, false);
}

static void add_cause(struct link *link, const struct rates *rates, uint32_t victim,
		      const struct suspect *suspect, const struct rise *rise)
{
	bool is_held = link->loss == MEASURE_DELAY || link->loss == MEASURE_DISK;
	double share = is_held ? suspect->during / sum_of(&rise->during)
			       : MIN(MAX(suspect->rise, 0) / MAX(rise_amount(rise), 1), 1);
	struct cause *cause = &link->causes[link->n_causes++];
	uint32_t id = key_cgroup(suspect->key);

	*cause = (struct cause){ suspect->key, .figure = share };
	if (!key_has_cgroup(suspect->key))
		return;
	cause->kind = CULPRIT_CGROUP;
	cause->path = rates_path(rates, id);
	cause->subtree = key_descendants(suspect->key);
	cause->own = is_own(rates, victim, suspect->key);
}

uint32_t culprits_choose(const struct rates *rates, uint32_t victim, const struct rise *rise,
			 struct link *link)
{
	AUTO(suspects_release) struct suspects suspects = {};
	double amount = rise_amount(rise);
	const struct suspect *main, *second;

	charge_all(&suspects, rates, victim, &rise->during, 1, 1);
	charge_all(&suspects, rates, victim, &rise->usual, 0, -rise->scale);
	main = choose(&suspects, &rates->cgroups, MAIN_PART * amount, NULL);
	if (!main || main->during <= 0)
		return ROOT_CGROUP;
	second = choose(&suspects, &rates->cgroups, SECOND_PART * amount, main);
	if (second && (second->rise < SECOND_PART * amount || second->during <= 0))
		second = NULL;
	/* Threads that have queued behind another cgroup's hold then pass the lock to each other.
	 */
	if (link->loss == MEASURE_LOCK && second && key_has_cgroup(second->key) &&
	    key_has_cgroup(main->key) && is_own(rates, victim, main->key)) {
		const struct suspect *own = main;

		main = second;
		second = own;
	}
	add_cause(link, rates, victim, main, rise);
	if (second)
		add_cause(link, rates, victim, second, rise);
	return key_has_cgroup(main->key) ? key_cgroup(main->key) : ROOT_CGROUP;
}
