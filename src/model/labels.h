/* What a cgroup's path tells about it: the unit, container, pod, job or VM that it belongs to. */
#pragma once

#include "base/memory.h"
#include "model/references.h"

#define CONTAINER_ID_LENGTH 64

enum label {
	LABEL_UNIT,
	LABEL_CONTAINER_ID,
	LABEL_RUNTIME,
	LABEL_POD_UID,
	LABEL_QOS_CLASS,
	LABEL_SLURM_JOB,
	LABEL_VM,
	LABEL_COUNT,
};

extern const char *const label_names[LABEL_COUNT];

/* An immutable set, shared by a cgroup and the descendants that add nothing. NULL is an empty one.
 */
struct labels;

/* The labels of the cgroup `name`, which inherits its parent's; the innermost match wins.
 * `stands_for` is set to the container id, pod UID or VM that `name` holds, or to LABEL_COUNT. */
struct labels *labels_derive(struct labels *inherited, const char *parent_name, const char *name,
			     enum label *stands_for);
/* A set with these values, to take the place of `old`. NULL or "" is no label. */
struct labels *labels_replace(const struct labels *old, const char *const values[LABEL_COUNT]);
void labels_unref(struct labels *labels);
DEFINE_CLEANUP(struct labels *, labels_unref)

/* "" for a label that the set lacks. */
const char *labels_get(const struct labels *labels, enum label label);
bool labels_any(const struct labels *labels);
bool labels_are(const struct labels *labels, const char *const values[LABEL_COUNT]);
