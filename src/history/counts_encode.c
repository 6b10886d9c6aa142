#include "base/bit_packing.h"
#include "history/counts_codec.h"
#include "history/host_codec.h"

/* One step on its way into the block. */
struct encoding {
	const struct step *step;
	struct cgroup_copier copier;
	column_set measured;
	struct buffer rows, row;
	culprit_list waits;
	struct culprit_sorter sorter;
};

void counts_encoder_init(struct counts_encoder *encoder)
{
	*encoder = (struct counts_encoder){};
	cgroup_table_init(&encoder->cgroups);
}

void counts_encoder_release(struct counts_encoder *encoder)
{
	cgroup_table_release(&encoder->cgroups);
	buffer_release(&encoder->steps);
	buffer_release(&encoder->host_uses);
}

/* A text that was cut to fit may end amid a character. */
static void put_text(struct buffer *out, const char *text)
{
	size_t length = strlen(text);

	while (!text_is_valid(text, length))
		length--;
	varint_put_bytes(out, text, length);
}

static void put_head(struct buffer *out, const struct snapshot_header *header)
{
	const struct schema *schema = &header->schema;

	varint_put(out, schema->waits * STEPS_HAVE_WAITS | header->subtree * STEPS_OF_NAMESPACE |
				header->filtered * STEPS_FILTERED |
				(*header->host ? STEPS_HAVE_HOST : 0));
	if (*header->host)
		put_text(out, header->host);
	put_text(out, header->profiling);
	varint_put(out, schema->n_events);
	for (const struct event_info *event = schema->events;
	     event < schema->events + schema->n_events; event++) {
		put_text(out, event->name);
		put_text(out, event->reason);
		varint_put(out, event->status);
		varint_put(out, event->role);
		varint_put(out, event->per + 1);
		varint_put(out, event->group + 1);
		varint_put(out, event->measured * EVENT_WAS_MEASURED |
					event->multiplexed * EVENT_WAS_MULTIPLEXED);
	}
}

/* The columns are listed in the order of their constants, but for those of events. */
static void put_layout(struct buffer *out)
{
	varint_put(out, N_COLUMNS - EVENT_COLUMNS);
	for (const struct column_info *column = column_table; column < column_table + N_COLUMNS;
	     column++) {
		if (column->of_events)
			continue;
		put_text(out, column->name);
		varint_put(out, column->over_time);
		varint_put(out, column->over_tree);
	}
	varint_put(out, N_REASONS);
	for (enum reason reason = 0; reason < N_REASONS; reason++) {
		put_text(out, reason_table[reason].name);
		varint_put(out, reason_shown(reason));
	}
	varint_put(out, CULPRIT_KINDS);
	for (int kind = 0; kind < CULPRIT_KINDS; kind++)
		put_text(out, culprit_kind_names[kind]);
}

/* Most cgroups have 0 in most columns, so a mask tells which follow.
 *
 * An event that had its counter throughout has an estimate that equals its count, and times that
 * equal the CPU time. Only the differences are stored, so those three take one byte together. */
static void put_usage(const struct encoding *encoding, struct buffer *out, const uint64_t *usage)
{
	const struct schema *schema = &encoding->step->header.schema;
	char *end = buffer_reserve(out, (1 + COLUMN_EVENTS) * VARINT_SIZE);
	uint64_t cpu_ns = encoding->measured & COLUMN_BIT(COLUMN_CPU_NS) ? usage[COLUMN_CPU_NS] : 0;
	column_set stored = usage_filled(usage) & encoding->measured;

	end = varint_write_any(end, stored);
	for (column_set left = stored; left; left &= left - 1)
		end = varint_write_any(end, usage[__builtin_ctzll(left)]);
	out->size = end - out->data;
	for (int i = 0; i < schema->n_events; i++) {
		const uint64_t *event = usage + schema->events[i].column;

		varint_put(out, event[EVENT_COUNT]);
		if (schema->events[i].group != NO_GROUP)
			bits_put(out,
				 (uint64_t[]){ zigzag(event[EVENT_ESTIMATE] - event[EVENT_COUNT]),
					       zigzag(event[EVENT_ENABLED_NS] - cpu_ns),
					       zigzag(event[EVENT_RUNNING_NS] - cpu_ns) },
				 EVENT_COLUMNS - 1);
	}
}

static void put_readings(struct buffer *out, const struct readings *readings)
{
	varint_put(out, readings->present >> EVENT_COLUMNS);
	for (column_set left = readings->present; left; left &= left - 1)
		varint_put(out, readings_get(readings, __builtin_ctzll(left)));
}

/* By name, so that other versions can have other causes. */
static void put_losses(struct buffer *out, const uint64_t *losses)
{
	size_t count = 0;

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		count += losses[loss] != 0;
	varint_put(out, count);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		if (!losses[loss])
			continue;
		put_text(out, loss_names[loss]);
		varint_put(out, losses[loss]);
	}
}

/* Leaves the waits in `encoding`, with the block's ids. Folding comes first, or the block would
 * name culprits that it does not keep. */
static void translate_waits(struct encoding *encoding, const culprit_list *waits)
{
	culprit_list *list = &encoding->waits;
	uint32_t previous = 0;
	bool sorted = true;

	culprits_copy(list, waits);
	culprits_fold(list, &encoding->step->cgroups, MAX_CULPRITS);
	for (size_t i = 0; i < list->count; i++) {
		uint32_t key = list->items[i].key;

		if (key_has_cgroup(key))
			key = key_renumbered(key,
					     cgroup_copier_id(&encoding->copier, key_cgroup(key)));
		list->items[i].key = key;
		sorted &= key >= previous;
		previous = key;
	}
	if (!sorted)
		culprits_sort(list, cgroup_table_count(encoding->copier.to), &encoding->sorter);
}

static bool has_figures(const struct tally *tally, int width)
{
	for (int i = 0; tally && i < width; i++)
		if (tally->usage[i])
			return true;
	return tally && (tally->culprits.count || tally->peers.count);
}

/* The key at which a group ends. Kinds, buckets and cgroups are packed apart, as their keys and
 * amounts differ in size. */
static uint32_t end_of_group(uint32_t key)
{
	return reason_key(key_reason(key), key_has_cgroup(key)	 ? KEYS_PER_REASON
					   : key_has_bucket(key) ? FIRST_CGROUP_KEY
								 : FIRST_BUCKET_KEY);
}

static void put_culprits(struct buffer *out, culprit_list list)
{
	for (size_t at = 0, count; at < list.count; at += count) {
		const struct culprit_entry *group = list.items + at;
		uint64_t distances[MAX_PACKED], amounts[MAX_PACKED];
		uint32_t end = end_of_group(group->key), least = group->key + 1;

		amounts[0] = group->amount;
		for (count = 1; at + count < list.count && group[count].key < end; count++) {
			distances[count] = group[count].key - least;
			amounts[count] = group[count].amount;
			least = group[count].key + 1;
		}
		varint_put(out, count);
		varint_put(out, key_reason(group->key));
		varint_put(out, key_place(group->key));
		bits_put(out, distances + 1, count - 1);
		bits_put(out, amounts, count);
	}
	varint_put(out, 0);
}

static void put_peer(struct encoding *encoding, struct buffer *out, const struct peer *peer)
{
	const struct address *address = &peer->address;
	size_t size = address_is_none(address)	 ? 0
		      : address_is_ipv4(address) ? IPV4_SIZE
						 : sizeof(address->ip);
	uint64_t other = 0;

	if (peer->cgroup)
		other = 1 + 2 * cgroup_copier_id(&encoding->copier, peer->cgroup - 1) +
			peer->descendants;
	varint_put_bytes(out, address->ip + sizeof(address->ip) - size, size);
	if (size)
		varint_put(out, address->port);
	varint_put(out, other);
	varint_put(out, peer->figures.replies);
	varint_put(out, peer->figures.reply_ns);
	varint_put(out, peer->figures.blocked_ns);
}

static void put_tally(struct encoding *encoding, const struct tally *tally)
{
	put_usage(encoding, &encoding->row, tally->usage);
	translate_waits(encoding, &tally->culprits);
	put_culprits(&encoding->row, encoding->waits);
	varint_put(&encoding->row, tally->peers.count);
	FOR_EACH(peer, tally->peers)
		put_peer(encoding, &encoding->row, peer);
}

static void put_row(struct encoding *encoding, uint32_t id)
{
	const struct step_row *row = &encoding->step->rows.items[id];
	int width = encoding->step->header.schema.width;
	bool self = has_figures(row->self, width), departed = has_figures(row->departed, width);
	uint64_t flags = row->removed * ROW_REMOVED | self * ROW_HAS_SELF |
			 departed * ROW_HAS_DEPARTED | (row->readings ? ROW_HAS_READINGS : 0);

	varint_put(&encoding->rows, cgroup_copier_id(&encoding->copier, id));
	encoding->row.size = 0;
	if (self)
		put_tally(encoding, row->self);
	if (departed)
		put_tally(encoding, row->departed);
	if (row->readings)
		put_readings(&encoding->row, row->readings);
	varint_put(&encoding->rows, flags);
	varint_put_bytes(&encoding->rows, encoding->row.data, encoding->row.size);
}

void counts_encoder_add(struct counts_encoder *encoder, const struct step *step)
{
	struct encoding encoding = { step, cgroup_copier_make(&step->cgroups, &encoder->cgroups),
				     schema_columns(&step->header.schema) };
	const struct snapshot_header *header = &step->header;
	struct buffer *body = &encoding.rows;

	varint_put(body, header->elapsed_ns);
	varint_put(body, encoding.measured);
	put_usage(&encoding, body, header->system);
	put_usage(&encoding, body, header->idle);
	put_usage(&encoding, body, header->unattributed);
	put_losses(body, header->losses);
	for (uint32_t id = 0; id < step->rows.count; id++)
		if (step->rows.items[id].listed)
			put_row(&encoding, id);
	varint_put(&encoder->steps, (header->time_ns - header->started_ns) / MILLISECOND);
	varint_put_bytes(&encoder->steps, body->data, body->size);
	body->size = 0;
	host_use_encode(body, &header->host_use);
	varint_put_bytes(&encoder->host_uses, body->data, body->size);

	encoder->last = *header;
	if (!encoder->n_steps++)
		encoder->span.from_ns = header->started_ns;
	encoder->span.to_ns = header->time_ns;
	encoder->memory += step_memory(step);
	cgroup_copier_release(&encoding.copier);
	buffer_release(&encoding.rows);
	buffer_release(&encoding.row);
	free(encoding.waits.items);
	culprit_sorter_release(&encoding.sorter);
}

static void put_cgroups(struct buffer *out, const struct cgroup_table *cgroups)
{
	varint_put(out, interner_count(&cgroups->labels));
	for (uint32_t id = 0; id < interner_count(&cgroups->labels); id++)
		varint_put_bytes(out, interner_key(&cgroups->labels, id),
				 interner_size(&cgroups->labels, id));
	varint_put(out, cgroup_table_count(cgroups) - 1);
	for (uint32_t id = 1; id < cgroup_table_count(cgroups); id++) {
		const char *name = cgroup_table_name(cgroups, id);

		varint_put(out, cgroup_table_parent(cgroups, id));
		varint_put_bytes(out, name, strlen(name));
		varint_put(out, (uint32_t)(cgroups->entries.items[id].labels + 1));
	}
}

struct block *counts_encoder_pack(const struct counts_encoder *encoder, uint64_t run, int tier)
{
	const struct block_info info = { BLOCK_COUNTS, tier, run, encoder->span, encoder->span };
	AUTO_BUFFER struct buffer content = {};

	put_head(&content, &encoder->last);
	put_layout(&content);
	put_cgroups(&content, &encoder->cgroups);
	varint_put(&content, encoder->n_steps);
	buffer_add(&content, encoder->steps.data, encoder->steps.size);
	varint_put_bytes(&content, encoder->host_uses.data, encoder->host_uses.size);
	return block_pack(&info, &content);
}
