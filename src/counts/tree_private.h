/* What the tree's files share: tree.c has its structure and the cgroups' lifetimes, tree_charges.c
 * what is added to them, tree_readings.c what the kernel says of them, tree_names.c their names,
 * tree_growth.c and tree_shortage.c the blame for memory, and tree_snapshot.c and tree_step.c the
 * copies that others see. */
#pragma once

#include "base/hash.h"
#include "counts/growth.h"
#include "counts/tree_memory.h"

#define DEPARTED_BITS 14

/* Several listed cgroups have one path if it was removed and made again. */
struct listed_path {
	struct path *path;
	int cgroups, alive;
	struct cgroup *newest; /* NULL if it has departed */
	uint64_t step;	       /* the latest that has the path */
	uint32_t step_id;      /* in that one */
	struct tally *recent;  /* its own there, or NULL */
	UT_hash_handle hh;
};

struct cgroup {
	uint64_t id;
	struct cgroup *parent;
	struct listed_path *listed; /* NULL for idle and unattributed */
	uint64_t removed_at;
	struct cgroup *prev, *next; /* among the removed */
	int depth, live_children, row;
	uint16_t n_entries; /* how many its list in the next step is likely to need */
	bool removed, seen, charged, throttled, renamed;
	uint8_t active_rounds;	      /* for how many more its memory is read in each */
	uint32_t watermark;	      /* the low bits of the last that was read */
	uint64_t *departed, *pending; /* usages, made on first use */
	struct waits *waits, *departed_waits;
	const struct readings *readings;    /* of the time since the first */
	const struct readings *sums_before; /* what the kernel's sums have beyond those */
	struct growth *growth;		    /* or NULL */
	UT_hash_handle hh;
	uint64_t self[];
};

/* A cgroup that is no longer listed. Its exiting tasks may still be charged or sampled. */
struct departed_cgroup {
	uint64_t id, parent;
	struct path *path;
};

struct memory_block {
	uint64_t victim, ns;
};

struct shortages {
	ARRAY(struct memory_block) blocks; /* that have yet to be blamed */
	id_list growers;
	size_t n_surveyed;  /* of those, at the last survey */
	uint32_t survey;    /* counts them */
	struct growth host; /* what it has lost is what it has reclaimed */
};

struct tree {
	const struct schema *schema;
	struct tree_options options;
	uint64_t *losses;
	struct cgroup *cgroups; /* in the order of insertion, so parents come first */
	struct cgroup *removed; /* in the order of removal, so children come first */
	struct cgroup *idle, *unattributed;
	size_t n_removed;
	struct listed_path *paths;
	size_t path_bytes;
	size_t n_peers; /* in all lists but the step's */
	bool has_groups;
	/* Ids rise, so a cgroup with a higher one than the first walk met was made since. */
	bool was_walked;
	uint64_t last_old_id;
	ARRAY(struct peaks *) watches;
	struct memory_schedule *memory; /* NULL unless that is read */
	struct cgroup *next_to_sweep;	/* for its memory; NULL for the first */
	id_list active;			/* those with rounds left, in the order of their turns */
	struct shortages shortages;
	ARRAY(struct cgroup *) charged;
	ARRAY(uint64_t) throttled; /* ids whose quotas are to be read, oldest first */
	id_list nameless;
	bool renamed; /* some cgroup is */
	uint64_t scaled[MAX_WIDTH];
	uint64_t settled_at;
	struct step *step; /* the open one; NULL if nobody takes any */
	uint64_t n_intervals;
	struct snapshot_header step_base; /* the totals at its start */
	struct culprit_sorter sorter;
	ARRAY(struct cgroup *) lineage; /* scratch */
	struct departed_cgroup departed[1 << DEPARTED_BITS];
};

static inline uint64_t *usage_on_demand(const struct tree *tree, uint64_t **usage)
{
	if (!*usage)
		*usage = xcalloc(tree->schema->width, sizeof(uint64_t));
	return *usage;
}

static inline size_t cgroup_count_peers(const struct cgroup *cgroup)
{
	return (cgroup->waits ? cgroup->waits->peers.count : 0) +
	       (cgroup->departed_waits ? cgroup->departed_waits->peers.count : 0);
}

static inline bool tree_is_new(const struct tree *tree, const struct cgroup *cgroup)
{
	return tree->was_walked && cgroup->id > tree->last_old_id;
}

/* These two return NULL for an id that they do not know. */
struct cgroup *tree_find(const struct tree *tree, uint64_t id);
const struct departed_cgroup *tree_find_departed(const struct tree *tree, uint64_t id);

/* Lets the removed cgroups that are past their time depart. Nothing may be pending. */
void tree_expire(struct tree *tree, uint64_t now);
/* Adds idle and unattributed. */
void tree_add_ownerless(const struct tree *tree, struct snapshot_header *header);

/* As tree_set_readings(). */
void tree_update_readings(struct tree *tree, struct cgroup *cgroup, column_set asked,
			  const struct readings *now);
/* For a cgroup that has just been marked as removed. */
void tree_end_levels(struct tree *tree, struct cgroup *cgroup);

/* Has the memory of a cgroup and of its ancestors read in the next rounds. It may be NULL. */
static inline void tree_note_activity(struct tree *tree, struct cgroup *cgroup)
{
	if (!tree->memory || !cgroup || !cgroup->listed)
		return;
	for (; cgroup && cgroup->active_rounds < ACTIVE_ROUNDS; cgroup = cgroup->parent) {
		if (!cgroup->active_rounds)
			PUSH(tree->active, cgroup->id);
		cgroup->active_rounds = ACTIVE_ROUNDS;
	}
}

/* Takes every reading of memory, while the cgroup still has the last. */
void tree_note_growth(struct tree *tree, struct cgroup *cgroup,
		      const struct memory_reading *reading);
/* Makes the cgroup's record if it has none, and brings it up to date. */
struct growth *tree_growth(const struct tree *tree, struct cgroup *cgroup);
/* Gives the parent of each cgroup that has grown its sums, and its list of large children. */
void tree_survey_growth(struct tree *tree);

void tree_begin_step(struct tree *tree);
/* These need an open step. The first two return the cgroup's id in it. */
uint32_t tree_step_id(struct tree *tree, struct cgroup *cgroup);
uint32_t tree_step_list(struct tree *tree, struct cgroup *cgroup);
void tree_step_list_levels(struct tree *tree, struct cgroup *cgroup);
struct tally *tree_step_find_tally(struct tree *tree, struct cgroup *cgroup, bool departed);
/* Sorts a full list of the open step, and leaves as much room as it then takes. */
void tree_step_make_room(struct tree *tree, struct cgroup *cgroup, struct tally *tally);

static inline bool tree_step_has(const struct tree *tree, const struct cgroup *cgroup)
{
	return cgroup->listed->step == tree->n_intervals;
}

/* NULL without an open step, and for idle and unattributed, which its header has. */
static inline struct tally *tree_step_tally(struct tree *tree, struct cgroup *cgroup, bool departed)
{
	if (!tree->step || !cgroup->listed)
		return NULL;
	if (!departed && tree_step_has(tree, cgroup) && cgroup->listed->recent)
		return cgroup->listed->recent;
	return tree_step_find_tally(tree, cgroup, departed);
}

/* The lists of the open step are only pushed to. They are sorted when they fill, and at its end. */
static inline void tree_step_push(struct tree *tree, struct cgroup *cgroup, struct tally *tally,
				  uint32_t key, uint64_t amount)
{
	culprit_list *list = &tally->culprits;

	if (list->count == list->capacity)
		tree_step_make_room(tree, cgroup, tally);
	if (amount)
		list->items[list->count++] = (struct culprit_entry){ key, amount };
}
