/* Docker has a file for each container, below a directory that its settings may move. */
#include "names/sources.h"

#define SETTINGS "/etc/docker/daemon.json"
#define SETTINGS_LIMIT (1 << 20)
#define DEFAULT_DATA_ROOT "/var/lib/docker"

static const struct name_key keys[] = {
	{ " Config Labels io.kubernetes.pod.namespace", LABEL_NAMESPACE },
	{ " Config Labels io.kubernetes.pod.name", LABEL_POD },
	{ " Config Labels io.kubernetes.container.name", LABEL_CONTAINER },
	{ " Name", LABEL_CONTAINER },
	{ " Config Image", LABEL_IMAGE },
	{},
};

static void on_setting(void *context, const char *key, const char *text, size_t length)
{
	char **data_root = context;

	if (!*data_root && length && *text == '/' && streq(key, " data-root"))
		*data_root = xstrndup(text, length);
}

/* Docker starts with an empty file, and goes on running while the file is being edited. */
static char *find_data_root(const struct host_root *root)
{
	char *data_root = NULL;
	struct error ignored;

	host_read_json(root, SETTINGS, SETTINGS_LIMIT,
		       &(struct json_visitor){ on_setting, NULL, &data_root }, &ignored);
	return data_root ?: xstrdup(DEFAULT_DATA_ROOT);
}

void docker_search(struct search *search)
{
	AUTO_FREE char *data_root = NULL;

	FOR_EACH(lookup, search->lookups) {
		AUTO_FREE char *path = NULL;

		if (!lookup_is_for(lookup, "docker"))
			continue;
		data_root = data_root ?: find_data_root(search->root);
		path = xprintf("%s/containers/%.*s/config.v2.json", data_root, CONTAINER_ID_LENGTH,
			       lookup_id(lookup));
		search_read_config(search, lookup, path, "docker", keys);
	}
}
