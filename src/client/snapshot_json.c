#include "client/snapshot_json.h"

#include "client/counts_json.h"
#include "counts/row_index.h"

#define ROWS_KEY "cgroups"

static bool read_header(void *context, const struct json *document)
{
	struct counts_reader *reader = context;
	struct snapshot_header header = {};
	bool sound = counts_json_header(reader, document, ROWS_KEY, &header);

	if (sound)
		reader->result = snapshot_new(&header, (int)json_member(document, ROWS_KEY)->count);
	gaps_unref(header.gaps);
	return sound;
}

static bool read_row(void *context, const struct json *object)
{
	struct counts_reader *reader = context;
	struct snapshot *snapshot = reader->result;
	const struct schema *schema = &snapshot->header.schema;
	struct known_path *known = counts_json_path(reader, object);
	struct snapshot_row *row;

	if (!known || !json_has(object, "id", JSON_COUNT))
		return false;
	row = snapshot_add(snapshot, counts_json_number(reader, object, "id"), known->path, NO_ROW);
	if (known->row != NO_ROW)
		row->shares_path = snapshot->rows[known->row].shares_path = true;
	known->row = snapshot->n_rows - 1;
	counts_json_labels(object, row->path, true);
	row->parent_id = counts_json_number(reader, object, "parent");
	row->removed = json_has(object, "removed", JSON_TRUE);
	counts_json_readings(reader, object, &row->readings);
	counts_json_usage(reader, object, "self", schema, row->self);
	counts_json_usage(reader, object, "departed", schema, snapshot_departed(snapshot, row));
	counts_json_usage(reader, object, "total", schema, row->total);
	counts_json_waits(reader, object, &row->waits);
	counts_json_waits(reader, json_member(object, "departed_waits"), &row->departed_waits);
	return !reader->malformed;
}

static int depth_of(const struct path *path)
{
	int depth = 0;

	for (const char *c = path->text; *c; c++)
		depth += *c == '/' && c[1];
	return depth;
}

/* In a filtered snapshot, some rows lack their parent. */
static void link_rows(struct snapshot *snapshot)
{
	AUTO(row_index_free) struct row_index *index = row_index_new(snapshot);

	for (int i = 0; i < snapshot->n_rows; i++) {
		struct snapshot_row *row = &snapshot->rows[i];
		int parent = row_index_find(index, row->parent_id);

		if (parent == NO_ROW || parent >= i) {
			row->depth = depth_of(row->path);
		} else {
			row->parent = parent;
			row->depth = snapshot->rows[parent].depth + 1;
		}
	}
}

int json_read(const char *text, size_t size, struct snapshot **result, struct error *error)
{
	struct counts_reader reader = {};
	int r = counts_json_read(&reader, text, size, ROWS_KEY, read_header, read_row, error);
	AUTO(snapshot_unref) struct snapshot *snapshot = reader.result;

	if (r != 0)
		return r;
	link_rows(snapshot);
	*result = TAKE(snapshot);
	return 0;
}
