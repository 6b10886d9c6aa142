#include "history/directory.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

#define PREFIX "history-"
#define EXTENSION ".db"

DEFINE_CLEANUP(DIR *, closedir)

void directory_list_release(directory_list *list)
{
	FOR_EACH(entry, *list)
		free(entry->path);
	free(list->items);
}

static void add_entry(directory_list *list, const char *directory, const char *name)
{
	const char *digits = after_prefix(name, PREFIX), *extension = strstr(name, EXTENSION);
	struct directory_entry entry = { .tier = LAST_TIER };
	char *rest;

	if (!digits || !isdigit((unsigned char)*digits) || !extension)
		return;
	entry.serial = strtoull(digits, &rest, 10);
	if (*rest != '-' || entry.serial > INT64_MAX)
		return;
	for (int tier = 0; tier < N_TIERS; tier++) {
		if (after_prefix(rest + 1, tiers[tier].name) == extension) {
			entry.tier = tier;
			entry.is_known = true;
		}
	}
	entry.path = xprintf("%s/%s", directory, name);
	entry.suffix = entry.path + strlen(entry.path) - strlen(extension + strlen(EXTENSION));
	PUSH(*list, entry);
}

static int oldest_first(const void *left, const void *right)
{
	const struct directory_entry *a = left, *b = right;

	return a->serial != b->serial ? COMPARE(a->serial, b->serial) : strcmp(a->path, b->path);
}

int directory_read(const char *directory, directory_list *list)
{
	AUTO(closedir) DIR *stream = opendir(directory);
	const struct dirent *file;

	if (!stream)
		return -errno;
	while (errno = 0, file = readdir(stream))
		add_entry(list, directory, file->d_name);
	if (errno)
		return -errno;
	SORT(*list, oldest_first);
	return 0;
}

char *directory_path(const char *directory, uint64_t serial, int tier)
{
	return xprintf("%s/" PREFIX "%08" PRIu64 "-%s" EXTENSION, directory, serial,
		       tiers[tier].name);
}
