#include "base/clock.h"
#include "cgroup/path_name.h"
#include "output/page/graph.h"
#include "output/page/page_data.h"

struct writer {
	const struct profile *profile;
	struct graph graph;
	struct interner cgroups; /* numbers the ids of their paths' texts */
	struct buffer *out;
};

static uint32_t add_label(struct writer *writer, enum box_kind kind, const char *name,
			  const char *file)
{
	AUTO_BUFFER struct buffer label = {};

	graph_add_label(&label, kind, name, file);
	return interner_add(&writer->graph.labels, label.data, label.size);
}

static const char *text_of(const struct writer *writer, uint32_t id)
{
	return id == NOT_INTERNED ? MERGED : stacks_text(&writer->profile->sums->stacks, id);
}

/* The component itself keeps a container apart from its next start, which has the same name. */
static uint32_t add_box(struct writer *writer, const struct path *whole, const char *component,
			size_t end)
{
	AUTO(path_unref) struct path *path = NULL;
	AUTO_BUFFER struct buffer name = {};

	if (end != whole->pod_end && end != whole->container_end)
		return add_label(writer, BOX_CGROUP, component, "");
	path = path_ancestor(whole, end);
	path_add_short_name(&name, path);
	return add_label(writer, BOX_CGROUP, buffer_text(&name), component);
}

static void put_cgroup(struct writer *writer, const char *text)
{
	AUTO(path_unref) struct path *path = name_table_path(&writer->profile->cgroup_names, text);
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_BUFFER struct buffer name = {}, printable = {};
	struct buffer *out = writer->out;

	path_add_short_name(&name, path);
	text_add_printable(&printable, buffer_text(&name));
	json_open_object(out, NULL);
	json_put_string(out, "path", text);
	json_put_string(out, "name", buffer_text(&printable));
	json_open_array(out, "boxes");
	for (char *rest = copy, *component; (component = strsep(&rest, "/"));)
		if (*component)
			json_put_count(out, NULL,
				       add_box(writer, path, component,
					       component - copy + strlen(component)));
	json_close_array(out);
	json_close_object(out);
}

static void put_tasks(struct writer *writer)
{
	const struct interner *tasks = &writer->graph.tasks;
	struct buffer *out = writer->out;

	json_open_array(out, "tasks");
	for (uint32_t id = 0; id < interner_count(tasks); id++) {
		const struct graph_task *task = interner_key(tasks, id);

		json_put_count(out, NULL,
			       interner_add(&writer->cgroups, &task->cgroup, sizeof(task->cgroup)));
		json_put_count(out, NULL,
			       add_label(writer, task->comm == NOT_INTERNED ? BOX_CUT : BOX_COMM,
					 text_of(writer, task->comm), ""));
		json_put_count(out, NULL, task->pid);
		json_put_count(out, NULL, task->tid);
	}
	json_close_array(out);
	json_open_array(out, "cgroups");
	for (uint32_t id = 0; id < interner_count(&writer->cgroups); id++)
		put_cgroup(writer,
			   text_of(writer, *(const uint32_t *)interner_key(&writer->cgroups, id)));
	json_close_array(out);
}

/* The distance to the parent is mostly a single digit. */
static void put_nodes(const struct graph *graph, struct buffer *out)
{
	json_open_array(out, "nodes");
	for (size_t i = 0; i < graph->nodes.count; i++) {
		json_put_count(out, NULL, i - graph->nodes.items[i].parent);
		json_put_count(out, NULL, graph->nodes.items[i].label);
	}
	json_close_array(out);
	json_open_array(out, "labels");
	for (uint32_t label = 0; label < interner_count(&graph->labels); label++)
		json_put_string(out, NULL, interner_key(&graph->labels, label));
	json_close_array(out);
}

static void put_own_levels(const struct graph *graph, struct buffer *out)
{
	json_open_array(out, "own");
	FOR_EACH(node, graph->nodes)
		json_put_count(out, NULL, node->own);
	json_close_array(out);
}

static uint64_t period_of(const struct profile *profile)
{
	return profile->subsampling.stride || profile_kind(profile)->weight_unit ? 0
										 : profile->period;
}

/* Writes the samples from *next on that are of this slice. */
static void put_slice(const struct writer *writer, struct profile_slice slice, uint32_t index,
		      size_t *next)
{
	const struct graph *graph = &writer->graph;
	struct buffer *out = writer->out;
	uint32_t node = 0;

	json_open_object(out, NULL);
	page_put_span(out, slice.span);
	json_put_count(out, "durationUs", slice.duration_ns / MICROSECOND);
	json_open_array(out, "samples");
	for (; *next < graph->samples.count && graph->samples.items[*next].slice == index;
	     ++*next) {
		const struct graph_sample *sample = &graph->samples.items[*next];

		json_put_count(out, NULL, sample->node - node);
		json_put_count(out, NULL, sample->task);
		json_put_count(out, NULL, sample->weight.count);
		if (!period_of(writer->profile))
			json_put_count(out, NULL, sample->weight.value);
		node = sample->node;
	}
	json_close_array(out);
	json_close_object(out);
}

static void put_slices(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	struct span whole = { profile->start_ns,
			      MAX(profile->span.to_ns, profile->start_ns + profile->duration_ns) };
	size_t next = 0;

	json_open_array(writer->out, "slices");
	if (!profile->slices.count)
		put_slice(writer, (struct profile_slice){ whole, profile->duration_ns }, 0, &next);
	for (size_t first = 0, end; first < profile->slices.count; first = end) {
		struct profile_slice slice = profile->slices.items[first];

		for (end = first + 1;
		     end < profile->slices.count && profile->slices.items[end].blurred; end++) {
			slice.span.to_ns = profile->slices.items[end].span.to_ns;
			slice.duration_ns += profile->slices.items[end].duration_ns;
		}
		put_slice(writer, slice, first, &next);
	}
	json_close_array(writer->out);
	if (!profile->before.span.to_ns)
		return;
	json_key(writer->out, "before");
	put_slice(writer,
		  (struct profile_slice){ profile->before.span, profile->before.duration_ns },
		  SLICE_BEFORE, &next);
}

static void put_origin(const struct profile *profile, struct buffer *out)
{
	const struct profile_kind *origin = profile_kind(profile);

	json_open_object(out, "origin");
	json_put_string(out, "title", profile->event ?: origin->title);
	json_put_bool(out, "isTime", origin->is_time);
	json_put_bool(out, "isMemory", origin->is_memory);
	json_put_string(out, "rateUnit", origin->rate_unit);
	json_put_string(out, "amount", origin->amount ?: "");
	json_close_object(out);
}

void page_write_stacks(struct profile *profile, size_t most_nodes, struct buffer *out)
{
	struct writer writer = { profile, graph_make(profile, most_nodes), .out = out };

	json_open_object(out, NULL);
	put_origin(profile, out);
	json_put_count(out, "period", period_of(profile));
	json_put_string(out, "by", grouping_names[profile->view.by]);
	json_put_string(out, "selection", profile->selection ?: "");
	json_put_string(out, "notes", buffer_text(&profile->notes));
	put_tasks(&writer);
	put_nodes(&writer.graph, out);
	if (kind_ranks_callers(profile_kind(profile)))
		put_own_levels(&writer.graph, out);
	put_slices(&writer);
	json_close_object(out);
	graph_release(&writer.graph);
	interner_release(&writer.cgroups);
}
