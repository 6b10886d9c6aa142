#include "output/page/graph.h"

#include "base/text.h"
#include "output/profile/sorted_stacks.h"
#include "profile/frame_name.h"
#include "profile/own_frame.h"

#define LABEL_BYTES_OF_A_NODE 20

/* Lines that share their first `level` labels, and so belong below one node. */
struct branch {
	size_t first, end, level;
	uint32_t parent;
};

struct builder {
	struct graph graph;
	struct sorted_stacks sorted;
	struct own_frames own;
	uint64_t *earlier; /* by line, and one more: the weight of all earlier lines */
	uint64_t *of_leaves, *of_tasks, *of_cgroups; /* the weights by label, task and text */
	uint64_t least;				     /* what is lighter is merged */
	uint32_t *own_labels;			     /* ids plus one, by those of `sorted` */
	uint32_t *leaves;			     /* by those too: the latest merged leaf */
	ARRAY(struct branch) pending;
};

void graph_release(struct graph *graph)
{
	interner_release(&graph->labels);
	interner_release(&graph->tasks);
	free(graph->nodes.items);
	free(graph->samples.items);
	*graph = (struct graph){};
}

void graph_add_label(struct buffer *out, enum box_kind kind, const char *name, const char *file)
{
	buffer_putc(out, (char)kind);
	text_add_printable(out, name);
	buffer_putc(out, '\n');
	text_add_printable(out, file);
}

static enum box_kind kind_of(const struct frame *frame)
{
	if (frame->kind != FRAME_USER)
		return frame->kind == FRAME_KERNEL ? BOX_KERNEL : BOX_CUT;
	if (frame->flags & FRAME_SCRIPT)
		return BOX_USER;
	if (frame->flags & FRAME_INLINED)
		return BOX_INLINED;
	if (!frame->function)
		return BOX_UNKNOWN;
	return !frame->language && frame_is_generated(frame) ? BOX_GENERATED : BOX_USER;
}

/* C, C++ and Rust look alike. Their labels leave the language out, so that a function stays one box
 * even if its file's DWARF was at hand for only some samples. */
static void label_frame(struct buffer *out, const struct frame *frame)
{
	AUTO_BUFFER struct buffer name = {};

	frame_add_marked_name(&name, frame);
	graph_add_label(out, kind_of(frame), buffer_text(&name),
			frame->flags & FRAME_SCRIPT || frame->line ? frame->source : frame->file);
	if (frame->language > LANGUAGE_RUST)
		buffer_printf(out, "\n%d", frame->language);
}

static const struct task_key *task_of(const struct builder *builder, size_t line)
{
	return interner_key(&builder->sorted.profile->sums->tasks,
			    sorted_stacks_sum(&builder->sorted, line)->task);
}

static size_t own_level(struct builder *builder, size_t line)
{
	const struct sorted_line *of = &builder->sorted.lines.items[line];

	return of->depth ? own_frame(&builder->own, (struct stack){ of->frames, of->depth }) : 0;
}

static uint32_t leaf_of(struct builder *builder, size_t line)
{
	return sorted_stacks_label(&builder->sorted, line, own_level(builder, line));
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t label)
{
	struct graph *graph = &builder->graph;
	uint32_t *own = &builder->own_labels[label];

	if (!*own)
		*own = 1 + interner_add_text(&graph->labels,
					     interner_key(&builder->sorted.labels, label));
	PUSH(graph->nodes, ((struct graph_node){ parent, *own - 1 }));
	return graph->nodes.count - 1;
}

static uint32_t slice_of(const struct builder *builder, size_t line)
{
	const struct profile *profile = builder->sorted.profile;
	uint32_t slice = sorted_stacks_sum(&builder->sorted, line)->time_ns;

	if (task_of(builder, line)->side == SIDE_BEFORE)
		return SLICE_BEFORE;
	while (slice && profile->slices.items[slice].blurred)
		slice--;
	return slice;
}

static void add_sample(struct builder *builder, size_t line, uint32_t node)
{
	const struct task_key *key = task_of(builder, line);
	const struct sample *sum = sorted_stacks_sum(&builder->sorted, line);
	struct graph_task task = { key->cgroup, key->comm, key->pid, key->tid };

	if (builder->of_tasks[sum->task] < builder->least)
		task = (struct graph_task){ key->cgroup, NOT_INTERNED };
	if (builder->of_cgroups[key->cgroup] < builder->least)
		task.cgroup = NOT_INTERNED;
	PUSH(builder->graph.samples,
	     ((struct graph_sample){ slice_of(builder, line),
				     node,
				     interner_add(&builder->graph.tasks, &task, sizeof(task)),
				     { sum->count, sum->value } }));
}

/* A merged stack keeps its own frame, so that the functions' own weights stay right. */
static void add_thin(struct builder *builder, size_t line, uint32_t merged)
{
	const struct graph *graph = &builder->graph;
	uint32_t leaf = leaf_of(builder, line), *node = &builder->leaves[leaf];

	if (builder->of_leaves[leaf] < builder->least) {
		add_sample(builder, line, merged);
		return;
	}
	if (!*node || graph->nodes.items[*node].parent != merged)
		*node = add_node(builder, merged, leaf);
	add_sample(builder, line, *node);
}

/* Where the lines end that have the label of `first` at the branch's level. */
static size_t end_of_run(const struct builder *builder, const struct branch *branch, size_t first)
{
	const struct sorted_line *lines = builder->sorted.lines.items;
	size_t end = first + 1;

	while (end < branch->end && lines[end].shared > branch->level)
		end++;
	return end;
}

static void add_children(struct builder *builder, struct branch branch)
{
	struct graph *graph = &builder->graph;
	uint32_t merged = 0;

	for (size_t first = branch.first, end; first < branch.end; first = end) {
		uint32_t label = sorted_stacks_label(&builder->sorted, first, branch.level);

		end = end_of_run(builder, &branch, first);
		if (label != END_OF_LINE &&
		    builder->earlier[end] - builder->earlier[first] >= builder->least) {
			PUSH(builder->pending,
			     ((struct branch){ first, end, branch.level + 1,
					       add_node(builder, branch.parent, label) }));
			continue;
		}
		if (label == END_OF_LINE && branch.level)
			graph->nodes.items[branch.parent].own =
				branch.level - 1 - own_level(builder, first);
		if (label != END_OF_LINE && !merged) {
			merged = graph->nodes.count;
			PUSH(graph->nodes,
			     ((struct graph_node){
				     branch.parent,
				     interner_add_text(&graph->labels, "c" MERGED "\n") }));
		}
		for (size_t line = first; line < end; line++)
			if (label == END_OF_LINE)
				add_sample(builder, line, branch.parent);
			else
				add_thin(builder, line, merged);
	}
}

static int by_place(const void *left, const void *right)
{
	const struct graph_sample *a = left, *b = right;

	return COMPARE(a->slice, b->slice) ?: COMPARE(a->node, b->node) ?: COMPARE(a->task, b->task);
}

static void add_up_samples(struct graph *graph)
{
	struct graph_sample *all = graph->samples.items;
	size_t count = 0;

	SORT(graph->samples, by_place);
	FOR_EACH(sample, graph->samples) {
		if (!count || by_place(&all[count - 1], sample)) {
			all[count++] = *sample;
			continue;
		}
		all[count - 1].weight.count += sample->weight.count;
		all[count - 1].weight.value += sample->weight.value;
	}
	graph->samples.count = count;
}

static size_t task_text_bytes(const struct builder *builder)
{
	const struct interner *texts = &builder->sorted.profile->sums->stacks.texts;
	size_t bytes = 0;

	for (uint32_t id = 0; id < interner_count(texts); id++)
		if (builder->of_cgroups[id] >= builder->least)
			bytes += 2 * interner_size(texts, id);
	return bytes;
}

/* Returns false if the graph would be too large. */
static bool build(struct builder *builder, size_t most)
{
	size_t n_labels = interner_count(&builder->sorted.labels);
	AUTO_FREE uint32_t *own_labels = xcalloc(n_labels, sizeof(*own_labels));
	AUTO_FREE uint32_t *leaves = xcalloc(n_labels, sizeof(*leaves));
	size_t task_bytes = task_text_bytes(builder);
	struct graph *graph = &builder->graph;

	builder->own_labels = own_labels;
	builder->leaves = leaves;
	builder->pending.count = 0;
	graph_release(graph);
	PUSH(graph->nodes, ((struct graph_node){ 0, interner_add_text(&graph->labels, "g/\n") }));
	PUSH(builder->pending, ((struct branch){ .end = builder->sorted.lines.count }));
	while (builder->pending.count) {
		add_children(builder, builder->pending.items[--builder->pending.count]);
		if (graph->nodes.count > most ||
		    graph->labels.bytes.size + task_bytes > LABEL_BYTES_OF_A_NODE * most)
			return false;
	}
	add_up_samples(graph);
	return graph->samples.count <= most;
}

static void weigh(struct builder *builder)
{
	const struct samples *sums = builder->sorted.profile->sums;
	size_t count = builder->sorted.lines.count;

	builder->earlier = xcalloc(count + 1, sizeof(uint64_t));
	builder->of_leaves = xcalloc(interner_count(&builder->sorted.labels), sizeof(uint64_t));
	builder->of_tasks = xcalloc(interner_count(&sums->tasks), sizeof(uint64_t));
	builder->of_cgroups = xcalloc(interner_count(&sums->stacks.texts), sizeof(uint64_t));
	for (size_t line = 0; line < count; line++) {
		const struct sample *sum = sorted_stacks_sum(&builder->sorted, line);
		/* A file may have any weights, but their sum must leave room for doubling. */
		uint64_t weight =
			MIN(profile_weight(builder->sorted.profile, sum), UINT64_MAX / 4 / count);

		builder->earlier[line + 1] = builder->earlier[line] + weight;
		builder->of_tasks[sum->task] += weight;
		builder->of_cgroups[task_of(builder, line)->cgroup] += weight;
		if (leaf_of(builder, line) != END_OF_LINE)
			builder->of_leaves[leaf_of(builder, line)] += weight;
	}
}

struct graph graph_make(struct profile *profile, size_t most)
{
	struct builder builder = { .own = own_frames_of(profile), .least = 1 };
	uint64_t total;

	sorted_stacks_make(&builder.sorted, profile, &(struct labeller){ NULL, label_frame });
	weigh(&builder);
	total = builder.earlier[builder.sorted.lines.count];
	while (!build(&builder, most) && builder.least <= total)
		builder.least *= 2;
	if (builder.least > 1)
		buffer_printf(&profile->notes,
			      "boxes thinner than %.2g%% of the graph are shown as " MERGED
			      "; choose a "
			      "smaller cgroup or window to see them, or use pprof\n",
			      100 * (double)builder.least / (double)total);
	sorted_stacks_release(&builder.sorted);
	own_frames_release(&builder.own);
	free(builder.earlier);
	free(builder.of_leaves);
	free(builder.of_tasks);
	free(builder.of_cgroups);
	free(builder.pending.items);
	return builder.graph;
}
