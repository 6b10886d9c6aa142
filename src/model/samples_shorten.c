/* Making a set of samples fit. Every sample keeps its time, its task and its weight. */
#include "model/samples.h"

#define THINNED "[cut: thinned out]"
/* Roughly what a frame takes with its name, and a stack beside its frames' ids. */
#define FRAME_MEMORY 128
#define STACK_MEMORY 32

struct weighed {
	uint64_t count;
	uint32_t id;
};

struct choice {
	const struct stacks *stacks;
	bool *frames, *whole; /* those that are kept, by their ids */
	size_t room;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->id, b->id);
}

static uint32_t innermost(struct stack stack)
{
	return stack.frames[stack.depth - 1];
}

/* The stacks, or else the frames that they end in. */
static struct weighed *rank(const struct samples *samples, bool frames)
{
	const struct stacks *stacks = &samples->stacks;
	uint32_t count = interner_count(frames ? &stacks->frames : &stacks->stacks);
	struct weighed *all = xcalloc(count, sizeof(*all));

	for (uint32_t id = 0; id < count; id++)
		all[id].id = id;
	FOR_EACH(sample, samples->all) {
		struct stack stack = stacks_get(stacks, sample->stack);

		if (!frames || stack.depth)
			all[frames ? innermost(stack) : sample->stack].count += sample->count;
	}
	qsort(all, count, sizeof(*all), heaviest_first);
	return all;
}

static size_t frame_memory(const struct choice *choice, uint32_t id)
{
	const struct frame_key *frame = interner_key(&choice->stacks->frames, id);

	if (choice->frames[id])
		return 0;
	return FRAME_MEMORY + interner_size(&choice->stacks->texts, frame->function);
}

static bool take_room(struct choice *choice, size_t memory)
{
	if (memory > choice->room)
		return false;
	choice->room -= memory;
	return true;
}

static void choose_frames(struct choice *choice, const struct samples *samples)
{
	AUTO_FREE struct weighed *ranked = rank(samples, true);

	for (uint32_t i = 0; i < interner_count(&choice->stacks->frames) && ranked[i].count; i++)
		choice->frames[ranked[i].id] =
			take_room(choice, STACK_MEMORY + frame_memory(choice, ranked[i].id));
}

static void choose_stacks(struct choice *choice, const struct samples *samples)
{
	AUTO_FREE struct weighed *ranked = rank(samples, false);

	for (uint32_t i = 0; i < interner_count(&choice->stacks->stacks); i++) {
		struct stack stack = stacks_get(choice->stacks, ranked[i].id);
		size_t memory = STACK_MEMORY + stack.depth * sizeof(uint32_t);

		for (size_t at = 0; at < stack.depth; at++)
			memory += frame_memory(choice, stack.frames[at]);
		if (!take_room(choice, memory))
			return;
		choice->whole[ranked[i].id] = true;
		for (size_t at = 0; at < stack.depth; at++)
			choice->frames[stack.frames[at]] = true;
	}
}

static bool is_shortened(const struct stacks *stacks, struct stack stack)
{
	const char *first = stack.depth ? stacks_frame(stacks, stack.frames[0]).function : NULL;

	return first && strcmp(first, THINNED) == 0;
}

static uint32_t add_shortened(struct stack_copier *copier, const struct choice *choice, uint32_t id)
{
	struct stack stack = stacks_get(copier->from, id);
	uint32_t frames[2];
	size_t depth = 0;

	frames[depth++] =
		stacks_add_frame(copier->to, &(struct frame){ THINNED, .kind = FRAME_CUT });
	if (stack.depth && choice->frames[innermost(stack)] &&
	    stacks_frame(copier->from, innermost(stack)).kind != FRAME_CUT)
		frames[depth++] = stack_copier_frame(copier, innermost(stack));
	return stacks_add(copier->to, (struct stack){ frames, depth });
}

static uint64_t rebuild(struct samples *samples, const struct samples *old,
			const struct choice *choice)
{
	AUTO(stack_copier_release)
	struct stack_copier copier = stack_copier_make(&old->stacks, &samples->stacks);
	uint64_t shortened = 0;

	for (uint32_t id = 0; id < interner_count(&old->tasks); id++) {
		struct task_labels labels = samples_task(old, id);

		samples_add_task(samples, &labels);
	}
	FOR_EACH(sample, samples->all) {
		uint32_t id = sample->stack;

		if (!choice->whole[id] && !copier.stacks[id])
			copier.stacks[id] = 1 + add_shortened(&copier, choice, id);
		if (!choice->whole[id] && !is_shortened(&old->stacks, stacks_get(&old->stacks, id)))
			shortened += sample->count;
		sample->stack = stack_copier_stack(&copier, id);
	}
	FOR_EACH(name, samples->names)
		name->function = stack_copier_text(&copier, name->function);
	return shortened;
}

/* Which function ran matters more than who called it, so those get half of the room first. */
uint64_t samples_shorten(struct samples *samples, size_t room)
{
	AUTO(samples_unref) struct samples *old = samples_new();
	AUTO_FREE bool *frames = xcalloc(interner_count(&samples->stacks.frames), sizeof(bool));
	AUTO_FREE bool *whole = xcalloc(interner_count(&samples->stacks.stacks), sizeof(bool));
	struct choice choice = { &samples->stacks, frames, whole, room / 2 };

	choose_frames(&choice, samples);
	choice.room += room / 2;
	choose_stacks(&choice, samples);
	old->stacks = samples->stacks;
	old->tasks = samples->tasks;
	samples->stacks = (struct stacks){};
	samples->tasks = (struct interner){};
	return rebuild(samples, old, &choice);
}
