#include "counts/baseline.h"

#include "base/varint.h"

static void drop_rows(struct baseline *baseline)
{
	for (int i = 0; i < baseline->count; i++) {
		waits_unref(baseline->items[i].waits);
		waits_unref(baseline->items[i].departed_waits);
		readings_unref(baseline->items[i].readings);
	}
}

void baseline_release(struct baseline *baseline)
{
	drop_rows(baseline);
	free(baseline->items);
	buffer_release(&baseline->totals);
	*baseline = (struct baseline){};
}

void baseline_set(struct baseline *baseline, const struct snapshot *snapshot)
{
	size_t width = snapshot->header.schema.width;

	drop_rows(baseline);
	baseline->count = snapshot->n_rows;
	baseline->items = xrealloc(baseline->items, baseline->count, sizeof(*baseline->items));
	baseline->totals.size = 0;
	for (int i = 0; i < baseline->count; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		char *end = buffer_reserve(&baseline->totals, width * VARINT_SIZE);

		baseline->items[i] =
			(struct baseline_row){ row->id, row->parent, baseline->totals.size,
					       waits_ref(row->waits),
					       waits_ref(row->departed_waits) };
		readings_keep(&baseline->items[i].readings, row->readings);
		for (size_t column = 0; column < width; column++)
			end = varint_write(end, row->total[column]);
		baseline->totals.size = end - baseline->totals.data;
	}
}

/* Returns `total`. */
static const uint64_t *read_total(const struct baseline *baseline, int row, size_t width,
				  uint64_t *total)
{
	struct reader reader = { baseline->totals.data + baseline->items[row].total,
				 baseline->totals.data + baseline->totals.size };

	for (size_t column = 0; column < width; column++)
		total[column] = varint_get(&reader);
	return total;
}

/* Each row's place in the baseline, or NO_ROW. A tree keeps its cgroups in the order in which they
 * came. */
static int *match(const struct baseline *baseline, const struct snapshot *snapshot)
{
	int *earlier = xcalloc(snapshot->n_rows, sizeof(*earlier));

	for (int i = 0, at = 0; i < snapshot->n_rows; i++) {
		while (at < baseline->count && baseline->items[at].id != snapshot->rows[i].id)
			at++;
		earlier[i] = at < baseline->count ? at++ : NO_ROW;
	}
	return earlier;
}

void baseline_add_departures(struct baseline *baseline, const int *earlier, int n_rows)
{
	AUTO_FREE bool *stays = xcalloc(baseline->count, sizeof(*stays));

	for (int i = 0; i < n_rows; i++)
		if (earlier[i] != NO_ROW)
			stays[earlier[i]] = true;
	for (int i = baseline->count - 1; i >= 0; i--) {
		const struct baseline_row *row = &baseline->items[i];

		if (stays[i] || row->parent == NO_ROW)
			continue;
		waits_merge(&baseline->items[row->parent].departed_waits, row->waits);
		waits_merge(&baseline->items[row->parent].departed_waits, row->departed_waits);
	}
}

/* Flags the rows that have grown, and their ancestors. Returns their number. */
static int find_grown(const struct baseline *baseline, const struct snapshot *snapshot,
		      const int *earlier, bool *grown)
{
	size_t width = snapshot->header.schema.width;
	uint64_t total[MAX_WIDTH];
	int count = 0;

	for (int i = snapshot->n_rows - 1; i >= 0; i--) {
		const struct snapshot_row *row = &snapshot->rows[i];
		int at = earlier[i];

		grown[i] = grown[i] || at == NO_ROW || row->waits != baseline->items[at].waits ||
			   row->departed_waits != baseline->items[at].departed_waits ||
			   row->readings != baseline->items[at].readings ||
			   memcmp(row->total, read_total(baseline, at, width, total),
				  width * sizeof(uint64_t)) != 0;
		if (grown[i] && row->parent != NO_ROW)
			grown[row->parent] = true;
		count += grown[i];
	}
	return count;
}

struct snapshot *baseline_growth(struct baseline *baseline, const struct snapshot *snapshot)
{
	AUTO_FREE int *earlier = match(baseline, snapshot);
	AUTO_FREE int *moved = xcalloc(snapshot->n_rows, sizeof(*moved));
	AUTO_FREE bool *grown = xcalloc(snapshot->n_rows, sizeof(*grown));
	struct snapshot *growth =
		snapshot_new(&snapshot->header, find_grown(baseline, snapshot, earlier, grown));
	int width = snapshot->header.schema.width;
	uint64_t total[MAX_WIDTH];

	baseline_add_departures(baseline, earlier, snapshot->n_rows);
	for (int i = 0; i < snapshot->n_rows; i++) {
		const struct snapshot_row *row = &snapshot->rows[i];
		AUTO(waits_unref) struct waits *of_departed = NULL;
		struct snapshot_row *copy;
		struct readings since;
		int at = earlier[i];

		if (!grown[i])
			continue;
		moved[i] = growth->n_rows;
		copy = snapshot_add(growth, row->id, row->path,
				    row->parent == NO_ROW ? NO_ROW : moved[row->parent]);
		copy->shares_path = row->shares_path;
		usage_add(copy->total, row->total, width);
		if (at != NO_ROW)
			usage_subtract(copy->total, read_total(baseline, at, width, total), width);
		usage_add(copy->self, copy->total, width);
		if (copy->parent != NO_ROW)
			usage_subtract(growth->rows[copy->parent].self, copy->total, width);
		copy->waits =
			waits_since(row->waits, at == NO_ROW ? NULL : baseline->items[at].waits);
		of_departed = waits_since(row->departed_waits,
					  at == NO_ROW ? NULL : baseline->items[at].departed_waits);
		waits_merge(&copy->waits, of_departed);
		since = readings_since(row->readings,
				       at == NO_ROW ? NULL : baseline->items[at].readings);
		readings_keep_any(&copy->readings, &since);
	}
	return growth;
}
