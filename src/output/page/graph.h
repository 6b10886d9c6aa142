/* A profile as the page wants it: a tree of frames, and samples that each end at one of its nodes.
 * What is too thin to fit is merged. */
#pragma once

#include "profile/profile.h"

/* The first character of a label, which the page colours by. The name follows, then the file on a
 * second line, and perhaps the number of an enum language on a third. */
enum box_kind {
	BOX_CGROUP = 'g',
	BOX_COMM = 'p',
	BOX_USER = 'u',
	BOX_GENERATED = 'j',
	BOX_INLINED = 'i',
	BOX_UNKNOWN = '?',
	BOX_KERNEL = 'k',
	BOX_CUT = 'c',
};

#define MERGED "[merged]"
/* In place of a slice's index. */
#define SLICE_BEFORE UINT32_MAX

struct graph_node {
	uint32_t parent, label;
	uint32_t own; /* of the samples that end here: how many levels further out their own frame
			 is */
};

/* The first two are ids of the profile's texts, or NOT_INTERNED for what was merged. */
struct graph_task {
	uint32_t cgroup, comm, pid, tid;
};

struct graph_sample {
	uint32_t slice, node, task;
	struct weight weight;
};

struct graph {
	struct interner labels, tasks;
	ARRAY(struct graph_node) nodes; /* the root first, and each parent before its children */
	ARRAY(struct graph_sample) samples; /* by slice, and then by node */
};

/* It has at most `most` nodes, and as many samples. If it merges any, the profile gets a note. */
struct graph graph_make(struct profile *profile, size_t most);
void graph_release(struct graph *graph);
DEFINE_CLEANUP_IN_PLACE(struct graph, graph_release)

void graph_add_label(struct buffer *out, enum box_kind kind, const char *name, const char *file);
