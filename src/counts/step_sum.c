/* Adding steps up. Events are matched by name, and cgroups by path. */
#include "counts/step.h"

/* What one step adds to a flat sum. */
#define FLAT_CULPRITS (4 * MAX_CULPRITS)
/* The times by which a cgroup matters, as a step is shrunk. */
#define TIME_COLUMNS                                                                \
	(COLUMN_BIT(COLUMN_CPU_NS) | COLUMN_BIT(COLUMN_WAIT_NS) | BLOCKED_COLUMNS | \
	 COLUMN_BIT(COLUMN_REPLY_NS))

struct addition {
	struct step *sum;
	const struct step *part;
	struct cgroup_copier copier;
	int columns[MAX_WIDTH]; /* the sum's, by the part's */
	const uint32_t
		*heirs; /* by the part's ids: itself, or the ancestor that takes its figures */
};

static void addition_release(struct addition *addition)
{
	cgroup_copier_release(&addition->copier);
}
DEFINE_CLEANUP_IN_PLACE(struct addition, addition_release)

static struct addition addition_make(struct step *sum, const struct step *part)
{
	return (struct addition){ sum, part, cgroup_copier_make(&part->cgroups, &sum->cgroups) };
}

static void widen_tally(struct step *sum, struct tally **tally, int old_width)
{
	size_t extra = (sum->header.schema.width - old_width) * sizeof(uint64_t);

	if (!*tally)
		return;
	*tally = xrealloc(*tally, 1, sizeof(**tally) + old_width * sizeof(uint64_t) + extra);
	memset((*tally)->usage + old_width, 0, extra);
	sum->rows_memory += extra;
}

/* NULL if there is no room for it. */
static struct event_info *event_like(struct step *sum, const struct event_info *event)
{
	struct schema *schema = &sum->header.schema;
	int index = schema_find(schema, event->name), old_width = schema->width;

	if (index != NO_EVENT)
		return &schema->events[index];
	if (schema->n_events == MAX_EVENTS) {
		sum->too_many_events = true;
		return NULL;
	}
	index = schema->n_events++;
	schema->events[index] = *event;
	schema->events[index].per = NO_EVENT;
	schema->events[index].measured_ns = 0;
	schema_layout(schema);
	FOR_EACH(row, sum->rows) {
		widen_tally(sum, &row->self, old_width);
		widen_tally(sum, &row->departed, old_width);
	}
	return &schema->events[index];
}

static void add_event(struct addition *addition, const struct event_info *event)
{
	struct event_info *same = event_like(addition->sum, event);
	int width = event->group == NO_GROUP ? 1 : EVENT_COLUMNS;
	bool adds =
		same && event->measured && (same->group == NO_GROUP) == (event->group == NO_GROUP);

	for (int i = 0; i < width; i++)
		addition->columns[event->column + i] = adds ? same->column + i : NO_COLUMN;
	if (!adds)
		return;
	if (!same->measured || event->status != EVENT_COUNTED) {
		same->status = event->status;
		memcpy(same->reason, event->reason, sizeof(same->reason));
	}
	same->measured = true;
	same->multiplexed |= event->multiplexed;
	same->measured_ns += addition->part->header.elapsed_ns;
}

static void add_schema(struct addition *addition)
{
	const struct schema *part = &addition->part->header.schema;
	struct schema *sum = &addition->sum->header.schema;
	column_set absent = schema_columns(part) ^ (COLUMN_BIT(COLUMN_EVENTS) - 1);

	for (int column = 0; column < COLUMN_EVENTS; column++)
		addition->columns[column] = column;
	for (int i = 0; i < part->n_events; i++)
		add_event(addition, &part->events[i]);
	for (int i = 0; i < part->n_events; i++) {
		int same = schema_find(sum, part->events[i].name), per = part->events[i].per;

		if (same != NO_EVENT && per != NO_EVENT)
			sum->events[same].per = schema_find(sum, part->events[per].name);
	}
	sum->waits |= part->waits;
	sum->absent = addition->sum->header.time_ns ? sum->absent & absent : absent;
}

static void add_usage(const struct addition *addition, uint64_t *sum, const uint64_t *part)
{
	for (int i = 0; i < addition->part->header.schema.width; i++)
		if (addition->columns[i] != NO_COLUMN)
			sum[addition->columns[i]] += part[i];
}

static void add_header(struct addition *addition)
{
	const struct snapshot_header *part = &addition->part->header;
	struct snapshot_header *sum = &addition->sum->header;

	add_schema(addition);
	sum->started_ns = sum->time_ns ? MIN(sum->started_ns, part->started_ns) : part->started_ns;
	sum->time_ns = MAX(sum->time_ns, part->time_ns);
	sum->elapsed_ns += part->elapsed_ns;
	for (int column = 0; column < COLUMN_EVENTS; column++)
		if (schema_has_column(&part->schema, &column_table[column]))
			sum->measured_ns[column] += part->elapsed_ns;
	add_usage(addition, sum->system, part->system);
	add_usage(addition, sum->idle, part->idle);
	add_usage(addition, sum->unattributed, part->unattributed);
	usage_add(sum->losses, part->losses, LOSS_COUNT);
	sum->losses[LOSS_TOO_MANY_DISKS] +=
		host_use_add(&sum->host_use, &part->host_use, part->time_ns == sum->time_ns);
	memcpy(sum->profiling, part->profiling, sizeof(sum->profiling));
	if (*part->host)
		memcpy(sum->host, part->host, sizeof(sum->host));
	sum->subtree |= part->subtree;
	sum->filtered |= part->filtered;
}

static uint32_t heir_of(const struct addition *addition, uint32_t cgroup)
{
	return addition->heirs ? addition->heirs[cgroup] : cgroup;
}

static void add_waits(struct addition *addition, struct tally *sum, const culprit_list *waits)
{
	size_t next = 0;

	step_reserve_waits(addition->sum, sum, waits->count);
	FOR_EACH(entry, *waits) {
		uint32_t key = entry->key;

		if (key_has_cgroup(key)) {
			uint32_t cgroup = key_cgroup(key), heir = heir_of(addition, cgroup);

			key = cgroup_key(key_reason(key), cgroup_copier_id(&addition->copier, heir),
					 key_descendants(key) || heir != cgroup);
		}
		/* The sum mostly has the key already, and in the same order. */
		while (next < sum->culprits.count && sum->culprits.items[next].key < key)
			next++;
		if (next < sum->culprits.count && sum->culprits.items[next].key == key)
			sum->culprits.items[next++].amount += entry->amount;
		else
			step_add_wait(addition->sum, sum, key, entry->amount);
	}
}

static void add_peers(struct addition *addition, struct tally *sum, const struct tally *part)
{
	if (!part)
		return;
	FOR_EACH(each, part->peers) {
		struct peer peer = *each;

		if (peer.cgroup) {
			uint32_t heir = heir_of(addition, peer.cgroup - 1);

			peer.descendants |= heir != peer.cgroup - 1;
			peer.cgroup = cgroup_copier_id(&addition->copier, heir) + 1;
		}
		step_add_peer(addition->sum, sum, &peer, MAX_PEERS);
	}
}

static void add_tally(struct addition *addition, uint32_t cgroup, bool departed,
		      const struct tally *part)
{
	struct tally *sum = part ? step_tally(addition->sum, cgroup, departed) : NULL;

	if (!sum)
		return;
	add_usage(addition, sum->usage, part->usage);
	add_waits(addition, sum, &part->culprits);
	add_peers(addition, sum, part);
}

static void add_rows(struct addition *addition)
{
	for (uint32_t id = 0; id < addition->part->rows.count; id++) {
		const struct step_row *row = &addition->part->rows.items[id];
		bool folds = heir_of(addition, id) != id;
		uint32_t cgroup;

		if (!row->listed)
			continue;
		cgroup = cgroup_copier_id(&addition->copier, heir_of(addition, id));
		add_tally(addition, cgroup, folds, row->self);
		add_tally(addition, cgroup, true, row->departed);
		if (folds) {
			addition->sum->header.losses[LOSS_HISTORY_FOLDED]++;
			continue;
		}
		step_row(addition->sum, cgroup)->removed = row->removed;
		step_add_readings(addition->sum, cgroup, row->readings);
	}
}

void step_add(struct step *sum, const struct step *part)
{
	AUTO(addition_release) struct addition addition = addition_make(sum, part);

	if (step_was_shrunk(part))
		step_end_levels(sum);
	add_header(&addition);
	add_rows(&addition);
}

void step_add_header(struct step *sum, const struct step *part)
{
	add_header(&(struct addition){ sum, part });
}

/* `by_key` has `n_keys` amounts for each reason. */
static void flatten(const struct tally *tally, int width, uint64_t *usage, uint64_t *by_key,
		    uint32_t n_keys)
{
	if (!tally)
		return;
	usage_add(usage, tally->usage, width);
	FOR_EACH(entry, tally->culprits)
		by_key[key_reason(entry->key) * n_keys + key_place(entry->key)] += entry->amount;
}

void step_add_flat(struct step *sum, const struct step *part)
{
	AUTO(addition_release) struct addition addition = addition_make(sum, part);
	uint32_t n_keys = cgroup_key(REASON_CPU, cgroup_table_count(&part->cgroups), false);
	AUTO_FREE uint64_t *by_key = xcalloc(n_keys, N_REASONS * sizeof(*by_key));
	uint64_t usage[MAX_WIDTH] = {};
	culprit_list waits = {};
	struct tally *root;

	FOR_EACH(row, part->rows) {
		if (!row->listed)
			continue;
		flatten(row->self, part->header.schema.width, usage, by_key, n_keys);
		flatten(row->departed, part->header.schema.width, usage, by_key, n_keys);
	}
	for (uint32_t i = 0; i < N_REASONS * n_keys; i++)
		if (by_key[i])
			culprits_add(&waits, reason_key(i / n_keys, i % n_keys), by_key[i]);
	culprits_fold(&waits, &part->cgroups, FLAT_CULPRITS);
	add_header(&addition);
	root = step_tally(sum, ROOT_CGROUP, false);
	add_usage(&addition, root->usage, usage);
	add_waits(&addition, root, &waits);
	free(waits.items);
	FOR_EACH(row, part->rows) {
		add_peers(&addition, root, row->self);
		add_peers(&addition, root, row->departed);
	}
}

static void keep_levels(struct step *sum, uint32_t cgroup, const struct readings *readings)
{
	const struct readings **place = &step_row(sum, cgroup)->readings;
	struct readings same;

	if (!readings)
		return;
	same = readings_unchanged(readings);
	sum->readings_memory -= readings_memory(*place);
	readings_keep_any(place, readings_equal(&same, readings) ? readings : &same);
	sum->readings_memory += readings_memory(*place);
}

void step_add_names(struct step *sum, const struct step *part, bool earlier)
{
	AUTO(addition_release) struct addition addition = addition_make(sum, part);

	for (uint32_t id = 0; id < part->rows.count; id++) {
		const struct step_row *row = &part->rows.items[id];
		uint32_t cgroup;

		if (!row->listed || (earlier && row->removed))
			continue;
		cgroup = cgroup_copier_id(&addition.copier, id);
		if (!earlier)
			step_row(sum, cgroup)->removed = row->removed;
		if (!earlier || !step_row(sum, cgroup)->readings)
			keep_levels(sum, cgroup, row->readings);
	}
}

/* A cgroup with its descendants, so that none outranks its parent. */
struct standing {
	double weight;
	bool alive;
	uint32_t cgroup;
	size_t memory; /* its own */
};

static int most_important_first(const void *left, const void *right)
{
	const struct standing *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return a->alive != b->alive ? COMPARE(b->alive, a->alive) : COMPARE(a->cgroup, b->cgroup);
}

static void weigh(struct standing *all, uint32_t cgroup, const struct tally *tally, int width)
{
	if (!tally)
		return;
	for (column_set left = TIME_COLUMNS; left; left &= left - 1)
		all[cgroup].weight += (double)tally->usage[__builtin_ctzll(left)];
	all[cgroup].memory += sizeof(*tally) + width * sizeof(uint64_t) +
			      tally->culprits.capacity * sizeof(struct culprit_entry) +
			      tally->peers.capacity * sizeof(struct peer);
	FOR_EACH(entry, tally->culprits)
		if (key_has_cgroup(entry->key))
			all[key_cgroup(entry->key)].weight += (double)entry->amount;
	FOR_EACH(peer, tally->peers) {
		all[cgroup].weight += (double)peer->figures.reply_ns;
		if (peer->cgroup)
			all[peer->cgroup - 1].weight += (double)peer->figures.reply_ns;
	}
}

static struct standing *rank(const struct step *step)
{
	const struct cgroup_table *cgroups = &step->cgroups;
	uint32_t count = cgroup_table_count(cgroups);
	struct standing *all = xcalloc(count, sizeof(*all));
	size_t fixed = (cgroup_table_memory(cgroups) - cgroups->path_bytes) / count +
		       sizeof(struct step_row);

	for (uint32_t id = 0; id < step->rows.count; id++) {
		const struct step_row *row = &step->rows.items[id];

		all[id].alive = row->listed && !row->removed;
		all[id].memory += readings_memory(row->readings);
		/* A byte counts as a nanosecond, so that an idle cgroup with gigabytes stays. */
		all[id].weight += (double)readings_get(row->readings, COLUMN_PEAK_BYTES);
		weigh(all, id, row->self, step->header.schema.width);
		weigh(all, id, row->departed, step->header.schema.width);
	}
	for (uint32_t id = count - 1; id != ROOT_CGROUP; id--) {
		struct standing *parent = &all[cgroup_table_parent(cgroups, id)];

		all[id].cgroup = id;
		all[id].memory += fixed + cgroups->entries.items[id].length;
		parent->weight += all[id].weight;
		parent->alive |= all[id].alive;
	}
	qsort(all, count, sizeof(*all), most_important_first);
	return all;
}

static uint32_t *choose_heirs(const struct step *step, size_t room)
{
	AUTO_FREE struct standing *ranked = rank(step);
	uint32_t count = cgroup_table_count(&step->cgroups);
	uint32_t *heirs = xcalloc(count, sizeof(*heirs));

	for (uint32_t i = 0; i < count && ranked[i].memory <= room; i++) {
		heirs[ranked[i].cgroup] = ranked[i].cgroup;
		room -= ranked[i].memory;
	}
	for (uint32_t id = 1; id < count; id++)
		if (heirs[id] != id)
			heirs[id] = heirs[cgroup_table_parent(&step->cgroups, id)];
	return heirs;
}

/* Down to half, so that it is seldom done. */
void step_shrink(struct step *step, size_t budget)
{
	AUTO(step_unref) struct step *old = NULL;
	AUTO(addition_release) struct addition addition = {};
	AUTO_FREE uint32_t *heirs = NULL;

	if (step_memory(step) <= budget)
		return;
	heirs = choose_heirs(step, budget / 2);
	old = xmemdup(step, sizeof(*step));
	old->references = 1;
	old->header.gaps = NULL;
	cgroup_table_init(&step->cgroups);
	step->rows = (typeof(step->rows)){};
	step->rows_memory = step->readings_memory = 0;
	addition = addition_make(step, old);
	addition.heirs = heirs;
	for (int column = 0; column < MAX_WIDTH; column++)
		addition.columns[column] = column;
	add_rows(&addition);
}
