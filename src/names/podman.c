/* Podman lists all its containers in one file, and those that are to be removed in a second. */
#include "names/sources.h"

#define STORE "/var/lib/containers/storage/overlay-containers"
/* About 20,000 containers. */
#define LIST_LIMIT (16 << 20)

/* One container of the list. */
struct entry {
	struct search *search;
	struct buffer id, name, metadata;
};

static void on_text(void *context, const char *keys, const char *text, size_t length)
{
	struct entry *entry = context;
	struct buffer *field = NULL;

	if (streq(keys, " id"))
		field = &entry->id;
	else if (streq(keys, " names"))
		field = &entry->name;
	else if (streq(keys, " metadata"))
		field = &entry->metadata;
	if (field && !field->size)
		buffer_add(field, text, length);
}

static void on_metadata(void *lookup, const char *keys, const char *text, size_t length)
{
	if (streq(keys, " image-name"))
		lookup_set(lookup, LABEL_IMAGE, text, length);
}

static void on_end(void *context)
{
	struct entry *entry = context;
	const char *id = buffer_text(&entry->id);

	for (struct lookup *lookup = NULL;
	     (lookup = search_next(entry->search, id, MIN(strlen(id), SHORTEST_ID), lookup));) {
		if (!lookup_is_for(lookup, "podman") || !streq(lookup_id(lookup), id))
			continue;
		lookup->has_config =
			lookup_set(lookup, LABEL_CONTAINER, entry->name.data, entry->name.size);
		lookup->unreadable = !lookup->has_config;
		json_visit_texts(buffer_text(&entry->metadata), entry->metadata.size,
				 &(struct json_visitor){ on_metadata, NULL, lookup });
	}
	entry->id.size = entry->name.size = entry->metadata.size = 0;
}

static bool lacks_name(const struct lookup *lookup)
{
	return streq(lookup_get(lookup, LABEL_RUNTIME), "podman") &&
	       !*lookup_get(lookup, LABEL_CONTAINER);
}

/* The containers before a fault in the list keep their names. */
static void read_list(struct search *search, const char *path)
{
	struct entry entry = { search };
	bool wanted = false;
	struct error error;
	int r;

	FOR_EACH(lookup, search->lookups)
		wanted |= lacks_name(lookup);
	if (!wanted)
		return;
	r = host_read_json(search->root, path, LIST_LIMIT,
			   &(struct json_visitor){ on_text, on_end, &entry }, &error);
	FOR_EACH(lookup, search->lookups)
		if (lacks_name(lookup))
			search_check(search, lookup, r, &error);
	buffer_release(&entry.id);
	buffer_release(&entry.name);
	buffer_release(&entry.metadata);
}

void podman_search(struct search *search)
{
	read_list(search, STORE "/volatile-containers.json");
	read_list(search, STORE "/containers.json");
}
