/* Keeps the records of growth.h up to date, as the readings of memory come in. */
#include <unistd.h>

#include "counts/tree_private.h"
#include "counts/tree_shortage.h"

#define SPARE_GROWERS 64

struct growth *tree_growth(const struct tree *tree, struct cgroup *cgroup)
{
	for (struct cgroup *each = cgroup; each && !each->growth; each = each->parent) {
		each->growth = NEW(struct growth);
		each->growth->has_children = each != cgroup;
		if (each->parent && each->parent->growth)
			each->parent->growth->has_children = true;
	}
	growth_fade(cgroup->growth, cgroup->parent ? cgroup->parent->growth : NULL,
		    tree->settled_at);
	return cgroup->growth;
}

static void add_to_parent(const struct tree *tree, const struct cgroup *cgroup)
{
	struct growth *parent = cgroup->parent->growth;

	if (parent->survey != tree->shortages.survey) {
		parent->survey = tree->shortages.survey;
		parent->of_children[false] = parent->of_children[true] = 0;
		parent->first_large = NULL;
	}
	for (int is_acute = 0; is_acute < 2; is_acute++)
		parent->of_children[is_acute] += growth_weight(cgroup->growth, is_acute);
}

static bool is_large(const struct cgroup *cgroup, bool is_acute)
{
	uint64_t weight = growth_weight(cgroup->growth, is_acute);

	return weight && weight >= cgroup->parent->growth->of_children[is_acute] / NOTABLE_PART;
}

/* Returns whether it still has growth to answer for. No reading follows a removal. */
static bool refresh(struct cgroup *cgroup, uint64_t now)
{
	struct growth *growth = cgroup->growth;

	if (cgroup->removed)
		growth_fall(growth, growth->gained, cgroup->removed_at);
	growth_fade(growth, cgroup->parent->growth, now);
	growth->is_listed = growth_weight(growth, false) >= LEAST_GROWTH_BYTES / NOTABLE_PART;
	return growth->is_listed;
}

void tree_survey_growth(struct tree *tree)
{
	id_list *growers = &tree->shortages.growers;
	size_t count = growers->count;

	tree->shortages.survey++;
	growers->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct cgroup *cgroup = tree_find(tree, growers->items[i]);

		if (!cgroup || !refresh(cgroup, tree->settled_at))
			continue;
		growers->items[growers->count++] = cgroup->id;
		add_to_parent(tree, cgroup);
	}
	FOR_EACH(id, *growers) {
		struct cgroup *cgroup = tree_find(tree, *id);

		if (!is_large(cgroup, false) && !is_large(cgroup, true))
			continue;
		cgroup->growth->next_large = cgroup->parent->growth->first_large;
		cgroup->parent->growth->first_large = cgroup;
	}
	tree->shortages.n_surveyed = growers->count;
}

/* While nobody is blocked, a survey serves only to keep the list from growing without end. */
static void list_grower(struct tree *tree, struct cgroup *cgroup)
{
	if (cgroup->growth->is_listed || !cgroup->parent)
		return;
	if (tree->shortages.growers.count >= 2 * tree->shortages.n_surveyed + SPARE_GROWERS)
		tree_survey_growth(tree);
	cgroup->growth->is_listed = true;
	PUSH(tree->shortages.growers, cgroup->id);
}

/* What is swapped out has not been given up. */
static uint64_t size_in(const struct readings *readings)
{
	return readings_get(readings, COLUMN_MEMORY_BYTES) +
	       readings_get(readings, COLUMN_SWAP_BYTES);
}

static uint64_t refaults_since(const struct cgroup *cgroup, const struct readings *readings)
{
	uint64_t refaults = readings_get(readings, COLUMN_REFAULTS);

	return refaults - MIN(refaults, readings_get(cgroup->readings, COLUMN_REFAULTS) +
						readings_get(cgroup->sums_before, COLUMN_REFAULTS));
}

void tree_note_growth(struct tree *tree, struct cgroup *cgroup,
		      const struct memory_reading *reading)
{
	const struct readings *readings = &reading->figures;
	const struct memory_limits *limits = &reading->limits;
	/* A new cgroup began with nothing. Of an older one, the first reading is only a baseline.
	 */
	bool has_past =
		tree_is_new(tree, cgroup) || readings_have(cgroup->readings, COLUMN_MEMORY_BYTES);
	const struct readings *before = has_past ? cgroup->readings : readings;
	uint64_t size = size_in(readings), old_size = size_in(before);
	struct growth *growth;

	if (!readings_have(readings, COLUMN_MEMORY_BYTES) ||
	    (!cgroup->growth && !limits->max_hits && !limits->high_hits &&
	     (size == old_size || MAX(size, old_size) < LEAST_GROWTH_BYTES)))
		return;
	growth = tree_growth(tree, cgroup);
	if (has_past)
		growth->read_again += refaults_since(cgroup, readings) * getpagesize();
	else
		growth->shortage = (struct shortage){ MIN(limits->max, limits->high),
						      limits->max_hits, limits->high_hits };
	shortage_update(&growth->shortage, limits, readings_get(readings, COLUMN_MEMORY_BYTES),
			readings_get(before, COLUMN_MEMORY_BYTES), tree->settled_at);
	if (size <= old_size) {
		growth_fall(growth, old_size - size, tree->settled_at);
		return;
	}
	growth_rise(growth, size - old_size);
	list_grower(tree, cgroup);
}

void tree_note_host_memory(struct tree *tree, uint64_t bytes, uint64_t total_bytes,
			   uint64_t reclaimed_bytes)
{
	struct memory_limits limits = { total_bytes, UINT64_MAX, reclaimed_bytes };
	struct growth *host = &tree->shortages.host;
	uint64_t now = tree->settled_at;

	if (!host->shortage.limit)
		host->shortage.max_hits = reclaimed_bytes;
	growth_fade(host, NULL, now);
	growth_fall(host, reclaimed_bytes - MIN(reclaimed_bytes, host->shortage.max_hits), now);
	shortage_update(&host->shortage, &limits, bytes, 0, now);
}
