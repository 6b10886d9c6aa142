#include "profile/groups.h"

#include "profile/own_frame.h"

static const char *own_file(struct own_frames *own, const struct sample *sum)
{
	const struct profile *profile = own->profile;
	struct stack stack = profile_stack(profile, sum);
	struct frame frame;

	if (!stack.depth)
		return "";
	frame = profile_frame(profile, stack.frames[own_frame(own, stack)]);
	return frame.flags & FRAME_SCRIPT && *frame.source ? frame.source : frame.file;
}

static uint32_t number_of(struct interner *keys, const struct group *group, enum grouping by)
{
	const uint32_t ids[] = { group->task.pid, by == BY_THREAD ? group->task.tid : 0 };

	if (by == BY_FILE || by == BY_CGROUP)
		return interner_add_text(keys, by == BY_FILE ? group->file : group->task.cgroup);
	return interner_add(keys, ids, sizeof(ids));
}

struct groups groups_of(const struct profile *profile, enum grouping by)
{
	const struct samples *sums = profile->sums;
	AUTO_FREE uint64_t *task_weights = xcalloc(interner_count(&sums->tasks), sizeof(uint64_t));
	struct groups groups = { .of_sums = xcalloc(sums->all.count, sizeof(uint32_t)) };
	AUTO(interner_release) struct interner keys = {};
	AUTO(own_frames_release) struct own_frames frames = own_frames_of(profile);

	FOR_EACH(sum, sums->all) {
		struct group own = { samples_task(sums, sum->task),
				     by == BY_FILE ? own_file(&frames, sum) : NULL };
		uint32_t number = number_of(&keys, &own, by);
		struct group *group = number < groups.all.count ? &groups.all.items[number]
								: PUSH(groups.all, own);
		uint64_t naming = (task_weights[sum->task] += sum->count) |
				  (uint64_t)(own.task.tid == own.task.pid) << 63;

		groups.of_sums[sum - sums->all.items] = number;
		weight_add(&group->weights[own.task.side], sum);
		if (naming > group->naming_weight) {
			group->naming_weight = naming;
			group->task = own.task;
		}
	}
	return groups;
}

void groups_release(struct groups *groups)
{
	free(groups->all.items);
	free(groups->of_sums);
}
