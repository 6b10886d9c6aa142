#include "counts/tree_private.h"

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

static void add_usage(struct tree *tree, struct cgroup *cgroup, bool departed,
		      const uint64_t *usage)
{
	struct tally *recent = tree_step_tally(tree, cgroup, departed);
	int width = tree->schema->width;

	usage_add(departed ? usage_on_demand(tree, &cgroup->departed) : cgroup->self, usage, width);
	if (recent)
		usage_add(recent->usage, usage, width);
}

/* What little a departed cgroup still uses is not worth scaling. */
static void charge_departed(struct tree *tree, struct cgroup *ancestor, const uint64_t *usage)
{
	const struct schema *schema = tree->schema;
	uint64_t unscaled[MAX_WIDTH];

	memcpy(unscaled, usage, schema->width * sizeof(uint64_t));
	for (int i = 0; i < schema->n_events; i++) {
		int column = schema->events[i].column;

		if (schema->events[i].group == NO_GROUP)
			continue;
		unscaled[column + EVENT_ESTIMATE] += usage[column];
		usage_add(tree->scaled + column, unscaled + column, EVENT_COLUMNS);
	}
	add_usage(tree, ancestor, true, unscaled);
}

void tree_charge(struct tree *tree, uint64_t owner, const uint64_t *usage)
{
	const struct schema *schema = tree->schema;
	bool departed;
	struct cgroup *cgroup = account_of(tree, owner, &departed);

	tree_note_activity(tree, cgroup);
	if (departed) {
		charge_departed(tree, cgroup, usage);
		return;
	}
	if (!tree->has_groups) {
		add_usage(tree, cgroup, false, usage);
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

/* `cgroup` is the one with that path, if it is still listed. */
static uint32_t id_in_step(struct tree *tree, struct cgroup *cgroup, const struct path *path)
{
	if (!cgroup)
		return cgroup_table_add(&tree->step->cgroups, path);
	return tree_step_has(tree, cgroup) ? cgroup->listed->step_id : tree_step_id(tree, cgroup);
}

static uint32_t key_in_step(struct tree *tree, struct cgroup *cgroup, const struct culprit *culprit)
{
	if (!culprit->path)
		return reason_key(culprit->reason, culprit->kind);
	return cgroup_key(culprit->reason, id_in_step(tree, cgroup, culprit->path),
			  culprit->descendants);
}

void tree_blame(struct tree *tree, uint64_t victim, enum reason reason, enum culprit_kind kind,
		uint64_t culprit, uint64_t wait_ns)
{
	bool departed;
	struct cgroup *cgroup = account_of(tree, victim, &departed), *holder = NULL;
	struct tally *recent = wait_ns ? tree_step_tally(tree, cgroup, departed) : NULL;
	struct culprit blamed = { NULL, wait_ns, kind, culprit & KEY_DESCENDANTS, reason };

	usage_add_lost(departed ? usage_on_demand(tree, &cgroup->departed) : cgroup->self, reason,
		       kind, wait_ns);
	if (!cgroup->listed)
		return;
	for (struct cgroup *limited = cgroup; kind == CULPRIT_THROTTLED && limited->parent;
	     limited = limited->parent)
		note_throttled(tree, limited);
	if (kind == CULPRIT_CGROUP) {
		culprit &= ~KEY_DESCENDANTS;
		holder = tree_find(tree, culprit);
		blamed.path = holder ? holder->listed->path : tree_find_path(tree, culprit);
		blamed.kind = blamed.path ? kind : CULPRIT_OTHER;
	}
	waits_add(departed ? &cgroup->departed_waits : &cgroup->waits, &blamed);
	if (!recent)
		return;
	usage_add_lost(recent->usage, reason, kind, wait_ns);
	tree_step_push(tree, cgroup, recent, key_in_step(tree, holder, &blamed), wait_ns);
}

void tree_add_peer(struct tree *tree, uint64_t victim, const struct address *address,
		   uint64_t other, const struct peer_figures *figures)
{
	bool departed;
	struct cgroup *cgroup = account_of(tree, victim, &departed);
	struct peer peer = { .path = other ? tree_find_path(tree, other) : NULL,
			     .figures = *figures };
	size_t most = tree->n_peers < MAX_ALL_PEERS ? MAX_PEERS : FEW_PEERS;
	struct tally *recent;

	if (!cgroup->listed || !peer_has_figures(&peer))
		return;
	if (address)
		peer.address = *address;
	tree->n_peers -= cgroup_count_peers(cgroup);
	tree->losses[LOSS_PEER_FOLDED] +=
		waits_add_peer(departed ? &cgroup->departed_waits : &cgroup->waits, &peer, most);
	tree->n_peers += cgroup_count_peers(cgroup);
	recent = tree_step_tally(tree, cgroup, departed);
	if (!recent)
		return;
	if (peer.path)
		peer.cgroup = id_in_step(tree, tree_find(tree, other), TAKE(peer.path)) + 1;
	step_add_peer(tree->step, recent, &peer, most);
}

void tree_count_waits(struct tree *tree, uint64_t victim, unsigned bucket, uint64_t count)
{
	struct cgroup *cgroup = tree_find(tree, victim);
	struct tally *recent = cgroup ? tree_step_tally(tree, cgroup, false) : NULL;

	if (cgroup)
		waits_record(&cgroup->waits, bucket, count);
	if (recent)
		tree_step_push(tree, cgroup, recent,
			       FIRST_BUCKET_KEY + MIN(bucket, WAIT_BUCKETS - 1), count);
}

void tree_set_readings(struct tree *tree, uint64_t id, column_set asked, const struct readings *now)
{
	struct cgroup *cgroup = tree_find(tree, id);

	if (cgroup)
		tree_update_readings(tree, cgroup, asked, now);
}

void tree_follow_quota(struct tree *tree, uint64_t id, bool has_quota)
{
	struct cgroup *cgroup = tree_find(tree, id);

	if (!cgroup)
		return;
	cgroup->throttled = false;
	if (has_quota)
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
	add_usage(tree, cgroup, false, usage);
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
