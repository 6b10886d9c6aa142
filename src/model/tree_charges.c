#include "model/tree_private.h"

#define MAX_THROTTLED 4096

/* Returns who is charged for `owner`. With *departed set, that is an ancestor. */
static struct cgroup *account_of(struct tree *tree, uint64_t owner, bool *departed)
{
	*departed = false;
	if (owner == OWNER_IDLE)
		return tree->idle;
	while (owner != OWNER_NONE) {
		struct cgroup *cgroup = tree_find(tree, owner);
		const struct departed_cgroup *gone =
			cgroup ? NULL : tree_find_departed(tree, owner);

		if (cgroup)
			return cgroup;
		if (!gone) {
			tree->losses[LOSS_UNNAMED_CGROUP]++;
			break;
		}
		*departed = true;
		owner = gone->parent;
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
		uint64_t *sum = departed ? usage_on_demand(tree, &cgroup->departed) : cgroup->self;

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
	usage_add(usage_on_demand(tree, &cgroup->pending), usage, schema->width);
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
	uint64_t *sum = departed ? usage_on_demand(tree, &cgroup->departed) : cgroup->self;
	struct path *path = NULL;

	sum[COLUMN_WAIT_NS] += wait_ns;
	if (kind == CULPRIT_THROTTLED)
		sum[COLUMN_THROTTLED_NS] += wait_ns;
	if (!cgroup->listed)
		return;
	for (struct cgroup *limited = cgroup; kind == CULPRIT_THROTTLED && limited->parent;
	     limited = limited->parent)
		note_throttled(tree, limited);
	if (kind == CULPRIT_CGROUP) {
		path = tree_find_path(tree, culprit & ~KEY_DESCENDANTS);
		kind = path ? kind : CULPRIT_OTHER;
	}
	waits_add(departed ? &cgroup->departed_waits : &cgroup->waits,
		  (struct culprit){ path, wait_ns, kind, culprit & KEY_DESCENDANTS });
}

void tree_count_waits(struct tree *tree, uint64_t victim, unsigned bucket, uint64_t count)
{
	struct cgroup *cgroup = tree_find(tree, victim);

	if (cgroup)
		waits_record(&cgroup->waits, bucket, count);
}

void tree_set_quota(struct tree *tree, uint64_t id, const struct quota *quota)
{
	struct cgroup *cgroup = tree_find(tree, id);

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

void tree_settle(struct tree *tree, const enum scaling_mode modes[], uint64_t now)
{
	FOR_EACH(cgroup, tree->charged)
		commit_pending(tree, *cgroup, modes);
	tree->charged.count = 0;
	tree->settled_at = now;
	tree_expire(tree, now);
}

const uint64_t *tree_idle(const struct tree *tree)
{
	return tree->idle->self;
}

const uint64_t *tree_scaled(const struct tree *tree)
{
	return tree->scaled;
}
