#include "model/tree.h"

#include "model/paths.h"

#define FOLDED_BITS 14
#define MAX_THROTTLED 4096

struct cgroup {
	uint64_t id;
	struct cgroup *parent;
	struct path *path; /* NULL for idle and unattributed */
	uint64_t removed_at;
	struct cgroup *prev, *next; /* among the removed */
	int depth, live_children, row;
	bool removed, hidden, seen, charged, throttled;
	uint64_t *departed, *pending; /* usages, made on first use */
	struct delays *delays;
	struct quota *quota;
	UT_hash_handle hh;
	uint64_t self[];
};

/* A cgroup that is no longer listed. Its exiting tasks may still be charged or sampled. */
struct folded {
	uint64_t id, parent;
	struct name *path;
};

struct tree {
	const struct schema *schema;
	struct tree_options options;
	uint64_t *losses;
	struct cgroup *cgroups; /* in the order of insertion, so parents come first */
	struct cgroup *removed; /* in the order of removal, so children come first */
	struct cgroup *idle, *unattributed;
	size_t n_removed;
	struct paths paths;
	bool has_groups;
	ARRAY(struct cgroup *) charged;
	ARRAY(uint64_t) throttled; /* ids whose quotas are to be read, oldest first */
	uint64_t scaled[MAX_WIDTH];
	uint64_t snapshots;
	struct folded folded[1 << FOLDED_BITS];
};

static uint64_t *made(const struct tree *tree, uint64_t **usage)
{
	if (!*usage)
		*usage = xcalloc(tree->schema->width, sizeof(uint64_t));
	return *usage;
}

static struct cgroup *cgroup_new(const struct tree *tree)
{
	return xcalloc(1, sizeof(struct cgroup) + tree->schema->width * sizeof(uint64_t));
}

static void cgroup_free(struct cgroup *cgroup)
{
	delays_unref(cgroup->delays);
	free(cgroup->departed);
	free(cgroup->pending);
	free(cgroup->quota);
	free(cgroup);
}

static struct cgroup *find(const struct tree *tree, uint64_t id)
{
	struct cgroup *cgroup;

	HASH_GET(tree->cgroups, id, cgroup);
	return cgroup;
}

static size_t folded_slot(uint64_t id)
{
	return hash_bits(id, FOLDED_BITS);
}

static const struct folded *find_folded(const struct tree *tree, uint64_t id)
{
	const struct folded *folded = &tree->folded[folded_slot(id)];

	return folded->path && folded->id == id ? folded : NULL;
}

static struct cgroup *insert(struct tree *tree, uint64_t id, const char *path)
{
	struct cgroup *cgroup = cgroup_new(tree);

	cgroup->id = id;
	cgroup->path = paths_get(&tree->paths, path);
	cgroup->seen = true;
	HASH_PUT(tree->cgroups, id, cgroup);
	return cgroup;
}

struct tree *tree_new(const struct schema *schema, uint64_t root_id,
		      const struct tree_options *options, uint64_t losses[LOSS_COUNT])
{
	struct tree *tree = NEW(struct tree);

	tree->schema = schema;
	tree->options = *options;
	tree->options.max_cgroups = options->max_cgroups ?: MAX_CGROUPS;
	tree->losses = losses;
	tree->has_groups = schema->width > COLUMN_EVENTS + schema->n_events;
	tree->idle = cgroup_new(tree);
	tree->unattributed = cgroup_new(tree);
	insert(tree, root_id, "/");
	return tree;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	HASH_DESTROY(tree->cgroups, cgroup_free);
	cgroup_free(tree->idle);
	cgroup_free(tree->unattributed);
	paths_release(&tree->paths);
	for (size_t i = 0; i < LENGTH(tree->folded); i++)
		name_unref(tree->folded[i].path);
	free(tree->charged.items);
	free(tree->throttled.items);
	free(tree);
}

bool tree_add(struct tree *tree, uint64_t id, uint64_t parent_id, const char *name)
{
	AUTO_BUFFER struct buffer path = {};
	struct cgroup *cgroup = find(tree, id), *parent = find(tree, parent_id);
	const struct tree_options *options = &tree->options;

	if (cgroup)
		return cgroup->seen = true;
	if (!parent || parent->removed || find_folded(tree, id))
		return false;
	if (HASH_COUNT(tree->cgroups) - tree->n_removed >= (size_t)options->max_cgroups ||
	    tree->paths.bytes >= MAX_PATH_BYTES) {
		tree->losses[LOSS_TOO_MANY_CGROUPS]++;
		return false;
	}
	if (parent->parent)
		buffer_puts(&path, parent->path->name->text);
	buffer_putc(&path, '/');
	text_add_valid(&path, name, strlen(name));
	cgroup = insert(tree, id, buffer_text(&path));
	cgroup->parent = parent;
	cgroup->depth = parent->depth + 1;
	cgroup->hidden =
		parent->hidden ||
		(options->hide && options->hide(options->context, path.data, cgroup->depth));
	parent->live_children++;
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
}

void tree_remove(struct tree *tree, uint64_t id, uint64_t now)
{
	mark_removed(tree, find(tree, id), now);
}

void tree_begin_walk(struct tree *tree)
{
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		cgroup->seen = false;
}

void tree_end_walk(struct tree *tree, uint64_t now)
{
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		for (struct cgroup *gone = cgroup; gone->parent && !gone->seen;
		     gone = gone->parent) {
			if (gone->live_children || gone->removed)
				break;
			mark_removed(tree, gone, now);
		}
}

/* Returns who is charged for `owner`. With *departed set, that is an ancestor. */
static struct cgroup *account_of(struct tree *tree, uint64_t owner, bool *departed)
{
	*departed = false;
	if (owner == OWNER_IDLE)
		return tree->idle;
	while (owner != OWNER_NONE) {
		struct cgroup *cgroup = find(tree, owner);
		const struct folded *folded = cgroup ? NULL : find_folded(tree, owner);

		if (cgroup)
			return cgroup;
		if (!folded) {
			tree->losses[LOSS_UNNAMED_CGROUP]++;
			break;
		}
		*departed = true;
		owner = folded->parent;
	}
	*departed = false;
	return tree->unattributed;
}

void tree_charge(struct tree *tree, uint64_t owner, const uint64_t *usage)
{
	const struct schema *schema = tree->schema;
	bool departed;
	struct cgroup *cgroup = account_of(tree, owner, &departed);

	if (!tree->has_groups || departed) {
		uint64_t *sum = departed ? made(tree, &cgroup->departed) : cgroup->self;

		usage_add(sum, usage, schema->width);
		/* What little a departed cgroup still uses is not worth scaling. */
		for (int i = 0; tree->has_groups && i < schema->n_events; i++) {
			int column = schema->events[i].column;

			if (schema->events[i].group == NO_GROUP)
				continue;
			sum[column + EVENT_ESTIMATE] += usage[column];
			usage_add(tree->scaled + column, usage + column, EVENT_COLUMNS);
			tree->scaled[column + EVENT_ESTIMATE] += usage[column];
		}
		return;
	}
	usage_add(made(tree, &cgroup->pending), usage, schema->width);
	if (!cgroup->charged)
		PUSH(tree->charged, cgroup);
	cgroup->charged = true;
}

static void note_throttled(struct tree *tree, struct cgroup *cgroup)
{
	if (cgroup->throttled || cgroup->removed || tree->throttled.count >= MAX_THROTTLED)
		return;
	cgroup->throttled = true;
	PUSH(tree->throttled, cgroup->id);
}

size_t tree_take_throttled(struct tree *tree, uint64_t *ids, size_t most)
{
	size_t count = MIN(most, tree->throttled.count);

	if (!count)
		return 0;
	tree->throttled.count -= count;
	memcpy(ids, tree->throttled.items, count * sizeof(*ids));
	memmove(tree->throttled.items, tree->throttled.items + count,
		tree->throttled.count * sizeof(*ids));
	return count;
}

void tree_blame(struct tree *tree, uint64_t victim, enum culprit_kind kind, uint64_t culprit,
		uint64_t wait_ns)
{
	bool departed;
	struct cgroup *cgroup = account_of(tree, victim, &departed);
	uint64_t *sum = departed ? made(tree, &cgroup->departed) : cgroup->self;
	struct name *path = NULL;

	sum[COLUMN_WAIT_NS] += wait_ns;
	if (kind == CULPRIT_THROTTLED)
		sum[COLUMN_THROTTLED_NS] += wait_ns;
	if (departed || !cgroup->path)
		return;
	for (struct cgroup *limited = cgroup; kind == CULPRIT_THROTTLED && limited->parent;
	     limited = limited->parent)
		note_throttled(tree, limited);
	if (kind == CULPRIT_CGROUP) {
		const struct cgroup *listed = find(tree, culprit);
		const struct folded *folded = find_folded(tree, culprit);

		path = listed ? listed->path->name : folded ? folded->path : NULL;
		kind = path ? kind : CULPRIT_OTHER;
	}
	delays_blame(&cgroup->delays, kind, path, wait_ns);
}

void tree_count_waits(struct tree *tree, uint64_t victim, unsigned bucket, uint64_t waits)
{
	struct cgroup *cgroup = find(tree, victim);

	if (cgroup)
		delays_count(&cgroup->delays, bucket, waits);
}

void tree_set_quota(struct tree *tree, uint64_t id, const struct quota *quota)
{
	struct cgroup *cgroup = find(tree, id);

	if (!cgroup)
		return;
	free(cgroup->quota);
	cgroup->quota = quota->period_us ? xmemdup(quota, sizeof(*quota)) : NULL;
	cgroup->throttled = false;
	if (cgroup->quota)
		note_throttled(tree, cgroup);
}

static void commit_pending(struct tree *tree, struct cgroup *cgroup,
			   const enum scaling_mode modes[])
{
	const struct schema *schema = tree->schema;
	uint64_t usage[MAX_WIDTH];
	size_t size = schema->width * sizeof(uint64_t);

	memcpy(usage, cgroup->pending, size);
	memset(cgroup->pending, 0, size);
	for (int i = 0; i < schema->n_events; i++) {
		int column = schema->events[i].column;
		uint64_t total[EVENT_COLUMNS];

		if (schema->events[i].group == NO_GROUP)
			continue;
		memcpy(cgroup->pending + column, usage + column, sizeof(total));
		memcpy(total, cgroup->self + column, sizeof(total));
		scaling_apply(modes[i], cgroup->pending + column, total);
		for (int j = 0; j < EVENT_COLUMNS; j++)
			usage[column + j] = total[j] - cgroup->self[column + j];
	}
	usage_add(cgroup->self, usage, schema->width);
	usage_add(tree->scaled, usage, schema->width);
	cgroup->charged = false;
}

/* Moves a removed cgroup, whose children are gone already, into its parent's `departed`. */
static void fold(struct tree *tree, struct cgroup *cgroup)
{
	struct folded *folded = &tree->folded[folded_slot(cgroup->id)];
	struct cgroup *shown = cgroup;
	uint64_t *total = made(tree, &cgroup->departed);
	int width = tree->schema->width;

	usage_add(total, cgroup->self, width);
	usage_add(made(tree, &cgroup->parent->departed), total, width);
	while (shown->hidden)
		shown = shown->parent;
	if (shown == cgroup)
		path_bequeath(cgroup->path, cgroup->self, total, cgroup->delays, width);
	else /* Below a hidden parent the usage is still seen, in that parent's `departed`. */
		path_bequeath(shown->path,
			      shown == cgroup->parent ? total : (uint64_t[MAX_WIDTH]){}, NULL,
			      cgroup->delays, width);

	name_unref(folded->path);
	*folded = (struct folded){ cgroup->id, cgroup->parent->id, name_ref(cgroup->path->name) };
	paths_put(&tree->paths, cgroup->path);
	DL_DELETE(tree->removed, cgroup);
	tree->n_removed--;
	HASH_DEL(tree->cgroups, cgroup);
	cgroup_free(cgroup);
}

void tree_settle(struct tree *tree, const enum scaling_mode modes[], uint64_t now)
{
	FOR_EACH(cgroup, tree->charged)
		commit_pending(tree, *cgroup, modes);
	tree->charged.count = 0;
	while (tree->removed && (tree->n_removed > MAX_REMOVED_CGROUPS ||
				 now - tree->removed->removed_at >= tree->options.retain_ns))
		fold(tree, tree->removed);
}

const uint64_t *tree_idle(const struct tree *tree)
{
	return tree->idle->self;
}

const uint64_t *tree_scaled(const struct tree *tree)
{
	return tree->scaled;
}

const char *tree_path(const struct tree *tree, uint64_t id)
{
	const struct cgroup *cgroup = find(tree, id);
	const struct folded *folded = find_folded(tree, id);

	return cgroup ? cgroup->path->name->text : folded ? folded->path->text : NULL;
}

void tree_visit(const struct tree *tree,
		void (*visit)(void *context, uint64_t id, const char *path), void *context)
{
	for (const struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		visit(context, cgroup->id, cgroup->path->name->text);
}

static void add_row(struct tree *tree, struct snapshot *snapshot, struct cgroup *cgroup)
{
	struct snapshot_row *row = snapshot_add(snapshot, cgroup->id, cgroup->path->name,
						cgroup->parent ? cgroup->parent->row : NO_ROW);
	int width = tree->schema->width;

	cgroup->row = snapshot->n_rows - 1;
	row->removed = cgroup->removed;
	row->hidden = cgroup->hidden;
	row->shares_path = cgroup->path->cgroups > 1;
	row->delays = delays_ref(cgroup->delays);
	usage_add(row->self, cgroup->self, width);
	if (cgroup->departed)
		usage_add(row->departed, cgroup->departed, width);
	if (cgroup->quota)
		row->quota = *cgroup->quota;
	if (cgroup->path->last_snapshot != tree->snapshots)
		row->legacy = legacy_copy(cgroup->path->legacy, width);
	cgroup->path->last_snapshot = tree->snapshots;
}

struct snapshot *tree_snapshot(struct tree *tree, const struct snapshot_header *header)
{
	struct snapshot *snapshot = snapshot_new(header, (int)HASH_COUNT(tree->cgroups));
	int width = tree->schema->width;

	tree->snapshots++;
	usage_add(snapshot->header.idle, tree->idle->self, width);
	usage_add(snapshot->header.unattributed, tree->unattributed->self, width);
	for (struct cgroup *cgroup = tree->cgroups; cgroup; cgroup = cgroup->hh.next)
		add_row(tree, snapshot, cgroup);
	for (int i = snapshot->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &snapshot->rows[i];

		usage_add(row->total, row->self, width);
		usage_add(row->total, row->departed, width);
		if (row->parent != NO_ROW)
			usage_add(snapshot->rows[row->parent].total, row->total, width);
	}
	return snapshot;
}
