#include "model/delays.h"

const char *const culprit_kind_names[] = { "cgroup", "idle", "throttled", "other" };

struct delays *delays_ref(struct delays *delays)
{
	if (delays)
		delays->references++;
	return delays;
}

void delays_unref(struct delays *delays)
{
	if (!delays || --delays->references)
		return;
	FOR_EACH(culprit, delays->cgroups)
		name_unref(culprit->path);
	free(delays->cgroups.items);
	free(delays);
}

static struct delays *writable(struct delays **delays)
{
	struct delays *shared = *delays, *own;

	if (shared && shared->references == 1)
		return shared;
	own = NEW(struct delays);
	if (shared) {
		*own = *shared;
		own->cgroups.items = xmemdup(shared->cgroups.items,
					     shared->cgroups.count * sizeof(struct culprit));
		own->cgroups.capacity = own->cgroups.count;
		FOR_EACH(culprit, own->cgroups)
			name_ref(culprit->path);
		shared->references--;
	}
	own->references = 1;
	return *delays = own;
}

static struct culprit *find(const struct delays *delays, const struct name *path)
{
	FOR_EACH(culprit, delays->cgroups)
		if (name_equal(culprit->path, path))
			return culprit;
	return NULL;
}

/* Frees the place of the culprit that was seen longest ago, among those with no more than an even
 * share. Large culprits thus stay, and a new one has time to grow. */
static struct culprit *evict(struct delays *delays)
{
	struct culprit *culprit = &delays->cgroups.items[MAX_CULPRITS - 1];

	while (culprit > delays->cgroups.items && culprit->wait_ns > delays->wait_ns / MAX_CULPRITS)
		culprit--;
	delays->by_kind[CULPRIT_OTHER] += culprit->wait_ns;
	name_unref(culprit->path);
	return culprit;
}

void delays_blame(struct delays **delays, enum culprit_kind kind, struct name *path,
		  uint64_t wait_ns)
{
	struct culprit *place, blamed = { .kind = kind, .wait_ns = wait_ns };
	struct delays *own;

	if (!wait_ns)
		return;
	own = writable(delays);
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
		blamed.path = name_ref(path);
		place = own->cgroups.count == MAX_CULPRITS ? evict(own)
							   : PUSH(own->cgroups, blamed);
	}
	memmove(own->cgroups.items + 1, own->cgroups.items,
		(place - own->cgroups.items) * sizeof(*place));
	own->cgroups.items[0] = blamed;
}

void delays_count(struct delays **delays, unsigned bucket, uint64_t waits)
{
	if (waits)
		writable(delays)->histogram[MIN(bucket, WAIT_BUCKETS - 1)] += waits;
}

void delays_merge(struct delays **sum, struct delays *part)
{
	if (!part)
		return;
	if (!*sum) {
		*sum = delays_ref(part);
		return;
	}
	FOR_EACH(culprit, part->cgroups)
		delays_blame(sum, CULPRIT_CGROUP, culprit->path, culprit->wait_ns);
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_KINDS; kind++)
		delays_blame(sum, kind, NULL, part->by_kind[kind]);
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		delays_count(sum, bucket, part->histogram[bucket]);
}

struct delays *delays_since(const struct delays *now, const struct delays *before)
{
	static const struct delays nothing;
	struct delays *added = NULL;
	uint64_t left;

	if (!now)
		return NULL;
	before = before ?: &nothing;
	left = now->wait_ns - before->wait_ns;
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_OTHER; kind++) {
		delays_blame(&added, kind, NULL, now->by_kind[kind] - before->by_kind[kind]);
		left -= now->by_kind[kind] - before->by_kind[kind];
	}
	FOR_EACH(culprit, now->cgroups) {
		const struct culprit *old = find(before, culprit->path);
		uint64_t wait_ns = culprit->wait_ns;

		/* A smaller figure than before has been evicted, and has started again. */
		if (old && old->wait_ns <= wait_ns)
			wait_ns -= old->wait_ns;
		wait_ns = MIN(wait_ns, left);
		delays_blame(&added, CULPRIT_CGROUP, culprit->path, wait_ns);
		left -= wait_ns;
	}
	delays_blame(&added, CULPRIT_OTHER, NULL, left);
	for (unsigned bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		delays_count(&added, bucket, now->histogram[bucket] - before->histogram[bucket]);
	return added;
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct culprit *)b)->wait_ns, ((const struct culprit *)a)->wait_ns);
}

int delays_rank(const struct delays *delays, int most, struct culprit ranked[MAX_RANKED])
{
	uint64_t left_out = 0;
	int count = 0;

	if (!delays)
		return 0;
	FOR_EACH(culprit, delays->cgroups)
		ranked[count++] = *culprit;
	qsort(ranked, count, sizeof(*ranked), largest_first);
	while (count > most)
		left_out += ranked[--count].wait_ns;
	for (int kind = CULPRIT_IDLE; kind < CULPRIT_KINDS; kind++) {
		uint64_t wait_ns = delays->by_kind[kind] + (kind == CULPRIT_OTHER ? left_out : 0);

		if (wait_ns)
			ranked[count++] = (struct culprit){ .kind = kind, .wait_ns = wait_ns };
	}
	qsort(ranked, count, sizeof(*ranked), largest_first);
	return count;
}

uint64_t delays_waits(const struct delays *delays)
{
	uint64_t waits = 0;

	for (unsigned bucket = 0; delays && bucket < WAIT_BUCKETS; bucket++)
		waits += delays->histogram[bucket];
	return waits;
}

uint64_t delays_bucket_limit(unsigned bucket)
{
	if (bucket >= WAIT_BUCKETS - 1)
		return UINT64_MAX;
	return (uint64_t)(2 + bucket % 2) << (WAIT_FIRST_POWER - 1 + bucket / 2);
}

uint64_t delays_quantile(const struct delays *delays, double quantile)
{
	double wanted = quantile * (double)delays_waits(delays);
	uint64_t seen = delays->histogram[0];
	unsigned bucket = 0;

	while ((double)seen < wanted && bucket < WAIT_BUCKETS - 1)
		seen += delays->histogram[++bucket];
	return delays_bucket_limit(bucket);
}
