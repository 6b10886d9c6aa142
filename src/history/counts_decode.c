#include "base/bit_packing.h"
#include "history/counts_codec.h"
#include "history/host_codec.h"

/* Decoding stops at this, however well a hostile block compresses. */
#define MAX_MEMORY (96 << 20)
/* Of one reason in a tally. */
#define MAX_ENTRIES (FIRST_CGROUP_KEY + MAX_CULPRITS)
#define NAME_SIZE 64

_Static_assert(MAX_ENTRIES <= MAX_PACKED, "a group of culprits is packed as one run");

/* Version 3 does not name its columns, and has the CPU as its only reason. */
static const struct counts_layout layout_3 = {
	.columns = { COLUMN_CPU_NS, COLUMN_SWITCHES, COLUMN_WAIT_NS, COLUMN_THROTTLED_NS,
		     COLUMN_VOLUNTARY, COLUMN_INVOLUNTARY, COLUMN_QUOTA_US, COLUMN_PERIOD_US,
		     COLUMN_PERIODS, COLUMN_THROTTLED_PERIODS, COLUMN_THROTTLED_US },
	.of_usages = 0x3f,
	.of_readings = 0x1f << 6,
};

/* Before version 5, the kinds are not named, and are the first few of today's. */
#define N_KINDS_4 (CULPRIT_OTHER + 1)

static bool goes_on(struct counts_decoder *decoder, struct reader *in)
{
	if (step_memory(decoder->step) > MAX_MEMORY)
		reader_fail(in);
	return !in->failed;
}

static void get_text(struct reader *in, char *text, size_t room)
{
	size_t size;
	const char *bytes = varint_get_bytes(in, &size);

	if (size >= room || !text_is_valid(bytes, size))
		size = reader_fail(in);
	*(char *)mempcpy(text, bytes, size) = '\0';
}

static void get_event(struct reader *in, struct event_info *event, size_t n_events)
{
	uint64_t flags;

	get_text(in, event->name, sizeof(event->name));
	get_text(in, event->reason, sizeof(event->reason));
	event->status = varint_get_below(in, EVENT_PARTLY_COUNTED);
	event->role = varint_get_below(in, EVENT_ROLES);
	event->per = (int)varint_get_below(in, n_events + 1) - 1;
	event->group = (int)varint_get_below(in, MAX_EVENTS + 1) - 1;
	flags = varint_get(in);
	event->measured = flags & EVENT_WAS_MEASURED;
	event->multiplexed = event->group != NO_GROUP && flags & EVENT_WAS_MULTIPLEXED;
}

static void get_head(struct reader *in, struct snapshot_header *header)
{
	struct schema *schema = &header->schema;
	uint64_t flags = varint_get(in);

	schema->waits = flags & STEPS_HAVE_WAITS;
	header->subtree = flags & STEPS_OF_NAMESPACE;
	header->filtered = flags & STEPS_FILTERED;
	if (flags & STEPS_HAVE_HOST)
		get_text(in, header->host, sizeof(header->host));
	get_text(in, header->profiling, sizeof(header->profiling));
	schema->n_events = (int)varint_get_below(in, MAX_EVENTS + 1);
	for (int i = 0; i < schema->n_events; i++) {
		get_event(in, &schema->events[i], schema->n_events);
		if (schema_find(schema, schema->events[i].name) != i)
			reader_fail(in);
	}
	schema_layout(schema);
}

/* A column that was stored under other rules is not the one that has its name here. */
static void get_column(struct reader *in, struct counts_layout *layout, size_t index)
{
	uint64_t over_time, over_tree;
	char name[NAME_SIZE];

	get_text(in, name, sizeof(name));
	over_time = varint_get(in);
	over_tree = varint_get(in);
	*(over_tree == TREE_ADDS_UP ? &layout->of_usages : &layout->of_readings) |= UINT64_C(1)
										    << index;
	layout->columns[index] = NO_COLUMN;
	for (const struct column_info *column = column_table; column < column_table + N_COLUMNS;
	     column++)
		if (!column->of_events && streq(name, column->name) &&
		    over_time == column->over_time && over_tree == column->over_tree)
			layout->columns[index] = column->index;
}

/* The time of a limit that this version does not know is in a column that it may know. */
static void get_reason(struct reader *in, int version, struct counts_layout *layout, size_t index)
{
	enum reason reason = 0;
	char name[NAME_SIZE];
	size_t whole;

	get_text(in, name, sizeof(name));
	whole = version > 4 ? varint_get_below(in, index + 1) : index;
	while (reason < N_REASONS && !streq(name, reason_table[reason].name))
		reason++;
	layout->is_unknown_limit[index] = reason == N_REASONS && whole != index;
	layout->reasons[index] = layout->is_unknown_limit[index] ? layout->reasons[whole] : reason;
}

static void get_layout(struct reader *in, int version, struct counts_layout *layout)
{
	for (size_t n = varint_get_below(in, MAX_STORED_COLUMNS + 1), i = 0; i < n; i++)
		get_column(in, layout, i);
	layout->n_reasons = varint_get_below(in, MAX_STORED_REASONS + 1);
	for (size_t i = 0; i < layout->n_reasons; i++)
		get_reason(in, version, layout, i);
}

static void get_kinds(struct reader *in, int version, struct counts_layout *layout)
{
	layout->n_kinds = version > 4 ? varint_get_below(in, MAX_STORED_KINDS + 1) : N_KINDS_4;
	for (size_t i = 0; i < layout->n_kinds; i++) {
		char name[NAME_SIZE];

		layout->kinds[i] = version > 4 ? CULPRIT_OTHER : i;
		if (version <= 4)
			continue;
		get_text(in, name, sizeof(name));
		for (enum culprit_kind kind = 0; kind < CULPRIT_KINDS; kind++)
			if (streq(name, culprit_kind_names[kind]))
				layout->kinds[i] = kind;
	}
}

/* Ids are places in a table, so a repeated key would shift all that follow. */
static void get_cgroups(struct counts_decoder *decoder)
{
	struct cgroup_table *cgroups = &decoder->step->cgroups;
	struct reader *in = &decoder->in;
	size_t size;

	for (size_t n = varint_get_count(in), id = 0; id < n && goes_on(decoder, in); id++) {
		const char *list = varint_get_bytes(in, &size);

		if (!labels_is_list(list, size) || interner_add(&cgroups->labels, list, size) != id)
			reader_fail(in);
	}
	for (size_t n = varint_get_count(in), id = 1; id <= n && goes_on(decoder, in); id++) {
		uint32_t parent = varint_get_below(in, id);
		const char *name = varint_get_bytes(in, &size);

		if (!size || memchr(name, '/', size) || !text_is_valid(name, size) ||
		    cgroup_table_child(cgroups, parent, name, size) != id)
			reader_fail(in);
		else
			cgroup_table_set_labels(
				cgroups, id,
				varint_get_below(in, interner_count(&cgroups->labels) + 1) - 1);
	}
	decoder->n_cgroups = cgroup_table_count(cgroups);
}

static void select_cgroups(struct counts_decoder *decoder, const struct selector *selector)
{
	const struct cgroup_table *cgroups = &decoder->step->cgroups;
	AUTO_BUFFER struct buffer text = {};

	decoder->selected = xcalloc(decoder->n_cgroups, sizeof(bool));
	for (uint32_t id = 0; id < decoder->n_cgroups; id++)
		decoder->selected[id] =
			decoder->selected[cgroup_table_parent(cgroups, id)] ||
			selector_chose(selector, cgroup_table_text(cgroups, id, &text));
	decoder->step->header.filtered |= !decoder->selected[ROOT_CGROUP];
}

static struct reader get_part(struct reader *in)
{
	size_t size;
	const char *bytes = varint_get_bytes(in, &size);

	return (struct reader){ bytes, bytes + size, in->failed };
}

/* They follow the steps, where a reader that does not know them never looks. */
static void find_host_uses(struct counts_decoder *decoder)
{
	struct reader rest = decoder->in;

	for (size_t n = decoder->steps_left; n; n--) {
		varint_get(&rest);
		get_part(&rest);
	}
	if (rest.next < rest.end)
		decoder->host_uses = get_part(&rest);
}

void counts_decoder_init(struct counts_decoder *decoder, struct reader content, int version,
			 struct span span, const struct selector *selector)
{
	*decoder =
		(struct counts_decoder){ content, .step = step_new(NULL), version, .left = span };
	get_head(&decoder->in, &decoder->step->header);
	decoder->partial = decoder->step->header.filtered;
	if (version == 3)
		decoder->layout = layout_3;
	else
		get_layout(&decoder->in, version, &decoder->layout);
	get_kinds(&decoder->in, version, &decoder->layout);
	get_cgroups(decoder);
	decoder->steps_left = varint_get_below(&decoder->in, MAX_BLOCK_STEPS + 1);
	find_host_uses(decoder);
	if (selector && !decoder->in.failed)
		select_cgroups(decoder, selector);
}

void counts_decoder_release(struct counts_decoder *decoder)
{
	step_unref(decoder->step);
	free(decoder->selected);
	*decoder = (struct counts_decoder){};
}

/* Which of the layout's columns follow, out of those that may. In version 3 all of those do. */
static uint64_t get_mask(const struct counts_decoder *decoder, struct reader *in, uint64_t allowed)
{
	uint64_t mask = decoder->version == 3 ? allowed : varint_get(in);

	return mask & ~allowed ? reader_fail(in) : mask;
}

/* The columns that this version knows among those in a mask. */
static column_set known_columns(const struct counts_layout *layout, uint64_t mask)
{
	column_set known = 0;

	for (; mask; mask &= mask - 1)
		if (layout->columns[__builtin_ctzll(mask)] != NO_COLUMN)
			known |= COLUMN_BIT(layout->columns[__builtin_ctzll(mask)]);
	return known;
}

/* `values` begins with that of the column `first`. A reader of its own can stay in registers. */
static void get_values(const struct counts_layout *layout, struct reader *in, uint64_t mask,
		       int first, uint64_t *values)
{
	struct reader local = *in;

	for (; mask; mask &= mask - 1) {
		int column = layout->columns[__builtin_ctzll(mask)];
		uint64_t value = varint_get_any(&local);

		if (column != NO_COLUMN)
			values[column - first] = value;
	}
	*in = local;
}

static void get_measured(struct counts_decoder *decoder, struct reader *in)
{
	decoder->measured = get_mask(decoder, in, decoder->layout.of_usages);
	decoder->step->header.schema.absent = known_columns(&decoder->layout, decoder->measured) ^
					      (COLUMN_BIT(COLUMN_EVENTS) - 1);
}

static void get_usage(const struct counts_decoder *decoder, struct reader *in, uint64_t *usage)
{
	const struct schema *schema = &decoder->step->header.schema;
	uint64_t stored =
		decoder->version > 4 ? get_mask(decoder, in, decoder->measured) : decoder->measured;

	get_values(&decoder->layout, in, stored, 0, usage);
	for (int i = 0; i < schema->n_events; i++) {
		uint64_t *event = usage + schema->events[i].column;

		event[EVENT_COUNT] = varint_get_any(in);
		if (schema->events[i].group == NO_GROUP)
			continue;
		if (decoder->version > 3)
			bits_get(in, event + EVENT_ESTIMATE, EVENT_COLUMNS - 1);
		for (int column = EVENT_ESTIMATE; column < EVENT_COLUMNS; column++) {
			uint64_t usual = column == EVENT_ESTIMATE ? *event : usage[COLUMN_CPU_NS];

			event[column] = decoder->version == 3 ? varint_get_any(in)
							      : usual + unzigzag(event[column]);
		}
	}
}

static void get_losses(struct reader *in, uint64_t *losses)
{
	for (size_t n = varint_get_count(in); n && !in->failed; n--) {
		char name[NAME_SIZE];
		uint64_t count;

		get_text(in, name, sizeof(name));
		count = varint_get(in);
		for (int loss = 0; loss < LOSS_COUNT; loss++)
			if (streq(name, loss_names[loss]))
				losses[loss] = count;
	}
}

/* A culprit that is a cgroup has that cgroup's key, and not its kind's. */
static bool is_in_use(const struct counts_layout *layout, uint64_t key)
{
	if (key < layout->n_kinds)
		return layout->kinds[key] != CULPRIT_CGROUP;
	return key < layout->n_kinds + WAIT_BUCKETS || key >= FIRST_CGROUP_KEY;
}

/* What a stored key that is in use is in this version. Its buckets follow its kinds. */
static uint32_t place_of(const struct counts_layout *layout, uint64_t key)
{
	if (key >= FIRST_CGROUP_KEY)
		return key;
	return key < layout->n_kinds ? layout->kinds[key]
				     : key - layout->n_kinds + FIRST_BUCKET_KEY;
}

/* Some of one reason's entries. Each key is given by its distance from the one before, less 1. */
struct group {
	size_t reason; /* an index into the layout's */
	size_t count;
	uint64_t distances[MAX_ENTRIES], amounts[MAX_ENTRIES];
	uint64_t least[MAX_STORED_REASONS]; /* for each reason, what its next key must reach */
};

/* Returns false at the end of the tally. */
static bool get_group(const struct counts_decoder *decoder, struct reader *in, struct group *group)
{
	const struct counts_layout *layout = &decoder->layout;

	group->count = varint_get_below(in, MAX_ENTRIES + 1);
	if (!group->count)
		return false;
	group->reason = varint_get_below(in, layout->n_reasons);
	group->distances[0] = varint_get(in);
	if (decoder->skimming && layout->reasons[group->reason] != REASON_PEER) {
		bits_skip(in, group->count - 1);
		bits_skip(in, group->count);
		group->count = 0;
		return true;
	}
	bits_get(in, group->distances + 1, group->count - 1);
	bits_get(in, group->amounts, group->count);
	return true;
}

/* In version 3, a tally has one group. */
static void get_group_3(struct reader *in, struct group *group)
{
	struct reader local = *in;

	group->reason = 0;
	group->count = varint_get_below(&local, MAX_ENTRIES + 1);
	for (size_t i = 0; i < group->count; i++)
		group->distances[i] = varint_get(&local);
	for (size_t i = 0; i < group->count; i++)
		group->amounts[i] = varint_get_any(&local);
	*in = local;
}

/* Keys rise in a file, but several may come to be the key of CULPRIT_OTHER here. */
static void add_group(struct counts_decoder *decoder, struct reader *in, struct group *group,
		      struct tally *tally)
{
	const struct counts_layout *layout = &decoder->layout;
	enum reason reason = layout->reasons[group->reason];
	bool nameless = layout->is_unknown_limit[group->reason];
	culprit_list *list = &tally->culprits;
	uint64_t n_keys = cgroup_key(REASON_CPU, decoder->n_cgroups, false), least = 0;
	bool sound = list->count + group->count <= (size_t)N_REASONS * MAX_ENTRIES;

	if (reason == N_REASONS || !group->count)
		return;
	sound &= group->distances[0] >= group->least[group->reason];
	if (sound)
		step_reserve_waits(decoder->step, tally, list->count + group->count);
	for (size_t i = 0; sound && i < group->count; i++) {
		uint64_t stored = least + group->distances[i];
		uint32_t key;

		sound = group->distances[i] < n_keys - least && is_in_use(layout, stored);
		key = reason_key(reason, nameless ? CULPRIT_OTHER : place_of(layout, stored));
		least = stored + 1;
		if (!list->count || list->items[list->count - 1].key < key)
			list->items[list->count++] =
				(struct culprit_entry){ key, group->amounts[i] };
		else if (nameless || stored < layout->n_kinds)
			culprits_add(list, key, group->amounts[i]);
		else
			sound = false;
	}
	group->least[group->reason] = least;
	if (!sound)
		reader_fail(in);
}

static struct peer get_peer(const struct counts_decoder *decoder, struct reader *in)
{
	struct peer peer = {};
	size_t size;
	const char *ip = varint_get_bytes(in, &size);
	uint64_t other;

	if (size == IPV4_SIZE || size == sizeof(peer.address.ip))
		peer.address = address_make(ip, size, varint_get_below(in, UINT16_MAX + 1));
	else if (size)
		reader_fail(in);
	other = varint_get_below(in, 1 + 2 * (uint64_t)decoder->n_cgroups);
	peer.cgroup = (other + 1) / 2;
	peer.descendants = other && other % 2 == 0;
	peer.figures.replies = varint_get(in);
	peer.figures.reply_ns = varint_get(in);
	peer.figures.blocked_ns = varint_get(in);
	return peer;
}

static void get_tally(struct counts_decoder *decoder, struct reader *in, struct tally *tally,
		      bool last)
{
	struct group group;

	get_usage(decoder, in, tally->usage);
	if (last && decoder->usage_only)
		return;
	memset(group.least, 0, sizeof(group.least));
	if (decoder->version == 3) {
		get_group_3(in, &group);
		add_group(decoder, in, &group, tally);
		return;
	}
	while (get_group(decoder, in, &group))
		add_group(decoder, in, &group, tally);
	for (size_t n = decoder->version > 4 ? varint_get_below(in, MAX_PEERS + 1) : 0; n; n--) {
		struct peer peer = get_peer(decoder, in);

		if (!decoder->skimming || (peer.cgroup && decoder->wanted[peer.cgroup - 1]))
			step_add_peer(decoder->step, tally, &peer, MAX_PEERS);
	}
}

static void get_readings(struct counts_decoder *decoder, struct reader *in, uint32_t id)
{
	uint64_t mask = get_mask(decoder, in, decoder->layout.of_readings);
	uint64_t values[N_READINGS];
	struct readings readings;

	get_values(&decoder->layout, in, mask, COLUMN_READINGS, values);
	readings = readings_from(known_columns(&decoder->layout, mask), values);
	step_add_readings(decoder->step, id, &readings);
}

static void get_row(struct counts_decoder *decoder, struct reader *body, bool figures)
{
	struct step *step = decoder->step;
	uint32_t id = varint_get_below(body, decoder->n_cgroups);
	uint64_t flags = varint_get_below(body, ROW_FLAGS);
	struct reader in = get_part(body);

	if (decoder->selected && !decoder->selected[id])
		return;
	if (id < step->rows.count && step->rows.items[id].listed)
		reader_fail(&in);
	step_row(step, id)->removed = flags & ROW_REMOVED;
	decoder->skimming = decoder->wanted && !decoder->wanted[id];
	if (decoder->no_readings || decoder->skimming)
		flags &= ~(uint64_t)ROW_HAS_READINGS;
	if (decoder->readings_only && !(flags & ROW_HAS_READINGS))
		figures = false;
	if (figures && flags & ROW_HAS_SELF)
		get_tally(decoder, &in, step_tally(step, id, false),
			  !(flags & (ROW_HAS_DEPARTED | ROW_HAS_READINGS)));
	if (figures && flags & ROW_HAS_DEPARTED)
		get_tally(decoder, &in, step_tally(step, id, true), !(flags & ROW_HAS_READINGS));
	if (figures && flags & ROW_HAS_READINGS)
		get_readings(decoder, &in, id);
	if (in.failed)
		reader_fail(body);
}

static bool get_step(struct counts_decoder *decoder, struct reader body, struct reader host_use,
		     bool figures)
{
	struct snapshot_header *header = &decoder->step->header;

	step_clear(decoder->step);
	header->elapsed_ns = varint_get(&body);
	get_measured(decoder, &body);
	get_usage(decoder, &body, header->system);
	get_usage(decoder, &body, header->idle);
	get_usage(decoder, &body, header->unattributed);
	get_losses(&body, header->losses);
	if (host_use.end)
		host_use_decode(&host_use, &header->host_use);
	while (body.next < body.end && goes_on(decoder, &body))
		get_row(decoder, &body, figures);
	return !body.failed && !host_use.failed;
}

struct step *counts_decoder_next(struct counts_decoder *decoder, struct span window, bool figures)
{
	struct span *left = &decoder->left;

	while (decoder->steps_left && !decoder->in.failed && left->from_ns < window.to_ns) {
		uint64_t most = (left->to_ns - left->from_ns) / MILLISECOND;
		uint64_t length_ns = varint_get_below(&decoder->in, most + 1) * MILLISECOND;
		struct span span = { left->from_ns, left->from_ns + length_ns };
		struct reader body = get_part(&decoder->in);
		struct reader host_use =
			decoder->host_uses.end ? get_part(&decoder->host_uses) : (struct reader){};

		decoder->steps_left--;
		left->from_ns = span.to_ns;
		if (length_ns && !spans_overlap(span, window))
			continue;
		if (!length_ns || !get_step(decoder, body, host_use, figures)) {
			reader_fail(&decoder->in);
			break;
		}
		decoder->step->header.started_ns = span.from_ns;
		decoder->step->header.time_ns = span.to_ns;
		return decoder->step;
	}
	return NULL;
}
