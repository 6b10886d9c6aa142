/* What a cgroup's path tells about it: the unit, container, pod, job or VM that it belongs to. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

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

/* An empty value is a label that the path does not imply. */
struct labels {
	char values[LABEL_COUNT][256];
};

/* Returns whether the path implies any label. Descendants inherit them; the innermost wins. */
bool labels_from_path(const char *path, struct labels *labels);

/* Appends a path's last component, shortened if it holds a container, a pod or a VM. */
void labels_add_short_name(struct buffer *out, const char *path);
