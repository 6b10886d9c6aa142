#include "analysis/explain/stacks/stack_evidence.h"

#include "analysis/explain/stacks/function_choice.h"
#include "profile/frame_name.h"
#include "profile/frame_rank.h"

/* A cgroup that usually uses less than this part of its present CPU time has no usual work. */
#define NEWCOMER 0.1
/* Where all but this part of the work has stopped, no function is the cause. */
#define NEXT_TO_NONE 0.05
/* Memory may be taken this long before others run short of it. */
#define GROWN_BEFORE_NS MINUTE
#define USUAL_SLEEP_NS (10 * MINUTE)

static struct function_share share_of(const struct function_sum *function, double share)
{
	const struct frame *frame = function ? &function->frame : NULL;

	if (!frame)
		return (struct function_share){};
	return (struct function_share){ frame->function ? xstrdup(frame->function) : NULL,
					xstrdup(frame->flags & FRAME_SCRIPT && *frame->source
							? frame_short_source(frame)
							: frame_basename(frame)),
					share };
}

/* A process is named only if it has most of the samples, and the function among them. */
static void name_process(struct finding *finding, const struct stack_pair *pair,
			 const struct function_sum *function)
{
	AUTO(groups_release) struct groups processes = groups_of(pair->profile, BY_PROCESS);
	const struct group *process =
		&processes.all.items[processes.of_sums[function->heaviest -
						       pair->profile->sums->all.items]];

	if (process->weights[SIDE_NOW].value > pair->functions.whole[SIDE_NOW].value / 2 &&
	    process->task.pid) {
		finding->process = xstrdup(process->task.comm);
		finding->pid = process->task.pid;
	}
}

/* Whether the stacks of the trouble alone have the function at their top. */
static bool is_plain_to_see(const struct stack_pair *pair, const struct choice *choice)
{
	return choice->verdict == VERDICT_HOTTEST ||
	       (choice->verdict == VERDICT_RISEN &&
		choice->function == functions_hottest(&pair->functions));
}

/* Makes a choice the finding's, in place of any earlier one. Returns whether it has a function. */
static bool take(struct finding *finding, struct party party, const struct stack_pair *pair,
		 struct choice choice)
{
	const struct weight *whole = pair->functions.whole;

	finding_forget_stacks(finding);
	finding->lost_share = pair->lost_share;
	finding->verdict = pair->profile ? VERDICT_NO_STACKS : VERDICT_NOT_READ;
	if (!pair->seconds[SIDE_NOW])
		return false;
	finding->verdict = choice.verdict;
	finding->samples = pair->seconds[SIDE_BEFORE]
				   ? MIN(whole[SIDE_NOW].count, whole[SIDE_BEFORE].count)
				   : whole[SIDE_NOW].count;
	finding->function = share_of(choice.function, choice.share);
	finding->caller = share_of(choice.caller, choice.caller_share);
	finding->usual_sleep = share_of(choice.usual, 0);
	finding->stacks = stack_pair_evidence(pair);
	if (pair->seconds[SIDE_BEFORE] && !is_plain_to_see(pair, &choice))
		finding->compared = pair->usual;
	finding->stacks_of = xstrdup(party.path);
	if (choice.verdict == VERDICT_HOTTEST || choice.verdict == VERDICT_RISEN)
		name_process(finding, pair, choice.function);
	return choice.function;
}

static struct stack_request request_for(const struct finding *finding, struct party party,
					enum origin origin)
{
	if (finding->worst_is_subtree && party.subtree && streq(party.path, finding->worst))
		party.path = NULL;
	return (struct stack_request){ party, origin, finding->span, finding->usual_span };
}

static struct stack_pair read_pair(struct stack_reader *reader, const struct finding *finding,
				   struct party party, enum origin origin)
{
	const struct stack_request request = request_for(finding, party, origin);

	return stack_pair_read(reader, &request);
}

static double for_each_second(const struct finding *finding, double seconds)
{
	return seconds * SECOND / (double)MAX(finding->span.to_ns - finding->span.from_ns, 1);
}

static void find_change(struct stack_reader *reader, struct finding *finding, struct party party,
			double cpus, double usual)
{
	AUTO(stack_pair_release)
	struct stack_pair pair = read_pair(reader, finding, party, ORIGIN_CPU);

	take(finding, party, &pair, choose_changed(&pair, cpus, usual));
}

/* `cpus` and `usual` are 0 if they were not counted. */
static void find_work(struct stack_reader *reader, struct finding *finding, struct party party,
		      double cpus, double usual)
{
	struct stack_request request = request_for(finding, party, ORIGIN_CPU);
	AUTO(stack_pair_release) struct stack_pair pair = {};

	if (usual < NEWCOMER * cpus)
		request.usual = (struct span){};
	pair = stack_pair_read(reader, &request);
	take(finding, party, &pair, choose_newest(&pair, cpus, usual));
}

static bool find_newest(struct stack_reader *reader, struct finding *finding, struct party party,
			enum origin origin)
{
	AUTO(stack_pair_release) struct stack_pair pair = read_pair(reader, finding, party, origin);

	return take(finding, party, &pair, choose_newest(&pair, 0, 0));
}

/* A writer to the page cache is seldom blocked, since the kernel does the writing later. */
static void find_disk_use(struct stack_reader *reader, struct finding *finding, struct party party)
{
	AUTO(stack_pair_release) struct stack_pair pair = {};

	if (find_newest(reader, finding, party, ORIGIN_DISK))
		return;
	pair = read_pair(reader, finding, party, ORIGIN_CPU);
	take(finding, party, &pair, choose_file_use(&pair));
}

static void find_growth(struct stack_reader *reader, struct finding *finding, struct party party)
{
	struct stack_request request = request_for(finding, party, ORIGIN_GROWTH);
	AUTO(stack_pair_release) struct stack_pair pair = {};

	if (find_newest(reader, finding, party, ORIGIN_GROWTH))
		return;
	request.span.from_ns -= MIN(GROWN_BEFORE_NS, request.span.from_ns);
	request.usual = (struct span){};
	pair = stack_pair_read(reader, &request);
	take(finding, party, &pair, choose_hottest(&pair, 0));
}

/* Most programs take new pages all the time, so only more of that tells why a limit was reached. */
static bool find_more_growth(struct stack_reader *reader, struct finding *finding,
			     struct party party)
{
	AUTO(stack_pair_release)
	struct stack_pair pair = read_pair(reader, finding, party, ORIGIN_GROWTH);

	return take(finding, party, &pair, choose_risen(&pair, 0));
}

/* The limit may be an ancestor's, but the stacks are of the cgroup that it held back. */
static void find_limited(struct stack_reader *reader, struct finding *finding)
{
	const struct link *link = finding_last_link(finding);
	struct party party = chain_party(finding, finding->chain.n_links - 1);

	if (link->loss == MEASURE_THROTTLED)
		find_work(reader, finding, party, 0, 0);
	else if (link->loss != MEASURE_MEMORY || !find_more_growth(reader, finding, party))
		find_newest(reader, finding, party, origin_of_reason(link->part));
}

/* Sleep is sampled so thinly at usual times that a short stretch may not tell what is new. */
static void find_sleep(struct stack_reader *reader, struct finding *finding, struct party party)
{
	const struct chain *chain = &finding->chain;
	double owed = chain->n_links ? chain->links[chain->n_links - 1].seconds : finding->lost;
	struct stack_request request = request_for(finding, party, ORIGIN_SLEEP);
	AUTO(stack_pair_release) struct stack_pair pair = stack_pair_read(reader, &request);
	uint64_t began_ns = finding->span.from_ns;

	if (take(finding, party, &pair, choose_sleep(&pair, for_each_second(finding, owed))))
		return;
	request.usual = past_recorded(
		reader->past, (struct span){ began_ns - MIN(USUAL_SLEEP_NS, began_ns), began_ns });
	if (!pair.functions.all.count || request.usual.from_ns >= request.usual.to_ns ||
	    span_length(request.usual) <= span_length(finding->usual_span))
		return;
	stack_pair_release(&pair);
	pair = stack_pair_read(reader, &request);
	take(finding, party, &pair, choose_sleep(&pair, for_each_second(finding, owed)));
	finding->compared = (struct span){};
}

static void find_function_of_ending(struct stack_reader *reader, struct finding *finding)
{
	const struct chain *chain = &finding->chain;
	struct party last = chain_party(finding, chain->n_links);

	if (chain->ending == ENDING_LIMITED)
		find_limited(reader, finding);
	else if (chain->ending == ENDING_RAN && chain_has_counted_last(chain))
		find_work(reader, finding, last, chain->cpus, chain->usual_cpus);
	else if (chain->ending == ENDING_RAN)
		find_work(reader, finding, last, 0, 0);
	else if (chain->ending == ENDING_RAN_MORE)
		find_change(reader, finding, last, chain->cpus, chain_expected_cpus(chain));
	else if (chain->ending == ENDING_USED_DISK)
		find_disk_use(reader, finding, last);
	else if (chain->ending == ENDING_GREW)
		find_growth(reader, finding, last);
	else if (chain->ending == ENDING_SLEPT)
		find_sleep(reader, finding, last);
}

/* A thread is stopped, or waits for a CPU, wherever it happens to be. That tells nothing. */
static void find_place(struct stack_reader *reader, struct finding *finding, int index)
{
	struct link *link = &finding->chain.links[index];
	AUTO(stack_pair_release) struct stack_pair pair = {};
	struct choice choice;

	if (link->loss < MEASURE_DISK || link->loss > MEASURE_OTHER ||
	    link->loss == MEASURE_STOPPED || reader->budget <= reader->kept)
		return;
	pair = read_pair(reader, finding, chain_party(finding, index),
			 origin_of_reason(measure_table[link->loss].reason));
	choice = choose_risen(&pair, for_each_second(finding, link->seconds));
	function_share_release(&link->lost_in);
	if (choice.function && choice.function->frame.function &&
	    frame_rank(&choice.function->frame) > RANK_C_LIBRARY)
		link->lost_in = share_of(choice.function, choice.share);
}

void find_culprits_function(struct stack_reader *reader, struct finding *finding)
{
	if (finding_is_loss(finding))
		find_function_of_ending(reader, finding);
	else if (finding->level >= NEXT_TO_NONE * finding->usual)
		find_change(reader, finding, chain_party(finding, 0), finding->level,
			    finding->usual);
}

void find_functions_of_chain(struct stack_reader *reader, struct finding *finding)
{
	find_culprits_function(reader, finding);
	for (int i = 0; i < finding->chain.n_links; i++)
		find_place(reader, finding, i);
}
