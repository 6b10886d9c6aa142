#include "model/snapshot.h"

struct snapshot *snapshot_new(const struct snapshot_header *header, int capacity)
{
	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->header = *header;
	snapshot->references = 1;
	snapshot->capacity = capacity;
	snapshot->rows = xcalloc(capacity, sizeof(*snapshot->rows));
	snapshot->usages = xcalloc(capacity, sizeof(uint64_t) * 3 * header->schema.width);
	return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	snapshot->references++;
	return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (!snapshot || --snapshot->references)
		return;
	for (int i = 0; i < snapshot->n_rows; i++) {
		name_unref(snapshot->rows[i].path);
		delays_unref(snapshot->rows[i].delays);
		legacy_free(snapshot->rows[i].legacy);
	}
	free(snapshot->rows);
	free(snapshot->usages);
	free(snapshot);
}

struct snapshot_row *snapshot_add(struct snapshot *snapshot, uint64_t id, struct name *path,
				  int parent)
{
	size_t width = snapshot->header.schema.width;
	uint64_t *usages = snapshot->usages + 3 * width * snapshot->n_rows;
	struct snapshot_row *row = &snapshot->rows[snapshot->n_rows++];

	row->id = id;
	row->path = name_ref(path);
	row->parent = parent;
	row->self = usages;
	row->departed = usages + width;
	row->total = usages + 2 * width;
	if (parent != NO_ROW) {
		row->parent_id = snapshot->rows[parent].id;
		row->depth = snapshot->rows[parent].depth + 1;
	}
	return row;
}

size_t snapshot_size(const struct snapshot *snapshot)
{
	size_t usages = sizeof(uint64_t) * 3 * snapshot->header.schema.width;

	return sizeof(*snapshot) + snapshot->n_rows * (sizeof(struct snapshot_row) + usages);
}

struct legacy *legacy_copy(const struct legacy *legacy, int width)
{
	if (!legacy)
		return NULL;
	delays_ref(legacy->delays);
	return xmemdup(legacy, legacy_size(width));
}

void legacy_free(struct legacy *legacy)
{
	if (legacy)
		delays_unref(legacy->delays);
	free(legacy);
}

struct row_index {
	int count;
	struct indexed_row {
		uint64_t id;
		int row;
	} rows[];
};

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct indexed_row *)a)->id, ((const struct indexed_row *)b)->id);
}

struct row_index *row_index_new(const struct snapshot *snapshot)
{
	struct row_index *index =
		xcalloc(1, sizeof(*index) + snapshot->n_rows * sizeof(struct indexed_row));

	index->count = snapshot->n_rows;
	for (int i = 0; i < index->count; i++)
		index->rows[i] = (struct indexed_row){ snapshot->rows[i].id, i };
	qsort(index->rows, index->count, sizeof(*index->rows), by_id);
	return index;
}

void row_index_free(struct row_index *index)
{
	free(index);
}

int row_index_find(const struct row_index *index, uint64_t id)
{
	const struct indexed_row key = { .id = id };
	const struct indexed_row *found =
		bsearch(&key, index->rows, index->count, sizeof(key), by_id);

	return found ? found->row : NO_ROW;
}
