#include "analysis/explain/changes.h"

#define MOST_CHANGES 4096

void change_list_release(change_list *changes)
{
	FOR_EACH(change, *changes)
		finding_release(&change->finding);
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
			finding_release(&changes->items[i].finding);
		else
			changes->items[changes->count++] = changes->items[i];
	}
	return count - changes->count;
}

size_t changes_limit(change_list *changes)
{
	size_t count = changes->count, kept = 0;
	AUTO_FREE double *sizes = NULL;

	if (count <= MOST_CHANGES)
		return 0;
	sizes = xcalloc(count, sizeof(*sizes));
	for (size_t i = 0; i < count; i++)
		sizes[i] = changes->items[i].finding.size;
	qsort(sizes, count, sizeof(*sizes), compare_doubles);
	FOR_EACH(change, *changes)
		change->dropped = change->finding.size < sizes[count - MOST_CHANGES / 2] ||
				  kept++ >= MOST_CHANGES * 3 / 4;
	return changes_remove_dropped(changes);
}
