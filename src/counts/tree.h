/* The cgroup tree and what has been charged to it. Every charge lands somewhere, and nothing that
 * has landed is ever taken away, which is what keeps the sums exact. */
#pragma once

#include "counts/peaks.h"
#include "counts/scaling.h"
#include "counts/step.h"

#define MAX_CGROUPS 250000
#define MAX_PATH_BYTES (128 << 20)
#define MAX_REMOVED_CGROUPS 10000
/* Once all cgroups together list this many peers, a list that needs room keeps only FEW_PEERS. */
#define MAX_ALL_PEERS 100000
#define FEW_PEERS 4

struct tree;

typedef ARRAY(uint64_t) id_list;

/* A removed cgroup whose time in the list is over. Its usage has gone to its parent's `departed`.
 */
struct departure {
	struct path *path, *parent;
	const uint64_t *self, *total;
	int width;
	struct waits *waits, *total_waits;
	bool last; /* no listed cgroup has this path any more */
};

/* The functions may be NULL. They must not use the tree. */
struct tree_observer {
	/* A path other than the root's has a listed cgroup, and had none before. */
	void (*listed)(void *context, struct path *path, struct path *parent, int depth);
	void (*departed)(void *context, const struct departure *departure);
	void *context;
};

struct tree_options {
	uint64_t retain_ns;
	int max_cgroups; /* 0 for MAX_CGROUPS */
	struct tree_observer observer;
	bool steps;    /* somebody will take them */
	bool nameless; /* likewise */
};

/* `schema` must outlive the tree, which also adds to `losses`. */
struct tree *tree_new(const struct schema *schema, uint64_t root_id,
		      const struct tree_options *options, uint64_t losses[LOSS_COUNT]);
void tree_free(struct tree *tree);
DEFINE_CLEANUP(struct tree *, tree_free)

/* Names a cgroup; `name` is raw bytes. Doing so again is harmless. Returns false if the parent is
 * unknown or the tree is full. */
bool tree_add(struct tree *tree, uint64_t id, uint64_t parent, const char *name);
void tree_remove(struct tree *tree, uint64_t id, uint64_t now);

/* A complete walk names every cgroup between these two calls. The rest are gone. */
void tree_begin_walk(struct tree *tree);
void tree_end_walk(struct tree *tree, uint64_t now);

/* Adds `usage` to a cgroup or to OWNER_IDLE. OWNER_NONE and unknown ids are unattributed. The
 * columns of grouped events take effect at the next tree_settle(). */
void tree_charge(struct tree *tree, uint64_t owner, const uint64_t *usage);
/* Adds to the time that a cgroup has lost to `reason`. `culprit` is an id, perhaps with
 * KEY_DESCENDANTS, and matters for CULPRIT_CGROUP alone. */
void tree_blame(struct tree *tree, uint64_t victim, enum reason reason, enum culprit_kind kind,
		uint64_t culprit, uint64_t wait_ns);
/* Adds to what a cgroup has waited for a peer. `other` is the id of the cgroup at the other end, or
 * 0. With an `address` of NULL, the figures are those of peers that there was no room to name. */
void tree_add_peer(struct tree *tree, uint64_t victim, const struct address *address,
		   uint64_t other, const struct peer_figures *figures);
void tree_count_waits(struct tree *tree, uint64_t victim, unsigned bucket, uint64_t count);
/* Takes what the kernel says at present of a cgroup, in the `asked` columns. Those of them that
 * `now` lacks have ceased to exist. A sum is the kernel's running total, and a peak is the most
 * since the last call. Levels hold until the next call, or the cgroup's removal. */
void tree_set_readings(struct tree *tree, uint64_t id, column_set asked,
		       const struct readings *now);
/* They follow the tree until they are stopped or released. */
struct peaks *tree_watch_peaks(struct tree *tree);
/* Takes the cgroups that have been throttled, and their ancestors, in turn. Each waits for
 * tree_follow_quota(), and then comes again if it has a quota, or else when it is throttled. */
size_t tree_take_throttled(struct tree *tree, uint64_t *ids, size_t most);
void tree_follow_quota(struct tree *tree, uint64_t id, bool has_quota);

/* Takes the ids of the pods and containers that were added since the last call. The caller frees
 * them. */
id_list tree_take_nameless(struct tree *tree);
/* Amends a cgroup's labels, and those of the ancestors in its pod. tree_spread_names() brings them
 * to the rest. */
void tree_name(struct tree *tree, uint64_t id, const char *const values[LABEL_COUNT]);
void tree_spread_names(struct tree *tree);
bool tree_is_alive(const struct tree *tree, uint64_t id);

/* Ends a collection: scales its counts by each event's mode, and lets the removed cgroups that are
 * past their time depart. */
void tree_settle(struct tree *tree, const enum scaling_mode modes[], uint64_t now);

/* The usage of the idle task, and the sum of everything that was charged to grouped events. */
const uint64_t *tree_idle(const struct tree *tree);
const uint64_t *tree_scaled(const struct tree *tree);

/* The path of a cgroup that is listed, or was until recently. NULL if there is none. */
struct path *tree_find_path(const struct tree *tree, uint64_t id);
const char *tree_path(const struct tree *tree, uint64_t id);

/* Adds the rows, idle and unattributed to `header`. */
struct snapshot *tree_snapshot(struct tree *tree, const struct snapshot_header *header);

/* For a settled tree that has steps: all that was charged since the last was taken, and the
 * cgroups that came or went. `header` is as for a snapshot; the caller sets the ends. */
struct step *tree_take_step(struct tree *tree, const struct snapshot_header *header);
/* A copy of the same, which leaves the step open. */
struct step *tree_peek_step(struct tree *tree, const struct snapshot_header *header);
/* Lists every cgroup in the open step with its levels, the idle ones too. */
void tree_list_all(struct tree *tree);
