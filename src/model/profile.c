#include "model/profile.h"

#define TOO_LARGE "[cut: profile too large]"
#define EXCLUDED UINT32_MAX

/* One set of samples on its way into a profile. */
struct addition {
	struct profile *profile;
	const struct samples *samples;
	const struct selector *selector;
	struct stack_copier copier;
	uint32_t *tasks; /* the new ids plus one, by the old ones; or EXCLUDED */
	/* By the old stack: where its latest sample went, as the next is mostly of the same task.
	 */
	struct latest_sum {
		uint32_t task, row_plus_one;
	} * latest;
};

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->sums = samples_new();
	profile->budget = PROFILE_MEMORY;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	samples_unref(profile->sums);
	interner_release(&profile->rows);
	interner_release(&profile->late_keys);
	buffer_release(&profile->notes);
	gaps_unref(profile->gaps);
	free(profile->event);
	free(profile->selection);
	free(profile);
}

size_t profile_memory(const struct profile *profile)
{
	return samples_memory(profile->sums) + interner_memory(&profile->rows) +
	       interner_memory(&profile->late_keys);
}

static uint32_t row_for(struct profile *profile, const struct sample *sample)
{
	const uint32_t key[] = { sample->stack, sample->task };
	uint32_t row = interner_add(&profile->rows, key, sizeof(key));

	if (row == profile->sums->all.count)
		PUSH(profile->sums->all, ((struct sample){ 0, sample->stack, sample->task }));
	return row;
}

static void add_to_row(struct profile *profile, uint32_t row, const struct sample *sample)
{
	profile->sums->all.items[row].count += sample->count;
	profile->sums->all.items[row].value += sample->value;
}

void profile_count(struct profile *profile, const struct sample *sample)
{
	add_to_row(profile, row_for(profile, sample), sample);
}

static bool is_selected(struct addition *addition, uint32_t task)
{
	if (!addition->tasks[task] && addition->selector &&
	    !selector_includes(addition->selector, samples_task(addition->samples, task).cgroup))
		addition->tasks[task] = EXCLUDED;
	return addition->tasks[task] != EXCLUDED;
}

static void add_whole(struct addition *addition, struct sample sample)
{
	struct latest_sum *latest = &addition->latest[sample.stack];
	uint32_t *task = &addition->tasks[sample.task];

	latest->task = sample.task;
	if (!*task) {
		struct task_labels labels = samples_task(addition->samples, sample.task);

		labels.tid = 0;
		*task = 1 + samples_add_task(addition->profile->sums, &labels);
	}
	sample.task = *task - 1;
	sample.stack = stack_copier_stack(&addition->copier, sample.stack);
	latest->row_plus_one = 1 + row_for(addition->profile, &sample);
	add_to_row(addition->profile, latest->row_plus_one - 1, &sample);
}

/* Keeps the cgroup, the thread's name and the innermost frame; or with `bare`, only the weight. */
static void add_shortened(struct addition *addition, struct sample sample, bool bare)
{
	struct task_labels labels = samples_task(addition->samples, sample.task);
	struct stack stack = stacks_get(&addition->samples->stacks, sample.stack);
	struct profile *profile = addition->profile;
	uint32_t frames[2];
	size_t depth = 0;

	labels = (struct task_labels){ bare ? UNNAMED_CGROUP : labels.cgroup,
				       bare ? "" : labels.comm };
	frames[depth++] = stacks_add_frame(&profile->sums->stacks,
					   &(struct frame){ TOO_LARGE, .kind = FRAME_CUT });
	while (stack.depth && stack_copier_omits(&addition->copier, stack.frames[stack.depth - 1]))
		stack.depth--;
	if (stack.depth && !bare)
		frames[depth++] =
			stack_copier_frame(&addition->copier, stack.frames[stack.depth - 1]);
	sample.task = samples_add_task(profile->sums, &labels);
	sample.stack = stacks_add(&profile->sums->stacks, (struct stack){ frames, depth });
	profile_count(profile, &sample);
	profile->shortened += sample.count;
}

/* The first name stays: a later one is of other code at the same address. */
static void add_late_name(struct profile *profile, const struct samples *samples,
			  struct late_name name)
{
	const uint64_t key[] = { name.process, name.address };

	if (interner_add(&profile->late_keys, key, sizeof(key)) < profile->sums->names.count)
		return;
	name.function = stacks_add_text(&profile->sums->stacks,
					stacks_text(&samples->stacks, name.function));
	PUSH(profile->sums->names, name);
}

void profile_add(struct profile *profile, const struct samples *samples,
		 const struct sample_filter *filter)
{
	AUTO_FREE uint32_t *tasks = xcalloc(interner_count(&samples->tasks), sizeof(*tasks));
	AUTO_FREE struct latest_sum *latest =
		xcalloc(interner_count(&samples->stacks.stacks), sizeof(*latest));
	struct addition addition = { profile,
				     samples,
				     filter->selector,
				     stack_copier_make(&samples->stacks, &profile->sums->stacks),
				     tasks,
				     latest };
	size_t ceiling = profile->budget + profile->budget / 4;

	addition.copier.omit = profile->omit;
	FOR_EACH(sample, samples->all) {
		size_t memory;

		if (!sample_filter_covers(filter, sample->time_ns) ||
		    !is_selected(&addition, sample->task))
			continue;
		if (latest[sample->stack].row_plus_one &&
		    latest[sample->stack].task == sample->task) {
			add_to_row(profile, latest[sample->stack].row_plus_one - 1, sample);
			continue;
		}
		memory = profile_memory(profile);
		if (memory < profile->budget)
			add_whole(&addition, *sample);
		else
			add_shortened(&addition, *sample, memory >= ceiling);
	}
	FOR_EACH(name, samples->names)
		if (name->since_ns < filter->to_ns && profile_memory(profile) < ceiling)
			add_late_name(profile, samples, *name);
	FOR_EACH(loss, samples->lost)
		if (sample_filter_covers(filter, loss->time_ns))
			profile->lost += loss->count;
	stack_copier_release(&addition.copier);
}

struct frame profile_frame(const struct profile *profile, uint32_t id)
{
	struct frame frame = stacks_frame(&profile->sums->stacks, id);
	const uint64_t key[] = { frame.process, frame.offset };
	uint32_t late;

	if (frame.function || !frame.process)
		return frame;
	late = interner_find(&profile->late_keys, key, sizeof(key));
	if (late != NOT_INTERNED) {
		frame.function = stacks_text(&profile->sums->stacks,
					     profile->sums->names.items[late].function);
		frame.offset = frame.process = 0;
	}
	return frame;
}
