/* Makes marks of what BPF reports: kills, crashes, restarts, new programs and changed limits. */
#pragma once

#include <sched.h>

#include "base/log.h"
#include "counts/marks.h"
#include "counts/tree.h"

struct mark_source;

struct mark_source_options {
	struct tree *tree; /* must outlive the source, as must the losses */
	uint64_t *losses;
	const cpu_set_t *cpus; /* that may be interrupted */
	bool subtree;	       /* the tree lacks some of the host's cgroups by design */
	bool limits;
};

int mark_source_new(const struct mark_source_options *options, struct mark_source **source,
		    struct error *error);
void mark_source_free(struct mark_source *source);
DEFINE_CLEANUP(struct mark_source *, mark_source_free)

/* Has an edge when the ring is filling up. */
int mark_source_fd(const struct mark_source *source);
/* Reads the records so far. Bring the tree's names up to date before each call. */
void mark_source_update(struct mark_source *source);
/* Has the next update hold nothing back, as it is the last. */
void mark_source_stop(struct mark_source *source);
mark_list mark_source_take(struct mark_source *source);
