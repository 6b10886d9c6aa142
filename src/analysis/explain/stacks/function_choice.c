#include "analysis/explain/stacks/function_choice.h"

#include <math.h>

#include "profile/frame_rank.h"

/* The samples that each verdict needs. */
#define FEWEST_FOR_HOTTEST 5
#define FEWEST_FOR_SAME_MIX 30
#define FEWEST_FOR_USUAL_SLEEP 2
/* A function that has this part of a change is worth a name. */
#define NOTABLE 0.25
#define MOST 0.5
#define NEARLY_ALL 0.9
/* Threads pause in far fewer places than they run in, so less will do than CERTAIN_CHANGE. */
#define CERTAIN_PAUSE 2.5
/* A sleep is new if it takes this many times as long as usual. */
#define NEW_SLEEP 3
/* What a sample of usual sleep may stand for, where there are too few to tell. */
#define THIN_SLEEP_NS (8 * SECOND)
/* The sampler follows a sleep for no longer. */
#define SAMPLED_SLEEP_SECONDS 10

/* Parts of the names by which the system sleeps on a timer, or uses a file. */
#define TIMER_WORDS "nanosleep "
#define FILE_WORDS \
	"file_write_iter file_read_iter perform_write buffered_write page_mkwrite submit_bio "

static double rate_of(const struct stack_pair *pair, const struct weight *weights, enum side side)
{
	return pair->seconds[side] ? (double)weights[side].value / SECOND / pair->seconds[side] : 0;
}

static double rise_of(const struct stack_pair *pair, const struct weight *weights)
{
	return rate_of(pair, weights, SIDE_NOW) - rate_of(pair, weights, SIDE_BEFORE);
}

static double share_now(const struct stack_pair *pair, const struct weight *weights)
{
	return share_of_whole(weights[SIDE_NOW].value, pair->functions.whole[SIDE_NOW].value);
}

/* The samples have `whole`, of which only `own` is the trouble's. This tells whether a `part` of
 * them belongs to the trouble even if all of the rest lies in it. */
static bool must_be_in(double part, double whole, double own)
{
	double foreign = (whole - own) * copysign(1, own);

	return foreign <= NOTABLE * fabs(own) || fabs(part) - foreign >= NOTABLE * fabs(own);
}

/* The same for steps that reach beyond the trouble, and so perhaps into another. */
static bool is_of_trouble(const struct stack_pair *pair, double part, double whole, double counted)
{
	return pair->covered == 1 ||
	       must_be_in(part, whole,
			  (counted && !pair->profile->event ? counted : whole) * pair->covered);
}

struct choice choose_hottest(const struct stack_pair *pair, double rate)
{
	const struct function_sum *hottest = functions_hottest(&pair->functions);

	if (!hottest || hottest->own[SIDE_NOW].count < FEWEST_FOR_HOTTEST)
		return (struct choice){ VERDICT_TOO_FEW };
	if (!is_of_trouble(pair, rate_of(pair, hottest->own, SIDE_NOW),
			   rate_of(pair, pair->functions.whole, SIDE_NOW), rate))
		return (struct choice){ VERDICT_NO_STACKS };
	return (struct choice){ VERDICT_HOTTEST, hottest, .share = share_now(pair, hottest->own) };
}

static double sum_of_rises(const struct stack_pair *pair)
{
	double sum = 0;

	FOR_EACH(each, pair->functions.all)
		sum += MAX(rise_of(pair, each->own), 0);
	return sum;
}

/* A few sleeps are sampled before the daemon has seen that replies are slow. Their large values
 * make the sum rough, but do not make it less certain that the other samples were there. */
static struct weight evened_out(struct weight weight)
{
	weight.squares = (double)weight.value * (double)weight.value / (double)MAX(weight.count, 1);
	return weight;
}

static bool has_surely_risen(const struct stack_pair *pair, const struct function_sum *function)
{
	const struct profile *profile = pair->profile;
	const uint64_t durations_ns[SIDES] = { profile->duration_ns, profile->before.duration_ns };
	struct weight own[SIDES] = { function->own[0], function->own[1] };
	struct weight whole[SIDES] = { pair->functions.whole[0], pair->functions.whole[1] };

	if (function->origin == ORIGIN_SLEEP) {
		whole[SIDE_NOW] = own[SIDE_NOW] = evened_out(own[SIDE_NOW]);
		if (whole[SIDE_BEFORE].count < FEWEST_FOR_HOTTEST)
			weight_add(&whole[SIDE_BEFORE],
				   &(struct sample){ .count = 1, THIN_SLEEP_NS });
	}
	return weighted_change_over_noise(own, whole, durations_ns) >=
	       (profile_kind(profile)->asleep ? CERTAIN_PAUSE : CERTAIN_CHANGE);
}

typedef bool function_test(const struct stack_pair *pair, const struct function_sum *function);

static const struct function_sum *most_risen(const struct stack_pair *pair, function_test *suits)
{
	const struct function_sum *most = NULL;

	FOR_EACH(each, pair->functions.all)
		if (each->frame.kind != FRAME_CUT &&
		    rise_of(pair, each->own) > (most ? rise_of(pair, most->own) : 0) &&
		    (!suits || suits(pair, each)))
			most = each;
	return most;
}

/* Without the usual stacks, a function counts only if it has too much time for that to be usual. */
static struct choice choose_beyond_usual(const struct stack_pair *pair, double rise)
{
	struct choice choice = choose_hottest(pair, 0);
	double whole = rate_of(pair, pair->functions.whole, SIDE_NOW);

	if (choice.function && (pair->lost_share || pair->profile->event || rise <= 0 ||
				!must_be_in(choice.share * whole, whole, rise * pair->covered)))
		return (struct choice){ VERDICT_NO_STACKS };
	return choice;
}

struct choice choose_risen(const struct stack_pair *pair, double rise)
{
	const struct function_sum *most = most_risen(pair, NULL);
	double part = most ? rise_of(pair, most->own) : 0, whole = sum_of_rises(pair);

	if (part <= NOTABLE * MAX(whole, rise * pair->covered))
		return (struct choice){ VERDICT_TOO_FEW };
	if (!pair->seconds[SIDE_BEFORE])
		return choose_beyond_usual(pair, rise);
	if (!has_surely_risen(pair, most) || !is_of_trouble(pair, part, whole, rise))
		return (struct choice){ VERDICT_TOO_FEW };
	return (struct choice){ VERDICT_RISEN, most, .share = part / whole };
}

/* The part of the change that a function has beyond its usual share of what its programs ran. A
 * function that all of their stacks pass through has none, however much those programs grew. */
static double beyond_usual_share(const struct stack_pair *pair, const struct function_sum *function,
				 enum side more)
{
	struct weight whole[SIDES];
	double shares[SIDES];

	functions_add_up_programs(&pair->functions, function->programs, whole);
	for (int side = 0; side < SIDES; side++) {
		if (!whole[side].count)
			return 0;
		shares[side] = 1 / (double)whole[side].count;
	}
	if (change_over_noise(function->total, shares) * (more == SIDE_NOW ? 1 : -1) <
	    CERTAIN_CHANGE)
		return 0;
	return ((double)function->total[more] * shares[more] -
		(double)function->total[!more] * shares[!more]) *
	       share_of_whole(whole[more].count, pair->functions.whole[more].count);
}

/* The native code around a script is its runtime's. */
static bool may_be_caller(const struct function_sum *each, const struct function_sum *function)
{
	return each != function && each->frame.function && frame_is_own(&each->frame) &&
	       !frame_is_entry(&each->frame) &&
	       (each->frame.flags & FRAME_SCRIPT || !(function->frame.flags & FRAME_SCRIPT));
}

/* The function whose callees gained the largest share of the samples. Of several that lead to the
 * same work it is the innermost, which says the most. */
static const struct function_sum *
gaining_caller(const struct stack_pair *pair, const struct function_sum *function, enum side more)
{
	const struct function_sum *caller = NULL;
	double most = 0;

	FOR_EACH(each, pair->functions.all)
		if (beyond_usual_share(pair, each, more) > most && may_be_caller(each, function))
			most = beyond_usual_share(pair, each, more);
	FOR_EACH(each, pair->functions.all)
		if (most && beyond_usual_share(pair, each, more) >= NEARLY_ALL * most &&
		    (!caller || each->depth > caller->depth) && may_be_caller(each, function))
			caller = each;
	return caller;
}

static bool is_new(const struct stack_pair *pair, const struct function_sum *function,
		   enum side more)
{
	const struct weight *whole = pair->functions.whole;

	return share_of_whole(function->total[!more], whole[!more].count) <
	       (1 - NEARLY_ALL) * share_of_whole(function->total[more], whole[more].count);
}

static double gain_of_share(const struct stack_pair *pair, const struct function_sum *function)
{
	return share_now(pair, function->own) -
	       share_of_whole(function->own[SIDE_BEFORE].value,
			      pair->functions.whole[SIDE_BEFORE].value);
}

static bool stack_passes(const struct stack_pair *pair, const struct sample *sum,
			 const struct function_sum *function)
{
	struct stack stack = profile_stack(pair->profile, sum);

	for (size_t i = 0; i < stack.depth; i++)
		if (streq(profile_frame(pair->profile, stack.frames[i]).function ?: "",
			  function->frame.function))
			return true;
	return false;
}

struct choice choose_newest(const struct stack_pair *pair, double rate, double usual)
{
	struct choice hottest = choose_hottest(pair, rate), choice = hottest;
	const struct function_sum *caller;

	if (!pair->seconds[SIDE_BEFORE])
		return hottest;
	choice = choose_risen(pair, rate > 1.2 * usual ? rate - usual : 0);
	if (!choice.function || choice.function == hottest.function ||
	    (hottest.function && gain_of_share(pair, choice.function) < NOTABLE / 2))
		choice = hottest;
	if (!choice.function)
		return choice;
	choice.share = share_now(pair, choice.function->own);
	caller = gaining_caller(pair, choice.function, SIDE_NOW);
	if (caller && is_new(pair, caller, SIDE_NOW) &&
	    beyond_usual_share(pair, caller, SIDE_NOW) >= NOTABLE &&
	    stack_passes(pair, choice.function->heaviest, caller)) {
		choice.caller = caller;
		choice.caller_share = share_of_whole(caller->total[SIDE_NOW],
						     pair->functions.whole[SIDE_NOW].count);
	}
	return choice;
}

/* Leaves only the samples that were taken in the reading or writing of files, if there are any. */
static void keep_file_use(struct stack_pair *pair)
{
	const struct samples *sums = pair->profile->sums;
	AUTO(groups_release)
	struct groups groups = { .of_sums = xcalloc(sums->all.count, sizeof(*groups.of_sums)) };
	bool any = false;

	FOR_EACH(sum, sums->all) {
		bool uses_file = stack_calls_system(pair->profile, sum, FILE_WORDS);

		groups.of_sums[sum - sums->all.items] = uses_file;
		any |= uses_file && profile_side(pair->profile, sum) == SIDE_NOW;
	}
	if (!any)
		return;
	functions_release(&pair->functions);
	pair->functions = functions_of_group(pair->profile, &groups, true);
}

struct choice choose_file_use(struct stack_pair *pair)
{
	if (!pair->profile)
		return (struct choice){ VERDICT_NOT_READ };
	keep_file_use(pair);
	return choose_newest(pair, 0, 0);
}

/* The samples tell each function's share, and the counts how much there was to share. */
struct comparison {
	double cpus[SIDES], shares[SIDES]; /* what one sample stands for */
	double change;			   /* in CPUs */
	enum side more;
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
	enum side more = comparison->more;
	uint64_t counts[SIDES] = {};

	counts[more] = (uint64_t)(MOST * fabs(comparison->change) / comparison->cpus[more]);
	return comparison->shares[more] <= 1.0 / FEWEST_FOR_SAME_MIX &&
	       fabs(change_over_noise(counts, comparison->shares)) >= CERTAIN_CHANGE;
}

static double part_of_programs(const struct functions *functions,
			       const struct comparison *comparison, uint64_t programs)
{
	struct weight whole[SIDES];

	functions_add_up_programs(functions, programs, whole);
	return part_of_change(comparison, (uint64_t[]){ whole[0].count, whole[1].count });
}

/* A program that has the smaller part of a change may still have its largest function. */
static bool is_in_leading_program(const struct functions *functions,
				  const struct comparison *comparison,
				  const struct function_sum *function)
{
	uint64_t leader = 1;

	for (size_t i = 1; i < functions->n_programs; i++)
		if (part_of_programs(functions, comparison, UINT64_C(1) << i) >
		    part_of_programs(functions, comparison, leader))
			leader = UINT64_C(1) << i;
	return function->programs & leader ||
	       part_of_programs(functions, comparison, function->programs) >=
		       part_of_programs(functions, comparison, leader);
}

static struct choice judge_mix(const struct stack_pair *pair, const struct comparison *comparison)
{
	const struct functions *functions = &pair->functions;
	struct choice choice = { could_tell(comparison) ? VERDICT_SAME_MIX : VERDICT_TOO_FEW };
	const struct function_sum *most = NULL, *caller;
	double beyond = 0;

	FOR_EACH(each, functions->all) {
		double part = part_of_change(comparison, each->self);

		if (each->frame.kind == FRAME_CUT)
			continue;
		beyond = MAX(beyond, beyond_share(comparison, each->self));
		if (each->frame.function && beyond_share(comparison, each->total) >= NOTABLE)
			choice.verdict = VERDICT_OTHER_MIX;
		if (part > choice.share && is_in_leading_program(functions, comparison, each)) {
			most = each;
			choice.share = part;
		}
	}
	if (beyond >= NOTABLE)
		choice.verdict = VERDICT_OTHER_MIX;
	if (!most)
		return choice;
	if (change_over_noise(most->self, comparison->cpus) * copysign(1, comparison->change) >=
	    CERTAIN_CHANGE)
		choice.function = most;
	caller = gaining_caller(pair, most, comparison->more);
	if (caller && is_in_leading_program(functions, comparison, caller) &&
	    beyond_share(comparison, caller->total) >= (is_new(pair, caller, comparison->more)
								? MAX(NEARLY_ALL * beyond, NOTABLE)
								: beyond + NOTABLE)) {
		choice.caller = caller;
		choice.caller_share = part_of_change(comparison, caller->total);
	}
	return choice;
}

struct choice choose_changed(const struct stack_pair *pair, double cpus, double usual)
{
	const struct weight *whole = pair->functions.whole;
	const double levels[SIDES] = {
		[SIDE_NOW] = usual + (cpus - usual) * pair->covered, [SIDE_BEFORE] = usual
	};
	struct comparison comparison = { .change = levels[SIDE_NOW] - usual,
					 .more = cpus > usual ? SIDE_NOW : SIDE_BEFORE };
	double sampled = rate_of(pair, whole, SIDE_NOW) - usual;
	struct choice choice;

	if (whole[SIDE_BEFORE].count < FEWEST_FOR_HOTTEST && cpus > 10 * usual && !pair->lost_share)
		return choose_hottest(pair, cpus);
	if (!pair->seconds[SIDE_BEFORE] && whole[SIDE_NOW].count)
		return cpus > usual ? choose_beyond_usual(pair, cpus - usual)
				    : (struct choice){ VERDICT_NO_STACKS };
	for (int side = 0; side < SIDES; side++) {
		if (!whole[side].count || !comparison.change)
			return (struct choice){ VERDICT_TOO_FEW };
		comparison.shares[side] = 1 / (double)whole[side].count;
		comparison.cpus[side] = levels[side] * comparison.shares[side];
	}
	choice = judge_mix(pair, &comparison);
	if (!is_of_trouble(pair, choice.function ? rise_of(pair, choice.function->own) : 0, sampled,
			   cpus - usual))
		return (struct choice){ VERDICT_NO_STACKS };
	return choice;
}

/* Threads that wait for work sleep more once that work stays away. They do so where they usually
 * sleep most, or in a library's pool or loop. Nobody waits for work by a timer. */
static bool is_new_sleep(const struct stack_pair *pair, const struct function_sum *function)
{
	uint64_t usual = pair->functions.whole[SIDE_BEFORE].value;

	if (!function->frame.function || !frame_is_own(&function->frame) ||
	    rate_of(pair, function->own, SIDE_NOW) <
		    NEW_SLEEP * rate_of(pair, function->own, SIDE_BEFORE))
		return false;
	return stack_calls_system(pair->profile, function->heaviest, TIMER_WORDS) ||
	       (usual && share_of_whole(function->own[SIDE_BEFORE].value, usual) < NOTABLE);
}

static const struct function_sum *usual_sleep(const struct functions *functions)
{
	FOR_EACH(each, functions->all)
		if (each->frame.function && each->frame.kind == FRAME_USER &&
		    each->own[SIDE_BEFORE].count >= FEWEST_FOR_USUAL_SLEEP &&
		    share_of_whole(each->own[SIDE_BEFORE].value,
				   functions->whole[SIDE_BEFORE].value) > MOST)
			return each;
	return NULL;
}

/* Requests queue up behind a thread that sleeps, so one thread can account for any loss. */
struct choice choose_sleep(const struct stack_pair *pair, double rise)
{
	const struct function_sum *most = most_risen(pair, is_new_sleep);
	const struct function_sum *usual = usual_sleep(&pair->functions);
	double seconds = pair->seconds[SIDE_NOW], part = most ? rise_of(pair, most->own) : 0;
	double needed = MIN(rise, 1) * MIN(seconds * pair->covered, SAMPLED_SLEEP_SECONDS);

	if (!most || !pair->seconds[SIDE_BEFORE] || part * seconds < NOTABLE * needed ||
	    !has_surely_risen(pair, most) || !is_of_trouble(pair, part, sum_of_rises(pair), rise))
		return (struct choice){ VERDICT_TOO_FEW };
	return (struct choice){ VERDICT_RISEN, most, .usual = usual == most ? NULL : usual,
				share_now(pair, most->own) };
}
