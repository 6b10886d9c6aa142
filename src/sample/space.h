/* A process's executable mappings. A space is shared, by a fork and by samples that await their
 * frames, and is copied before its mappings change. */
#pragma once

#include "base/name.h"
#include "sample/files.h"
#include "sample/process_event.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	struct name *name; /* raw bytes */
	struct file *file; /* or NULL */
	bool tried;	   /* to open the file */
};

struct space {
	int references;
	ARRAY(struct mapping) mappings; /* sorted, and without overlaps */
};

struct space *space_ref(struct space *space);
void space_unref(struct space *space, struct files *files);
/* Adds a mapping in place of whatever it overlaps. *space may be NULL. Returns false if it is full.
 */
bool space_map(struct space **space, const struct process_event *event, struct files *files);

/* Whether the code is in anonymous memory or the like, so that no ELF file is behind it. */
bool mapping_is_generated(const struct mapping *mapping);
