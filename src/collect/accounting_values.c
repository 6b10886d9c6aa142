/* Turns what BPF has counted into the columns and culprits of the tree. */
#include "collect/accounting_private.h"
#include "counts/tree_shortage.h"

void accounting_usage(const struct accounting *accounting, uint32_t event_mask, const __u64 *values,
		      uint64_t *usage)
{
	const struct counter_plan *plan = accounting->plan;

	memset(usage, 0, plan->schema->width * sizeof(*usage));
	usage[COLUMN_CPU_NS] = values[VALUE_NS];
	usage[COLUMN_SWITCHES] = values[VALUE_SWITCHES];
	usage[COLUMN_VOLUNTARY] = values[VALUE_VOLUNTARY];
	usage[COLUMN_INVOLUNTARY] = values[VALUE_INVOLUNTARY];
	usage[COLUMN_STOLEN_NS] = values[VALUE_STOLEN];
	for (int i = 0; i < plan->schema->n_events; i++) {
		const struct event_info *event = &plan->schema->events[i];

		if (plan->event_value[i] == NO_VALUE)
			continue;
		usage[event->column] = values[plan->event_value[i]];
		if (event->group == NO_GROUP || !(event_mask >> i & 1))
			continue;
		usage[event->column + EVENT_ENABLED_NS] = values[VALUE_NS];
		usage[event->column + EVENT_RUNNING_NS] = values[plan->clock_value[event->group]];
	}
}

static enum culprit_kind kind_of(uint64_t key)
{
	switch (key) {
	case OWNER_IDLE:
		return CULPRIT_IDLE;
	case KEY_THROTTLED:
		return CULPRIT_THROTTLED;
	case KEY_UNKNOWN:
		return CULPRIT_UNKNOWN;
	case KEY_STOLEN:
		return CULPRIT_STOLEN;
	case KEY_FREEZER:
		return CULPRIT_FREEZER;
	case KEY_SIGNAL:
		return CULPRIT_SIGNAL;
	case KEY_OTHER:
		return CULPRIT_OTHER;
	default:
		return key & KEY_ADDRESS ? CULPRIT_ADDRESS : CULPRIT_CGROUP;
	}
}

/* If BPF has overwritten the address since, the time stays with the peers that have no name. */
static void charge_address(struct accounting *accounting, uint64_t victim, const struct cell *cell)
{
	uint64_t number = cell->key - KEY_ADDRESS;

	for (int choice = 0; choice < ADDRESS_CHOICES; choice++) {
		struct endpoint peer =
			accounting->bpf->bss->addresses[address_slot(number, choice)];
		struct address address = endpoint_address(&peer);

		if (address_number(accounting->bpf->rodata->address_seed, &peer) == number) {
			tree_add_peer(accounting->tree, victim, &address, 0,
				      &(struct peer_figures){ .blocked_ns = cell->amount });
			return;
		}
	}
	accounting->losses[LOSS_PEER_FOLDED]++;
}

void accounting_charge_cell(struct accounting *accounting, const struct cell *cell)
{
	uint64_t victim = VICTIM_CGROUP(cell->victim);
	enum reason reason = VICTIM_REASON(cell->victim);
	enum culprit_kind kind = kind_of(cell->key);

	if (!cell->amount)
		return;
	if (key_is_bucket(cell->key)) {
		tree_count_waits(accounting->tree, victim, cell->key - KEY_FIRST_BUCKET,
				 cell->amount);
		return;
	}
	if (reason == REASON_MEMORY && kind == CULPRIT_UNKNOWN)
		tree_block_for_memory(accounting->tree, victim, cell->amount);
	else
		tree_blame(accounting->tree, victim, reason, kind, cell->key, cell->amount);
	usage_add_lost(accounting->system, reason, kind, cell->amount);
	if (kind == CULPRIT_ADDRESS)
		charge_address(accounting, victim, cell);
	else if (kind == CULPRIT_CGROUP && (reason == REASON_PEER || reason == REASON_LOCK))
		slow_servers_add(&accounting->slow_servers, cell->key, cell->amount, now_ns());
}
