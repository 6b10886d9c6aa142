/* Files below the host's root, which may be mounted elsewhere. A link never leads out of it. */
#pragma once

#include <dirent.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "names/json_texts.h"

struct host_root {
	const char *path;
	int fd;
};

int host_root_open(struct host_root *root, const char *path, struct error *error);

/* The rest return -ENOENT for what is simply not there. */
int host_open_directory(const struct host_root *root, const char *path, DIR **directory,
			struct error *error);
DEFINE_CLEANUP(DIR *, closedir)
int host_read_json(const struct host_root *root, const char *path, size_t limit,
		   const struct json_visitor *visitor, struct error *error);
