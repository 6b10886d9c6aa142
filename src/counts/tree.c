#include "cgroup/path_name.h"
#include "counts/tree_private.h"

static struct cgroup *cgroup_new(const struct tree *tree)
{
	return xcalloc(1, sizeof(struct cgroup) + tree->schema->width * sizeof(uint64_t));
}

static void cgroup_free(struct cgroup *cgroup)
{
	waits_unref(cgroup->waits);
	waits_unref(cgroup->departed_waits);
	free(cgroup->departed);
	free(cgroup->pending);
	free(cgroup->growth);
	readings_unref(cgroup->readings);
	readings_unref(cgroup->sums_before);
	free(cgroup);
}

/* Every charge looks its cgroup up, and uthash's own function is slow for a number. The table uses
 * the lowest bits, so the best mixed ones are brought there. */
static uint32_t hash_of(uint64_t id)
{
	return __builtin_bswap32(hash_bits(id, 32));
}

struct cgroup *tree_find(const struct tree *tree, uint64_t id)
{
	struct cgroup *cgroup;

	HASH_FIND_BYHASHVALUE(hh, tree->cgroups, &id, sizeof(id), hash_of(id), cgroup);
	return cgroup;
}

static size_t departed_slot(uint64_t id)
{
	return hash_bits(id, DEPARTED_BITS);
}

const struct departed_cgroup *tree_find_departed(const struct tree *tree, uint64_t id)
{
	const struct departed_cgroup *gone = &tree->departed[departed_slot(id)];

	return gone->path && gone->id == id ? gone : NULL;
}

struct path *tree_find_path(const struct tree *tree, uint64_t id)
{
	const struct cgroup *cgroup = tree_find(tree, id);
	const struct departed_cgroup *gone;

	if (cgroup)
		return cgroup->listed->path;
	gone = tree_find_departed(tree, id);
	return gone ? gone->path : NULL;
}

static void listed_path_free(struct listed_path *listed)
{
	path_unref(listed->path);
	free(listed);
}

static struct listed_path *list_path(struct tree *tree, struct path *path)
{
	struct listed_path *listed;

	PATH_TABLE_GET(tree->paths, path, listed);
	if (!listed) {
		listed = NEW(struct listed_path);
		listed->path = path_ref(path);
		PATH_TABLE_PUT(tree->paths, listed);
		tree->path_bytes += path->length;
	}
	listed->cgroups++;
	return listed;
}

static void unlist_path(struct tree *tree, struct listed_path *listed)
{
	if (--listed->cgroups)
		return;
	tree->path_bytes -= listed->path->length;
	HASH_DEL(tree->paths, listed);
	listed_path_free(listed);
}

static struct cgroup *insert(struct tree *tree, uint64_t id, struct path *path,
			     struct cgroup *parent)
{
	struct cgroup *cgroup = cgroup_new(tree);

	cgroup->id = id;
	cgroup->listed = list_path(tree, path);
	cgroup->listed->alive++;
	cgroup->listed->newest = cgroup;
	cgroup->parent = parent;
	cgroup->seen = true;
	HASH_ADD_BYHASHVALUE(hh, tree->cgroups, id, sizeof(id), hash_of(id), cgroup);
	tree_note_activity(tree, cgroup);
	if (tree->step)
		tree_step_list(tree, cgroup);
	return cgroup;
}

struct tree *tree_new(const struct schema *schema, uint64_t root_id,
		      const struct tree_options *options, uint64_t losses[LOSS_COUNT])
{
	AUTO(path_unref) struct path *root = path_new("/");
	struct tree *tree = NEW(struct tree);

	tree->schema = schema;
	tree->last_old_id = root_id;
	tree->options = *options;
	tree->options.max_cgroups = options->max_cgroups ?: MAX_CGROUPS;
	tree->losses = losses;
	tree->has_groups = schema->width > COLUMN_EVENTS + schema->n_events;
	tree->idle = cgroup_new(tree);
	tree->unattributed = cgroup_new(tree);
	if (options->steps)
		tree_begin_step(tree);
	insert(tree, root_id, root, NULL);
	return tree;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	HASH_DESTROY(tree->cgroups, cgroup_free);
	cgroup_free(tree->idle);
	cgroup_free(tree->unattributed);
	HASH_DESTROY(tree->paths, listed_path_free);
	for (size_t i = 0; i < LENGTH(tree->departed); i++)
		path_unref(tree->departed[i].path);
	step_unref(tree->step);
	culprit_sorter_release(&tree->sorter);
	FOR_EACH(peaks, tree->watches)
		peaks_unref(*peaks);
	free(tree->watches.items);
	free(tree->memory);
	free(tree->active.items);
	free(tree->shortages.blocks.items);
	free(tree->shortages.growers.items);
	free(tree->lineage.items);
	free(tree->charged.items);
	free(tree->throttled.items);
	free(tree->nameless.items);
	free(tree);
}

bool tree_add(struct tree *tree, uint64_t id, uint64_t parent_id, const char *name)
{
	AUTO(path_unref) struct path *path = NULL;
	AUTO_FREE char *valid_name = NULL;
	struct cgroup *cgroup = tree_find(tree, id), *parent = tree_find(tree, parent_id);
	const struct tree_observer *observer = &tree->options.observer;

	if (!tree->was_walked)
		tree->last_old_id = MAX(tree->last_old_id, id);
	if (cgroup)
		return cgroup->seen = true;
	if (!parent || parent->removed || tree_find_departed(tree, id))
		return false;
	if (HASH_COUNT(tree->cgroups) - tree->n_removed >= (size_t)tree->options.max_cgroups ||
	    tree->path_bytes >= MAX_PATH_BYTES) {
		tree->losses[LOSS_TOO_MANY_CGROUPS]++;
		return false;
	}
	valid_name = text_valid(name);
	path = path_child(parent->listed->path, valid_name);
	cgroup = insert(tree, id, path, parent);
	cgroup->depth = parent->depth + 1;
	parent->live_children++;
	if (tree->options.nameless && path_needs_name(path, parent->listed->path))
		PUSH(tree->nameless, id);
	if (observer->listed && cgroup->listed->cgroups == 1)
		observer->listed(observer->context, path, parent->listed->path, cgroup->depth);
	return true;
}

/* Live children mean that their records were lost. The walk that follows removes them all. */
static void mark_removed(struct tree *tree, struct cgroup *cgroup, uint64_t now)
{
	if (!cgroup || !cgroup->parent || cgroup->removed || cgroup->live_children)
		return;
	cgroup->removed = true;
	cgroup->removed_at = now;
	cgroup->parent->live_children--;
	DL_APPEND(tree->removed, cgroup);
	tree->n_removed++;
	cgroup->listed->alive--;
	tree_end_levels(tree, cgroup);
	if (tree->step)
		tree_step_list(tree, cgroup);
}

void tree_remove(struct tree *tree, uint64_t id, uint64_t now)
{
	mark_removed(tree, tree_find(tree, id), now);
}

void tree_begin_walk(struct tree *tree)
{
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		cgroup->seen = false;
}

void tree_end_walk(struct tree *tree, uint64_t now)
{
	tree->was_walked = true;
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		for (struct cgroup *gone = cgroup; gone->parent && !gone->seen;
		     gone = gone->parent) {
			if (gone->live_children || gone->removed)
				break;
			mark_removed(tree, gone, now);
		}
}

/* Moves a removed cgroup, whose children are gone already, into its parent's `departed`. */
static void depart(struct tree *tree, struct cgroup *cgroup)
{
	const struct tree_observer *observer = &tree->options.observer;
	struct departed_cgroup *gone = &tree->departed[departed_slot(cgroup->id)];
	uint64_t *total = usage_on_demand(tree, &cgroup->departed);
	struct departure departure = {
		.path = cgroup->listed->path,
		.parent = cgroup->parent->listed->path,
		.self = cgroup->self,
		.total = total,
		.width = tree->schema->width,
		.waits = cgroup->waits,
		.last = cgroup->listed->cgroups == 1,
	};

	usage_add(total, cgroup->self, departure.width);
	usage_add(usage_on_demand(tree, &cgroup->parent->departed), total, departure.width);
	tree->n_peers -= cgroup_count_peers(cgroup) + cgroup_count_peers(cgroup->parent);
	waits_merge(&cgroup->departed_waits, cgroup->waits);
	departure.total_waits = cgroup->departed_waits;
	waits_merge(&cgroup->parent->departed_waits, departure.total_waits);
	tree->n_peers += cgroup_count_peers(cgroup->parent);
	if (observer->departed)
		observer->departed(observer->context, &departure);

	path_unref(gone->path);
	*gone = (struct departed_cgroup){ cgroup->id, cgroup->parent->id,
					  path_ref(departure.path) };
	if (cgroup->listed->newest == cgroup)
		cgroup->listed->newest = NULL;
	unlist_path(tree, cgroup->listed);
	DL_DELETE(tree->removed, cgroup);
	tree->n_removed--;
	if (tree->next_to_sweep == cgroup)
		tree->next_to_sweep = cgroup->hh.next;
	HASH_DEL(tree->cgroups, cgroup);
	cgroup_free(cgroup);
}

void tree_expire(struct tree *tree, uint64_t now)
{
	while (tree->removed && (tree->n_removed > MAX_REMOVED_CGROUPS ||
				 now - tree->removed->removed_at >= tree->options.retain_ns))
		depart(tree, tree->removed);
}

const char *tree_path(const struct tree *tree, uint64_t id)
{
	const struct path *path = tree_find_path(tree, id);

	return path ? path->text : NULL;
}
