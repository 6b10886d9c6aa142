/* The part of a history that a file about one cgroup may hold. It is applied as blocks are decoded,
 * so that nothing which is made of them can tell of any other cgroup. */
#pragma once

#include "history/counts_codec.h"
#include "profile/samples.h"

/* How much of one cgroup is held, without its descendants. Each includes those before it. */
enum holding {
	HOLD_NOTHING,
	HOLD_LIMITS, /* its name, its cpu.max, the changes of its limits, and what those cost others
		      */
	HOLD_FAMILY, /* it is blamed for those of its descendants that are not held */
	HOLD_TASKS,  /* the figures and stacks of its own tasks */
	HOLD_SUBTREE,
};

struct scope {
	const struct selector *subject; /* decided, and borrowed; it is held with its descendants */
	struct interner others;		/* their paths */
	ARRAY(enum holding) holdings;	/* by those */
	ARRAY(struct address) addresses; /* the remote peers that those others keep */
	struct interner growing; /* the paths of those others that keep their anonymous memory */
};

struct scope *scope_new(const struct selector *subject);
void scope_free(struct scope *scope);
DEFINE_CLEANUP(struct scope *, scope_free)
/* Holds at least so much of a cgroup. */
void scope_add(struct scope *scope, const char *path, enum holding holding);
/* Holds at least its limits, and also its anonymous memory, which includes its descendants'. */
void scope_add_memory(struct scope *scope, const char *path);

/* Whether it holds at least the cgroup's limits. */
bool scope_holds_limits(const struct scope *scope, const char *path);
/* Whether it holds at least the cgroup's own tasks. */
bool scope_holds_tasks(const struct scope *scope, const char *path);
/* Drops the samples of all other cgroups. The tables of the set keep their texts, so it is only for
 * copying samples from. Does nothing if `scope` is NULL. */
void scope_keep_samples(const struct scope *scope, struct samples *samples);

/* A scope by the ids of one block of counts. All zeros is none. */
struct block_scope {
	const struct scope *whole;
	struct cgroup_scope {
		enum holding holding;
		bool keeps_memory;
		bool above_subject; /* so its limits are the subject's too */
		uint32_t family;    /* the place of the key that stands for descendants that are not
				       held */
	} * cgroups;
	culprit_list scratch;
};

/* Has a new decoder skip the rows that are not held. */
void block_scope_begin(struct block_scope *block, const struct scope *scope,
		       struct counts_decoder *decoder);
void block_scope_release(struct block_scope *block);
/* Takes the rest from a step of that decoder: the culprits and peers that are not held become one,
 * as in cgroup/left_out.h. Its table keeps all names, so it too is only for copying from. */
void block_scope_apply(struct block_scope *block, struct step *step);
