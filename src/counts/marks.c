#include "counts/marks.h"

const char *const mark_kind_names[MARK_KINDS] = {
	[MARK_OOM_KILL] = "oom_kill",	      [MARK_FATAL_SIGNAL] = "fatal_signal",
	[MARK_RESTART] = "restart",	      [MARK_NEW_PROGRAM] = "new_program",
	[MARK_LIMIT_CHANGE] = "limit_change",
};

enum mark_kind mark_kind_named(const char *name)
{
	enum mark_kind kind = 0;

	while (kind < MARK_KINDS && !streq(name, mark_kind_names[kind]))
		kind++;
	return kind;
}

void mark_drop_details(struct mark *mark)
{
	free(TAKE(mark->process));
	free(TAKE(mark->file));
	free(TAKE(mark->limit));
	free(TAKE(mark->before));
	free(TAKE(mark->after));
	path_unref(TAKE(mark->limit_cgroup));
	mark->pid = 0;
	mark->signal = 0;
	mark->mixed = true;
}

void mark_release(struct mark *mark)
{
	mark_drop_details(mark);
	path_unref(mark->cgroup);
	*mark = (struct mark){};
}

static char *copy_text(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct mark mark_copy(const struct mark *mark)
{
	struct mark copy = *mark;

	path_ref(copy.cgroup);
	path_ref(copy.limit_cgroup);
	copy.process = copy_text(mark->process);
	copy.file = copy_text(mark->file);
	copy.limit = copy_text(mark->limit);
	copy.before = copy_text(mark->before);
	copy.after = copy_text(mark->after);
	return copy;
}

void mark_list_release(mark_list *list)
{
	FOR_EACH(mark, *list)
		mark_release(mark);
	free(list->items);
	*list = (mark_list){};
}

mark_list mark_list_copy(const mark_list *list)
{
	mark_list copy = {};

	FOR_EACH(mark, *list)
		PUSH(copy, mark_copy(mark));
	return copy;
}

void window_marks_release(struct window_marks *marks)
{
	mark_list_release(&marks->all);
	free(marks->unrecorded.items);
	*marks = (struct window_marks){};
}
