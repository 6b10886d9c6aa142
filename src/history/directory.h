/* The names of the files in the history's directory. Any other file there is ignored. */
#pragma once

#include "history/block.h"

#define DAMAGED_SUFFIX ".damaged"

struct directory_entry {
	char *path;
	uint64_t serial;    /* the order in which files were made */
	int tier;	    /* the last, if the name has none that this version knows */
	bool is_known;	    /* it has a name that this version gives */
	const char *suffix; /* what follows ".db" in `path` */
};

typedef ARRAY(struct directory_entry) directory_list;

void directory_list_release(directory_list *list);
DEFINE_CLEANUP_IN_PLACE(directory_list, directory_list_release)

/* Oldest first. Returns 0 or a negative errno. */
int directory_read(const char *directory, directory_list *list);
char *directory_path(const char *directory, uint64_t serial, int tier);
