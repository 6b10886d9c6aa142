/* Making a set of samples fit. Every sample keeps its time, its task and its weight. The weights of
 * different origins cannot be compared, so the origins share the room, and each ranks its own. */
#include "profile/own_frame.h"

#define THINNED "[cut: thinned out]"
/* Roughly what a frame takes with its name, and a stack beside its frames' ids. */
#define FRAME_MEMORY 128
#define STACK_MEMORY 32

struct weighed {
	uint64_t weight;
	uint32_t id;
};

/* What one origin would like to keep, the heaviest first. */
struct wishes {
	ARRAY(struct weighed) all;
	size_t next;
};

struct choice {
	const struct samples *samples;
	const struct stacks *stacks;
	bool *frames, *whole; /* those that are kept, by their ids */
	size_t room;
	unsigned origins;	  /* that the samples have */
	size_t used[MAX_ORIGINS]; /* of the room */
	struct own_frames sleepers;
	bool *running, *asleep; /* by stack: whether a task had it in that state */
};

static int heaviest_first(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->id, b->id);
}

static uint32_t innermost(struct stack stack)
{
	return stack.frames[stack.depth - 1];
}

static uint32_t sleeping_in(struct choice *choice, struct stack stack)
{
	return stack.frames[own_frame(&choice->sleepers, stack)];
}

/* An origin's stacks, or else their own frames. */
static struct wishes rank(struct choice *choice, enum origin origin, bool frames)
{
	const struct stacks *stacks = choice->stacks;
	uint32_t count = interner_count(frames ? &stacks->frames : &stacks->stacks);
	AUTO_FREE uint64_t *weights = xcalloc(count, sizeof(*weights));
	struct wishes wishes = {};

	FOR_EACH(sample, choice->samples->all) {
		struct stack stack = stacks_get(stacks, sample->stack);
		uint32_t id = sample->stack;

		if (samples_origin(choice->samples, sample->task) != origin ||
		    (frames && !stack.depth))
			continue;
		if (frames)
			id = origin == ORIGIN_CPU ? innermost(stack) : sleeping_in(choice, stack);
		weights[id] += origin == ORIGIN_CPU ? sample->count : sample->value;
	}
	for (uint32_t id = 0; id < count; id++)
		if (weights[id])
			PUSH(wishes.all, ((struct weighed){ weights[id], id }));
	SORT(wishes.all, heaviest_first);
	return wishes;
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

/* These two return whether to go on with the origin's lighter ones. */
static bool choose_frame(struct choice *choice, uint32_t id)
{
	choice->frames[id] |= take_room(choice, STACK_MEMORY + frame_memory(choice, id));
	return true;
}

static bool choose_stack(struct choice *choice, uint32_t id)
{
	struct stack stack = stacks_get(choice->stacks, id);
	size_t memory = STACK_MEMORY + stack.depth * sizeof(uint32_t);

	if (choice->whole[id])
		return true;
	for (size_t at = 0; at < stack.depth; at++)
		memory += frame_memory(choice, stack.frames[at]);
	if (!take_room(choice, memory))
		return false;
	choice->whole[id] = true;
	for (size_t at = 0; at < stack.depth; at++)
		choice->frames[stack.frames[at]] = true;
	return true;
}

/* The one that has had the least. The CPU's origin gets as much as all the others together. */
static enum origin whose_turn(const struct choice *choice, unsigned wishing)
{
	unsigned others = wishing & ~ORIGIN_BIT(ORIGIN_CPU);
	enum origin poorest = others ? __builtin_ctz(others) : ORIGIN_CPU;
	size_t of_others = 0;

	for (enum origin origin = ORIGIN_CPU + 1; others && origin < MAX_ORIGINS; origin++) {
		of_others += choice->used[origin];
		if (others & ORIGIN_BIT(origin) && choice->used[origin] < choice->used[poorest])
			poorest = origin;
	}
	return wishing != others && choice->used[ORIGIN_CPU] <= of_others ? ORIGIN_CPU : poorest;
}

static void choose(struct choice *choice, bool frames)
{
	struct wishes wishes[MAX_ORIGINS] = {};
	unsigned wishing = choice->origins;

	for (enum origin origin = 0; origin < MAX_ORIGINS; origin++)
		if (wishing & ORIGIN_BIT(origin))
			wishes[origin] = rank(choice, origin, frames);
	while (wishing) {
		enum origin origin = whose_turn(choice, wishing);
		struct wishes *own = &wishes[origin];
		size_t room = choice->room;

		if (own->next == own->all.count ||
		    !(frames ? choose_frame : choose_stack)(choice,
							    own->all.items[own->next++].id)) {
			wishing &= ~ORIGIN_BIT(origin);
			free(own->all.items);
		}
		choice->used[origin] += room - choice->room;
	}
}

bool stack_is_shortened(const struct stacks *stacks, uint32_t id)
{
	struct stack stack = stacks_get(stacks, id);
	const struct frame_key *first =
		stack.depth ? interner_key(&stacks->frames, stack.frames[0]) : NULL;

	return first && first->kind == FRAME_CUT &&
	       strcmp(stacks_text(stacks, first->function), THINNED) == 0;
}

static bool is_kept(const struct choice *choice, uint32_t frame)
{
	return choice->frames[frame] && stacks_frame(choice->stacks, frame).kind != FRAME_CUT;
}

/* Samples of several origins may share a stack, so it keeps the own frame of each. */
static uint32_t add_shortened(struct stack_copier *copier, struct choice *choice, uint32_t id)
{
	struct stack stack = stacks_get(copier->from, id);
	uint32_t frames[3];
	size_t depth = 0;

	frames[depth++] =
		stacks_add_frame(copier->to, &(struct frame){ THINNED, .kind = FRAME_CUT });
	if (stack.depth) {
		uint32_t own = choice->asleep[id] ? sleeping_in(choice, stack) : innermost(stack);

		if (is_kept(choice, own))
			frames[depth++] = stack_copier_frame(copier, own);
		if (choice->running[id] && own != innermost(stack) &&
		    is_kept(choice, innermost(stack)))
			frames[depth++] = stack_copier_frame(copier, innermost(stack));
	}
	return stacks_add(copier->to, (struct stack){ frames, depth });
}

static void cut_unchosen(struct samples *samples, struct choice *choice)
{
	AUTO(stack_copier_release)
	struct stack_copier copier = stack_copier_make(choice->stacks, &samples->stacks);

	FOR_EACH(sample, samples->all) {
		uint32_t id = sample->stack;

		if (!choice->whole[id] && !copier.stacks[id])
			copier.stacks[id] = 1 + add_shortened(&copier, choice, id);
	}
	samples_copy_stacks(samples, &copier);
}

/* Which function ran matters more than who called it, so those get half of the room first. */
static void cut_rarest(struct samples *samples, size_t room)
{
	AUTO(stacks_release) struct stacks old = samples_take_stacks(samples);
	AUTO_FREE bool *frames = xcalloc(interner_count(&old.frames), sizeof(bool));
	AUTO_FREE bool *whole = xcalloc(interner_count(&old.stacks), sizeof(bool));
	AUTO_FREE bool *running = xcalloc(interner_count(&old.stacks), sizeof(bool));
	AUTO_FREE bool *asleep = xcalloc(interner_count(&old.stacks), sizeof(bool));
	struct choice choice = { samples, &old,	    frames,
				 whole,	  room / 2, .sleepers = own_frames_of_sleepers(&old),
				 running, asleep };

	FOR_EACH(sample, samples->all) {
		enum origin origin = samples_origin(samples, sample->task);

		choice.origins |= ORIGIN_BIT(origin);
		(origin == ORIGIN_CPU ? running : asleep)[sample->stack] = true;
	}
	choose(&choice, true);
	choice.room += room / 2;
	choose(&choice, false);
	cut_unchosen(samples, &choice);
	own_frames_release(&choice.sleepers);
}

static bool has_detail(const struct stacks *stacks, enum omission detail)
{
	for (uint32_t id = 0; id < interner_count(&stacks->frames); id++) {
		const struct frame_key *frame = interner_key(&stacks->frames, id);
		struct frame_key plain = *frame;

		frame_key_omit(&plain, detail);
		if (memcmp(&plain, frame, sizeof(plain)) != 0 ||
		    (detail == OMIT_INTERPRETER && frame->flags & FRAME_INTERPRETER))
			return true;
	}
	return false;
}

static void give_up(struct samples *samples, enum omission detail)
{
	AUTO(stacks_release) struct stacks old = samples_take_stacks(samples);
	AUTO(stack_copier_release)
	struct stack_copier copier = stack_copier_make(&old, &samples->stacks);

	copier.omit = detail;
	samples_copy_stacks(samples, &copier);
	samples->omitted |= detail;
}

/* No stack is cut before the frames that profiles hide are gone, so none keeps one of those. */
unsigned samples_shorten(struct samples *samples, size_t room)
{
	static const enum omission details[] = { OMIT_INTERPRETER, OMIT_ADDRESSES, OMIT_LINES };
	unsigned given_up = 0;

	for (size_t i = 0; i < LENGTH(details) && stacks_memory(&samples->stacks) > room; i++) {
		if (has_detail(&samples->stacks, details[i])) {
			give_up(samples, details[i]);
			given_up |= details[i];
		}
	}
	if (stacks_memory(&samples->stacks) > room)
		cut_rarest(samples, room);
	return given_up;
}
