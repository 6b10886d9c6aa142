#include "analysis/explain/chains/account.h"

#include <math.h>

#define FEWEST_REPLIES 5
#define FEWEST_REPLIES_A_SECOND 0.5
/* A loss with less than this part of its threads' busy time holds up no queue. */
#define MINOR_LOSS 0.2
/* A loss that fills this part of a step may be one stall, which goes on in the next. */
#define FULL_STEP 0.7
/* A loss that rose by less than this part of its usual amount may be only its noise. */
#define SLIGHT_RISE 0.5
#define MOST_UTILISATION 0.9

void account_release(struct account *account)
{
	probe_release(&account->during);
	probe_release(&account->usual);
	*account = (struct account){};
}

bool account_serves(const struct account *account)
{
	return account->usual.amounts[MEASURE_REPLIES] >= FEWEST_REPLIES &&
	       probe_rate(&account->usual, MEASURE_REPLIES) >= FEWEST_REPLIES_A_SECOND;
}

static double time_scale(const struct account *account)
{
	return account->during.seconds / (account->usual.seconds ?: 1);
}

static double scale_by(const struct account *account, enum measure work)
{
	double usual = account->usual.amounts[work];

	return usual ? account->during.amounts[work] / usual : time_scale(account);
}

double account_growth(const struct account *account, enum measure measure)
{
	return scale_by(account, measure) / (time_scale(account) ?: 1);
}

struct reply_times account_replies(const struct account *account)
{
	const double *during = account->during.amounts, *usual = account->usual.amounts;

	return (struct reply_times){
		probe_rate(&account->during, MEASURE_REPLIES),
		probe_rate(&account->usual, MEASURE_REPLIES),
		during[MEASURE_REPLY_TIME] / MAX(during[MEASURE_REPLIES], 1),
		usual[MEASURE_REPLY_TIME] / MAX(usual[MEASURE_REPLIES], 1),
		during[MEASURE_REPLY_TIME] -
			usual[MEASURE_REPLY_TIME] * scale_by(account, MEASURE_REPLIES),
	};
}

/* What turns the usual amount of a loss into that which the work of the trouble would have had. */
static double scale_of(const struct account *account, enum measure loss)
{
	if (account_serves(account))
		return scale_by(account, MEASURE_REPLIES);
	return measure_table[loss].work ? scale_by(account, measure_table[loss].work)
					: time_scale(account);
}

static double beyond(const struct account *account, double during, double usual, double scale)
{
	return has_risen(during, usual * time_scale(account)) ? MAX(during - usual * scale, 0) : 0;
}

/* Nothing is known to have risen if the usual time did not measure it. */
static bool has_usual(const struct account *account, enum measure measure)
{
	return !account->usual.seconds || account->usual.measured >> measure & 1;
}

static double loss_of(const struct account *account, enum measure loss, double scale)
{
	if (!has_usual(account, loss))
		return 0;
	return beyond(account, account->during.amounts[loss], account->usual.amounts[loss], scale);
}

static struct peer_figures figures_in(const struct probe *probe, const struct peer *peer)
{
	FOR_EACH(each, probe->peers)
		if (each->cgroup == peer->cgroup && each->descendants == peer->descendants &&
		    !address_compare(&each->address, &peer->address))
			return each->figures;
	return (struct peer_figures){};
}

/* The calls that a peer got beyond its usual part of the work. */
static double extra_calls(const struct account *account, const struct peer *peer)
{
	return (double)figures_in(&account->during, peer).replies -
	       (double)figures_in(&account->usual, peer).replies * scale_of(account, MEASURE_CPU);
}

/* Calls move to a new pod, another replica or another address, and take their usual time with them.
 * Returns the nanoseconds of that for each extra call. */
static double moved_time(const struct account *account)
{
	double left_ns = 0, left = 0, come = 0;

	FOR_EACH(peer, account->usual.peers) {
		double calls = MAX(-extra_calls(account, peer), 0);

		left += calls;
		left_ns += calls * (double)peer->figures.reply_ns /
			   (double)MAX(peer->figures.replies, 1);
	}
	FOR_EACH(peer, account->during.peers)
		come += MAX(extra_calls(account, peer), 0);
	return left_ns / (MAX(left, come) ?: 1);
}

/* In nanoseconds. Each peer is judged by itself, since some are always slower than others. */
static double lost_in_calls(const struct account *account, const struct peer *peer, double moved_ns)
{
	struct peer_figures usual = figures_in(&account->usual, peer);
	double scale = scale_of(account, MEASURE_CPU), during_ns = (double)peer->figures.reply_ns;

	if (!account_serves(account) && usual.replies)
		scale = (double)peer->figures.replies / (double)usual.replies;
	else
		during_ns -= moved_ns * MAX(extra_calls(account, peer), 0);
	return beyond(account, during_ns, (double)usual.reply_ns, scale);
}

static double lost_in_all_calls(const struct account *account)
{
	double lost_ns = 0, moved_ns = moved_time(account);

	FOR_EACH(peer, account->during.peers)
		lost_ns += lost_in_calls(account, peer, moved_ns);
	return has_usual(account, MEASURE_CALL_TIME) ? lost_ns / SECOND : 0;
}

/* Where threads block for their calls, both figures are of the same time. */
bool account_lost_in_calls(const struct account *account)
{
	return lost_in_all_calls(account) >
	       0.8 * loss_of(account, MEASURE_PEER, scale_of(account, MEASURE_PEER));
}

double account_loss(const struct account *account, enum measure loss)
{
	double scale = scale_of(account, loss);

	if (loss == MEASURE_CPU)
		return loss_of(account, loss, MIN(scale, time_scale(account)));
	if (loss == MEASURE_PEER && account_lost_in_calls(account))
		return lost_in_all_calls(account);
	return loss_of(account, loss, scale);
}

bool account_fills_a_cpu(const struct account *account)
{
	return probe_rate(&account->during, MEASURE_CPU) >= MOST_UTILISATION;
}

/* Single waits for a CPU are short, and so is each piece of the same work, while there is room. */
static bool may_be_stall(const struct account *account, enum measure loss)
{
	double usual = account->usual.amounts[loss];

	if (loss == MEASURE_CPU && account_fills_a_cpu(account))
		return true;
	return loss != MEASURE_DELAY &&
	       account->during.amounts[loss] >= (1 + SLIGHT_RISE) * usual * scale_of(account, loss);
}

/* A stall of T seconds holds up each request that comes meanwhile, by T / 2 on average. The queue
 * then takes the longer to drain, the less time the server has to spare. */
double account_reach(const struct account *account, enum measure loss)
{
	const struct probe *during = &account->during, *usual = &account->usual;
	double seconds = account_loss(account, loss), busy = during->amounts[MEASURE_CPU];
	double stall = during->peaks[loss] - probe_rate(usual, loss) * during->step_seconds;
	double requests =
		MAX(probe_rate(during, MEASURE_REPLIES), probe_rate(usual, MEASURE_REPLIES));

	FOR_EACH_LOSS(each)
		busy += during->amounts[each];
	if (!seconds || seconds < MINOR_LOSS * busy)
		return seconds;
	if (stall >= FULL_STEP * during->step_seconds)
		stall = seconds;
	else if (stall < 0 || !may_be_stall(account, loss))
		stall = 0;
	return seconds * (1 + requests * stall / 2) /
	       (1 - MIN(busy / during->seconds, MOST_UTILISATION));
}

static struct rise rise_of(const struct account *account, enum measure loss, enum reason part)
{
	return (struct rise){ culprits_of(&account->during.culprits, part),
			      culprits_of(&account->usual.culprits, part),
			      scale_of(account, loss) };
}

/* A reason has parts, such as a busy disk and an io.max. */
static enum reason largest_part(const struct account *account, enum measure loss)
{
	enum reason best = measure_table[loss].reason;
	double most = -INFINITY;

	for (enum reason part = best; part < N_REASONS; part++) {
		struct rise rise = rise_of(account, loss, part);

		if (reason_shown(part) == measure_table[loss].reason && rise.during.count &&
		    rise_amount(&rise) > most) {
			best = part;
			most = rise_amount(&rise);
		}
	}
	return best;
}

static uint32_t link_calls(const struct account *account, const struct rates *rates,
			   struct link *link)
{
	AUTO_FREE culprit_list during = {}, usual = {};
	double moved_ns = moved_time(account);

	FOR_EACH(peer, account->during.peers) {
		uint32_t key = address_is_none(&peer->address) ? CULPRIT_OTHER : CULPRIT_ADDRESS;

		if (peer->cgroup)
			key = cgroup_key(REASON_CPU, peer->cgroup - 1, peer->descendants);
		culprits_add(&during, key, peer->figures.reply_ns);
		culprits_add(&usual, key,
			     (uint64_t)((double)peer->figures.reply_ns -
					lost_in_calls(account, peer, moved_ns)));
	}
	return culprits_choose(rates, account->during.cgroup, &(struct rise){ during, usual, 1 },
			       link);
}

/* All addresses are one culprit. This narrows it to the one that lost the most. */
static void choose_address(const struct account *account, struct link *link)
{
	double most_ns = 0, all_ns = 0, moved_ns = moved_time(account);

	FOR_EACH(peer, account->during.peers) {
		double lost_ns =
			link->in_calls
				? lost_in_calls(account, peer, moved_ns)
				: beyond(account, (double)peer->figures.blocked_ns,
					 (double)figures_in(&account->usual, peer).blocked_ns,
					 scale_of(account, MEASURE_PEER));

		if (address_is_none(&peer->address))
			continue;
		all_ns += lost_ns;
		if (lost_ns > most_ns)
			link->address = peer->address;
		most_ns = MAX(most_ns, lost_ns);
	}
	link->causes->figure *= most_ns / (all_ns ?: 1);
}

/* What its callers on this host do not account for came from elsewhere. */
static uint32_t link_callers(const struct account *account, const struct rates *rates,
			     struct link *link)
{
	struct rise rise = { account->during.callers, account->usual.callers, time_scale(account) };

	link->growth = account_growth(account, MEASURE_REPLIES);
	if (2 * rise_amount(&rise) >= loss_of(account, MEASURE_REPLIES, rise.scale))
		return culprits_choose(rates, account->during.cgroup, &rise, link);
	link->causes[link->n_causes++] = (struct cause){ CULPRIT_ADDRESS };
	return ROOT_CGROUP;
}

static uint32_t link_quota(const struct probe *during, const struct rates *rates, struct link *link)
{
	const struct vote *quota = &during->quota;
	AUTO_FREE char *victim = rates_path(rates, during->cgroup);
	char *path = quota->quota_cpus ? rates_path(rates, quota->cgroup) : NULL;

	if (path)
		link->causes[link->n_causes++] =
			(struct cause){ CULPRIT_CGROUP, path, true, streq(path, victim),
					quota->quota_cpus };
	return quota->cgroup;
}

uint32_t account_link(const struct account *account, const struct rates *rates, enum measure loss,
		      struct link *link)
{
	const struct probe *during = &account->during;
	struct rise rise;
	uint32_t culprit;

	link->loss = loss;
	if (loss == MEASURE_REPLIES)
		return link_callers(account, rates, link);
	link->seconds = account_loss(account, loss);
	if (loss == MEASURE_THROTTLED)
		return link_quota(during, rates, link);
	link->part = largest_part(account, loss);
	link->in_calls = loss == MEASURE_PEER && account_lost_in_calls(account);
	rise = rise_of(account, loss, link->part);
	culprit = link->in_calls ? link_calls(account, rates, link)
				 : culprits_choose(rates, during->cgroup, &rise, link);
	if (link->n_causes && link->causes->kind == CULPRIT_ADDRESS)
		choose_address(account, link);
	if (link->part == REASON_DISK && during->disk.disk &&
	    2 * during->disk.lead >= during->amounts[MEASURE_DISK])
		link->disk = xstrdup(during->disk.disk);
	return culprit;
}
