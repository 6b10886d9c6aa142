#include "sample/pause_choice.h"

#include "base/hash.h"

#define MOST_CHOSEN 8

static const size_t most_chosen[PAUSE_CLASSES] = {
	[CLASS_BLOCK] = MOST_CHOSEN,
	[CLASS_WAIT] = 2,
	[CLASS_SLEEP] = 2,
};

struct pause_group {
	struct group_key {
		uint64_t cgroup, reason;
	} key;
	size_t n_offered, n_chosen;
	/* Those with the lowest ranks, in their order. */
	struct {
		uint64_t rank;
		struct open_pause open;
	} chosen[MOST_CHOSEN + 1];
	UT_hash_handle hh;
};

static struct pause_group *find_group(struct pause_choice *choice, struct group_key key)
{
	struct pause_group *group = choice->latest;

	if (group && group->key.cgroup == key.cgroup && group->key.reason == key.reason)
		return group;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no padding */
	HASH_GET(choice->groups, key, group);
	if (!group && HASH_COUNT(choice->groups) < MOST_GROUPS) {
		group = NEW(struct pause_group);
		group->key = key;
		HASH_PUT(choice->groups, key, group);
	}
	return choice->latest = group;
}

int pause_choice_offer(struct pause_choice *choice, const struct open_pause *open,
		       enum pause_class class)
{
	struct pause_group *group =
		find_group(choice, (struct group_key){ open->cgroup, open->reason });
	uint64_t rank = scramble(scramble(choice->salt + open->tid) + open->since_ns);
	size_t at;

	if (!group)
		return -1;
	group->n_offered++;
	for (at = group->n_chosen; at && rank < group->chosen[at - 1].rank; at--)
		group->chosen[at] = group->chosen[at - 1];
	group->chosen[at].rank = rank;
	group->chosen[at].open = *open;
	group->n_chosen = MIN(group->n_chosen + 1, most_chosen[class]);
	return 0;
}

static size_t count_chosen(const struct pause_choice *choice, size_t each)
{
	size_t count = 0;

	for (const struct pause_group *group = choice->groups; group; group = group->hh.next)
		count += MIN(group->n_chosen, each);
	return count;
}

void pause_choice_end(struct pause_choice *choice, size_t most,
		      void (*visit)(void *context, const struct open_pause *open, double weight),
		      void *context)
{
	size_t each = MOST_CHOSEN;

	while (each > 1 && count_chosen(choice, each) > most)
		each--;
	for (const struct pause_group *group = choice->groups; group; group = group->hh.next) {
		size_t count = MIN(group->n_chosen, each);

		for (size_t i = 0; i < count; i++)
			visit(context, &group->chosen[i].open,
			      (double)group->n_offered / (double)count);
	}
	HASH_DESTROY(choice->groups, free);
	choice->latest = NULL;
}
