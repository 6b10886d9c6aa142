#include "analysis/explain/stack_evidence.h"

#include <math.h>

#include "analysis/explain/rates.h"
#include "history/past_stacks.h"
#include "profile/frame_name.h"
#include "profile/functions.h"

/* At most this much of a finding is read, from its middle. More would only take longer. */
#define HOTTEST_NS (5 * MINUTE)
#define COMPARED_NS (15 * MINUTE)
/* The samples that each verdict needs. */
#define FEWEST_FOR_HOTTEST 5
#define FEWEST_FOR_SAME_MIX 30
/* The mix differs if a function takes this part of the change beyond its usual share. */
#define OTHER_MIX 0.25
#define MOST 0.5

static struct span middle_of(struct span span, uint64_t most_ns)
{
	uint64_t spare_ns = span.to_ns - span.from_ns - MIN(span.to_ns - span.from_ns, most_ns);

	return (struct span){ span.from_ns + spare_ns / 2, span.to_ns - spare_ns / 2 };
}

static struct span grown(struct past *past, struct span span)
{
	return past_stacks_span(past, &(struct window){ span.from_ns, span.to_ns }, ANY_STEP);
}

/* Reads the stacks of the cgroup at `path`, or with NULL those of the whole selection. */
static struct profile *read_profile(struct stack_reader *reader, struct span span, const char *path,
				    bool own)
{
	AUTO(selector_free) struct selector *selector = path ? selector_of_path(path) : NULL;
	struct profile *profile = profile_new();

	profile->omit = OMIT_LINES | OMIT_ADDRESSES | OMIT_INTERPRETER;
	profile->view = (struct profile_view){ .own = own, .by = BY_PROCESS };
	reader->budget -=
		MIN(reader->budget, planned_bytes(reader->past, BLOCK_STACKS, span, ANY_STEP));
	past_read_profile(reader->past, &(struct window){ span.from_ns, span.to_ns },
			  selector ?: reader->selector, profile);
	return profile;
}

static struct function_share share_of(const struct function_sum *function, double share)
{
	const struct frame *frame = &function->frame;

	return (struct function_share){ frame->function ? xstrdup(frame->function) : NULL,
					xstrdup(frame->flags & FRAME_SCRIPT && *frame->source
							? frame_short_source(frame)
							: frame_basename(frame)),
					share };
}

/* A process is named only if it has most of the samples. */
static void name_process(struct finding *finding, const struct profile *profile, uint64_t samples)
{
	AUTO(groups_release) struct groups processes = groups_of(profile, BY_PROCESS);

	FOR_EACH(process, processes.all) {
		if (process->weights[SIDE_NOW].count > samples / 2 && process->task.pid) {
			finding->process = xstrdup(process->task.comm);
			finding->pid = process->task.pid;
		}
	}
}

static void find_hottest(struct finding *finding, const struct profile *profile)
{
	AUTO(functions_release) struct functions functions = functions_of(profile);
	const struct function_sum *hottest = functions_hottest(&functions);

	finding->samples = functions.samples[SIDE_NOW];
	finding->verdict = VERDICT_TOO_FEW;
	if (!hottest || hottest->self[SIDE_NOW] < FEWEST_FOR_HOTTEST)
		return;
	finding->verdict = VERDICT_HOTTEST;
	finding->function =
		share_of(hottest, (double)hottest->self[SIDE_NOW] / (double)finding->samples);
	name_process(finding, profile, finding->samples);
}

/* The samples tell each function's share, and the counts how much there was to share. */
struct comparison {
	double cpus[SIDES], shares[SIDES]; /* what one sample stands for */
	double change;			   /* in CPUs */
};

static double part_of_change(const struct comparison *comparison, const uint64_t counts[SIDES])
{
	return ((double)counts[SIDE_NOW] * comparison->cpus[SIDE_NOW] -
		(double)counts[SIDE_BEFORE] * comparison->cpus[SIDE_BEFORE]) /
	       comparison->change;
}

/* The part of the change that a function has beyond its usual share; 0 if that may be noise. */
static double beyond_share(const struct comparison *comparison, const uint64_t counts[SIDES])
{
	double beyond = part_of_change(comparison, counts) -
			(double)counts[SIDE_BEFORE] * comparison->shares[SIDE_BEFORE];
	double certainty =
		change_over_noise(counts, comparison->shares) * copysign(1, comparison->change);

	return certainty >= CERTAIN_CHANGE ? beyond : 0;
}

/* Whether the samples would have shown it, had most of the change been in one new function. */
static bool could_tell(const struct comparison *comparison)
{
	enum side more = comparison->change > 0 ? SIDE_NOW : SIDE_BEFORE;
	uint64_t counts[SIDES] = {};

	counts[more] = (uint64_t)(MOST * fabs(comparison->change) / comparison->cpus[more]);
	return comparison->shares[more] <= 1.0 / FEWEST_FOR_SAME_MIX &&
	       fabs(change_over_noise(counts, comparison->shares)) >= CERTAIN_CHANGE;
}

static void judge_mix(struct finding *finding, const struct functions *functions,
		      const struct comparison *comparison)
{
	const struct function_sum *most = NULL, *caller = NULL;
	double most_part = 0, caller_beyond = 0, beyond = 0;

	FOR_EACH(each, functions->all) {
		if (each->frame.kind == FRAME_CUT)
			continue;
		beyond = MAX(beyond, beyond_share(comparison, each->self));
		if (part_of_change(comparison, each->self) > most_part) {
			most = each;
			most_part = part_of_change(comparison, each->self);
		}
		if (each->frame.function && beyond_share(comparison, each->total) > caller_beyond) {
			caller = each;
			caller_beyond = beyond_share(comparison, each->total);
		}
	}
	if (MAX(beyond, caller_beyond) >= OTHER_MIX)
		finding->verdict = VERDICT_OTHER_MIX;
	else
		finding->verdict = could_tell(comparison) ? VERDICT_SAME_MIX : VERDICT_TOO_FEW;
	if (most &&
	    change_over_noise(most->self, comparison->cpus) * copysign(1, comparison->change) >=
		    CERTAIN_CHANGE)
		finding->function = share_of(most, most_part);
	if (finding->verdict == VERDICT_OTHER_MIX && caller && caller_beyond > beyond + OTHER_MIX)
		finding->caller = share_of(caller, part_of_change(comparison, caller->total));
}

static void compare(struct finding *finding, const struct profile *profile)
{
	AUTO(functions_release) struct functions functions = functions_of(profile);
	const double levels[SIDES] = {
		[SIDE_NOW] = finding->level, [SIDE_BEFORE] = finding->usual
	};
	struct comparison comparison = { .change = finding->level - finding->usual };

	finding->samples = MIN(functions.samples[SIDE_NOW], functions.samples[SIDE_BEFORE]);
	if (functions.samples[SIDE_BEFORE] < FEWEST_FOR_HOTTEST &&
	    finding->level > 10 * finding->usual) {
		find_hottest(finding, profile);
		return;
	}
	finding->verdict = VERDICT_TOO_FEW;
	for (int side = 0; side < SIDES; side++) {
		if (!functions.samples[side])
			return;
		comparison.shares[side] = 1 / (double)functions.samples[side];
		comparison.cpus[side] = levels[side] * comparison.shares[side];
	}
	judge_mix(finding, &functions, &comparison);
}

/* The part of the usual span to read. Old stacks are stored in long steps, so it is empty if its
 * steps would reach into `now`. */
static struct span usual_part(struct past *past, struct span usual, struct span now)
{
	struct span part = middle_of(usual, COMPARED_NS);

	if (part.from_ns < now.from_ns)
		part.to_ns = MIN(part.to_ns, now.from_ns);
	else
		part.from_ns = MAX(part.from_ns, now.to_ns);
	return part.from_ns < part.to_ns && !spans_overlap(grown(past, part), now)
		       ? part
		       : (struct span){};
}

static double misleading_share(const struct profile *profile)
{
	return profile_loss_misleads(profile) ? profile_lost_share(profile) : 0;
}

static bool may_read(const struct stack_reader *reader, struct finding *finding)
{
	finding->verdict = reader->budget ? VERDICT_NO_STACKS : VERDICT_NOT_READ;
	return reader->budget;
}

static const char *victim_path(const struct finding *finding)
{
	return finding->worst_is_subtree ? NULL : finding->worst;
}

void find_changed_function(struct stack_reader *reader, struct finding *finding)
{
	struct span now = grown(reader->past, middle_of(finding->span, COMPARED_NS));
	struct span usual = usual_part(reader->past, finding->usual_span, now);
	AUTO(profile_free) struct profile *profile = NULL, *before = NULL;

	if (!may_read(reader, finding) || !usual.to_ns)
		return;
	profile = read_profile(reader, now, victim_path(finding), !finding->worst_is_subtree);
	before = read_profile(reader, usual, victim_path(finding), !finding->worst_is_subtree);
	finding->lost_share = MAX(misleading_share(profile), misleading_share(before));
	if (!profile->duration_ns || !before->duration_ns || profile->event || before->event ||
	    finding->lost_share)
		return;
	profile_add_before(profile, before);
	compare(finding, profile);
}

static void read_hottest(struct stack_reader *reader, struct finding *finding, const char *path,
			 bool own)
{
	AUTO(profile_free) struct profile *profile = NULL;

	if (!may_read(reader, finding))
		return;
	profile = read_profile(reader, middle_of(finding->span, HOTTEST_NS), path, own);
	finding->lost_share = misleading_share(profile);
	if (profile->duration_ns)
		find_hottest(finding, profile);
}

void find_functions_of_chain(struct stack_reader *reader, struct finding *finding)
{
	const struct chain *chain = &finding->chain;
	bool throttled =
		chain->n_links && chain->links[chain->n_links - 1].loss == MEASURE_THROTTLED;
	struct party last = chain_party(finding, chain->n_links - throttled);

	if (throttled || chain->ending == ENDING_RAN || chain->ending == ENDING_RAN_MORE)
		read_hottest(reader, finding,
			     last.path == finding->worst ? victim_path(finding) : last.path,
			     !last.subtree);
}
