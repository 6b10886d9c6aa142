/* Merges the stacks into a tree, and puts that into flame.html as JSON. */
#include <inttypes.h>

#include "base/text.h"
#include "model/frame_name.h"
#include "model/path_name.h"
#include "output/profile_formats.h"
#include "output/quote.h"
#include "output/sorted_stacks.h"

#define PLACEHOLDER "@PROFILE@"
/* A page stays within these, which bounds the memory of the daemon and of the browser. */
#define MAX_NODES 200000
#define MAX_LABEL_BYTES (4 << 20)
#define MERGED_LABEL "c[merged]\n"

__asm__(".pushsection .rodata\n"
	".globl flame_page\n"
	".hidden flame_page\n"
	"flame_page:\n"
	".incbin \"src/web/flame.html\"\n"
	".byte 0\n"
	".popsection");
extern const char flame_page[] __attribute__((visibility("hidden")));

/* The first character of a label, which the page colours by. The name follows, then a line break
 * and the file. */
enum box_kind {
	BOX_CGROUP = 'g',
	BOX_COMM = 'p',
	BOX_USER = 'u',
	BOX_SCRIPT = 's',
	BOX_INLINED = 'i',
	BOX_UNKNOWN = '?',
	BOX_KERNEL = 'k',
	BOX_CUT = 'c',
};

struct node {
	uint32_t parent, label;
	uint64_t self, self_before; /* the second is a part of the first */
};

/* Lines that share their first `level` labels, and so belong below one node. */
struct branch {
	size_t first, end, level;
	uint32_t parent;
};

struct graph {
	struct sorted_stacks sorted;
	uint64_t *earlier; /* by line, and one more: the weight of all earlier lines */
	uint64_t least;	   /* a lighter branch is merged */
	uint64_t merged;   /* the weight of those */
	struct interner labels;
	uint32_t *own_labels;	  /* the ids in `labels` plus one, by those of `sorted` */
	ARRAY(struct node) nodes; /* the root first, and each parent before its children */
	ARRAY(struct branch) pending;
};

static void add_label(struct buffer *out, enum box_kind kind, const char *name, const char *file)
{
	buffer_putc(out, (char)kind);
	text_add_printable(out, name);
	buffer_putc(out, '\n');
	text_add_printable(out, file);
	buffer_putc(out, '\0');
}

static void add_id(struct buffer *out, const char *what, uint32_t id)
{
	AUTO_FREE char *name = xprintf("%s %u", what, id);

	add_label(out, BOX_COMM, name, "");
}

/* The component itself keeps a container apart from its next start, which has the same name. */
static void add_cgroup(struct buffer *out, const struct path *whole, const char *component,
		       size_t end)
{
	AUTO(path_unref)
	struct path *path = end == whole->pod_end || end == whole->container_end
				    ? path_ancestor(whole, end)
				    : NULL;
	AUTO_BUFFER struct buffer name = {};

	if (path)
		path_add_short_name(&name, path);
	add_label(out, BOX_CGROUP, path ? buffer_text(&name) : component, path ? component : "");
}

static void label_task(struct buffer *out, const struct task_labels *task,
		       const struct profile *profile)
{
	AUTO(path_unref) struct path *path = name_table_path(&profile->cgroup_names, task->cgroup);
	AUTO_FREE char *text = xstrdup(task->cgroup);
	enum grouping by = profile->view.by;

	for (char *rest = text, *component; (component = strsep(&rest, "/"));)
		if (*component)
			add_cgroup(out, path, component, component - text + strlen(component));
	if (by == BY_PROCESS || by == BY_THREAD)
		add_id(out, "pid", task->pid);
	add_label(out, BOX_COMM, task->comm, "");
	if (by == BY_THREAD)
		add_id(out, "tid", task->tid);
}

static enum box_kind kind_of(const struct frame *frame)
{
	if (frame->flags & (FRAME_SCRIPT | FRAME_INLINED))
		return frame->flags & FRAME_SCRIPT ? BOX_SCRIPT : BOX_INLINED;
	if (frame->kind == FRAME_USER)
		return frame->function ? BOX_USER : BOX_UNKNOWN;
	return frame->kind == FRAME_KERNEL ? BOX_KERNEL : BOX_CUT;
}

static void label_frame(struct buffer *out, const struct frame *frame)
{
	AUTO_BUFFER struct buffer name = {};

	frame_add_marked_name(&name, frame);
	add_label(out, kind_of(frame), buffer_text(&name),
		  frame->flags & FRAME_SCRIPT || frame->line ? frame->source : frame->file);
}

static uint32_t own_label(struct graph *graph, uint32_t label)
{
	if (!graph->own_labels[label])
		graph->own_labels[label] =
			1 + interner_add_text(&graph->labels,
					      interner_key(&graph->sorted.labels, label));
	return graph->own_labels[label] - 1;
}

/* Where the lines end that have the label of `first` at the branch's level. */
static size_t end_of_run(const struct graph *graph, const struct branch *branch, size_t first)
{
	const struct sorted_line *lines = graph->sorted.lines.items;
	size_t end = first + 1;

	while (end < branch->end && lines[end].shared > branch->level)
		end++;
	return end;
}

static void add_own(const struct graph *graph, struct node *node, size_t first, size_t end)
{
	node->self += graph->earlier[end] - graph->earlier[first];
	for (size_t line = first; graph->sorted.profile->before.span.to_ns && line < end; line++)
		if (sorted_stacks_side(&graph->sorted, line) == SIDE_BEFORE)
			node->self_before += sorted_stacks_weight(&graph->sorted, line);
}

static void add_children(struct graph *graph, struct branch branch)
{
	struct node thin = { branch.parent };

	for (size_t first = branch.first, end; first < branch.end; first = end) {
		uint32_t label = sorted_stacks_label(&graph->sorted, first, branch.level), node;
		uint64_t weight;

		end = end_of_run(graph, &branch, first);
		weight = graph->earlier[end] - graph->earlier[first];
		if (label == END_OF_LINE) {
			add_own(graph, &graph->nodes.items[branch.parent], first, end);
		} else if (weight < graph->least) {
			add_own(graph, &thin, first, end);
		} else {
			node = graph->nodes.count;
			PUSH(graph->nodes,
			     ((struct node){ branch.parent, own_label(graph, label) }));
			PUSH(graph->pending,
			     ((struct branch){ first, end, branch.level + 1, node }));
		}
	}
	if (thin.self)
		PUSH(graph->nodes, thin)->label = interner_add_text(&graph->labels, MERGED_LABEL);
	graph->merged += thin.self;
}

/* Returns false if the tree would be too large. */
static bool build_tree(struct graph *graph)
{
	AUTO_FREE uint32_t *own_labels =
		xcalloc(interner_count(&graph->sorted.labels), sizeof(*own_labels));

	graph->own_labels = own_labels;
	interner_release(&graph->labels);
	graph->nodes.count = graph->pending.count = graph->merged = 0;
	PUSH(graph->nodes, ((struct node){ 0, interner_add_text(&graph->labels, "g/\n") }));
	PUSH(graph->pending, ((struct branch){ .end = graph->sorted.lines.count }));
	while (graph->pending.count) {
		add_children(graph, graph->pending.items[--graph->pending.count]);
		if (graph->nodes.count > MAX_NODES || graph->labels.bytes.size > MAX_LABEL_BYTES)
			return false;
	}
	return true;
}

static void build(struct graph *graph, struct profile *profile)
{
	size_t count;

	sorted_stacks_make(&graph->sorted, profile, &(struct labeller){ label_task, label_frame });
	count = graph->sorted.lines.count;
	graph->earlier = xcalloc(count + 1, sizeof(*graph->earlier));
	for (size_t line = 0; line < count; line++)
		graph->earlier[line + 1] =
			graph->earlier[line] + sorted_stacks_weight(&graph->sorted, line);
	for (graph->least = 1; !build_tree(graph);)
		graph->least = graph->least > UINT64_MAX / 2 ? UINT64_MAX : 2 * graph->least;
	if (graph->merged)
		buffer_printf(
			&profile->notes,
			"boxes thinner than %.2g%% of the graph are shown as [merged]; choose a "
			"smaller cgroup or window to see them, or use pprof\n",
			100 * (double)graph->least / (double)graph->earlier[count]);
}

/* Only a '<' can end a script element or start a comment in it. */
static void add_string(struct buffer *out, const char *before, const char *text)
{
	AUTO_BUFFER struct buffer quoted = {};

	buffer_puts(out, before);
	quote_json(&quoted, text ? text : "");
	for (size_t i = 0; i < quoted.size; i++) {
		if (quoted.data[i] == '<')
			buffer_puts(out, "\\u003c");
		else
			buffer_putc(out, quoted.data[i]);
	}
}

static void add_before(struct buffer *out, const struct profile *profile, const struct graph *graph)
{
	buffer_printf(out,
		      ",\n\"before\":{\"startMs\":%" PRIu64 ",\"durationUs\":%" PRIu64
		      ",\"selves\":[",
		      profile->before.span.from_ns / 1000000, profile->before.duration_ns / 1000);
	for (size_t i = 0; i < graph->nodes.count; i++)
		buffer_printf(out, "%s%" PRIu64, i ? "," : "", graph->nodes.items[i].self_before);
	buffer_puts(out, "]}");
}

static void add_json(struct buffer *out, struct profile *profile, const struct graph *graph)
{
	buffer_printf(out, "{\"offCpu\":%s,\"startMs\":%" PRIu64 ",\"durationUs\":%" PRIu64,
		      profile->off_cpu ? "true" : "false", profile->start_ns / 1000000,
		      profile->duration_ns / 1000);
	add_string(out, ",\"event\":", profile->event);
	add_string(out, ",\"selection\":", profile->selection);
	add_string(out, ",\"notes\":", buffer_text(&profile->notes));
	buffer_puts(out, ",\n\"labels\":[");
	for (uint32_t label = 0; label < interner_count(&graph->labels); label++)
		add_string(out, label ? "," : "", interner_key(&graph->labels, label));
	/* Three numbers for each node. The distance to the parent is mostly a single digit. */
	buffer_puts(out, "],\n\"nodes\":[");
	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];

		buffer_printf(out, "%s%zu,%u,%" PRIu64, i ? "," : "", i - node->parent, node->label,
			      node->self);
	}
	buffer_putc(out, ']');
	if (profile->before.span.to_ns)
		add_before(out, profile, graph);
	buffer_putc(out, '}');
}

static void *begin(struct profile *profile)
{
	const char *placeholder = strstr(flame_page, PLACEHOLDER);
	struct rendered *page = NEW(struct rendered);
	struct graph graph = {};

	build(&graph, profile);
	buffer_add(&page->text, flame_page, placeholder - flame_page);
	add_json(&page->text, profile, &graph);
	buffer_puts(&page->text, placeholder + strlen(PLACEHOLDER));

	sorted_stacks_release(&graph.sorted);
	interner_release(&graph.labels);
	free(graph.earlier);
	free(graph.nodes.items);
	free(graph.pending.items);
	return page;
}

const struct profile_format flame_format = { "html",	    "text/html; charset=utf-8",
					     false,	    begin,
					     rendered_next, rendered_end };
