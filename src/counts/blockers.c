#include "counts/blockers.h"

struct ranking {
	struct blocker *items;
	int count;
};

/* Peers with one address come one after another, and make one entry. */
static void add_blocker(struct ranking *ranking, const struct blocker *blocker)
{
	struct blocker *last = ranking->count ? &ranking->items[ranking->count - 1] : NULL;

	if (!blocker->blocked_ns)
		return;
	if (last && last->reason == blocker->reason && last->address && blocker->address &&
	    !address_compare(last->address, blocker->address))
		last->blocked_ns += blocker->blocked_ns;
	else
		ranking->items[ranking->count++] = *blocker;
}

/* Divides the time that remote peers are blamed for, and returns what no address is known for. */
static uint64_t add_addresses(struct ranking *ranking, const peer_list *peers, uint64_t left_ns)
{
	FOR_EACH(peer, *peers) {
		uint64_t part_ns = MIN(peer->figures.blocked_ns, left_ns);

		if (address_is_none(&peer->address))
			continue;
		add_blocker(ranking,
			    &(struct blocker){ REASON_PEER, CULPRIT_ADDRESS,
					       .address = &peer->address, .blocked_ns = part_ns,
					       .part = REASON_PEER });
		left_ns -= part_ns;
	}
	return left_ns;
}

static void add_reason(struct ranking *ranking, const struct waits *waits, enum reason reason)
{
	const struct blocker like = { reason_shown(reason), CULPRIT_OTHER,
				      reason_table[reason].is_limit ? reason_table[reason].name
								    : NULL,
				      .part = reason };
	struct blocker other = like;
	struct culprit ranked[MAX_RANKED];
	int count = waits_rank(waits, reason, ranked);

	for (const struct culprit *culprit = ranked; culprit < ranked + count; culprit++) {
		if (culprit->kind == CULPRIT_ADDRESS && reason == REASON_PEER)
			other.blocked_ns += add_addresses(ranking, &waits->peers, culprit->wait_ns);
		else if (culprit->kind == CULPRIT_ADDRESS || culprit->kind == CULPRIT_OTHER ||
			 (like.limit && !culprit->path))
			other.blocked_ns += culprit->wait_ns;
		else
			add_blocker(ranking,
				    &(struct blocker){ like.reason, culprit->kind, like.limit,
						       culprit->path, culprit->descendants, NULL,
						       culprit->wait_ns, reason });
	}
	add_blocker(ranking, &other);
}

/* Equal ones go by their names, so that the order does not depend on how the list was made. */
static int largest_blocker_first(const void *left, const void *right)
{
	const struct blocker *a = left, *b = right;
	int order = COMPARE(b->blocked_ns, a->blocked_ns) ?: COMPARE(a->reason, b->reason);

	order = order ?: strcmp(a->limit ?: "", b->limit ?: "") ?: COMPARE(a->kind, b->kind);
	order = order ?: COMPARE(a->part, b->part);
	if (!order && a->path && b->path)
		order = strcmp(a->path->text, b->path->text)
				?: COMPARE(a->descendants, b->descendants);
	if (!order && a->address && b->address)
		order = address_compare(a->address, b->address);
	return order;
}

int waits_rank_blockers(const struct waits *waits, struct blocker ranked[MAX_BLOCKERS])
{
	struct ranking ranking = { ranked };

	for (enum reason reason = REASON_CPU + 1; waits && reason < N_REASONS; reason++)
		if (waits->total_ns[reason])
			add_reason(&ranking, waits, reason);
	qsort(ranked, ranking.count, sizeof(*ranked), largest_blocker_first);
	return ranking.count;
}

const char *blocker_kind_name(const struct blocker *blocker)
{
	return blocker->limit ? "limit" : culprit_kind_names[blocker->kind];
}

static int largest_peer_first(const void *left, const void *right)
{
	const struct peer *a = *(const struct peer *const *)left,
			  *b = *(const struct peer *const *)right;

	return COMPARE(b->figures.reply_ns, a->figures.reply_ns)
		       ?: COMPARE(b->figures.replies, a->figures.replies)
				  ?: COMPARE(a, b);
}

int waits_rank_peers(const struct waits *waits, const struct peer *ranked[MAX_PEERS])
{
	int count = 0;

	if (!waits)
		return 0;
	FOR_EACH(peer, waits->peers)
		if (peer->figures.replies || peer->figures.reply_ns)
			ranked[count++] = peer;
	qsort(ranked, count, sizeof(const struct peer *), largest_peer_first);
	return count;
}
