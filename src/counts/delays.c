#include "counts/delays.h"

#include "counts/blockers.h"

/* A series outlasts its growth by a usual range of rate(), unless there are this many. */
#define LINGER_NS (5 * MINUTE)
#define CROWDED (MAX_SHOWN_CULPRITS / 2)
/* With those that have ended, and would continue. */
#define MAX_REMEMBERED (2 * MAX_SHOWN_CULPRITS)

struct delay {
	struct series_life life;
	struct portion portion;
	uint64_t start_ns, start_replies;
	uint64_t ranked_at;
	/* It sums the series of addresses. Added up in a view, they would fall when one ends. */
	bool all_addresses;
};

/* The growth of one topic, largest first. Its paths are borrowed. */
struct ranked {
	struct portion items[MAX_BLOCKERS];
	size_t count;
};

uint64_t topic_weight(enum topic topic, const struct waits *waits)
{
	uint64_t weight = 0;

	if (!waits)
		return 0;
	if (topic == TOPIC_WAITS)
		return waits->total_ns[REASON_CPU] ?: waits_count(waits);
	if (topic == TOPIC_BLOCKS)
		for (enum reason reason = REASON_CPU + 1; reason < N_REASONS; reason++)
			weight += waits->total_ns[reason];
	else
		FOR_EACH(peer, waits->peers)
			weight += peer->figures.reply_ns ?: peer->figures.replies;
	return weight;
}

static void rank_culprits(const struct waits *waits, enum reason reason, struct ranked *ranked)
{
	struct culprit culprits[MAX_RANKED];

	ranked->count = waits_rank(waits, reason, culprits);
	for (size_t i = 0; i < ranked->count; i++)
		ranked->items[i] = (struct portion){ culprits[i] };
}

/* A limit gets its own reason back, so that it is folded only with others of its kind. */
static void rank_blockers(const struct waits *waits, struct ranked *ranked)
{
	struct blocker blockers[MAX_BLOCKERS];

	ranked->count = waits_rank_blockers(waits, blockers);
	for (size_t i = 0; i < ranked->count; i++) {
		const struct blocker *blocker = &blockers[i];

		ranked->items[i] = (struct portion){
			{ blocker->path, blocker->blocked_ns, blocker->kind, blocker->descendants,
			  blocker->part },
			blocker->address ? *blocker->address : (struct address){},
		};
	}
}

/* A peer on this host goes by its cgroup, which outlasts its addresses. */
static void rank_peers(const struct waits *waits, struct ranked *ranked)
{
	const struct peer *peers[MAX_PEERS];

	ranked->count = waits_rank_peers(waits, peers);
	for (size_t i = 0; i < ranked->count; i++) {
		const struct peer *peer = peers[i];
		struct portion *portion = &ranked->items[i];

		*portion = (struct portion){ { peer->path, peer->figures.reply_ns, CULPRIT_OTHER },
					     .replies = peer->figures.replies };
		if (peer->path) {
			portion->culprit.kind = CULPRIT_CGROUP;
			portion->culprit.descendants = peer->descendants;
		} else if (!address_is_none(&peer->address)) {
			portion->culprit.kind = CULPRIT_ADDRESS;
			portion->address = peer->address;
		}
	}
}

struct delays *delays_new(enum topic topic)
{
	struct delays *delays = NEW(struct delays);

	delays->topic = topic;
	return delays;
}

void delays_free(struct delays *delays)
{
	if (!delays)
		return;
	FOR_EACH(delay, delays->culprits)
		path_unref(delay->portion.culprit.path);
	free(delays->culprits.items);
	path_unref(delays->root);
	free(delays);
}

void delays_begin(struct delays *delays, const struct scrape_time *time)
{
	life_begin(&delays->life, time);
	delays->start = delays->counts;
}

/* There are but a few others, so those always have room. */
static bool has_name(const struct portion *portion)
{
	const struct path *path = portion->culprit.path;

	return path ? path->length > 1 : !address_is_none(&portion->address);
}

static struct delay *find(const struct delays *delays, const struct portion *like,
			  bool all_addresses)
{
	FOR_EACH(delay, delays->culprits) {
		const struct culprit *culprit = &delay->portion.culprit;

		if (culprit->kind == like->culprit.kind &&
		    culprit->reason == like->culprit.reason &&
		    culprit->descendants == like->culprit.descendants &&
		    delay->all_addresses == all_addresses &&
		    path_equal(culprit->path, like->culprit.path) &&
		    !address_compare(&delay->portion.address, &like->address))
			return delay;
	}
	return NULL;
}

static int count_shown(const struct delays *delays)
{
	int count = 0;

	FOR_EACH(delay, delays->culprits)
		count += delay->life.shown && has_name(&delay->portion);
	return count;
}

static bool is_ending(const struct delay *delay, int n_shown, const struct scrape_time *time)
{
	return time->now - delay->ranked_at > (n_shown > CROWDED ? 0 : LINGER_NS);
}

static bool forget_one(struct delays *delays, const struct scrape_time *time)
{
	struct delay *oldest = NULL;

	FOR_EACH(delay, delays->culprits)
		if (has_name(&delay->portion) && life_can_be_forgotten(&delay->life, time) &&
		    (!oldest || delay->ranked_at < oldest->ranked_at))
			oldest = delay;
	if (!oldest)
		return false;
	path_unref(oldest->portion.culprit.path);
	*oldest = delays->culprits.items[--delays->culprits.count];
	return true;
}

static bool make_room(struct delays *delays, const struct portion *portion,
		      const struct scrape_time *time)
{
	const struct delay *delay = find(delays, portion, false);

	if (delay && delay->life.shown)
		return true;
	return count_shown(delays) < MAX_SHOWN_CULPRITS &&
	       (delay || delays->culprits.count < MAX_REMEMBERED || forget_one(delays, time));
}

static struct delay *show(struct delays *delays, const struct portion *portion, bool all_addresses,
			  const struct scrape_time *time)
{
	struct delay *delay = find(delays, portion, all_addresses);

	if (delay && delay->life.shown)
		return delay;
	if (!delay) {
		delay = PUSH(delays->culprits, ((struct delay){ .portion = *portion,
								.all_addresses = all_addresses }));
		delay->portion.culprit.wait_ns = delay->portion.replies = 0;
		path_ref(portion->culprit.path);
	}
	life_begin(&delay->life, time);
	delay->start_ns = delay->portion.culprit.wait_ns;
	delay->start_replies = delay->portion.replies;
	return delay;
}

static void grow(struct delay *delay, const struct portion *portion, const struct scrape_time *time)
{
	delay->portion.culprit.wait_ns += portion->culprit.wait_ns;
	delay->portion.replies += portion->replies;
	delay->life.changed = time->scrape;
}

/* A cgroup then counts as below the root, and an address as any address. */
static void blame_without_name(struct delays *delays, struct portion portion, bool all_addresses,
			       const struct scrape_time *time)
{
	if (portion.culprit.path && has_name(&portion)) {
		delays->root = delays->root ?: path_ancestor(portion.culprit.path, 0);
		portion.culprit.path = delays->root;
		portion.culprit.descendants = true;
	}
	portion.address = (struct address){};
	grow(show(delays, &portion, all_addresses, time), &portion, time);
}

static void blame(struct delays *delays, const struct portion *portion,
		  const struct scrape_time *time)
{
	struct delay *delay;

	if (delays->nameless || !has_name(portion) || !make_room(delays, portion, time)) {
		blame_without_name(delays, *portion, false, time);
		return;
	}
	delay = show(delays, portion, false, time);
	delay->ranked_at = time->now;
	grow(delay, portion, time);
}

static void blame_ancestors(struct delays *delays, struct waits *rest,
			    const struct scrape_time *time)
{
	AUTO(waits_unref) struct waits *folded = waits_fold(rest, 2);
	struct ranked ranked;

	for (enum reason reason = 0; folded && reason < N_REASONS; reason++) {
		rank_culprits(folded, reason, &ranked);
		FOR_EACH(portion, ranked)
			blame(delays, portion, time);
	}
}

/* One that has a series stays in it. Of the other small ones, culprits are folded into their
 * ancestors, and peers lose their names. */
static void blame_all(struct delays *delays, const struct ranked *ranked,
		      const struct scrape_time *time)
{
	AUTO(waits_unref) struct waits *rest = NULL;
	int n_shown = count_shown(delays), n_ahead = 0;

	FOR_EACH(portion, *ranked) {
		bool ranks = portion->culprit.path || has_name(portion);
		struct delay *delay;

		if (portion->culprit.kind == CULPRIT_ADDRESS)
			blame_without_name(delays, *portion, true, time);
		if (delays->nameless || !ranks || n_ahead++ < RANKED_CULPRITS) {
			blame(delays, portion, time);
			continue;
		}
		delay = find(delays, portion, false);
		if (delay && delay->life.shown &&
		    (!has_name(portion) || !is_ending(delay, n_shown, time)))
			grow(delay, portion, time);
		else if (portion->culprit.path && delays->topic != TOPIC_PEERS)
			waits_add(&rest, &portion->culprit);
		else
			blame_without_name(delays, *portion, false, time);
	}
	blame_ancestors(delays, rest, time);
}

void delays_add(struct delays *delays, const struct waits *growth, const struct scrape_time *time)
{
	struct ranked ranked;

	if (!topic_weight(delays->topic, growth))
		return;
	delays->life.changed = time->scrape;
	if (delays->topic == TOPIC_WAITS) {
		culprit_list buckets = culprits_buckets(&growth->list, REASON_CPU);

		delays->counts.wait_ns += growth->total_ns[REASON_CPU];
		FOR_EACH(bucket, buckets)
			delays->counts.histogram[bucket->key - FIRST_BUCKET_KEY] += bucket->amount;
		rank_culprits(growth, REASON_CPU, &ranked);
	} else {
		(delays->topic == TOPIC_BLOCKS ? rank_blockers : rank_peers)(growth, &ranked);
	}
	blame_all(delays, &ranked, time);
}

void delays_tidy(struct delays *delays, const struct scrape_time *time)
{
	int n_shown = count_shown(delays);

	FOR_EACH(delay, delays->culprits)
		if (has_name(&delay->portion) && is_ending(delay, n_shown, time))
			life_try_end(&delay->life, time);
}

bool delays_try_end(struct delays *delays, const struct scrape_time *time)
{
	if (!life_try_end(&delays->life, time))
		return false;
	FOR_EACH(delay, delays->culprits)
		life_try_end(&delay->life, time);
	return true;
}

struct victim delays_view(const struct delays *delays, struct path *path, uint64_t had,
			  bool addresses)
{
	struct victim view = { path_ref(path),
			       had < delays->life.begun ? delays->start : delays->counts };

	FOR_EACH(delay, delays->culprits) {
		struct portion portion = delay->portion;

		if (!delay->life.shown ||
		    (portion.culprit.kind == CULPRIT_ADDRESS && delay->all_addresses == addresses))
			continue;
		if (had < delay->life.begun) {
			portion.culprit.wait_ns = delay->start_ns;
			portion.replies = delay->start_replies;
		}
		path_ref(portion.culprit.path);
		PUSH(view.portions, portion);
	}
	return view;
}

void victim_release(struct victim *victim)
{
	FOR_EACH(portion, victim->portions)
		path_unref(portion->culprit.path);
	free(victim->portions.items);
	path_unref(victim->path);
}
