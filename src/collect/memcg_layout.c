#include "collect/memcg_layout.h"

#include <stdlib.h>

#include "base/memory.h"

static const char *const names[N_STATISTICS] = {
	[STATISTIC_REFAULT_ANON] = "workingset_refault_anon ",
	[STATISTIC_REFAULT_FILE] = "workingset_refault_file ",
	[STATISTIC_ACTIVATE_ANON] = "workingset_activate_anon ",
	[STATISTIC_ACTIVATE_FILE] = "workingset_activate_file ",
	[STATISTIC_RESTORE_ANON] = "workingset_restore_anon ",
	[STATISTIC_RESTORE_FILE] = "workingset_restore_file ",
	[STATISTIC_NODERECLAIM] = "workingset_nodereclaim ",
	[STATISTIC_ANON] = "anon ",
	[STATISTIC_FILE_MAPPED] = "file_mapped ",
	[STATISTIC_FILE] = "file ",
};

static bool find_value(const char *text, const char *name, uint64_t *value)
{
	for (const char *at = text; (at = strstr(at, name)); at++)
		if (at == text || at[-1] == '\n') {
			*value = strtoull(at + strlen(name), NULL, 10);
			return true;
		}
	return false;
}

static bool agrees(const __s64 *run, const uint64_t values[N_STATISTICS])
{
	for (int i = 0; i < N_STATISTICS; i++)
		if ((uint64_t)MAX(run[i], 0) != values[i])
			return false;
	return true;
}

int memcg_find_statistics(const char *text, uint64_t page_size, const __s64 *slots, size_t count)
{
	uint64_t values[N_STATISTICS];
	int found = -1;

	for (int i = 0; i < N_STATISTICS; i++) {
		if (!find_value(text, names[i], &values[i]))
			return -1;
		if (i >= STATISTIC_ANON)
			values[i] /= page_size;
	}
	for (size_t first = 0; first + N_STATISTICS <= count; first++) {
		if (!agrees(slots + first, values))
			continue;
		if (found >= 0)
			return -1;
		found = (int)first;
	}
	return found;
}
