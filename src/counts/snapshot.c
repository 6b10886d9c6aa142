#include "counts/snapshot.h"

#include "counts/victims.h"

struct snapshot *snapshot_new(const struct snapshot_header *header, int capacity)
{
	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->header = *header;
	gaps_ref(header->gaps);
	snapshot->references = 1;
	snapshot->capacity = capacity;
	snapshot->rows = xcalloc(capacity, sizeof(*snapshot->rows));
	snapshot->usages = xcalloc(capacity, sizeof(uint64_t) * 2 * header->schema.width);
	return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	reference_take(&snapshot->references);
	return snapshot;
}

static void release_contents(struct snapshot *snapshot)
{
	for (int i = 0; i < snapshot->n_rows; i++) {
		path_unref(snapshot->rows[i].path);
		waits_unref(snapshot->rows[i].waits);
		waits_unref(snapshot->rows[i].departed_waits);
		waits_unref(snapshot->rows[i].total_waits);
		readings_unref(snapshot->rows[i].readings);
		if (snapshot->rows[i].departed != no_usage)
			free((void *)snapshot->rows[i].departed);
	}
	victims_free(snapshot->victims);
	gaps_unref(snapshot->header.gaps);
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (!snapshot || !reference_drop(&snapshot->references))
		return;
	release_contents(snapshot);
	free(snapshot->rows);
	free(snapshot->usages);
	free(snapshot);
}

static void *cleared(void *memory, size_t count, size_t size)
{
	return memset(xrealloc(memory, count, size), 0, count * size);
}

struct snapshot *snapshot_renew(struct snapshot *spent, const struct snapshot_header *header,
				int capacity)
{
	if (!spent || !reference_is_only(&spent->references)) {
		snapshot_unref(spent);
		return snapshot_new(header, capacity);
	}
	release_contents(spent);
	spent->header = *header;
	gaps_ref(header->gaps);
	spent->n_rows = 0;
	/* Were it to shrink, the next snapshot would not fit in its place. */
	spent->capacity = MAX(capacity, spent->capacity);
	spent->rows = cleared(spent->rows, spent->capacity, sizeof(*spent->rows));
	spent->usages = cleared(spent->usages, spent->capacity,
				sizeof(uint64_t) * 2 * header->schema.width);
	spent->victims = NULL;
	return spent;
}

struct snapshot_row *snapshot_add(struct snapshot *snapshot, uint64_t id, struct path *path,
				  int parent)
{
	size_t width = snapshot->header.schema.width;
	uint64_t *usages = snapshot->usages + 2 * width * snapshot->n_rows;
	struct snapshot_row *row = &snapshot->rows[snapshot->n_rows++];

	row->id = id;
	row->path = path_ref(path);
	row->parent = parent;
	row->self = usages;
	row->total = usages + width;
	row->departed = no_usage;
	if (parent != NO_ROW) {
		row->parent_id = snapshot->rows[parent].id;
		row->depth = snapshot->rows[parent].depth + 1;
	}
	return row;
}

uint64_t *snapshot_departed(const struct snapshot *snapshot, struct snapshot_row *row)
{
	if (row->departed == no_usage)
		row->departed = xcalloc(snapshot->header.schema.width, sizeof(uint64_t));
	return (uint64_t *)row->departed;
}

void snapshot_add_up(struct snapshot *snapshot)
{
	int width = snapshot->header.schema.width;

	for (int i = snapshot->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &snapshot->rows[i];

		usage_add(row->total, row->self, width);
		usage_add(row->total, row->departed, width);
		if (row->parent != NO_ROW)
			usage_add(snapshot->rows[row->parent].total, row->total, width);
	}
}

void snapshot_header_subtract(struct snapshot_header *header, const struct snapshot_header *before)
{
	int width = header->schema.width;

	header->window = true;
	header->total_waits = false;
	header->elapsed_ns -= before->elapsed_ns;
	usage_subtract(header->system, before->system, width);
	usage_subtract(header->idle, before->idle, width);
	usage_subtract(header->unattributed, before->unattributed, width);
	usage_subtract(header->losses, before->losses, LOSS_COUNT);
	host_use_subtract(&header->host_use, &before->host_use);
}

size_t snapshot_size(const struct snapshot *snapshot)
{
	size_t usages = sizeof(uint64_t) * 3 * snapshot->header.schema.width;

	return sizeof(*snapshot) + snapshot->n_rows * (sizeof(struct snapshot_row) + usages);
}

int snapshot_find(const struct snapshot *snapshot, const struct path *path)
{
	for (int i = 0; i < snapshot->n_rows; i++)
		if (path_equal(snapshot->rows[i].path, path))
			return i;
	return NO_ROW;
}
