#include "model/paths.h"

static void path_free(struct path *path)
{
	name_unref(path->name);
	legacy_free(path->legacy);
	free(path);
}

void paths_release(struct paths *paths)
{
	HASH_DESTROY(paths->table, path_free);
}

static void wake(struct paths *paths, struct path *path)
{
	DL_DELETE(paths->dormant, path);
	paths->n_dormant--;
}

struct path *paths_get(struct paths *paths, const char *text)
{
	struct path *path;

	HASH_FIND_STR(paths->table, text, path);
	if (!path) {
		path = NEW(struct path);
		path->name = name_new(text);
		HASH_ADD_KEYPTR(hh, paths->table, path->name->text, path->name->length, path);
	} else if (!path->cgroups) {
		wake(paths, path);
	}
	if (!path->cgroups++)
		paths->bytes += path->name->length;
	return path;
}

void paths_put(struct paths *paths, struct path *path)
{
	if (--path->cgroups)
		return;
	paths->bytes -= path->name->length;
	DL_APPEND(paths->dormant, path);
	if (++paths->n_dormant > MAX_DORMANT_PATHS) {
		struct path *oldest = paths->dormant;

		wake(paths, oldest);
		HASH_DEL(paths->table, oldest);
		path_free(oldest);
	}
}

void path_bequeath(struct path *path, const uint64_t *self, const uint64_t *total,
		   struct delays *delays, int width)
{
	if (!path->legacy)
		path->legacy = xcalloc(1, legacy_size(width));
	usage_add(path->legacy->usage, self, width);
	if (total)
		usage_add(path->legacy->usage + width, total, width);
	delays_merge(&path->legacy->delays, delays);
}
