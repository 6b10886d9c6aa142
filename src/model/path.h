/* A cgroup's path, with its labels. The text never changes, and any thread may use a reference. */
#pragma once

#include "base/text.h"
#include "model/labels.h"

struct path {
	atomic_uint references;
	uint32_t length, hash;
	bool plain; /* has no quote, backslash or control character: no format has to escape it */
	uint8_t stands_for;	/* as set by labels_derive() */
	struct labels *implied; /* by the text */
	_Atomic(struct relabelling *) relabelled;
	char text[];
};

/* Derives the labels from every component. path_child() is cheaper. */
struct path *path_new(const char *text);
/* `name` must be valid UTF-8. The child inherits the labels that its parent has now. */
struct path *path_child(const struct path *parent, const char *name);
void path_unref(struct path *path);
DEFINE_CLEANUP(struct path *, path_unref)

static inline struct path *path_ref(struct path *path)
{
	if (path)
		reference_take(&path->references);
	return path;
}

static inline bool path_equal(const struct path *a, const struct path *b)
{
	return a == b || (a && b && a->hash == b->hash && streq(a->text, b->text));
}

/* NULL if it has none. They stay valid as long as the path, even if they are replaced. */
const struct labels *path_labels(const struct path *path);
/* Replaces all labels of this path alone, while other threads may read them. Earlier sets are kept
 * until the path is freed, so this is for names that seldom change. NULL or "" is no label. */
void path_relabel(struct path *path, const char *const values[LABEL_COUNT]);

static inline bool path_is_relabelled(const struct path *path)
{
	return atomic_load_explicit(&path->relabelled, memory_order_relaxed);
}

/* Appends the last component, shortened if it stands for a container, a pod or a VM. */
void path_add_short_name(struct buffer *out, const struct path *path);

/* These two take any text, also one without a slash such as "[unattributed]". */
const char *path_last_component(const char *text);
/* Whether `text` is `ancestor`, or lies below it. */
bool path_is_within(const char *text, const char *ancestor);

uint32_t path_hash(const char *text, size_t length);

/* For the tables of base/hash.h whose items are keyed by the text of their member `path`. */
#define PATH_TABLE_GET(table, key, item) \
	HASH_FIND_BYHASHVALUE(hh, table, (key)->text, (key)->length, (key)->hash, item)
#define PATH_TABLE_PUT(table, item)                                                      \
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, table, (item)->path->text, (item)->path->length, \
				    (item)->path->hash, item)
