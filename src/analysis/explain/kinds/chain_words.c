#include "analysis/explain/kinds/chain_words.h"

#include <math.h>

#include "analysis/explain/kinds/phrases.h"
#include "analysis/explain/search/search.h"
#include "base/clock.h"
#include "base/human.h"
#include "cgroup/left_out.h"

/* A server that gives less than this part of its usual replies has stalled. */
#define STALLED 0.1
/* A culprit with a smaller share than this is told with it. */
#define NEARLY_ALL 0.75
/* A second loss, or the unexplained time, is told from this part of the whole. */
#define WORTH_TELLING 0.2
#define ALL 0.95

static struct human seconds_of(double seconds)
{
	return human_duration((uint64_t)(MAX(seconds, 0) * SECOND));
}

/* Whether a chain's first link has about the same figure as the replies, which is then told once.
 */
static bool link_tells_loss(const struct finding *finding)
{
	const struct link *link = finding->chain.links;

	return link->loss >= MEASURE_DISK && link->loss <= MEASURE_OTHER &&
	       link->loss != MEASURE_STOPPED &&
	       fabs(link->seconds - finding->lost) < WORTH_TELLING * finding->lost;
}

void phrase_replies(struct buffer *out, const struct finding *finding)
{
	const struct reply_times *replies = &finding->replies;

	/* The time of open requests counts too, so while they pile up, the mean is no reply's. */
	if (replies->rate >= STALLED * replies->usual_rate &&
	    (replies->rate >= replies->usual_rate / 2 ||
	     replies->seconds * SECOND <= (double)span_length(finding->span))) {
		buffer_printf(out, "'s replies %s %s (usually %s)",
			      finding->lasts ? "take" : "took", seconds_of(replies->seconds).text,
			      seconds_of(replies->usual_seconds).text);
	} else {
		buffer_printf(out, " %sstalled, and %s ", finding->lasts ? "has " : "",
			      finding->lasts ? "gives" : "gave");
		if (replies->rate)
			buffer_printf(out, "%s replies a second (usually %s)",
				      human_rate(replies->rate).text,
				      human_rate(replies->usual_rate).text);
		else
			buffer_printf(out, "no replies (usually %s a second)",
				      human_rate(replies->usual_rate).text);
	}
	if (!link_tells_loss(finding))
		buffer_printf(out, ", which %scost its callers %s in all",
			      finding->lasts ? "has " : "", seconds_of(replies->lost).text);
	buffer_puts(out, ". It");
}

static void add_cgroup(struct buffer *out, const struct finding *finding, const struct cause *cause,
		       const char *own)
{
	if (cause->own)
		buffer_puts(out, own);
	else if (is_left_out(cause->path))
		buffer_puts(out, "cgroups that are not in this file");
	else
		phrase_cgroup(out, finding->names, cause->path);
}

static void add_holder(struct buffer *out, const struct finding *finding, const struct cause *cause)
{
	if (cause->path)
		add_cgroup(out, finding, cause, "its own threads");
	else if (cause->kind == CULPRIT_STOLEN)
		buffer_puts(out, "the hypervisor");
	else
		buffer_puts(out, cause->kind == CULPRIT_IDLE ? "an idle CPU that was waking up"
							     : "tasks of unknown cgroups");
}

void phrase_cpu_holders(struct buffer *out, const struct finding *finding, int index)
{
	const struct link *link = &finding->chain.links[index];

	for (int i = 0; i < link->n_causes; i++) {
		const struct cause *cause = &link->causes[i];

		buffer_puts(out, i ? ", and " : "; ");
		add_holder(out, finding, cause);
		if (i)
			buffer_puts(out, " for ");
		else
			buffer_puts(out, cause->kind == CULPRIT_IDLE ? " accounts for "
								     : " held its CPU for ");
		phrase_percent(out, cause->figure);
		if (i)
			continue;
		buffer_puts(out, " of that");
		phrase_hottest(out, finding);
	}
}

void phrase_quota(struct buffer *out, const struct finding *finding, int index)
{
	const struct link *link = &finding->chain.links[index];

	if (!link->n_causes) {
		buffer_puts(out, finding->partial ? " by a CPU quota that is not in this file"
						  : " by a CPU quota whose size was not recorded");
	} else {
		buffer_printf(out, " by %s quota of %.3g CPUs",
			      link->causes->own ? "its own" : "the", link->causes->figure);
		if (!link->causes->own) {
			buffer_puts(out, " on ");
			phrase_cgroup(out, finding->names, link->causes->path);
		}
	}
	if (!finding->function.file)
		return;
	buffer_puts(out, "; it spent ");
	if (finding->function.share >= MOSTLY)
		buffer_puts(out, "most");
	else
		phrase_percent(out, finding->function.share);
	buffer_puts(out, " of its time in ");
	phrase_culprits_function(out, finding);
}

static void add_limit(struct buffer *out, const struct finding *finding, const struct link *link)
{
	const char *limit = reason_table[link->part].name;

	if (!link->n_causes || !link->causes->path) {
		buffer_printf(out, "the %s of an unknown cgroup", limit);
	} else if (link->causes->own) {
		buffer_printf(out, "its own %s", limit);
	} else {
		buffer_printf(out, "the %s of ", limit);
		add_cgroup(out, finding, link->causes, NULL);
	}
}

static bool is_named(const struct link *link)
{
	return link->n_causes && link->causes->path;
}

static void add_disk(struct buffer *out, const struct finding *finding, const struct link *link)
{
	buffer_puts(out, link->disk ? "the disk " : "a disk");
	text_add_printable(out, link->disk ?: "");
	if (link_is_limit(link)) {
		buffer_puts(out, ", at ");
		add_limit(out, finding, link);
		return;
	}
	if (!is_named(link)) {
		buffer_puts(out, ". Nothing tells who filled that disk");
		return;
	}
	/* A name can begin a sentence, as it keeps its case. */
	buffer_puts(out, link->causes->own || streq(link->causes->path, "/") ||
					 is_left_out(link->causes->path)
				 ? "; "
				 : ". ");
	add_cgroup(out, finding, link->causes, "its own requests");
	buffer_puts(out, " had ");
	phrase_percent(out, link->causes->figure);
	buffer_puts(out, " of that disk");
	phrase_hottest(out, finding);
	if (link->n_causes < 2 || !link->causes[1].path)
		return;
	buffer_puts(out, ", and ");
	add_cgroup(out, finding, &link->causes[1], "its own requests");
	buffer_puts(out, " had ");
	phrase_percent(out, link->causes[1].figure);
}

/* Nobody is seen to cause a shortage of memory, so these words claim less. */
static void add_memory(struct buffer *out, const struct finding *finding, const struct link *link)
{
	buffer_puts(out, "memory");
	if (link_is_limit(link)) {
		buffer_puts(out, ". The inferred cause is ");
		add_limit(out, finding, link);
		if (finding->function.file && finding->stacks.origin == ORIGIN_GROWTH) {
			buffer_puts(out, ", and it took more memory in ");
			phrase_culprits_function(out, finding);
		}
	} else if (is_named(link)) {
		buffer_puts(out, ". The inferred cause is ");
		add_cgroup(out, finding, link->causes, "that cgroup itself");
		if (link->part == REASON_MEMORY)
			buffer_puts(out, ", which grew while the host ran short");
		else
			buffer_printf(out, ", which grew below their common %s",
				      reason_table[link->part].shortage);
		phrase_hottest(out, finding);
	} else {
		buffer_puts(out, ". Nothing tells what caused the shortage");
	}
}

static void add_peer(struct buffer *out, const struct finding *finding, const struct link *link)
{
	if (is_named(link))
		add_cgroup(out, finding, link->causes, "a part of itself");
	else if (!address_is_none(&link->address))
		buffer_puts(out, address_text(&link->address).text);
	else
		buffer_puts(out, "the other end of a pipe or a socket, whose cgroup is unknown");
}

/* What follows "waiting". */
static void add_awaited(struct buffer *out, const struct finding *finding, const struct link *link)
{
	double share = link->causes->figure;

	if (link->loss > MEASURE_MEMORY && link->n_causes && share < NEARLY_ALL) {
		buffer_puts(out, share >= MOSTLY ? " mostly (" : " partly (");
		phrase_percent(out, share);
		buffer_putc(out, ')');
	}
	buffer_puts(out, " for ");
	if (link->loss == MEASURE_DISK) {
		add_disk(out, finding, link);
	} else if (link->loss == MEASURE_MEMORY) {
		add_memory(out, finding, link);
	} else if (link->loss == MEASURE_PEER) {
		add_peer(out, finding, link);
	} else if (is_named(link)) {
		buffer_puts(out,
			    link->loss == MEASURE_LOCK ? "a lock held by " : "a wake-up from ");
		add_cgroup(out, finding, link->causes, "another of its threads");
	} else {
		buffer_puts(out, link->loss == MEASURE_LOCK
					 ? "a lock whose holder is unknown"
					 : "something in the kernel, such as a file server");
	}
}

static void add_stop(struct buffer *out, const struct finding *finding, const struct link *link)
{
	buffer_puts(out, finding->lasts ? " is " : " was ");
	if (is_named(link)) {
		buffer_puts(out, "stopped by a debugger in ");
		add_cgroup(out, finding, link->causes, "its own cgroup");
	} else if (link->n_causes && link->causes->kind == CULPRIT_FREEZER) {
		buffer_puts(out, "frozen");
	} else {
		buffer_puts(out, link->n_causes && link->causes->kind == CULPRIT_SIGNAL
					 ? "stopped by a signal"
					 : "stopped");
	}
}

static void add_place(struct buffer *out, const struct link *link)
{
	if (!link->lost_in.file)
		return;
	buffer_puts(out, link->lost_in.share >= MOSTLY ? " in " : " partly in ");
	phrase_function(out, &link->lost_in, NULL);
}

static void add_requests(struct buffer *out, const struct finding *finding, const struct link *link)
{
	buffer_printf(out, " gave %.*f times as many replies as usual", link->growth < 10,
		      link->growth);
	if (!is_named(link))
		return;
	buffer_puts(out, link->n_causes > 1 ? ", the most of them to " : ", to ");
	add_cgroup(out, finding, link->causes, "itself");
}

/* Follows "which". */
static void add_link(struct buffer *out, const struct finding *finding, int index)
{
	const struct link *link = &finding->chain.links[index];

	if (link->loss == MEASURE_DELAY) {
		buffer_printf(out, " waited %s for a CPU", seconds_of(link->seconds).text);
		phrase_cpu_holders(out, finding, index);
	} else if (link->loss == MEASURE_THROTTLED) {
		buffer_puts(out, " was throttled");
		phrase_quota(out, finding, index);
	} else if (link->loss == MEASURE_STOPPED) {
		add_stop(out, finding, link);
	} else if (link->loss == MEASURE_REPLIES) {
		add_requests(out, finding, link);
	} else {
		buffer_puts(out, " waited");
		add_place(out, link);
		add_awaited(out, finding, link);
	}
}

void phrase_ending(struct buffer *out, const struct finding *finding)
{
	const struct chain *chain = &finding->chain;

	if (chain->ending == ENDING_RAN) {
		buffer_puts(out, " used ");
		phrase_cpus(out, chain->cpus);
		buffer_puts(out, " CPUs");
		phrase_hottest(out, finding);
	} else if (chain->ending == ENDING_RAN_MORE) {
		phrase_more_work(out, finding);
	} else if (finding->function.file) {
		buffer_puts(out, " waited inside itself");
		phrase_sleep(out, finding);
	} else {
		buffer_puts(out,
			    " had no rise in CPU time, waiting or blocked time to explain that");
	}
}

/* The links from `first` on, and the ending unless the last link has told it. */
static void add_links(struct buffer *out, const struct finding *finding, int first)
{
	const struct chain *chain = &finding->chain;
	enum measure last = chain->links[chain->n_links - 1].loss;

	for (int i = first; i < chain->n_links; i++) {
		buffer_puts(out, ", which");
		add_link(out, finding, i);
	}
	if (chain->ending == ENDING_CIRCLE && last != MEASURE_REPLIES) {
		buffer_puts(out, ", so they waited in a circle");
	} else if (chain->ending == ENDING_TOO_LONG) {
		buffer_puts(out, "; the chain was followed no further");
	} else if (chain->ending == ENDING_NO_SLOWER) {
		buffer_puts(out, ", whose own replies were no slower; so the time went to the "
				 "network, or to connecting");
	} else if (chain->ending == ENDING_RAN_MORE ||
		   (chain->ending == ENDING_SLEPT &&
		    (last == MEASURE_PEER || finding->function.file)) ||
		   (chain->ending == ENDING_RAN && last != MEASURE_DELAY)) {
		buffer_puts(out, ", which");
		phrase_ending(out, finding);
	}
}

void phrase_blocked_chain(struct buffer *out, const struct finding *finding)
{
	const struct link *link = finding->chain.links;

	if (link->loss == MEASURE_STOPPED) {
		add_stop(out, finding, link);
		if (finding->symptom != MEASURE_REPLY_TIME)
			buffer_printf(out, ", which %s its threads %s in all",
				      finding->lasts ? "has cost" : "cost",
				      seconds_of(link->seconds).text);
		return;
	}
	buffer_printf(out, finding->lasts ? " has lost %s" : " lost %s",
		      seconds_of(link->seconds).text);
	if (link->seconds * SECOND > (double)span_length(finding->span))
		buffer_puts(out, link->in_calls ? " of request time" : " of thread time");
	add_place(out, link);
	buffer_puts(out, link->lost_in.file ? ", waiting" : " waiting");
	add_awaited(out, finding, link);
	add_links(out, finding, 1);
}

void phrase_requests(struct buffer *out, const struct finding *finding, int index)
{
	add_requests(out, finding, &finding->chain.links[index]);
	add_links(out, finding, index + 1);
}

static const char *const loss_words[] = {
	[MEASURE_DELAY] = "waiting for a CPU",	[MEASURE_THROTTLED] = "to a CPU quota",
	[MEASURE_DISK] = "waiting for a disk",	[MEASURE_MEMORY] = "waiting for memory",
	[MEASURE_LOCK] = "waiting for locks",	[MEASURE_PEER] = "waiting for peers",
	[MEASURE_STOPPED] = "by being stopped", [MEASURE_OTHER] = "to other waits in the kernel",
};

void phrase_rest(struct buffer *out, const struct finding *finding)
{
	const struct chain *chain = &finding->chain;
	double main = chain->n_links ? chain->links->seconds : 0;
	bool unexplained = finding->unexplained > WORTH_TELLING * finding->lost &&
			   (chain->ending != ENDING_SLEPT || !finding->function.file);

	if (finding->other_seconds >= MAX(2 * WORTH_TELLING * main, LEAST_SECONDS) && main) {
		buffer_putc(out, ' ');
		phrase_cgroup(out, finding->names, finding->worst);
		buffer_printf(out, " also lost %s %s.", seconds_of(finding->other_seconds).text,
			      loss_words[finding->other_loss]);
	}
	if (!unexplained)
		return;
	if (finding->unexplained < ALL * finding->lost)
		buffer_printf(out, " Of the %s, %s is unexplained", seconds_of(finding->lost).text,
			      seconds_of(finding->unexplained).text);
	else
		buffer_printf(out, " Nearly all of the %s is unexplained",
			      seconds_of(finding->lost).text);
	if (!main && finding->other_seconds >= LEAST_SECONDS)
		buffer_printf(out, "; it lost only %s %s", seconds_of(finding->other_seconds).text,
			      loss_words[finding->other_loss]);
	buffer_putc(out, '.');
}
