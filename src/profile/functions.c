#include "profile/functions.h"

#include <math.h>

#include "profile/frame_name.h"
#include "profile/own_frame.h"

struct builder {
	const struct profile *profile;
	struct functions functions;
	struct interner keys, programs;
	uint32_t *of_frames; /* each plus one, by the frame and the origin's place */
	struct own_frames own;
	size_t n_origins;
};

static uint32_t find_function(struct builder *builder, struct frame frame, enum origin origin)
{
	AUTO_BUFFER struct buffer key = {};
	uint32_t id;

	frame.line = 0;
	buffer_putc(&key, (char)origin);
	if (frame.function)
		frame_add_name(&key, &frame);
	else
		buffer_printf(&key, "\n%s", frame_basename(&frame));
	id = interner_add(&builder->keys, key.data, key.size);
	if (id == builder->functions.all.count)
		PUSH(builder->functions.all,
		     ((struct function_sum){ frame, .origin = origin, .depth = UINT32_MAX }));
	return id;
}

static struct function_sum *function_of(struct builder *builder, uint32_t frame,
					const struct sample *sum, size_t place)
{
	const struct profile *profile = builder->profile;
	uint32_t *known = &builder->of_frames[frame * builder->n_origins + place];

	if (!*known)
		*known = 1 + find_function(builder, profile_frame(profile, frame),
					   samples_origin(profile->sums, sum->task));
	return &builder->functions.all.items[*known - 1];
}

static size_t owner_of(struct builder *builder, struct stack stack)
{
	const struct profile *profile = builder->profile;
	size_t own = own_frame(&builder->own, stack);
	const char *file = profile_frame(profile, stack.frames[own]).file;

	for (size_t i = own + 1; !builder->own.callers && i-- > 0;) {
		struct frame frame = profile_frame(profile, stack.frames[i]);

		if (frame.file != file)
			break;
		if (frame.function)
			return i;
	}
	return own;
}

/* A stack's outermost frame outside the C library is in the executable, or in its runtime. */
static size_t program_of(struct builder *builder, const struct sample *sum, struct stack stack)
{
	const struct samples *sums = builder->profile->sums;
	uint32_t key[2] = {
		((const struct task_key *)interner_key(&sums->tasks, sum->task))->cgroup
	};

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame_key *frame = interner_key(&sums->stacks.frames, stack.frames[i]);

		if (own_frames_rank(&builder->own, stack.frames[i]) > RANK_C_LIBRARY) {
			key[1] = 1 + frame->file;
			break;
		}
	}
	return MIN(interner_add(&builder->programs, key, sizeof(key)), MOST_PROGRAMS - 1);
}

static void add_own(struct function_sum *function, const struct sample *sum, enum side side)
{
	function->self[side] += sum->count;
	weight_add(&function->own[side], sum);
	if (side == SIDE_NOW && (!function->heaviest || sum->value > function->heaviest->value))
		function->heaviest = sum;
}

static void add_sum(struct builder *builder, const struct sample *sum)
{
	struct stack stack = profile_stack(builder->profile, sum);
	size_t owner = stack.depth ? owner_of(builder, stack) : 0;
	enum side side = profile_side(builder->profile, sum);
	size_t place = profile_origin_place(builder->profile, sum);
	size_t program = program_of(builder, sum, stack);

	weight_add(&builder->functions.whole[side], sum);
	weight_add(&builder->functions.programs[program][side], sum);
	builder->functions.n_programs = MAX(builder->functions.n_programs, program + 1);
	for (size_t i = 0; i < stack.depth && i <= owner; i++) {
		struct function_sum *function = function_of(builder, stack.frames[i], sum, place);

		if (function->counted != sum)
			function->total[side] += sum->count;
		function->counted = sum;
		function->programs |= UINT64_C(1) << program;
		function->depth = MIN(function->depth, i);
		if (i == owner)
			add_own(function, sum, side);
	}
}

struct functions functions_of_group(const struct profile *profile, const struct groups *groups,
				    uint32_t group)
{
	AUTO_FREE uint32_t *of_frames =
		xcalloc(interner_count(&profile->sums->stacks.frames),
			profile_count_origins(profile) * sizeof(*of_frames));
	struct builder builder = { profile, .of_frames = of_frames, own_frames_of(profile),
				   profile_count_origins(profile) };

	FOR_EACH(sum, profile->sums->all)
		if (!groups || groups->of_sums[sum - profile->sums->all.items] == group)
			add_sum(&builder, sum);
	interner_release(&builder.keys);
	interner_release(&builder.programs);
	own_frames_release(&builder.own);
	return builder.functions;
}

struct functions functions_of(const struct profile *profile)
{
	return functions_of_group(profile, NULL, 0);
}

const struct function_sum *functions_hottest(const struct functions *functions)
{
	const struct function_sum *hottest = NULL;

	FOR_EACH(each, functions->all)
		if (each->frame.kind != FRAME_CUT &&
		    each->own[SIDE_NOW].value > (hottest ? hottest->own[SIDE_NOW].value : 0))
			hottest = each;
	return hottest;
}

void functions_add_up_programs(const struct functions *functions, uint64_t programs,
			       struct weight whole[SIDES])
{
	for (int side = 0; side < SIDES; side++) {
		whole[side] = (struct weight){};
		for (uint64_t rest = programs; rest; rest &= rest - 1) {
			const struct weight *part =
				&functions->programs[__builtin_ctzll(rest)][side];

			whole[side].count += part->count;
			whole[side].value += part->value;
			whole[side].squares += part->squares;
		}
	}
}

void functions_release(struct functions *functions)
{
	free(functions->all.items);
}

bool stack_calls_system(const struct profile *profile, const struct sample *sum, const char *words)
{
	struct stack stack = profile_stack(profile, sum);

	for (size_t i = stack.depth; i-- > 0;) {
		struct frame frame = profile_frame(profile, stack.frames[i]);

		if (frame_rank(&frame) > RANK_C_LIBRARY)
			break;
		if (frame_name_has(&frame, words))
			return true;
	}
	return false;
}

static double surprise(double seen, double expected)
{
	return seen > 0 ? seen * log(seen / expected) : 0;
}

/* If nothing had changed, each of the samples would fall to a side by the weights alone. Unlike the
 * normal approximation, the ratio of likelihoods holds for a handful of them too. */
double change_over_noise(const uint64_t counts[SIDES], const double weights[SIDES])
{
	double all = (double)counts[SIDE_NOW] + (double)counts[SIDE_BEFORE];
	double expected = all * weights[SIDE_BEFORE] / (weights[SIDE_NOW] + weights[SIDE_BEFORE]);
	double excess = (double)counts[SIDE_NOW] - expected;
	double now = (double)counts[SIDE_NOW] - copysign(0.5, excess);

	if (!(fabs(excess) > 0.5))
		return 0;
	return copysign(
		sqrt(2 * MAX(surprise(now, expected) + surprise(all - now, all - expected), 0)),
		excess);
}

static double step_of(struct weight weight)
{
	return weight.value ? weight.squares / (double)weight.value : 0;
}

/* Samples of unequal values are as noisy as fewer ones of an equal, larger value, which is called
 * their step here. A side without samples may have been sampled more thinly than the other, by as
 * much as its whole window was. */
double weighted_change_over_noise(const struct weight *part, const struct weight *whole,
				  const uint64_t durations_ns[SIDES])
{
	uint64_t counts[SIDES];
	double weights[SIDES];

	if (!part[SIDE_NOW].value && !part[SIDE_BEFORE].value)
		return 0;
	for (int side = 0; side < SIDES; side++) {
		double step = step_of(part[side]);

		if (!part[side].value)
			step = step_of(part[!side]) *
			       MAX(step_of(whole[side]) / step_of(whole[!side]), 1);
		counts[side] = (uint64_t)round((double)part[side].value / step);
		weights[side] = step / (double)MAX(durations_ns[side], 1);
	}
	return change_over_noise(counts, weights);
}
