#include "history/scope.h"

#include "cgroup/left_out.h"

struct scope *scope_new(const struct selector *subject)
{
	struct scope *scope = NEW(struct scope);

	scope->subject = subject;
	return scope;
}

void scope_free(struct scope *scope)
{
	if (!scope)
		return;
	interner_release(&scope->others);
	interner_release(&scope->growing);
	free(scope->holdings.items);
	free(scope->addresses.items);
	free(scope);
}

void scope_add(struct scope *scope, const char *path, enum holding holding)
{
	uint32_t id;

	if (is_left_out(path) || selector_includes(scope->subject, path))
		return;
	id = interner_add_text(&scope->others, path);
	if (id == scope->holdings.count)
		PUSH(scope->holdings, HOLD_NOTHING);
	scope->holdings.items[id] = MAX(scope->holdings.items[id], holding);
}

void scope_add_memory(struct scope *scope, const char *path)
{
	scope_add(scope, path, HOLD_LIMITS);
	interner_add_text(&scope->growing, path);
}

static enum holding holding_of_other(const struct scope *scope, const char *path)
{
	uint32_t id = interner_find(&scope->others, path, strlen(path));

	return id == NOT_INTERNED ? HOLD_NOTHING : scope->holdings.items[id];
}

bool scope_holds_limits(const struct scope *scope, const char *path)
{
	return selector_includes(scope->subject, path) || selector_is_below(scope->subject, path) ||
	       holding_of_other(scope, path) >= HOLD_LIMITS;
}

bool scope_holds_tasks(const struct scope *scope, const char *path)
{
	return selector_includes(scope->subject, path) ||
	       holding_of_other(scope, path) >= HOLD_TASKS;
}

void scope_keep_samples(const struct scope *scope, struct samples *samples)
{
	AUTO_FREE bool *held = NULL;
	size_t count = samples->all.count;

	if (!scope)
		return;
	held = xcalloc(interner_count(&samples->tasks) + 1, sizeof(*held));
	for (uint32_t id = 0; id < interner_count(&samples->tasks); id++)
		held[id] = scope_holds_tasks(scope, samples_task(samples, id).cgroup);
	samples->all.count = 0;
	for (size_t i = 0; i < count; i++)
		if (held[samples->all.items[i].task])
			samples->all.items[samples->all.count++] = samples->all.items[i];
		else
			samples->unselected += samples->all.items[i].count;
}

/* Children come after their parents. */
static void mark_partial(const struct block_scope *block, struct cgroup_table *cgroups,
			 uint32_t count)
{
	AUTO_FREE bool *has_child = xcalloc(count, sizeof(bool));
	AUTO_FREE bool *above_held = xcalloc(count, sizeof(bool));

	for (uint32_t id = count - 1; id != ROOT_CGROUP; id--) {
		enum holding holding = block->cgroups[id].holding;
		uint32_t parent = cgroup_table_parent(cgroups, id);

		has_child[parent] = true;
		if (!holding && !above_held[id])
			continue;
		above_held[parent] = true;
		if (holding < HOLD_TASKS || (holding == HOLD_TASKS && has_child[id]))
			cgroup_table_mark_partial(cgroups, id);
	}
}

void block_scope_begin(struct block_scope *block, const struct scope *scope,
		       struct counts_decoder *decoder)
{
	struct cgroup_table *cgroups = &decoder->step->cgroups;
	uint32_t left_out =
		cgroup_table_child(cgroups, ROOT_CGROUP, LEFT_OUT_NAME, strlen(LEFT_OUT_NAME));
	bool selects = decoder->selected;
	AUTO_BUFFER struct buffer text = {};

	block->whole = scope;
	free(block->cgroups);
	block->cgroups = xcalloc(decoder->n_cgroups, sizeof(*block->cgroups));
	block->cgroups[ROOT_CGROUP].family = key_place(cgroup_key(REASON_CPU, left_out, false));
	if (!selects)
		decoder->selected = xcalloc(decoder->n_cgroups, sizeof(bool));
	for (uint32_t id = 0; id < decoder->n_cgroups; id++) {
		const char *path = cgroup_table_text(cgroups, id, &text);
		struct cgroup_scope *own = &block->cgroups[id];

		*own = block->cgroups[cgroup_table_parent(cgroups, id)];
		if (own->holding != HOLD_SUBTREE)
			own->holding = selector_chose(scope->subject, path)
					       ? HOLD_SUBTREE
					       : holding_of_other(scope, path);
		own->keeps_memory =
			interner_find(&scope->growing, path, strlen(path)) != NOT_INTERNED;
		if (own->holding >= HOLD_FAMILY && id != ROOT_CGROUP && id != left_out)
			own->family = key_place(cgroup_key(REASON_CPU, id, true));
		decoder->selected[id] = (!selects || decoder->selected[id]) && own->holding;
	}
	for (uint32_t id = decoder->n_cgroups - 1; id != ROOT_CGROUP; id--)
		block->cgroups[cgroup_table_parent(cgroups, id)].above_subject |=
			block->cgroups[id].above_subject ||
			block->cgroups[id].holding == HOLD_SUBTREE;
	mark_partial(block, cgroups, decoder->n_cgroups);
	decoder->step->header.filtered = true;
}

void block_scope_release(struct block_scope *block)
{
	free(block->cgroups);
	free(block->scratch.items);
}

static uint32_t key_in_scope(const struct block_scope *block, uint32_t key)
{
	const struct cgroup_scope *culprit;
	bool is_named;

	if (!key_has_cgroup(key))
		return key;
	culprit = &block->cgroups[key_cgroup(key)];
	is_named =
		culprit->holding >= HOLD_TASKS || ((culprit->holding || culprit->above_subject) &&
						   reason_table[key_reason(key)].is_limit);
	return is_named && !key_descendants(key) ? key
						 : reason_key(key_reason(key), culprit->family);
}

static void fold_culprits(struct block_scope *block, struct tally *tally)
{
	if (!tally)
		return;
	block->scratch.count = 0;
	FOR_EACH(entry, tally->culprits)
		culprits_add(&block->scratch, key_in_scope(block, entry->key), entry->amount);
	culprits_copy(&tally->culprits, &block->scratch);
}

static bool holds_address(const struct scope *scope, const struct address *address)
{
	FOR_EACH(held, scope->addresses)
		if (!address_compare(held, address))
			return true;
	return false;
}

/* Whom a cgroup talks to is its own affair, so only the subject keeps all of its remote addresses.
 * The address of a cgroup that is not held would name it. */
static struct peer peer_in_scope(const struct block_scope *block, struct peer peer, bool of_subject)
{
	uint32_t key, held;

	if (!peer.cgroup)
		return of_subject || holds_address(block->whole, &peer.address)
			       ? peer
			       : (struct peer){ .figures = peer.figures };
	key = cgroup_key(REASON_PEER, peer.cgroup - 1, peer.descendants);
	held = key_in_scope(block, key);
	if (block->cgroups[peer.cgroup - 1].holding == HOLD_SUBTREE ||
	    (held == key && of_subject && !peer.descendants))
		return peer;
	return (struct peer){ .descendants = key_descendants(held),
			      .cgroup = key_cgroup(held) + 1,
			      .figures = peer.figures };
}

static void fold_peers(const struct block_scope *block, struct tally *tally, bool of_subject)
{
	size_t count = tally ? tally->peers.count : 0;
	struct peer all[MAX_PEERS];

	if (!count)
		return;
	memcpy(all, tally->peers.items, count * sizeof(*all));
	tally->peers.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct peer peer = peer_in_scope(block, all[i], of_subject);

		peers_add(&tally->peers, &peer, MAX_PEERS);
	}
}

static void drop_tally(const struct step *step, struct tally *tally)
{
	if (!tally)
		return;
	tally->culprits.count = tally->peers.count = 0;
	memset(tally->usage, 0, step->header.schema.width * sizeof(*tally->usage));
}

/* The kernel's other figures for a cgroup include those of descendants that are not held. */
static void drop_readings(struct step_row *row, bool keeps_memory)
{
	const struct readings kept = readings_select(
		row->readings, QUOTA_COLUMNS | (keeps_memory ? COLUMN_BIT(COLUMN_ANON_BYTES) : 0));

	readings_keep_any(&row->readings, &kept);
}

void block_scope_apply(struct block_scope *block, struct step *step)
{
	host_use_drop_volumes(&step->header.host_use);
	for (uint32_t id = 0; id < step->rows.count; id++) {
		struct step_row *row = &step->rows.items[id];

		if (!row->listed)
			continue;
		if (block->cgroups[id].holding < HOLD_TASKS)
			drop_tally(step, row->self);
		if (block->cgroups[id].holding < HOLD_SUBTREE) {
			drop_tally(step, row->departed);
			drop_readings(row, block->cgroups[id].keeps_memory);
		}
		fold_culprits(block, row->self);
		fold_culprits(block, row->departed);
		fold_peers(block, row->self, block->cgroups[id].holding == HOLD_SUBTREE);
		fold_peers(block, row->departed, true);
	}
}
