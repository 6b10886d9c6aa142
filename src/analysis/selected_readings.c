#include "analysis/selected_readings.h"

/* A selection whose paths take more than this gets no readings from then on. */
#define PATHS_MEMORY (32 << 20)

struct member {
	const struct readings *levels; /* as readings_unchanged() gives them */
	uint32_t bin;		       /* the last that has counted it, unless it is alive */
	bool alive;
};

/* The totals are kept up as members change, so a bin costs nothing for an idle one. */
struct selected_readings {
	struct cgroup_table cgroups;
	struct cgroup_copier copier;
	const struct past_block *copied_from;
	ARRAY(struct member) members; /* by the ids in `cgroups` */
	uint64_t run;
	/* Of the living members. While there is one, the sum of their ids is its own. */
	uint64_t n_alive, sum_of_ids, totals[N_COLUMNS], n_having[N_COLUMNS];

	uint32_t bin;
	bool bin_is_open;
	uint64_t n_in_bin;
	const struct readings *in_bin; /* with several members, only its sums mean anything */
};

struct selected_readings *selected_readings_new(void)
{
	struct selected_readings *selected = NEW(struct selected_readings);

	cgroup_table_init(&selected->cgroups);
	return selected;
}

void selected_readings_free(struct selected_readings *selected)
{
	if (!selected)
		return;
	FOR_EACH(member, selected->members)
		readings_unref(member->levels);
	free(selected->members.items);
	cgroup_copier_release(&selected->copier);
	cgroup_table_release(&selected->cgroups);
	readings_unref(selected->in_bin);
	free(selected);
}

/* `sign` is 1 or -1. */
static void count_member(struct selected_readings *selected, uint32_t id, uint64_t sign)
{
	const struct member *member = &selected->members.items[id];

	if (!member->alive)
		return;
	selected->n_alive += sign;
	selected->sum_of_ids += sign * id;
	for (column_set left = member->levels ? member->levels->present : 0; left;
	     left &= left - 1) {
		int column = __builtin_ctzll(left);

		selected->n_having[column] += sign;
		selected->totals[column] += sign * readings_get(member->levels, column);
	}
}

static void set_member(struct selected_readings *selected, uint32_t id, bool alive,
		       const struct readings *levels)
{
	struct member *member = &selected->members.items[id];

	count_member(selected, id, -1);
	member->alive = alive;
	readings_keep_any(&member->levels, alive ? levels : NULL);
	count_member(selected, id, 1);
}

/* A run begins by listing every cgroup. Within one, those that were there may be there still. */
static void forget_levels(struct selected_readings *selected, bool same_run)
{
	for (uint32_t id = 0; id < selected->members.count; id++) {
		struct member *member = &selected->members.items[id];

		if (member->alive)
			member->bin = selected->bin;
		set_member(selected, id, same_run && member->alive, NULL);
	}
	readings_end_levels(&selected->in_bin);
}

static void open_bin(struct selected_readings *selected)
{
	selected->bin++;
	selected->bin_is_open = true;
	selected->n_in_bin = selected->n_alive;
	if (selected->n_alive == 1)
		readings_keep(&selected->in_bin,
			      selected->members.items[selected->sum_of_ids].levels);
}

static void add_row(struct selected_readings *selected, uint32_t id, const struct step_row *row)
{
	const struct readings levels = readings_unchanged(row->readings);
	struct member *member;

	while (selected->members.count <= id)
		PUSH(selected->members, (struct member){});
	member = &selected->members.items[id];
	selected->n_in_bin += !member->alive && member->bin != selected->bin;
	member->bin = selected->bin;
	if (row->readings || member->alive == row->removed)
		set_member(selected, id, !row->removed, &levels);
	readings_add(&selected->in_bin, row->readings);
}

static bool is_full(const struct selected_readings *selected)
{
	return cgroup_table_memory(&selected->cgroups) > PATHS_MEMORY;
}

void selected_readings_add(struct selected_readings *selected, const struct steps *steps,
			   const struct step *step)
{
	if (is_full(selected))
		return;
	if (!steps->follows_on || step_was_shrunk(step))
		forget_levels(selected, steps->run == selected->run);
	selected->run = steps->run;
	if (!selected->bin_is_open)
		open_bin(selected);
	if (steps->block != selected->copied_from) {
		cgroup_copier_release(&selected->copier);
		selected->copier = cgroup_copier_make(&step->cgroups, &selected->cgroups);
		selected->copied_from = steps->block;
	}
	for (uint32_t id = 0; id < step->rows.count; id++)
		if (step->rows.items[id].listed && steps_is_top(steps, id))
			add_row(selected, cgroup_copier_id(&selected->copier, id),
				&step->rows.items[id]);
}

static struct readings sum_of_several(const struct selected_readings *selected)
{
	struct readings sum = {};

	for (column_set left = ADDITIVE_READINGS; left; left &= left - 1) {
		int column = __builtin_ctzll(left);

		if (selected->n_having[column] != selected->n_alive)
			continue;
		if (column_is_level(column) && selected->n_alive)
			readings_set(&sum, column, selected->totals[column]);
		if (!column_is_level(column) &&
		    (selected->n_alive || readings_have(selected->in_bin, column)))
			readings_set(&sum, column, readings_get(selected->in_bin, column));
	}
	return sum;
}

const struct readings *selected_readings_take(struct selected_readings *selected)
{
	const struct readings sum = sum_of_several(selected), *taken = NULL;

	if (!is_full(selected))
		readings_keep_any(&taken, selected->n_in_bin > 1 ? &sum : selected->in_bin);
	readings_unref(TAKE(selected->in_bin));
	selected->bin_is_open = false;
	return taken;
}
