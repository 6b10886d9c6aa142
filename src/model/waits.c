#include "model/waits.h"

const char *const culprit_kind_names[] = { "cgroup", "idle", "throttled", "other" };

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
	FOR_EACH(culprit, waits->cgroups)
		path_unref(culprit->path);
	free(waits->cgroups.items);
	free(waits);
}

static struct waits *writable(struct waits **waits)
{
	struct waits *shared = *waits, *own;

	if (shared && reference_is_only(&shared->references))
		return shared;
	own = NEW(struct waits);
	if (shared) {
		own->wait_ns = shared->wait_ns;
		memcpy(own->by_kind, shared->by_kind, sizeof(own->by_kind));
		memcpy(own->histogram, shared->histogram, sizeof(own->histogram));
		own->cgroups.items = xmemdup(shared->cgroups.items,
					     shared->cgroups.count * sizeof(struct culprit));
		own->cgroups.capacity = own->cgroups.count = shared->cgroups.count;
		FOR_EACH(culprit, own->cgroups)
			path_ref(culprit->path);
		waits_unref(shared);
	}
	own->references = 1;
	return *waits = own;
}

static struct culprit *find(const struct waits *waits, const struct path *path)
{
	FOR_EACH(culprit, waits->cgroups)
		if (path_equal(culprit->path, path))
			return culprit;
	return NULL;
}

/* Frees the place of the culprit that was seen longest ago, among those with no more than an even
 * share. Large culprits thus stay, and a new one has time to grow. */
static struct culprit *evict(struct waits *waits)
{
	struct culprit *culprit = &waits->cgroups.items[MAX_CULPRITS - 1];

	while (culprit > waits->cgroups.items && culprit->wait_ns > waits->wait_ns / MAX_CULPRITS)
		culprit--;
	waits->by_kind[CULPRIT_OTHER] += culprit->wait_ns;
	path_unref(culprit->path);
	return culprit;
}

void waits_blame(struct waits **waits, enum culprit_kind kind, struct path *path, uint64_t wait_ns)
{
	struct culprit *place, blamed = { .kind = kind, .wait_ns = wait_ns };
	struct waits *own;

	if (!wait_ns)
		return;
	own = writable(waits);
	own->wait_ns += wait_ns;
	if (kind != CULPRIT_CGROUP) {
		own->by_kind[kind] += wait_ns;
		return;
	}
	place = find(own, path);
	if (place) {
		blamed.path = place->path;
		blamed.wait_ns += place->wait_ns;
	} else {
		blamed.path = path_ref(path);
		place = own->cgroups.count == MAX_CULPRITS ? evict(own)
							   : PUSH(own->cgroups, blamed);
	}
	memmove(own->cgroups.items + 1, own->cgroups.items,
		(place - own->cgroups.items) * sizeof(*place));
	own->cgroups.items[0] = blamed;
}

void waits_record(struct waits **waits, unsigned bucket, uint64_t count)
{
	if (count)
		writable(waits)->histogram[MIN(bucket, WAIT_BUCKETS - 1)] += count;
}

void waits_merge(struct waits **sum, struct waits *part)
{
	if (!part)
		return;
	if (!*sum) {
		*sum = waits_ref(part);
		return;
	}
	FOR_EACH(culprit, part->cgroups)
		waits_blame(sum, CULPRIT_CGROUP, culprit->path, culprit->wait_ns);
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_KINDS; kind++)
		waits_blame(sum, kind, NULL, part->by_kind[kind]);
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		waits_record(sum, bucket, part->histogram[bucket]);
}

struct waits *waits_since(const struct waits *now, const struct waits *before)
{
	static const struct waits nothing;
	struct waits *added = NULL;
	uint64_t left;

	if (!now)
		return NULL;
	before = before ?: &nothing;
	left = now->wait_ns - before->wait_ns;
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_OTHER; kind++) {
		waits_blame(&added, kind, NULL, now->by_kind[kind] - before->by_kind[kind]);
		left -= now->by_kind[kind] - before->by_kind[kind];
	}
	FOR_EACH(culprit, now->cgroups) {
		const struct culprit *old = find(before, culprit->path);
		uint64_t wait_ns = culprit->wait_ns;

		/* A smaller figure than before has been evicted, and has started again. */
		if (old && old->wait_ns <= wait_ns)
			wait_ns -= old->wait_ns;
		wait_ns = MIN(wait_ns, left);
		waits_blame(&added, CULPRIT_CGROUP, culprit->path, wait_ns);
		left -= wait_ns;
	}
	waits_blame(&added, CULPRIT_OTHER, NULL, left);
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		waits_record(&added, bucket, now->histogram[bucket] - before->histogram[bucket]);
	return added;
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct culprit *)b)->wait_ns, ((const struct culprit *)a)->wait_ns);
}

int waits_rank(const struct waits *waits, int most, struct culprit ranked[MAX_RANKED])
{
	uint64_t left_out = 0;
	int count = 0;

	if (!waits)
		return 0;
	FOR_EACH(culprit, waits->cgroups)
		ranked[count++] = *culprit;
	qsort(ranked, count, sizeof(*ranked), largest_first);
	while (count > most)
		left_out += ranked[--count].wait_ns;
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_KINDS; kind++) {
		uint64_t wait_ns = waits->by_kind[kind] + (kind == CULPRIT_OTHER ? left_out : 0);

		if (wait_ns)
			ranked[count++] = (struct culprit){ .kind = kind, .wait_ns = wait_ns };
	}
	qsort(ranked, count, sizeof(*ranked), largest_first);
	return count;
}

uint64_t waits_count(const struct waits *waits)
{
	uint64_t count = 0;

	for (unsigned bucket = 0; waits && bucket < WAIT_BUCKETS; bucket++)
		count += waits->histogram[bucket];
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
	uint64_t seen = waits->histogram[0];
	unsigned bucket = 0;

	while ((double)seen < wanted && bucket < WAIT_BUCKETS - 1)
		seen += waits->histogram[++bucket];
	return waits_bucket_limit(bucket);
}
