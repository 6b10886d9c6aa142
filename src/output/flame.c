/* Merges the stacks into a tree, and puts that into flame.html as JSON. */
#include <inttypes.h>

#include "base/text.h"
#include "output/frame_name.h"
#include "output/profile_formats.h"
#include "output/quote.h"

#define PLACEHOLDER "@PROFILE@"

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
enum label_kind {
	LABEL_CGROUP = 'g',
	LABEL_COMM = 'p',
	LABEL_USER = 'u',
	LABEL_UNKNOWN = '?',
	LABEL_KERNEL = 'k',
	LABEL_CUT = 'c',
};

struct node {
	size_t parent, label;
	uint64_t self;
};

struct graph {
	struct numbering labels, frames, edges;
	ARRAY(size_t) frame_labels;
	ARRAY(struct node) nodes; /* the root first, and each parent before its children */
};

static size_t label_of(struct graph *graph, enum label_kind kind, const char *name,
		       const char *file)
{
	AUTO_BUFFER struct buffer label = {};

	buffer_putc(&label, (char)kind);
	text_add_printable(&label, name);
	buffer_putc(&label, '\n');
	text_add_printable(&label, file ? file : "");
	return numbering_of_text(&graph->labels, buffer_text(&label));
}

static enum label_kind kind_of(const struct frame *frame)
{
	if (frame->kind == FRAME_USER)
		return frame->function ? LABEL_USER : LABEL_UNKNOWN;
	return frame->kind == FRAME_KERNEL ? LABEL_KERNEL : LABEL_CUT;
}

static size_t frame_label(struct graph *graph, const struct frame *frame)
{
	AUTO_BUFFER struct buffer name = {};
	size_t number;

	if (!numbering_add(&graph->frames, &frame, sizeof(frame), &number))
		return graph->frame_labels.items[number];
	frame_add_name(&name, frame);
	number = label_of(graph, kind_of(frame), buffer_text(&name), frame->file);
	PUSH(graph->frame_labels, number);
	return number;
}

static size_t child(struct graph *graph, size_t parent, size_t label)
{
	size_t edge[] = { parent, label }, number;

	if (numbering_add(&graph->edges, edge, sizeof(edge), &number))
		PUSH(graph->nodes, ((struct node){ parent, label }));
	return number + 1;
}

static void add_trace(struct graph *graph, const struct trace *trace, uint64_t weight)
{
	AUTO_FREE char *path = xstrdup(trace->cgroup);
	char *rest = path;
	size_t node = 0;

	for (const char *component; (component = strsep(&rest, "/"));)
		if (*component)
			node = child(graph, node, label_of(graph, LABEL_CGROUP, component, NULL));
	node = child(graph, node, label_of(graph, LABEL_COMM, trace->comm, NULL));
	for (uint64_t i = 0; i < trace->n_frames; i++)
		node = child(graph, node, frame_label(graph, trace->frames[i]));
	graph->nodes.items[node].self += weight;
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

static void add_json(struct buffer *out, const struct profile *profile, const struct graph *graph)
{
	buffer_printf(out, "{\"offCpu\":%s,\"startMs\":%" PRIu64 ",\"durationUs\":%" PRIu64,
		      profile->off_cpu ? "true" : "false", profile->start_ns / 1000000,
		      profile->duration_ns / 1000);
	add_string(out, ",\"event\":", profile->event);
	add_string(out, ",\"selection\":", profile->selection);
	add_string(out, ",\"notes\":", profile->notes);
	buffer_puts(out, ",\n\"labels\":[");
	FOR_EACH(label, graph->labels.keys)
		add_string(out, label == graph->labels.keys.items ? "" : ",", *label);
	/* Three numbers for each node. The distance to the parent is mostly a single digit. */
	buffer_puts(out, "],\n\"nodes\":[");
	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];

		buffer_printf(out, "%s%zu,%zu,%" PRIu64, i ? "," : "", i - node->parent,
			      node->label, node->self);
	}
	buffer_puts(out, "]}");
}

void flame_write(const struct profile *profile, struct buffer *out)
{
	const char *placeholder = strstr(flame_page, PLACEHOLDER);
	struct graph graph = {};
	struct node root = { .label = label_of(&graph, LABEL_CGROUP, "/", NULL) };

	PUSH(graph.nodes, root);
	FOR_EACH(entry, profile->entries)
		if (profile_weight(profile, entry))
			add_trace(&graph, entry->trace, profile_weight(profile, entry));
	buffer_add(out, flame_page, placeholder - flame_page);
	add_json(out, profile, &graph);
	buffer_puts(out, placeholder + strlen(PLACEHOLDER));

	free(graph.nodes.items);
	free(graph.frame_labels.items);
	numbering_release(&graph.labels);
	numbering_release(&graph.frames);
	numbering_release(&graph.edges);
}
