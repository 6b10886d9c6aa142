#include "analysis/explain/marks/growth.h"

#include "history/past_counts.h"

#define NAMES_MEMORY (8 << 20)
#define LEAST_GROWTH (1 << 20)
#define MOST 0.67

/* The page cache gives way, so only anonymous memory leads to a kill. */
struct level {
	bool known;
	uint64_t first, peak;
	uint64_t children; /* the sum of their growths */
};

typedef ARRAY(struct level) level_list;

static void add_level(level_list *levels, uint32_t id, uint64_t bytes, bool is_first)
{
	struct level *level;

	while (levels->count <= id)
		PUSH(*levels, (struct level){});
	level = &levels->items[id];
	level->known = true;
	level->first = is_first ? bytes : level->first;
	level->peak = MAX(level->peak, bytes);
}

/* A file that leaves cgroups out has no row for the root, so the host's figures stand in. */
static void add_host(level_list *levels, const struct host_use *use, bool is_first)
{
	uint64_t total = use->values[HOST_TOTAL_BYTES];

	if (host_use_has(use, HOST_TOTAL_BYTES) && host_use_has(use, HOST_AVAILABLE_BYTES))
		add_level(levels, ROOT_CGROUP,
			  total - MIN(use->values[HOST_AVAILABLE_BYTES], total), is_first);
}

/* A cgroup that the first step lacks began with nothing. */
static void add_step(level_list *levels, struct cgroup_copier *copier, const struct step *step,
		     bool is_first)
{
	for (uint32_t row = 0; row < step->rows.count; row++) {
		const struct readings *readings = step->rows.items[row].readings;

		if (readings_have(readings, COLUMN_ANON_BYTES))
			add_level(levels, cgroup_copier_id(copier, row),
				  readings_get(readings, COLUMN_ANON_BYTES), is_first);
	}
}

/* Returns false if there were too many cgroups. */
static bool read_levels(struct past *past, struct span span, const char *top,
			struct cgroup_table *cgroups, level_list *levels)
{
	AUTO(selector_free) struct selector *selector = selector_of_path(top);
	AUTO(steps_release)
	struct steps steps = { selector, .readings_only = true, .with_idle = true };
	bool is_first = true;

	steps_begin(&steps, past, &(struct window){ span.from_ns, span.to_ns }, ANY_STEP);
	while (steps_next_block(&steps)) {
		AUTO(cgroup_copier_release) struct cgroup_copier copier = {};

		for (const struct step *step; (step = steps_next_in_block(&steps));) {
			if (!copier.ids)
				copier = cgroup_copier_make(&step->cgroups, cgroups);
			add_step(levels, &copier, step, is_first);
			if (past->partial)
				add_host(levels, &step->header.host_use, is_first);
			is_first = false;
		}
		if (cgroup_table_memory(cgroups) > NAMES_MEMORY)
			return false;
	}
	return true;
}

static uint64_t growth_of(const struct level *level)
{
	return MAX(level->peak - level->first, level->known ? 0 : level->children);
}

char *growth_find(struct past *past, struct span span, const char *top, size_t *budget)
{
	AUTO(cgroup_table_release) struct cgroup_table cgroups;
	AUTO(path_unref) struct path *path = path_new(top);
	AUTO_FREE level_list levels = {};
	AUTO_BUFFER struct buffer text = {};
	uint32_t top_id, grower;
	double all;

	cgroup_table_init(&cgroups);
	grower = top_id = cgroup_table_add(&cgroups, path);
	*budget -= MIN(*budget, planned_bytes(past, BLOCK_COUNTS, span, ANY_STEP));
	/* A file that leaves cgroups out may lack the one that grew, and only the total shows that.
	 */
	if (!read_levels(past, span, top, &cgroups, &levels) || levels.count <= top_id ||
	    (past->partial && !levels.items[top_id].known))
		return NULL;
	for (uint32_t id = levels.count - 1; id > top_id; id--)
		levels.items[cgroup_table_parent(&cgroups, id)].children +=
			growth_of(&levels.items[id]);
	all = (double)MAX(growth_of(&levels.items[top_id]), levels.items[top_id].children);
	for (uint32_t id = top_id + 1; id < levels.count; id++)
		if (cgroup_table_parent(&cgroups, id) == grower &&
		    (double)growth_of(&levels.items[id]) >= MAX(MOST * all, LEAST_GROWTH))
			grower = id;
	return grower == top_id ? NULL : xstrdup(cgroup_table_text(&cgroups, grower, &text));
}
