#include "analysis/explain/stacks/stack_pair.h"

#include "analysis/explain/spans.h"
#include "history/past_stacks.h"
#include "profile/own_frame.h"

/* At most this much of a span is read. More would only take longer. */
#define LONGEST_NS (15 * MINUTE)
/* On a busy host, a span is halved until it takes this part of the budget, or is this short. */
#define PARTS_OF_BUDGET 64
#define SHORTEST_NS (10 * SECOND)
/* Only those pieces of a dictionary are unpacked that have the cgroup's stacks. */
#define DICTIONARY_DISCOUNT 32
#define MEMORY_FOR_STORED_BYTE 16

static uint64_t length_of(struct span span)
{
	return MAX(span.to_ns, span.from_ns) - span.from_ns;
}

static struct span part_of(struct span span, uint64_t most_ns, bool from_start)
{
	uint64_t length_ns = MIN(length_of(span), most_ns);
	uint64_t from_ns = span.from_ns + (from_start ? 0 : (length_of(span) - length_ns) / 2);

	return (struct span){ from_ns, from_ns + length_ns };
}

/* What reading a span takes of the budget, apart from the stacks that it copies. */
static size_t cost_of(struct past *past, struct span span)
{
	struct walk walk = { past, BLOCK_STACKS, span, ANY_STEP, .trusting = true };
	size_t bytes = planned_bytes(past, BLOCK_STACKS, span, ANY_STEP) / DICTIONARY_DISCOUNT;

	for (const struct past_block *block; (block = walk_plan(&walk));)
		bytes += block->block->size;
	return bytes;
}

/* A shorter part may cost more, if it is read from finer blocks. */
static struct span affordable_part(const struct stack_reader *reader, struct span span,
				   bool from_start)
{
	struct span part = part_of(span, LONGEST_NS, from_start), best = part;
	size_t least = cost_of(reader->past, part);

	while (least > reader->budget / PARTS_OF_BUDGET && length_of(part) >= 2 * SHORTEST_NS) {
		size_t cost;

		part = part_of(part, length_of(part) / 2, from_start);
		cost = cost_of(reader->past, part);
		if (cost < least / 4 * 3) {
			best = part;
			least = cost;
		}
	}
	return best;
}

/* The stored steps that stand for a span. One that reaches beyond it may hold another trouble, and
 * so is left out while half of the span remains without it. */
static struct span nearest_steps(struct past *past, struct span span)
{
	struct span steps = planned_stacks_span(past, span);
	struct span head =
		planned_stacks_span(past, (struct span){ span.from_ns, span.from_ns + 1 });
	struct span tail = planned_stacks_span(past, (struct span){ span.to_ns - 1, span.to_ns });
	bool head_first = spans_shared_ns(head, span) < spans_shared_ns(tail, span);

	for (int turn = 0; turn < 2; turn++) {
		struct span rest = steps;

		if (head_first == !turn)
			rest.from_ns = steps.from_ns < span.from_ns ? head.to_ns : rest.from_ns;
		else
			rest.to_ns = steps.to_ns > span.to_ns ? tail.from_ns : rest.to_ns;
		if (2 * spans_shared_ns(rest, span) >= length_of(span))
			steps = rest;
	}
	return steps;
}

/* It is empty if all of the usual time shares its steps with the trouble. */
static struct span usual_steps(const struct stack_reader *reader, struct span usual,
			       struct span trouble)
{
	if (usual.from_ns < trouble.from_ns)
		usual.to_ns = MIN(usual.to_ns, trouble.from_ns);
	else
		usual.from_ns = MAX(usual.from_ns, trouble.to_ns);
	if (!length_of(usual))
		return (struct span){};
	usual = nearest_steps(reader->past, affordable_part(reader, usual, false));
	return spans_overlap(usual, trouble) ? (struct span){} : usual;
}

static struct profile *read_profile(struct stack_reader *reader,
				    const struct stack_request *request, struct span span)
{
	const char *path = request->party.path;
	AUTO(selector_free) struct selector *selector = path ? selector_of_path(path) : NULL;
	struct profile *profile = profile_new();

	profile->origins = ORIGIN_BIT(request->origin);
	profile->omit = OMIT_ALL;
	profile->view = (struct profile_view){ .own = !request->party.subtree,
					       .by = BY_PROCESS,
					       .callers = true };
	past_read_profile(reader->past, &(struct window){ span.from_ns, span.to_ns },
			  selector ?: reader->selector, profile);
	reader->budget -=
		MIN(reader->budget,
		    cost_of(reader->past, span) + profile_memory(profile) / MEMORY_FOR_STORED_BYTE);
	return profile;
}

static double misleading_share(const struct profile *profile)
{
	return profile_loss_misleads(profile) ? profile_lost_share(profile) : 0;
}

static void add_usual(struct stack_pair *pair, struct stack_reader *reader,
		      const struct stack_request *request)
{
	AUTO(profile_free) struct profile *before = read_profile(reader, request, pair->usual);

	pair->lost_share = misleading_share(before);
	if (pair->lost_share || before->event || !before->duration_ns)
		return;
	profile_add_before(pair->profile, before);
	pair->seconds[SIDE_BEFORE] = (double)before->duration_ns / SECOND;
}

struct stack_pair stack_pair_read(struct stack_reader *reader, const struct stack_request *request)
{
	struct span span = request->span, all_steps, steps;
	struct stack_pair pair = { .shown = span };

	if (!reader->budget || !length_of(span))
		return pair;
	all_steps = planned_stacks_span(reader->past, span);
	/* Only the beginning of a long sleep is sampled. */
	steps = nearest_steps(reader->past,
			      affordable_part(reader, span, request->origin == ORIGIN_SLEEP));
	if (4 * length_of(all_steps) > 5 * length_of(span))
		pair.shown = steps;
	pair.covered = share_of_whole(spans_shared_ns(steps, span), length_of(steps));
	pair.usual = usual_steps(reader, request->usual, all_steps);
	pair.profile = read_profile(reader, request, steps);
	pair.seconds[SIDE_NOW] = (double)pair.profile->duration_ns / SECOND;
	pair.lost_share = misleading_share(pair.profile);
	if (pair.usual.to_ns && pair.profile->sums->all.count && !pair.profile->event &&
	    !pair.lost_share)
		add_usual(&pair, reader, request);
	pair.functions = functions_of(pair.profile);
	return pair;
}

void stack_pair_release(struct stack_pair *pair)
{
	functions_release(&pair->functions);
	profile_free(pair->profile);
	*pair = (struct stack_pair){};
}

/* Whether a plain table would count some sample for another function. */
static bool needs_callers(const struct profile *profile)
{
	AUTO(own_frames_release) struct own_frames callers = own_frames_of(profile);
	AUTO(own_frames_release) struct own_frames plain = callers;

	plain.callers = false;
	FOR_EACH(sum, profile->sums->all) {
		struct stack stack = profile_stack(profile, sum);

		if (stack.depth && own_frame(&callers, stack) != own_frame(&plain, stack))
			return true;
	}
	return false;
}

struct evidence stack_pair_evidence(const struct stack_pair *pair)
{
	const struct profile *profile = pair->profile;

	return (struct evidence){ "profile", .own = profile->left_out_descendants,
				  .span = pair->shown, .origin = __builtin_ctz(profile->origins),
				  .callers = needs_callers(profile) };
}
