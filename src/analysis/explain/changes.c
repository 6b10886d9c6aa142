#include "analysis/explain/changes.h"

static void change_release(struct change *change)
{
	finding_release(&change->finding);
	free(change->function);
}

void change_list_release(change_list *changes)
{
	FOR_EACH(change, *changes)
		change_release(change);
	free(changes->items);
}

int change_compare(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return COMPARE(y->finding.size, x->finding.size) ?: COMPARE(x->cgroup, y->cgroup);
}

size_t changes_remove_dropped(change_list *changes)
{
	size_t count = changes->count;

	changes->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (changes->items[i].dropped)
			change_release(&changes->items[i]);
		else
			changes->items[changes->count++] = changes->items[i];
	}
	return count - changes->count;
}
