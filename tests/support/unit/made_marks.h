/* Made-up marks. */
#pragma once

#include "counts/marks.h"
#include "unit.h"

#define AUTO_MARKS AUTO(mark_list_release) mark_list

/* Adds a copy of `details`, which has no paths, and a count of 1 unless it says otherwise. */
static inline uint64_t add_mark(mark_list *list, uint64_t time_ns, const char *cgroup,
				const char *limit_cgroup, struct mark details)
{
	struct mark mark = mark_copy(&details);

	mark.first_ns = mark.last_ns = time_ns;
	mark.count = mark.count ?: 1;
	mark.cgroup = path_new(cgroup);
	mark.limit_cgroup = limit_cgroup ? path_new(limit_cgroup) : NULL;
	return marks_add(list, &mark);
}

static inline uint64_t add_crash(mark_list *list, uint64_t time_ns, const char *cgroup,
				 char *process)
{
	return add_mark(
		list, time_ns, cgroup, NULL,
		(struct mark){ MARK_FATAL_SIGNAL, .pid = 7, .process = process, .signal = 6 });
}

static inline uint64_t count_marks(const mark_list *list, const char *within)
{
	uint64_t count = 0;

	FOR_EACH(mark, *list)
		count += path_is_within(mark->cgroup->text, within) ? mark->count : 0;
	return count;
}

/* The first of that very cgroup, which must have one. */
static inline const struct mark *mark_at(const mark_list *list, const char *cgroup)
{
	const struct mark *found = NULL;

	FOR_EACH(mark, *list)
		if (!found && streq(mark->cgroup->text, cgroup))
			found = mark;
	assert_non_null(found);
	return found;
}
