#include "base/clock.h"
#include "cgroup/left_out.h"
#include "cgroup/path_name.h"
#include "output/counts/host_text.h"
#include "output/page/page_data.h"

void page_put_span(struct buffer *out, struct span span)
{
	json_put_count(out, "start", span.from_ns / MILLISECOND);
	json_put_count(out, "end", span.to_ns / MILLISECOND);
}

static void put_cgroup(struct buffer *out, const struct path *path, uint32_t parent, bool partial,
		       bool chosen)
{
	const char *component = path_last_component(path->text);
	AUTO_BUFFER struct buffer name = {}, printable = {};

	path_add_short_name(&name, path);
	text_add_printable(&printable, buffer_text(&name));
	json_open_object(out, NULL);
	json_put_count(out, "parent", parent);
	json_put_string(out, "part", component);
	if (!streq(buffer_text(&printable), component))
		json_put_string(out, "name", printable.data);
	if (path->stands_for != LABEL_COUNT)
		json_put_bool(out, "workload", true);
	if (path->stands_for == LABEL_CONTAINER_ID && *labels_get(path_labels(path), LABEL_IMAGE))
		json_put_string(out, "image", labels_get(path_labels(path), LABEL_IMAGE));
	if (partial)
		json_put_bool(out, "partial", true);
	if (chosen)
		json_put_bool(out, "chosen", true);
	json_close_object(out);
}

static void put_cgroups(struct buffer *out, const struct cgroup_table *cgroups,
			const struct selector *selector)
{
	uint32_t count = cgroup_table_count(cgroups);
	AUTO_FREE struct path **paths = xcalloc(count, sizeof(struct path *));

	json_open_array(out, "cgroups");
	for (uint32_t id = 0; id < count; id++) {
		uint32_t parent = cgroup_table_parent(cgroups, id);

		paths[id] = cgroup_table_path(cgroups, id, paths[parent]);
		put_cgroup(out, paths[id], parent, cgroup_table_is_partial(cgroups, id),
			   selector && selector_chose(selector, paths[id]->text));
	}
	json_close_array(out);
	for (uint32_t id = 0; id < count; id++)
		path_unref(paths[id]);
}

static void put_columns(struct buffer *out, const struct column_list *columns)
{
	static const char *const units[] = { [UNIT_COUNT] = "count",
					     [UNIT_NANOSECONDS] = "us",
					     [UNIT_MICROSECONDS] = "us",
					     [UNIT_BYTES] = "bytes" };

	json_open_array(out, "columns");
	for (int i = 0; i < columns->count; i++) {
		const struct column_info *column = &column_table[columns->items[i]];

		json_open_object(out, NULL);
		json_put_string(out, "name", column->name);
		json_put_string(out, "title", column->page.title);
		json_put_string(out, "meaning", column->page.meaning);
		json_put_string(out, "unit", units[column->unit]);
		json_put_bool(out, "needsWaits", column->needs_waits);
		json_close_object(out);
	}
	json_close_array(out);
}

/* Nanoseconds, cycles and instructions go in thousands, since their last digits are noise. */
static void put_thousands(struct buffer *out, uint64_t value)
{
	json_put_count(out, NULL, value / 1000 + (value % 1000 >= 500));
}

static void put_value(struct buffer *out, const struct column_list *columns, int place,
		      uint64_t value)
{
	if (place >= columns->count || column_table[columns->items[place]].unit == UNIT_NANOSECONDS)
		put_thousands(out, value);
	else
		json_put_count(out, NULL, value);
}

/* The rows leave out any value that is 0 in all of them, so a rare column costs little. */
static void put_rows(struct buffer *out, const struct slices *slices, const struct slice *slice)
{
	const uint64_t *values = slice->values.items;
	int width = slices_width(slices);
	uint64_t given = 0;
	size_t culprit = 0;

	for (size_t i = 0; i < slice->values.count; i++)
		given |= (uint64_t)(values[i] != 0) << i % width;
	json_open_array(out, "given");
	for (int place = 0; place < width; place++)
		if (given >> place & 1)
			json_put_count(out, NULL, place);
	json_close_array(out);
	json_open_array(out, "rows");
	FOR_EACH(row, slice->rows) {
		json_put_count(out, NULL, 2 * (uint64_t)row->cgroup + row->removed);
		for (int place = 0; place < width; place++, values++)
			if (given >> place & 1)
				put_value(out, &slices->columns, place, *values);
		if (slices->has_culprits)
			json_put_count(out, NULL, row->n_culprits);
		for (size_t end = culprit + row->n_culprits; culprit < end; culprit++) {
			json_put_count(out, NULL, slice->culprits.items[culprit].key);
			put_thousands(out, slice->culprits.items[culprit].amount);
		}
	}
	json_close_array(out);
}

/* Whether the time axis marks a loss. Cut stacks are routine, and show in the graph itself. */
static bool is_marked(const struct slice *slice, enum loss loss)
{
	if (loss == LOSS_SAMPLE_DROPPED || loss == LOSS_HISTORY_DROPPED)
		return slice->losses[loss];
	/* The page shows neither of these figures. */
	if (loss_table[loss].harm == HARM_BLOCKED || loss_table[loss].harm == HARM_REPLIES)
		return false;
	return loss_affects_counts(loss, slice->losses[loss], slice->switches);
}

static void put_host_use(struct buffer *out, const struct host_use *use)
{
	AUTO_BUFFER struct buffer text = {};

	host_add_glance(&text, use);
	if (text.size)
		json_put_string(out, "hostUse", buffer_text(&text));
}

static void put_slice(struct buffer *out, const struct slices *slices, const struct slice *slice)
{
	json_open_object(out, NULL);
	page_put_span(out, slice->span);
	json_put_count(out, "elapsedUs", slice->elapsed_ns / MICROSECOND);
	json_open_array(out, "measuredUs");
	for (int i = 0; i < slices->columns.count; i++)
		json_put_count(out, NULL,
			       slice->measured_ns[slices->columns.items[i]] / MICROSECOND);
	json_close_array(out);
	json_put_count(out, "allCpusUs", slice->all_cpus_ns / MICROSECOND);
	json_put_count(out, "unattributedUs", slice->unattributed_ns / MICROSECOND);
	json_put_count(out, "leftOutUs", slice->left_out_ns / MICROSECOND);
	json_open_object(out, "losses");
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (is_marked(slice, loss))
			json_put_count(out, loss_table[loss].what, slice->losses[loss]);
	json_close_object(out);
	put_host_use(out, slice->host_use);
	put_rows(out, slices, slice);
	json_close_object(out);
}

void page_write_counts(const struct slices *slices, const struct counts_context *context,
		       struct buffer *out)
{
	const struct snapshot_header *header = &slices->header;

	json_open_object(out, NULL);
	page_put_span(out, (struct span){ header->started_ns, header->time_ns });
	json_open_object(out, "extent");
	page_put_span(out, context->extent);
	json_close_object(out);
	json_put_bool(out, "live", context->live);
	json_put_bool(out, "hasCulprits", slices->has_culprits);
	json_put_bool(out, "filtered", header->filtered);
	json_put_count(out, "stepMs", slices->step_ns / MILLISECOND);
	json_put_string(out, "host", header->host);
	put_host_use(out, &header->host_use);
	json_put_string(out, "notes", context->notes ?: "");
	json_put_string(out, "holds", context->holds ?: "");
	json_put_string(out, "typed", context->typed ?: "");
	json_open_array(out, "gaps");
	FOR_EACH(gap, header->gaps->spans) {
		json_open_object(out, NULL);
		page_put_span(out, *gap);
		json_close_object(out);
	}
	json_close_array(out);
	put_columns(out, &slices->columns);
	put_cgroups(out, &slices->cgroups, context->selector);
	json_open_array(out, "slices");
	FOR_EACH(slice, slices->all)
		put_slice(out, slices, slice);
	json_close_array(out);
	json_close_object(out);
}
