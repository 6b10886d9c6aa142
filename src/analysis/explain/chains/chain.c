#include "analysis/explain/chains/chain.h"

#include "analysis/explain/chains/account.h"
#include "analysis/explain/kinds/kind.h"
#include "cgroup/left_out.h"

/* A loss explains what others lost to its cgroup if it can account for this part of that. The
 * second is for a cgroup that gives no replies, where the number of those who wait is unknown. */
#define EXPLAINS 0.5
#define EXPLAINS_ROUGHLY 0.25
/* A cgroup that gets or does this many times as much as usual has changed its own load. */
#define SURGE 2

/* A rise in requests that the chain has passed. If the chain ends in more of the same work, it goes
 * back to there, since all that followed was asked of it. */
struct surge {
	bool passed;
	int n_links;
	struct link link;
	uint32_t caller;
};

/* A chain in the making. */
struct inquiry {
	struct change *change;
	struct account account; /* of the cgroup that it has reached */
	uint32_t visited[MAX_LINKS + 1];
	struct surge surge;
	unsigned taken; /* a bit for each loss of this cgroup that led nowhere else */
	bool from_new;	/* the cgroup before it did nothing in the usual time */
	bool done;
};

static struct chain *chain_of(const struct inquiry *inquiry)
{
	return &inquiry->change->finding.chain;
}

static void go_to(struct inquiry *inquiry, uint32_t cgroup, bool subtree)
{
	const struct finding *finding = &inquiry->change->finding;
	const struct probe *usual = &inquiry->account.usual;

	inquiry->from_new = usual->seconds && !usual->amounts[MEASURE_CPU];
	account_release(&inquiry->account);
	inquiry->account = (struct account){ { cgroup, subtree, finding->span },
					     { cgroup, subtree, finding->usual_span } };
	inquiry->taken = 0;
	inquiry->visited[finding->chain.n_links] = cgroup;
}

static void end(struct inquiry *inquiry, enum ending ending)
{
	struct chain *chain = chain_of(inquiry);

	chain->ending = ending;
	chain->cpus = probe_rate(&inquiry->account.during, MEASURE_CPU);
	chain->usual_cpus = probe_rate(&inquiry->account.usual, MEASURE_CPU);
	chain->work = account_serves(&inquiry->account)
			      ? account_growth(&inquiry->account, MEASURE_REPLIES)
			      : 1;
	inquiry->done = true;
}

static bool has_doubled(const struct account *account, enum measure measure)
{
	return probe_rate(&account->during, measure) >=
	       SURGE * probe_rate(&account->usual, measure);
}

static bool is_surge(const struct account *account)
{
	return account_serves(account) && has_doubled(account, MEASURE_REPLIES);
}

static bool was_visited(const struct inquiry *inquiry, uint32_t cgroup)
{
	for (int i = 0; i < chain_of(inquiry)->n_links; i++)
		if (inquiry->visited[i] == cgroup)
			return true;
	return false;
}

/* The chain goes on only where the culprit may have been held up in turn. */
static bool ends_at(const struct link *link, enum ending *ending)
{
	const struct cause *cause = link->causes;

	if (link_is_limit(link))
		*ending = ENDING_LIMITED;
	else if (!link->n_causes || !cause->path || is_left_out(cause->path) ||
		 link->loss == MEASURE_STOPPED)
		*ending = ENDING_NONE;
	else if (link->loss == MEASURE_DELAY)
		*ending = ENDING_RAN;
	else if (link->loss == MEASURE_DISK)
		*ending = ENDING_USED_DISK;
	else if (link->loss == MEASURE_MEMORY)
		*ending = ENDING_GREW;
	else
		return false;
	return true;
}

/* Takes over the link. Returns whether the same cgroup must be looked at again. */
static bool add_link(struct inquiry *inquiry, struct link link, uint32_t culprit)
{
	struct chain *chain = chain_of(inquiry);
	enum ending ending;

	chain->links[chain->n_links++] = link;
	if (ends_at(&link, &ending)) {
		end(inquiry, ending);
	} else if (!link.causes->own && was_visited(inquiry, culprit)) {
		end(inquiry, ENDING_CIRCLE);
	} else if (chain->n_links == MAX_LINKS) {
		end(inquiry, ENDING_TOO_LONG);
	} else if (!link.causes->own) {
		go_to(inquiry, culprit, link.causes->subtree);
	} else if (link.loss == MEASURE_REPLIES) {
		end(inquiry, ENDING_RAN);
	} else {
		inquiry->taken |= 1U << link.loss;
		inquiry->visited[chain->n_links] = inquiry->account.during.cgroup;
		return true;
	}
	return false;
}

static bool follow(struct inquiry *inquiry, const struct rates *rates, enum measure loss)
{
	struct link link = {};
	uint32_t culprit = account_link(&inquiry->account, rates, loss, &link);

	return add_link(inquiry, link, culprit);
}

static void note_surge(struct inquiry *inquiry, const struct rates *rates)
{
	struct surge *surge = &inquiry->surge;

	if (!is_surge(&inquiry->account)) {
		link_release(&surge->link);
		*surge = (struct surge){};
	} else if (!surge->passed) {
		*surge = (struct surge){ true, chain_of(inquiry)->n_links };
		surge->caller =
			account_link(&inquiry->account, rates, MEASURE_REPLIES, &surge->link);
	}
}

/* The cgroup's own running is the largest loss. */
static void end_in_work(struct inquiry *inquiry)
{
	const struct account *account = &inquiry->account;
	struct surge surge = inquiry->surge;

	if (!surge.passed || account_growth(account, MEASURE_CPU) >=
				     SURGE * account_growth(account, MEASURE_REPLIES)) {
		end(inquiry, ENDING_RAN_MORE);
		return;
	}
	for (int i = surge.n_links; i < chain_of(inquiry)->n_links; i++)
		PUSH(inquiry->change->finding.passed,
		     xstrdup(chain_of(inquiry)->links[i].causes->path));
	chain_cut(chain_of(inquiry), surge.n_links);
	inquiry->surge = (struct surge){};
	add_link(inquiry, surge.link, surge.caller);
}

/* `but` has a bit for each measure to leave out. MEASURE_CPU stands for more running. */
static enum measure largest_loss(const struct account *account, unsigned but)
{
	enum measure largest = but & 1U << MEASURE_CPU ? MEASURE_DELAY : MEASURE_CPU;

	if (but & 1U << largest)
		largest++;
	FOR_EACH_LOSS(loss)
		if (!(but & 1U << loss) &&
		    account_loss(account, loss) > account_loss(account, largest))
			largest = loss;
	return largest;
}

/* A server that asks for far more CPU time waits for it, even if its neighbours are as ever. */
static bool waits_for_own_work(const struct account *account, const struct link *link)
{
	return link->loss == MEASURE_DELAY && account_serves(account) &&
	       has_doubled(account, MEASURE_CPU) &&
	       (link->causes->own || 8 * account_loss(account, MEASURE_CPU) >= link->seconds);
}

/* The most seconds of slower replies that the cgroup's losses can account for. */
static double reach_of(const struct account *account, enum measure largest)
{
	double reach = account_reach(account, largest);

	for (enum measure other = MEASURE_CPU; other <= MEASURE_OTHER; other++)
		if (other != largest)
			reach += account_loss(account, other);
	return reach;
}

/* Goes on from a cgroup whose largest loss is known to be enough. */
static bool follow_largest(struct inquiry *inquiry, const struct rates *rates, enum measure largest)
{
	struct link link = {};

	if (largest != MEASURE_CPU) {
		uint32_t culprit = account_link(&inquiry->account, rates, largest, &link);

		if (!waits_for_own_work(&inquiry->account, &link))
			return add_link(inquiry, link, culprit);
	}
	link_release(&link);
	end_in_work(inquiry);
	return false;
}

/* All of a new cgroup's calls seem a loss. Once its peer proves no slower, they are none. */
static void go_back_to_new(struct inquiry *inquiry)
{
	struct chain *chain = chain_of(inquiry);
	const struct link *last = &chain->links[chain->n_links - 2];

	chain_cut(chain, chain->n_links - 1);
	go_to(inquiry, inquiry->visited[chain->n_links], last->causes->subtree);
	inquiry->from_new = false;
	inquiry->taken = 1U << MEASURE_PEER | (unsigned)last->causes->own << last->loss;
}

/* Its caller's calls took longer, but it gave its replies as quickly as ever. */
static void end_as_no_slower(struct inquiry *inquiry, const struct rates *rates, double owed)
{
	const struct account *account = &inquiry->account;
	struct reply_times replies = account_replies(account);

	if ((replies.rate - replies.usual_rate) * account->during.seconds * replies.seconds >=
	    EXPLAINS * owed)
		follow(inquiry, rates, MEASURE_REPLIES);
	else if (inquiry->from_new && chain_of(inquiry)->n_links > 1 && !inquiry->surge.passed)
		go_back_to_new(inquiry);
	else
		end(inquiry, ENDING_NO_SLOWER);
}

/* `reach` is the most that the last cgroup's losses account for. A lock's holder needs none. */
static void end_unexplained(struct inquiry *inquiry, double reach)
{
	struct finding *finding = &inquiry->change->finding;
	const struct link *last = finding_last_link(finding);
	double owed = MIN(last->seconds * last->causes->figure, finding->lost);

	if (last->loss == MEASURE_PEER)
		finding->unexplained = MAX(finding->unexplained, owed - reach);
	end(inquiry, ENDING_SLEPT);
}

/* Looks at the cgroup that the last link leads to. Returns whether it must be looked at again. */
static bool examine_culprit(struct inquiry *inquiry, const struct rates *rates)
{
	const struct link *last = &chain_of(inquiry)->links[chain_of(inquiry)->n_links - 1];
	const struct account *account = &inquiry->account;
	enum measure largest = largest_loss(account, inquiry->taken);
	double owed = last->seconds, slower = account_replies(account).lost;
	bool replied = last->in_calls && account_serves(account) && !inquiry->taken;
	double needed = replied ? EXPLAINS * MIN(owed, slower)
				: EXPLAINS_ROUGHLY * MIN(owed, account->during.seconds);

	if (last->loss == MEASURE_REPLIES) {
		if (is_surge(account))
			return follow(inquiry, rates, MEASURE_REPLIES);
		end(inquiry, ENDING_RAN);
		return false;
	}
	note_surge(inquiry, rates);
	if (replied && 4 * slower < owed)
		end_as_no_slower(inquiry, rates, owed);
	else if (account_loss(account, largest) &&
		 (replied ? reach_of(account, largest) : account_loss(account, largest)) >= needed)
		return follow_largest(inquiry, rates, largest);
	else if (last->loss == MEASURE_PEER ? !replied && account_fills_a_cpu(account)
					    : account->during.amounts[MEASURE_CPU] >= 2 * needed)
		end(inquiry, ENDING_RAN);
	else
		end_unexplained(inquiry, replied ? reach_of(account, largest)
						 : account_loss(account, largest));
	return false;
}

static void note_other_loss(struct finding *finding, const struct account *account, unsigned but)
{
	finding->other_loss = largest_loss(account, but | 1U << MEASURE_CPU);
	finding->other_seconds = account_loss(account, finding->other_loss);
}

static bool examine_replies(struct inquiry *inquiry, const struct rates *rates)
{
	struct finding *finding = &inquiry->change->finding;
	const struct account *account = &inquiry->account;
	enum measure largest = largest_loss(account, 0);
	double reach = reach_of(account, largest);

	finding->replies = account_replies(account);
	finding->lost = finding->replies.lost;
	finding->unexplained = MAX(finding->lost - reach, 0);
	inquiry->change->dropped = !finding->replies.usual_rate || finding->lost <= 0;
	note_surge(inquiry, rates);
	if (reach > 0 && reach >= EXPLAINS * finding->lost) {
		note_other_loss(finding, account, 1U << largest);
		return follow_largest(inquiry, rates, largest);
	}
	note_other_loss(finding, account, 0);
	end(inquiry, ENDING_SLEPT);
	return false;
}

static bool examine_loss(struct inquiry *inquiry, const struct rates *rates)
{
	struct change *change = inquiry->change;
	enum measure loss = change->finding.symptom == MEASURE_CALL_TIME ? MEASURE_PEER
									 : change->finding.symptom;

	change->finding.lost = account_loss(&inquiry->account, loss);
	change->dropped =
		loss > MEASURE_THROTTLED && 4 * change->finding.lost < change->finding.size;
	note_other_loss(&change->finding, &inquiry->account, 1U << loss);
	note_surge(inquiry, rates);
	return follow(inquiry, rates, loss);
}

/* The victim's figures in the measure of each kind that its finding may turn out to have. */
struct levels {
	double during[N_AMOUNTS], usual[N_AMOUNTS];
};

static void choose_kind(struct change *change, const struct levels *levels)
{
	struct finding *finding = &change->finding;
	const struct link *first = finding->chain.n_links ? finding->chain.links : NULL;
	enum measure measure = first && first->loss != MEASURE_REPLIES ? first->loss : MEASURE_CPU;

	change->cpus = levels->during[MEASURE_CPU];
	change->usual_cpus = levels->usual[MEASURE_CPU];
	if (measure == MEASURE_DELAY)
		finding->kind = &delayed_kind;
	else if (measure == MEASURE_THROTTLED)
		finding->kind = &throttled_kind;
	else if (measure != MEASURE_CPU)
		finding->kind = &blocked_kind;
	else if (first || finding->chain.ending == ENDING_RAN_MORE)
		finding->kind = &more_cpu_kind;
	else
		finding->kind = &slow_replies_kind;
	if (first && first->in_calls)
		measure = MEASURE_CALL_TIME;
	finding->level = levels->during[measure];
	if (measure != change->finding.symptom || measure > MEASURE_THROTTLED)
		finding->usual = levels->usual[measure];
	if (finding->kind != &slow_replies_kind)
		return;
	finding->level = finding->replies.seconds;
	finding->usual = finding->replies.usual_seconds;
}

static void examine(struct inquiry *inquiry, const struct rates *rates, struct levels *levels)
{
	bool again = true;

	if (!chain_of(inquiry)->n_links) {
		for (enum measure each = 0; each < N_AMOUNTS; each++) {
			levels->during[each] = probe_rate(&inquiry->account.during, each);
			levels->usual[each] = probe_rate(&inquiry->account.usual, each);
		}
		again = inquiry->change->finding.symptom == MEASURE_REPLY_TIME
				? examine_replies(inquiry, rates)
				: examine_loss(inquiry, rates);
	}
	while (again)
		again = examine_culprit(inquiry, rates);
}

/* Each round takes all chains one cgroup further. */
void chains_follow(struct rates *rates, const struct rates *before, uint64_t step_ns,
		   change_list *changes)
{
	uint64_t usual_step_ns = (before ?: rates)->stored_step_ns;
	AUTO_FREE struct levels *levels = xcalloc(changes->count, sizeof(*levels));
	AUTO_FREE ARRAY(struct inquiry) all = {};

	FOR_EACH(change, *changes) {
		if (!finding_is_loss(&change->finding))
			continue;
		chain_cut(&change->finding.chain, 0);
		change->finding.unexplained = 0;
		go_to(PUSH(all, (struct inquiry){ change }), change->cgroup, false);
	}
	for (int round = 0; round < 2 * MAX_LINKS; round++) {
		AUTO_FREE probe_list during = {}, usual = {};

		FOR_EACH(inquiry, all) {
			if (inquiry->done)
				continue;
			PUSH(during, &inquiry->account.during);
			PUSH(*(usual_step_ns == step_ns ? &during : &usual),
			     &inquiry->account.usual);
		}
		probes_read(rates, step_ns, &during);
		probes_read(rates, usual_step_ns, &usual);
		FOR_EACH(inquiry, all)
			if (!inquiry->done)
				examine(inquiry, rates, &levels[inquiry - all.items]);
	}
	FOR_EACH(inquiry, all) {
		choose_kind(inquiry->change, &levels[inquiry - all.items]);
		account_release(&inquiry->account);
		link_release(&inquiry->surge.link);
	}
}
