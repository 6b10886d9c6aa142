/* Whoever reclaims is often not who grew, so this finds where memory ran out, and divides the time
 * by the growth below that. What growth does not explain goes to the limit, and on the host to
 * nobody. */
#include "counts/tree_shortage.h"

#include "counts/tree_private.h"

/* A victim keeps its culprits' growth from fading while it is blocked this long in each period. */
#define HOLD_BLOCKED_NS (100 * MILLISECOND)
#define HOLD_PERIOD_NS (10 * SECOND)
/* A smaller part of a victim's time is not divided among a grower's children. */
#define FINEST_PART (2 * NOTABLE_PART)

struct share {
	struct cgroup *cgroup; /* NULL for what growth does not explain */
	bool descendants;
	uint64_t weight, ns;
};

/* No more than NOTABLE_PART of them can be notable, and there is room for the rest. */
struct shares {
	struct share items[NOTABLE_PART + 2];
	size_t count;
	uint64_t weight;
};

/* Of one victim's time. */
struct verdict {
	struct tree *tree;
	uint64_t victim, ns, now;
	struct cgroup *member; /* the nearest with the memory controller: the victim, or above it */
	struct cgroup *limited; /* NULL for the host */
	struct shortage *shortage;
	bool is_acute, holds;
};

void tree_block_for_memory(struct tree *tree, uint64_t victim, uint64_t ns)
{
	PUSH(tree->shortages.blocks, ((struct memory_block){ victim, ns }));
	tree_refresh_memory(tree, victim);
}

/* Most hosts reclaim a little all the time. That does not explain a larger loss, such as one to
 * memory.reclaim. */
static bool host_was_short(const struct verdict *verdict)
{
	const struct growth *host = &verdict->tree->shortages.host;

	return host->shortage.ends_at > verdict->now && host->lost >= LEAST_GROWTH_BYTES &&
	       host->lost >= tree_growth(verdict->tree, verdict->member)->lost / 2;
}

/* The nearest limit that is being hit, or else the one that was hit last, or else the host. */
static void find_shortage(struct verdict *verdict)
{
	uint64_t latest = verdict->now;

	for (struct cgroup *each = verdict->member; each; each = each->parent) {
		struct shortage *shortage = each->growth ? &each->growth->shortage : NULL;
		bool is_acute = shortage && shortage_is_acute(shortage, verdict->now);

		if (!shortage || (!is_acute && shortage->ends_at <= latest))
			continue;
		verdict->limited = each;
		verdict->shortage = shortage;
		latest = shortage->ends_at;
		if (is_acute)
			return;
	}
	if (!verdict->shortage && verdict->member && verdict->member->parent &&
	    host_was_short(verdict))
		verdict->shortage = &verdict->tree->shortages.host.shortage;
}

/* Whether the victim is blocked so much that its trouble counts as going on. */
static bool goes_on(struct growth *growth, uint64_t ns, uint64_t now)
{
	if (now >= growth->blocked_since + HOLD_PERIOD_NS) {
		growth->blocked_since = now;
		growth->blocked_ns = 0;
	}
	growth->blocked_ns += ns;
	return growth->blocked_ns >= HOLD_BLOCKED_NS;
}

static void hold(const struct verdict *verdict, uint64_t *until)
{
	if (verdict->holds)
		*until = verdict->now + LATELY_NS;
}

static void blame_shortage(const struct verdict *verdict, uint64_t ns)
{
	if (verdict->limited)
		tree_blame(verdict->tree, verdict->victim, verdict->shortage->reason,
			   CULPRIT_CGROUP, verdict->limited->id, ns);
	else
		tree_blame(verdict->tree, verdict->victim, REASON_MEMORY, CULPRIT_UNKNOWN, 0, ns);
}

static void blame_grower(const struct verdict *verdict, const struct share *share)
{
	enum reason reason = REASON_MEMORY;

	if (verdict->limited)
		reason = verdict->shortage->reason == REASON_MEMORY_MAX ? REASON_GROWTH_AT_MAX
									: REASON_GROWTH_AT_HIGH;
	if (share->descendants)
		hold(verdict, &share->cgroup->growth->children_held_until);
	tree_blame(verdict->tree, verdict->victim, reason, CULPRIT_CGROUP,
		   share->cgroup->id | (share->descendants ? KEY_DESCENDANTS : 0), share->ns);
}

/* Returns whether it was a notable part of `whole`, and so was added. */
static bool add_share(struct shares *shares, struct share share, uint64_t whole)
{
	if (!share.weight || share.weight < whole / NOTABLE_PART ||
	    shares->count == LENGTH(shares->items))
		return false;
	shares->items[shares->count++] = share;
	shares->weight += share.weight;
	return true;
}

/* The parts add up to `ns` exactly. */
static void divide(struct shares *shares, uint64_t ns)
{
	uint64_t weight = shares->weight;

	FOR_EACH(share, *shares) {
		share->ns = (uint64_t)((unsigned __int128)ns * share->weight / weight);
		ns -= share->ns;
		weight -= share->weight;
	}
}

static bool is_surveyed(const struct verdict *verdict, const struct cgroup *parent)
{
	return parent->growth->survey == verdict->tree->shortages.survey;
}

/* `except` is a child, or NULL. */
static uint64_t growth_of_children(const struct verdict *verdict, const struct cgroup *parent,
				   const struct cgroup *except)
{
	uint64_t sum =
		is_surveyed(verdict, parent) ? parent->growth->of_children[verdict->is_acute] : 0;

	if (except && except->growth->is_listed)
		sum -= MIN(sum, growth_weight(except->growth, verdict->is_acute));
	return sum;
}

/* Names those that are a notable part of `whole`. What they leave of `weight` goes to the parent's
 * descendants. */
static void add_children(const struct verdict *verdict, struct shares *shares,
			 struct cgroup *parent, const struct cgroup *except, uint64_t weight,
			 uint64_t whole)
{
	for (struct cgroup *child = is_surveyed(verdict, parent) ? parent->growth->first_large
								 : NULL;
	     child; child = child->growth->next_large) {
		struct share share = { child, false,
				       growth_weight(child->growth, verdict->is_acute) };

		if (child != except && add_share(shares, share, whole))
			weight -= MIN(weight, share.weight);
	}
	add_share(shares, (struct share){ parent, true, weight }, whole);
}

/* A cgroup's figures include its descendants', so its share goes down to those that grew. */
static void blame_growers(const struct verdict *verdict, const struct shares *first)
{
	/* Each has at least the finest part of the time. */
	struct share open[FINEST_PART + 1];
	struct shares shares = *first;
	size_t n_open = 0;

	for (;;) {
		struct share next;
		uint64_t whole;

		FOR_EACH(share, shares) {
			if (!share->cgroup) {
				blame_shortage(verdict, share->ns);
				continue;
			}
			if (!share->descendants)
				hold(verdict, &share->cgroup->growth->held_until);
			if (share->descendants || !share->cgroup->growth->has_children) {
				blame_grower(verdict, share);
			} else if (share->ns > verdict->ns / FINEST_PART) {
				open[n_open++] = *share;
			} else {
				share->descendants = true;
				blame_grower(verdict, share);
			}
		}
		if (!n_open)
			return;
		next = open[--n_open];
		whole = MAX(next.weight, growth_of_children(verdict, next.cgroup, NULL));
		shares = (struct shares){};
		add_children(verdict, &shares, next.cgroup, NULL, whole, whole);
		divide(&shares, next.ns);
	}
}

static bool is_top(const struct verdict *verdict, const struct cgroup *cgroup)
{
	return cgroup == verdict->limited || !cgroup->parent;
}

/* The neighbours are the siblings of the victim and of its ancestors, up to the shortage. */
static struct shares find_growers(const struct verdict *verdict)
{
	struct cgroup *member = verdict->member;
	const struct growth *growth = member->growth;
	uint64_t least = MAX(readings_get(member->readings, COLUMN_MEMORY_BYTES) / NOTABLE_PART,
			     LEAST_GROWTH_BYTES);
	uint64_t own = growth_weight(growth, true), others = 0, whole, unexplained;
	struct shares shares = {};

	for (const struct cgroup *each = member; !is_top(verdict, each); each = each->parent)
		others += growth_of_children(verdict, each->parent, each);
	whole = MAX(others + own, growth->lost);
	for (const struct cgroup *each = member; others >= least && !is_top(verdict, each);
	     each = each->parent)
		add_children(verdict, &shares, each->parent, each,
			     growth_of_children(verdict, each->parent, each), whole);
	unexplained = whole - others;
	/* Below a limit, to have grown itself is to have hit that limit. */
	if (!verdict->limited && own >= least && growth->read_again < own / 2 &&
	    add_share(&shares, (struct share){ member, false, own }, whole))
		unexplained -= own;
	add_share(&shares, (struct share){ .weight = unexplained }, whole);
	return shares;
}

static void judge(struct verdict *verdict, bool *has_surveyed)
{
	struct growth *growth;
	struct shares shares;

	find_shortage(verdict);
	if (!verdict->shortage) {
		blame_shortage(verdict, verdict->ns);
		return;
	}
	growth = tree_growth(verdict->tree, verdict->member);
	verdict->is_acute = shortage_is_acute(verdict->shortage, verdict->now);
	verdict->holds = goes_on(growth, verdict->ns, verdict->now) && verdict->is_acute;
	hold(verdict, &growth->held_until);
	if (!verdict->limited)
		hold(verdict, &verdict->tree->shortages.host.held_until);
	if (verdict->shortage->lowered_until > verdict->now)
		hold(verdict, &verdict->shortage->lowered_until);
	if (verdict->shortage->lowered_until > verdict->now ||
	    verdict->limited == verdict->member) {
		blame_shortage(verdict, verdict->ns);
		return;
	}
	if (!*has_surveyed)
		tree_survey_growth(verdict->tree);
	*has_surveyed = true;
	shares = find_growers(verdict);
	if (!shares.count)
		add_share(&shares, (struct share){ .weight = 1 }, 0);
	divide(&shares, verdict->ns);
	blame_growers(verdict, &shares);
}

void tree_blame_shortages(struct tree *tree)
{
	bool has_surveyed = false;

	FOR_EACH(block, tree->shortages.blocks) {
		struct verdict verdict = { tree, block->victim, block->ns, tree->settled_at,
					   tree_find(tree, block->victim) };

		while (verdict.member &&
		       !readings_have(verdict.member->readings, COLUMN_MEMORY_BYTES))
			verdict.member = verdict.member->parent;
		judge(&verdict, &has_surveyed);
	}
	tree->shortages.blocks.count = 0;
}
