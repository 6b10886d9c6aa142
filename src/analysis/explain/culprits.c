#include "analysis/explain/culprits.h"

#define MOST_KEYS 256
/* The memory for cgroups' names, with those that the rates already have. */
#define NAMES_MEMORY (32 << 20)
/* The parts of the rise in waiting that suffice for the main cause, and for a second one. */
#define MAIN_PART 0.5
#define SECOND_PART 0.2

/* A cgroup that has delays, and whom it waited for outside them. */
struct victim {
	uint32_t cgroup;
	struct change *first, *end;
	culprit_list usual;
	double usual_seconds;
};

struct inquiry {
	struct rates *rates;
	ARRAY(struct victim) victims;
	uint32_t *victim_of; /* by cgroup: the victim's index plus one, or 0 */
	uint32_t n_cgroups;
};

static void inquiry_release(struct inquiry *inquiry)
{
	FOR_EACH(victim, inquiry->victims)
		free(victim->usual.items);
	free(inquiry->victims.items);
	free(inquiry->victim_of);
}
DEFINE_CLEANUP_IN_PLACE(struct inquiry, inquiry_release)

static struct inquiry inquiry_make(struct rates *rates, change_list *changes)
{
	struct inquiry inquiry = { rates, .n_cgroups = cgroup_table_count(&rates->cgroups) };
	struct victim *victim = NULL;

	inquiry.victim_of = xcalloc(inquiry.n_cgroups, sizeof(uint32_t));
	FOR_EACH(change, *changes) {
		if (!victim || victim->cgroup != change->cgroup)
			victim = PUSH(inquiry.victims, ((struct victim){ change->cgroup, change }));
		victim->end = change + 1;
		if (change->cgroup != WHOLE_SELECTION)
			inquiry.victim_of[change->cgroup] = inquiry.victims.count;
	}
	return inquiry;
}

static culprit_list *list_at(struct victim *victim, uint64_t time_ns)
{
	for (struct change *change = victim->first; change < victim->end; change++)
		if (time_ns >= change->finding.span.from_ns && time_ns < change->finding.span.to_ns)
			return &change->waits;
	return &victim->usual;
}

/* Once there is no room for names, a new cgroup counts as a descendant of a known one. */
static uint32_t copy_key(struct cgroup_copier *copier, uint32_t key)
{
	uint32_t id = key_cgroup(key), known = id;

	while (known != ROOT_CGROUP && !copier->ids[known] &&
	       cgroup_table_memory(copier->to) > NAMES_MEMORY)
		known = cgroup_table_parent(copier->from, known);
	return cgroup_key(REASON_CPU, cgroup_copier_id(copier, known),
			  key_descendants(key) || known != id);
}

static void add_waits(culprit_list *list, const struct tally *tally, struct cgroup_copier *copier)
{
	culprit_list of_cpu = tally ? culprits_of(&tally->culprits, REASON_CPU) : (culprit_list){};

	FOR_EACH(entry, of_cpu) {
		if (key_has_cgroup(entry->key))
			culprits_add(list, copy_key(copier, entry->key), entry->amount);
		else if (entry->key == CULPRIT_IDLE || entry->key == CULPRIT_STOLEN ||
			 entry->key == CULPRIT_OTHER)
			culprits_add(list, entry->key, entry->amount);
	}
	if (list->count > MOST_KEYS)
		culprits_fold(list, copier->to, MOST_KEYS / 2);
}

static void add_row(struct victim *victim, uint64_t time_ns, const struct step_row *row,
		    struct cgroup_copier *copier)
{
	add_waits(list_at(victim, time_ns), row->self, copier);
	add_waits(list_at(victim, time_ns), row->departed, copier);
}

static void add_step(struct inquiry *inquiry, const struct step *step, uint64_t time_ns,
		     struct cgroup_copier *copier)
{
	struct victim *whole = NULL;

	FOR_EACH(victim, inquiry->victims) {
		if (list_at(victim, time_ns) == &victim->usual)
			victim->usual_seconds += (double)step->header.elapsed_ns / SECOND;
		whole = victim->cgroup == WHOLE_SELECTION ? victim : NULL;
	}
	for (uint32_t id = 0; id < step->rows.count; id++) {
		const struct step_row *row = &step->rows.items[id];
		uint32_t own;

		if (!row->listed || (!row->self && !row->departed))
			continue;
		if (whole)
			add_row(whole, time_ns, row, copier);
		if (!copier->ids[id] && cgroup_table_memory(copier->to) > NAMES_MEMORY)
			continue;
		own = cgroup_copier_id(copier, id);
		if (own < inquiry->n_cgroups && inquiry->victim_of[own])
			add_row(&inquiry->victims.items[inquiry->victim_of[own] - 1], time_ns, row,
				copier);
	}
}

/* If `rates` are those of the window to compare with, all their time counts as usual, even where
 * the two windows overlap. */
static void read_waits(struct inquiry *inquiry, const struct rates *rates)
{
	AUTO(steps_release) struct steps steps = { rates->selector, .no_readings = true };

	steps_begin(&steps, rates->past, &rates->window, rates->stored_step_ns);
	while (steps_next_block(&steps)) {
		AUTO(cgroup_copier_release) struct cgroup_copier copier = {};

		for (const struct step *step; (step = steps_next_in_block(&steps));) {
			if (!copier.ids)
				copier = cgroup_copier_make(&step->cgroups,
							    &inquiry->rates->cgroups);
			add_step(inquiry, step,
				 rates == inquiry->rates ? step->header.started_ns : UINT64_MAX,
				 &copier);
		}
	}
}

/* A possible cause. Its key is one of a list of culprits, but the key for a cgroup's descendants
 * stands here for the whole subtree. */
struct suspect {
	uint32_t key;
	double during, rise; /* in seconds */
};

struct suspects {
	uint32_t *place_of; /* by key: the suspect's index plus one, or 0 */
	ARRAY(struct suspect) all;
};

static void charge(struct suspects *suspects, uint32_t key, double during, double rise)
{
	struct suspect *suspect;

	if (!suspects->place_of[key]) {
		PUSH(suspects->all, ((struct suspect){ key }));
		suspects->place_of[key] = suspects->all.count;
	}
	suspect = &suspects->all.items[suspects->place_of[key] - 1];
	suspect->during += during;
	suspect->rise += rise;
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
		double seconds = (double)entry->amount / SECOND;
		uint32_t id = key_cgroup(entry->key);

		charge(suspects, entry->key, during * seconds, rise * seconds);
		if (!key_has_cgroup(entry->key))
			continue;
		if (key_descendants(entry->key))
			id = cgroup_table_parent(&rates->cgroups, id);
		for (int up = 0; up < MAX_CULPRITS && !holds_victim(rates, id, victim);
		     up++, id = cgroup_table_parent(&rates->cgroups, id))
			charge(suspects, cgroup_key(REASON_CPU, id, true), during * seconds,
			       rise * seconds);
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

static void add_cause(struct change *change, const struct rates *rates,
		      const struct suspect *suspect, double waited)
{
	struct cause *cause = &change->finding.causes[change->finding.n_causes++];
	uint32_t id = key_cgroup(suspect->key);

	*cause = (struct cause){ suspect->key, .figure = suspect->during / waited };
	if (!key_has_cgroup(suspect->key))
		return;
	cause->kind = CULPRIT_CGROUP;
	cause->path = rates_path(rates, id);
	cause->subtree = key_descendants(suspect->key);
	cause->own = change->cgroup == WHOLE_SELECTION
			     ? selector_includes(rates->selector, cause->path)
			     : id == change->cgroup && !cause->subtree;
}

static double seconds_of(const culprit_list *waits)
{
	double seconds = 0;

	FOR_EACH(entry, *waits)
		seconds += (double)entry->amount / SECOND;
	return seconds;
}

/* `places` is scratch space with an entry for each key. It is all zeros before and after. */
static void judge(const struct rates *rates, const struct victim *victim, struct change *change,
		  uint32_t *places)
{
	double waited = seconds_of(&change->waits);
	double scale = waited / change->finding.level / (victim->usual_seconds ?: 1);
	double rise = waited - scale * seconds_of(&victim->usual);
	const struct suspect *main, *second;
	struct suspects suspects = { places };

	charge_all(&suspects, rates, change->cgroup, &change->waits, 1, 1);
	charge_all(&suspects, rates, change->cgroup, &victim->usual, 0, -scale);
	main = choose(&suspects, &rates->cgroups, MAIN_PART * rise, NULL);
	if (main && main->during > 0) {
		add_cause(change, rates, main, waited);
		second = choose(&suspects, &rates->cgroups, SECOND_PART * rise, main);
		if (second && second->rise >= SECOND_PART * rise && second->during > 0)
			add_cause(change, rates, second, waited);
	}
	FOR_EACH(suspect, suspects.all)
		places[suspect->key] = 0;
	free(suspects.all.items);
}

void culprits_find(struct rates *rates, struct rates *before, change_list *changes)
{
	AUTO(inquiry_release) struct inquiry inquiry = inquiry_make(rates, changes);
	AUTO_FREE uint32_t *places = NULL;

	read_waits(&inquiry, rates);
	if (before)
		read_waits(&inquiry, before);
	places = xcalloc(cgroup_key(REASON_CPU, cgroup_table_count(&rates->cgroups), false),
			 sizeof(*places));
	FOR_EACH(victim, inquiry.victims)
		for (struct change *change = victim->first;
		     change < victim->end && !past_cancelled(rates->past); change++)
			judge(rates, victim, change, places);
}

static bool is_cause(const struct cause *cause, const struct cgroup_table *cgroups, uint32_t key)
{
	AUTO_BUFFER struct buffer text = {};
	const char *path;

	if (!key_has_cgroup(key) || !cause->path)
		return key == cause->kind;
	path = cgroup_table_text(cgroups, key_cgroup(key), &text);
	return cause->subtree ? path_is_within(path, cause->path)
			      : !key_descendants(key) && streq(path, cause->path);
}

void culprits_measure(struct rates *fine, uint32_t cgroup, struct finding *finding)
{
	struct change change = { cgroup, { .span = finding->span } };
	AUTO(inquiry_release)
	struct inquiry inquiry = inquiry_make(fine, &(change_list){ &change, 1 });
	double waited;

	read_waits(&inquiry, fine);
	waited = seconds_of(&change.waits) ?: 1;
	for (struct cause *cause = finding->causes; cause < finding->causes + finding->n_causes;
	     cause++) {
		cause->figure = 0;
		FOR_EACH(entry, change.waits)
			if (is_cause(cause, &fine->cgroups, entry->key))
				cause->figure += (double)entry->amount / SECOND / waited;
	}
	free(change.waits.items);
}
