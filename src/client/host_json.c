#include "client/host_json.h"

static bool get_count(const struct json *object, const char *name, uint64_t *count)
{
	const char *dot = strchr(name, '.');

	if (dot) {
		object = json_member(object, strndupa(name, dot - name));
		name = dot + 1;
	}
	if (!json_has(object, name, JSON_COUNT))
		return false;
	*count = json_member(object, name)->count;
	return true;
}

static bool get_disk(const struct json *object, struct disk_use *disk)
{
	const char *name = json_get_string(object, "name");
	bool sound = *name && strlen(name) < sizeof(disk->name);

	*disk = (struct disk_use){ .stacked = json_has(object, "stacked", JSON_TRUE) };
	if (sound)
		memcpy(disk->name, name, strlen(name));
	get_count(object, "since_ns", &disk->since_ns);
	for (int figure = 0; figure < N_DISK_FIGURES; figure++)
		sound &= get_count(object, disk_figures[figure].name, &disk->values[figure]);
	return sound;
}

bool host_json_read(const struct json *object, struct host_use *use)
{
	const struct json *own = json_member(object, "host_use");
	uint64_t count;

	host_use_clear(use);
	for (enum host_figure figure = 0; figure < N_HOST_FIGURES; figure++)
		if (get_count(own, host_figures[figure].name, &count))
			host_use_set(use, figure, count);
	JSON_FOR_EACH(disk, json_member(own, "disks"))
		if (use->n_disks == MAX_HOST_DISKS || !get_disk(disk, &use->disks[use->n_disks++]))
			return false;
	return true;
}
