#include "counts/peaks.h"

struct peaks *peaks_new(void)
{
	struct peaks *peaks = NEW(struct peaks);

	peaks->references = 1;
	return peaks;
}

void peaks_unref(struct peaks *peaks)
{
	if (!peaks || !reference_drop(&peaks->references))
		return;
	interner_release(&peaks->ids);
	free(peaks->bytes.items);
	free(peaks);
}

size_t peaks_memory(const struct peaks *peaks)
{
	return interner_memory(&peaks->ids) + peaks->bytes.capacity * sizeof(uint64_t);
}

void peaks_note(struct peaks *peaks, uint64_t id, uint64_t bytes)
{
	uint32_t place = interner_add(&peaks->ids, &id, sizeof(id));

	if (place == peaks->bytes.count)
		PUSH(peaks->bytes, 0);
	peaks->bytes.items[place] = MAX(peaks->bytes.items[place], bytes);
}

void peaks_apply(const struct peaks *peaks, struct snapshot *window)
{
	for (struct snapshot_row *row = window->rows; row < window->rows + window->n_rows; row++) {
		uint32_t place = interner_find(&peaks->ids, &row->id, sizeof(row->id));
		struct readings readings = readings_select(row->readings, ~(column_set)0);
		uint64_t most = MAX(readings_get(&readings, COLUMN_MEMORY_BYTES),
				    readings_get(&readings, COLUMN_PEAK_BYTES));

		if (place != NOT_INTERNED)
			most = MAX(most, peaks->bytes.items[place]);
		else if (!readings_have(&readings, COLUMN_MEMORY_BYTES))
			continue;
		readings_set(&readings, COLUMN_PEAK_BYTES, most);
		readings_keep(&row->readings, &readings);
	}
}
