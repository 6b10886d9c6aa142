#include "counts/waits.h"

#define MAX_ENTRIES (N_REASONS * (FIRST_CGROUP_KEY + MAX_CULPRITS))

struct waits *waits_ref(struct waits *waits)
{
	if (waits)
		reference_take(&waits->references);
	return waits;
}

void waits_unref(struct waits *waits)
{
	if (!waits || !reference_drop(&waits->references))
		return;
	FOR_EACH(name, waits->names)
		path_unref(name->path);
	free(waits->names.items);
	free(waits->list.items);
	peers_release(&waits->peers);
	free(waits);
}

size_t waits_memory(const struct waits *waits)
{
	if (!waits)
		return 0;
	return sizeof(*waits) + waits->list.capacity * sizeof(struct culprit_entry) +
	       waits->names.capacity * sizeof(struct culprit_name) +
	       waits->peers.capacity * sizeof(struct peer);
}

static struct waits *writable(struct waits **waits)
{
	struct waits *shared = *waits, *own;

	if (shared && reference_is_only(&shared->references))
		return shared;
	own = NEW(struct waits);
	if (shared) {
		own->clock = shared->clock;
		memcpy(own->total_ns, shared->total_ns, sizeof(own->total_ns));
		culprits_copy(&own->list, &shared->list);
		peers_copy(&own->peers, &shared->peers);
		own->names.capacity = own->names.count = shared->names.count;
		own->names.items = xmemdup(shared->names.items,
					   own->names.count * sizeof(struct culprit_name));
		FOR_EACH(name, own->names)
			path_ref(name->path);
		waits_unref(shared);
	}
	own->references = 1;
	return *waits = own;
}

static struct culprit_name *name_of(const struct waits *waits, uint32_t key)
{
	return &waits->names.items[key_cgroup(key)];
}

/* `path` is that of the entry's cgroup, or NULL if it has none. */
static struct culprit culprit_at(const struct culprit_entry *entry, struct path *path)
{
	return (struct culprit){ path, entry->amount, path ? CULPRIT_CGROUP : key_place(entry->key),
				 path && key_descendants(entry->key), key_reason(entry->key) };
}

static struct path *path_in(const struct waits *waits, uint32_t key)
{
	return key_has_cgroup(key) ? name_of(waits, key)->path : NULL;
}

static struct culprit culprit_of(const struct waits *waits, const struct culprit_entry *entry)
{
	return culprit_at(entry, path_in(waits, entry->key));
}

/* The entry of a culprit that is a cgroup, or NULL. */
static struct culprit_entry *find(const struct waits *waits, const struct culprit *like)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a cgroup's entry has a path */
	uint32_t hash = like->path->hash;

	for (uint32_t id = 0; id < waits->names.count; id++) {
		const struct culprit_name *name = &waits->names.items[id];
		struct culprit_entry *entry;

		if (name->hash != hash || !path_equal(name->path, like->path))
			continue;
		entry = culprits_entry(&waits->list,
				       cgroup_key(like->reason, id, like->descendants));
		if (entry)
			return entry;
	}
	return NULL;
}

static void grow(struct waits *waits, struct culprit_entry *entry, uint64_t wait_ns)
{
	entry->amount += wait_ns;
	name_of(waits, entry->key)->blamed_at = ++waits->clock;
}

/* Makes the entry of a cgroup that has none. */
static void insert(struct waits *waits, const struct culprit *culprit, uint64_t wait_ns)
{
	struct culprit_name name = { path_ref(culprit->path), culprit->path->hash, ++waits->clock };
	uint32_t id = 0;

	while (id < waits->names.count && waits->names.items[id].path)
		id++;
	if (id == waits->names.count)
		PUSH(waits->names, name);
	else
		waits->names.items[id] = name;
	culprits_add(&waits->list, cgroup_key(culprit->reason, id, culprit->descendants), wait_ns);
}

static void remove_cgroup(struct waits *waits, uint32_t key)
{
	path_unref(TAKE(name_of(waits, key)->path));
	culprits_remove(&waits->list, culprits_entry(&waits->list, key), 1);
}

/* Whether `a` was last blamed before `b`. That is so if `b` is NULL. */
static bool is_older(const struct waits *waits, const struct culprit_entry *a,
		     const struct culprit_entry *b)
{
	return !b || waits->clock - name_of(waits, a->key)->blamed_at >
			     waits->clock - name_of(waits, b->key)->blamed_at;
}

/* A culprit's family is the cgroup whose descendants it is, or is one of. This is the length of
 * that cgroup's path, where the root's is 0. */
static size_t family_length(const struct culprit *culprit)
{
	const struct path *path = culprit->path;

	if (culprit->descendants)
		return path->length > 1 ? path->length : 0;
	return (const char *)memrchr(path->text, '/', path->length) - path->text;
}

/* The same for the smallest family that holds both. */
static size_t shared_length(const struct culprit *a, const struct culprit *b)
{
	size_t most = MIN(family_length(a), family_length(b)), shared = 0;
	const char *x = a->path->text, *y = b->path->text;

	for (size_t i = 1; i <= most && x[i - 1] == y[i - 1]; i++)
		if ((x[i] == '/' || !x[i]) && (y[i] == '/' || !y[i]))
			shared = i;
	return shared;
}

/* The root is nobody's descendant. */
static bool can_fold(const struct culprit *culprit)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a cgroup's entry has a path */
	return culprit->descendants || culprit->path->length > 1;
}

static bool covers(const struct culprit *family, const struct culprit *member)
{
	return family->descendants && can_fold(member) &&
	       shared_length(family, member) == family_length(family);
}

/* The closest relative that `small` can join: a family that covers it already, or else a culprit
 * that has no more than `limit` to lose. Of equally close ones, it is the oldest. */
static struct culprit_entry *closest_relative(const struct waits *waits, culprit_list cgroups,
					      const struct culprit *small, uint64_t limit)
{
	size_t best = 0, perfect = 2 * family_length(small) + 1;
	struct culprit_entry *closest = NULL;

	FOR_EACH(entry, cgroups) {
		struct culprit other = culprit_of(waits, entry);
		size_t shared, score;
		bool covering;

		if (!can_fold(&other) ||
		    (other.path == small->path && other.descendants == small->descendants))
			continue;
		shared = shared_length(&other, small);
		covering = other.descendants && shared == family_length(&other);
		score = 2 * shared + covering;
		if (score < best || (score == best && !is_older(waits, entry, closest)) ||
		    (!covering && other.wait_ns > limit))
			continue;
		closest = entry;
		best = score;
		if (best == perfect)
			break;
	}
	return closest;
}

/* Frees one place among `cgroups`, by folding the oldest culprit of at most `limit` into a family.
 * There must be two such culprits that can fold. */
static void fold_one(struct waits *waits, culprit_list cgroups, uint64_t limit)
{
	struct culprit_entry *oldest = NULL, *closest;
	AUTO(path_unref) struct path *ancestor = NULL;
	struct culprit small = {}, relative;
	uint32_t small_key;

	FOR_EACH(entry, cgroups) {
		struct culprit culprit = culprit_of(waits, entry);

		if (entry->amount <= limit && is_older(waits, entry, oldest) &&
		    can_fold(&culprit)) {
			oldest = entry;
			small = culprit;
		}
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the caller has made sure of one */
	small_key = oldest->key;
	closest = closest_relative(waits, cgroups, &small, limit);
	relative = culprit_of(waits, closest);
	if (covers(&relative, &small)) {
		grow(waits, closest, small.wait_ns);
		remove_cgroup(waits, small_key);
		return;
	}
	ancestor = path_ancestor(small.path, shared_length(&relative, &small));
	remove_cgroup(waits, closest->key);
	remove_cgroup(waits, small_key);
	insert(waits, &(struct culprit){ ancestor, .descendants = true, .reason = small.reason },
	       small.wait_ns + relative.wait_ns);
}

/* Those blamed longest ago go first, unless they have twice an even share. Large culprits thus keep
 * their names, and a new one has time to grow. Returns whether anything was folded. */
static bool make_room(struct waits *waits, enum reason reason)
{
	culprit_list cgroups = culprits_cgroups(&waits->list, reason);

	if (cgroups.count < MAX_CULPRITS)
		return false;
	fold_one(waits, cgroups, waits->total_ns[reason] / (MAX_CULPRITS / 2));
	return true;
}

static void put(struct waits *waits, const struct culprit *culprit, uint64_t wait_ns)
{
	struct culprit_entry *entry;

	if (culprit->kind != CULPRIT_CGROUP) {
		culprits_add(&waits->list, reason_key(culprit->reason, culprit->kind), wait_ns);
		return;
	}
	entry = find(waits, culprit);
	if (!entry && make_room(waits, culprit->reason))
		entry = find(waits, culprit);
	if (entry)
		grow(waits, entry, wait_ns);
	else
		insert(waits, culprit, wait_ns);
}

void waits_add(struct waits **waits, const struct culprit *culprit)
{
	uint64_t *total_ns, wait_ns;

	if (!culprit->wait_ns)
		return;
	total_ns = &writable(waits)->total_ns[culprit->reason];
	/* Only a forged snapshot gets this far, but folding relies on the sum. */
	wait_ns = MIN(culprit->wait_ns, UINT64_MAX - *total_ns);
	*total_ns += wait_ns;
	put(*waits, culprit, wait_ns);
}

/* `path` is as for culprit_at(). */
static void add_entry(struct waits **waits, const struct culprit_entry *entry, struct path *path)
{
	struct culprit culprit = culprit_at(entry, path);

	if (!key_has_bucket(entry->key))
		waits_add(waits, &culprit);
	else if (entry->amount)
		culprits_add(&writable(waits)->list, entry->key, entry->amount);
}

void waits_record(struct waits **waits, unsigned bucket, uint64_t count)
{
	add_entry(
		waits,
		&(struct culprit_entry){ FIRST_BUCKET_KEY + MIN(bucket, WAIT_BUCKETS - 1), count },
		NULL);
}

size_t waits_add_peer(struct waits **waits, const struct peer *peer, size_t most)
{
	return peer_has_figures(peer) ? peers_add(&writable(waits)->peers, peer, most) : 0;
}

struct waits *waits_of_list(const culprit_list *list, const peer_list *peers,
			    struct path *(*path_of)(void *context, uint32_t cgroup), void *context)
{
	struct waits *waits = NULL;

	FOR_EACH(entry, *list)
		add_entry(&waits, entry,
			  key_has_cgroup(entry->key) ? path_of(context, key_cgroup(entry->key))
						     : NULL);
	FOR_EACH(peer, *peers) {
		struct peer named = *peer;

		named.cgroup = 0;
		named.path = peer->cgroup ? path_of(context, peer->cgroup - 1) : NULL;
		waits_add_peer(&waits, &named, MAX_PEERS);
	}
	return waits;
}

void waits_merge(struct waits **sum, struct waits *part)
{
	if (!part)
		return;
	if (!*sum) {
		*sum = waits_ref(part);
		return;
	}
	FOR_EACH(entry, part->list)
		add_entry(sum, entry, path_in(part, entry->key));
	FOR_EACH(peer, part->peers)
		waits_add_peer(sum, peer, MAX_PEERS);
}

/* Takes what a culprit had before it was folded from the families that can have received it. */
static void take_from_families(struct waits *waits, struct culprit folded)
{
	culprit_list cgroups = culprits_cgroups(&waits->list, folded.reason);

	for (uint64_t left = folded.wait_ns, taken; left; left -= taken) {
		struct culprit_entry *closest = NULL;

		FOR_EACH(entry, cgroups) {
			struct culprit family = culprit_of(waits, entry);

			if (family.wait_ns && covers(&family, &folded) &&
			    (!closest ||
			     family.path->length > path_in(waits, closest->key)->length))
				closest = entry;
		}
		if (!closest)
			return;
		taken = MIN(left, closest->amount);
		closest->amount -= taken;
	}
}

/* A cgroup that is gone, or smaller than before, has been folded in between. */
static void take_entries(struct waits *now, const struct waits *before)
{
	const struct culprit_entry *folded[MAX_ENTRIES];
	size_t n_folded = 0;

	FOR_EACH(entry, before->list) {
		struct culprit old = culprit_of(before, entry);
		struct culprit_entry *same =
			old.path ? find(now, &old) : culprits_entry(&now->list, entry->key);

		if (old.path && (!same || same->amount < entry->amount))
			folded[n_folded++] = entry;
		else if (same)
			same->amount -= MIN(same->amount, entry->amount);
	}
	for (size_t i = 0; i < n_folded; i++)
		take_from_families(now, culprit_of(before, folded[i]));
}

/* The entries of the result add up to the growth of the totals, whatever folding has blurred. */
struct waits *waits_since(struct waits *now, const struct waits *before)
{
	struct culprit_entry entries[MAX_ENTRIES];
	struct waits grown = {}, *added = NULL;
	uint64_t *left = grown.total_ns;

	if (!now || !before)
		return waits_ref(now);
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		left[reason] = now->total_ns[reason] -
			       MIN(now->total_ns[reason], before->total_ns[reason]);
	FOR_EACH(entry, now->list)
		entries[grown.list.count++] = *entry;
	grown.list.items = entries;
	grown.names = now->names;
	take_entries(&grown, before);
	FOR_EACH(entry, grown.list) {
		if (!key_has_bucket(entry->key)) {
			entry->amount = MIN(entry->amount, left[key_reason(entry->key)]);
			left[key_reason(entry->key)] -= entry->amount;
		}
		add_entry(&added, entry, path_in(now, entry->key));
	}
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		waits_add(&added,
			  &(struct culprit){ NULL, left[reason], CULPRIT_OTHER, .reason = reason });
	peers_since(&grown.peers, &now->peers, &before->peers);
	if (grown.peers.count)
		writable(&added)->peers = grown.peers;
	return added;
}

/* The smallest culprits are made to look the oldest, so that they fold first. */
static void fold_smallest(struct waits *waits, enum reason reason, size_t most)
{
	culprit_list cgroups = culprits_cgroups(&waits->list, reason);
	AUTO_FREE struct culprit_entry *ranked =
		xmemdup(cgroups.items, cgroups.count * sizeof(*ranked));
	size_t last_shown = most - 1;

	qsort(ranked, cgroups.count, sizeof(*ranked), culprits_largest_first);
	for (size_t i = 0; i < cgroups.count; i++) {
		struct culprit culprit = culprit_of(waits, &ranked[i]);

		name_of(waits, ranked[i].key)->blamed_at = waits->clock - i;
		/* If the root is among the small ones, it takes a place from the large. */
		last_shown -= i >= most - 1 && !can_fold(&culprit);
	}
	fold_one(waits, cgroups, ranked[last_shown].amount);
}

struct waits *waits_fold(struct waits *waits, size_t most)
{
	struct waits *folded = waits_ref(waits);

	for (enum reason reason = 0; folded && reason < N_REASONS; reason++)
		while (culprits_cgroups(&folded->list, reason).count > most)
			fold_smallest(writable(&folded), reason, most);
	return folded;
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct culprit *)b)->wait_ns, ((const struct culprit *)a)->wait_ns);
}

/* Of equal culprits, cgroups come first. */
int waits_rank(const struct waits *waits, enum reason reason, struct culprit ranked[MAX_RANKED])
{
	culprit_list entries = waits ? culprits_of(&waits->list, reason) : (culprit_list){};
	int count = 0;

	for (size_t i = entries.count; i--;)
		if (!key_has_bucket(entries.items[i].key))
			ranked[count++] = culprit_of(waits, &entries.items[i]);
	qsort(ranked, count, sizeof(*ranked), largest_first);
	return count;
}

const char *culprit_suffix(const struct culprit *culprit)
{
	if (!culprit->descendants)
		return "";
	return culprit->path->length > 1 ? "/*" : "*";
}

uint64_t waits_amount(const struct waits *waits, uint32_t key)
{
	const struct culprit_entry *entry = waits ? culprits_entry(&waits->list, key) : NULL;

	return entry ? entry->amount : 0;
}

uint64_t waits_count(const struct waits *waits)
{
	culprit_list buckets =
		waits ? culprits_buckets(&waits->list, REASON_CPU) : (culprit_list){};
	uint64_t count = 0;

	FOR_EACH(bucket, buckets)
		count += bucket->amount;
	return count;
}

uint64_t waits_bucket_limit(unsigned bucket)
{
	if (bucket >= WAIT_BUCKETS - 1)
		return UINT64_MAX;
	return (uint64_t)(2 + bucket % 2) << (WAIT_FIRST_POWER - 1 + bucket / 2);
}

uint64_t waits_quantile(const struct waits *waits, double quantile)
{
	double wanted = quantile * (double)waits_count(waits);
	uint64_t seen = waits_amount(waits, FIRST_BUCKET_KEY);
	unsigned bucket = 0;

	while ((double)seen < wanted && bucket < WAIT_BUCKETS - 1)
		seen += waits_amount(waits, FIRST_BUCKET_KEY + ++bucket);
	return waits_bucket_limit(bucket);
}
