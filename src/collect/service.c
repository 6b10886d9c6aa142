#include "collect/service.h"

#include <xxhash.h>

#include "cgroup/path_name.h"

uint64_t service_hash(uint64_t key, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), key);
}

/* Each user may have a container of the same name. */
uint64_t service_key(const struct path *cgroup)
{
	AUTO_FREE char *name = cgroup->container_end ? path_full_name(cgroup) : NULL;

	return service_hash(path_user(cgroup), name ?: cgroup->text);
}

bool service_lacks_name(const struct path *cgroup)
{
	return cgroup->container_end && !*labels_get(path_labels(cgroup), LABEL_CONTAINER);
}
