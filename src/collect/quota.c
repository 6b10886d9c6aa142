#include "collect/quota.h"

#include <libcgroup.h>

#define READS_PER_CALL 32

static void read_statistics(const char *path, struct readings *quota)
{
	struct cgroup_stat line;
	void *handle = NULL;

	for (int r = cgroup_read_stats_begin("cpu", path, &handle, &line); r == 0;
	     r = cgroup_read_stats_next(&handle, &line)) {
		uint64_t value = strtoull(line.value, NULL, 10);

		if (streq(line.name, "nr_periods"))
			readings_set(quota, COLUMN_PERIODS, value);
		else if (streq(line.name, "nr_throttled"))
			readings_set(quota, COLUMN_THROTTLED_PERIODS, value);
		else if (streq(line.name, "throttled_usec"))
			readings_set(quota, COLUMN_THROTTLED_US, value);
	}
	if (handle)
		cgroup_read_stats_end(&handle);
}

/* Gives nothing for "max", and where the cpu controller is on v1. */
static struct readings read_quota(const char *valid_path)
{
	AUTO_FREE char *path = text_original(valid_path);
	uint64_t quota_us = 0, period_us = 0;
	struct readings quota = {};
	char text[64], *rest;
	void *handle = NULL;

	if (strlen(path) < FILENAME_MAX / 2 &&
	    cgroup_read_value_begin("cpu", path, "cpu.max", &handle, text, sizeof(text)) == 0) {
		quota_us = strtoull(text, &rest, 10);
		period_us = strtoull(rest, NULL, 10);
	}
	if (handle)
		cgroup_read_value_end(&handle);
	if (period_us) {
		readings_set(&quota, COLUMN_QUOTA_US, quota_us);
		readings_set(&quota, COLUMN_PERIOD_US, period_us);
		read_statistics(path, &quota);
	}
	return quota;
}

void quota_refresh(struct tree *tree)
{
	static bool initialised;
	uint64_t ids[READS_PER_CALL];
	size_t count = tree_take_throttled(tree, ids, LENGTH(ids));

	initialised = initialised || (count && cgroup_init() == 0);
	for (size_t i = 0; initialised && i < count; i++) {
		const char *path = tree_path(tree, ids[i]);
		struct readings quota = path ? read_quota(path) : (struct readings){};

		tree_set_readings(tree, ids[i], QUOTA_COLUMNS, &quota);
		tree_follow_quota(tree, ids[i], quota.present);
	}
}
