/* A mark is something that happened to a cgroup at one moment, such as a kill or a deployment. */
#pragma once

#include "base/memory.h"
#include "cgroup/path.h"

#define PROCESS_NAME_SIZE 16

/* The history stores their names, so a new one needs no new version. */
enum mark_kind {
	MARK_OOM_KILL,
	MARK_FATAL_SIGNAL,
	MARK_RESTART,
	MARK_NEW_PROGRAM,
	MARK_LIMIT_CHANGE,
	MARK_KINDS,
};

/* It owns its paths and texts. Texts are valid UTF-8, and NULL where they do not apply. */
struct mark {
	enum mark_kind kind;
	/* Since the epoch. A storm of like marks is one, with the details of its first. */
	uint64_t first_ns, last_ns;
	uint64_t count;
	struct path *cgroup;
	uint32_t pid;  /* 0 if it is not known */
	char *process; /* its name, and never its command line */
	int signal;
	char *file; /* the new program's */
	/* The limit that was hit or changed, such as "memory.max". A kill without one was the
	 * host's.
	 */
	char *limit;
	struct path *limit_cgroup;
	char *before, *after; /* its text, as the kernel shows it; a kill has only the second */
};

typedef ARRAY(struct mark) mark_list;
