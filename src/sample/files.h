/* The files that the unwinder has been given. They are told apart by inode and change time, never
 * by path or build id, both of which a container chooses. */
#pragma once

#include "base/hash.h"
#include "sample/child.h"

struct file_identity {
	uint64_t device, inode, size, modified_ns;
};

struct file {
	uint32_t id;
	struct file_identity identity;
	int references;
	bool parsed;
	size_t memory;
	char build_id[BUILD_ID_SIZE];
	struct file *prev, *next; /* while no process maps it */
	UT_hash_handle hh, by_id;
};

struct files {
	struct unwinder *unwinder;
	struct file *by_identity, *by_id, *unused;
	size_t unused_memory;
	uint32_t last_id;
	struct file_identity deadly[32]; /* the unwinder died while it read these */
	unsigned n_deadly;
};

/* Returns a reference to the file behind `path_fd`, which may be opened with O_PATH, or NULL. */
struct file *files_get(struct files *files, int path_fd, enum message_kind kind);
struct file *files_find(const struct files *files, uint32_t id);
struct file *file_ref(struct file *file);
/* A parsed file stays for a while, in case another process maps it. */
void files_unref(struct files *files, struct file *file);
/* Forgets the unused files. `culprit`, which may be NULL, is barred after its second time. */
void files_reset(struct files *files, const struct file *culprit);
