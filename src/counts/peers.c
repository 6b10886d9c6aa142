#include "counts/peers.h"

#include <arpa/inet.h>
#include <stdio.h>

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, 0xff };

struct address address_make(const void *ip, size_t size, uint16_t port)
{
	struct address address = { .port = port };

	memcpy(address.ip, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(address.ip + sizeof(address.ip) - size, ip, size);
	return address;
}

int address_compare(const struct address *a, const struct address *b)
{
	return memcmp(a->ip, b->ip, sizeof(a->ip)) ?: COMPARE(a->port, b->port);
}

bool address_is_none(const struct address *address)
{
	return !address_compare(address, &(struct address){});
}

bool address_is_ipv4(const struct address *address)
{
	return !memcmp(address->ip, ipv4_prefix, sizeof(ipv4_prefix));
}

struct address_text address_text(const struct address *address)
{
	bool ipv4 = address_is_ipv4(address);
	struct address_text result;
	char ip[INET6_ADDRSTRLEN];

	inet_ntop(ipv4 ? AF_INET : AF_INET6, address->ip + (ipv4 ? sizeof(ipv4_prefix) : 0), ip,
		  sizeof(ip));
	snprintf(result.text, sizeof(result.text), ipv4 ? "%s:%u" : "[%s]:%u", ip, address->port);
	return result;
}

bool address_parse(const char *text, struct address *address)
{
	const char *colon = strrchr(text, ':');
	bool ipv4 = *text != '[';
	char ip[INET6_ADDRSTRLEN];
	struct in6_addr bytes;

	if (!colon)
		return false;
	snprintf(ip, sizeof(ip), "%.*s", (int)MIN(colon - text, INET6_ADDRSTRLEN), text + !ipv4);
	ip[strcspn(ip, "]")] = '\0';
	if (inet_pton(ipv4 ? AF_INET : AF_INET6, ip, &bytes) != 1)
		return false;
	*address = address_make(&bytes, ipv4 ? IPV4_SIZE : sizeof(bytes),
				(uint16_t)strtoul(colon + 1, NULL, 10));
	return streq(address_text(address).text, text);
}

void peers_release(peer_list *list)
{
	FOR_EACH(peer, *list)
		path_unref(peer->path);
	free(list->items);
	*list = (peer_list){};
}

static int by_name(const void *left, const void *right)
{
	const struct peer *a = left, *b = right;
	int order = address_compare(&a->address, &b->address) ?: COMPARE(a->cgroup, b->cgroup);

	if (!order && a->path != b->path)
		order = strcmp(a->path ? a->path->text : "", b->path ? b->path->text : "");
	return order ?: COMPARE(a->descendants, b->descendants);
}

/* The index of the first entry that is not before `like`. */
static size_t index_of(const peer_list *list, const struct peer *like)
{
	size_t low = 0;

	for (size_t high = list->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (by_name(&list->items[middle], like) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct peer *find(const peer_list *list, const struct peer *like)
{
	size_t at = index_of(list, like);

	return at < list->count && !by_name(&list->items[at], like) ? &list->items[at] : NULL;
}

void peer_figures_add(struct peer_figures *sum, const struct peer_figures *part)
{
	sum->replies += part->replies;
	sum->reply_ns += part->reply_ns;
	sum->blocked_ns += part->blocked_ns;
}

static bool is_named(const struct peer *peer)
{
	return peer->cgroup || peer->path || !address_is_none(&peer->address);
}

static int largest_first(const void *left, const void *right)
{
	const struct peer *a = left, *b = right;
	uint64_t a_ns = MAX(a->figures.reply_ns, a->figures.blocked_ns),
		 b_ns = MAX(b->figures.reply_ns, b->figures.blocked_ns);

	if (is_named(a) != is_named(b))
		return COMPARE(is_named(b), is_named(a));
	if (a_ns != b_ns)
		return COMPARE(b_ns, a_ns);
	return COMPARE(b->figures.replies, a->figures.replies) ?: by_name(a, b);
}

static size_t fold(peer_list *list, size_t kept)
{
	struct peer other = {};
	size_t folded = 0;

	qsort(list->items, list->count, sizeof(*list->items), largest_first);
	while (list->count > kept) {
		struct peer *small = &list->items[--list->count];

		folded += is_named(small);
		peer_figures_add(&other.figures, &small->figures);
		path_unref(small->path);
	}
	list->items[list->count++] = other;
	qsort(list->items, list->count, sizeof(*list->items), by_name);
	return folded;
}

size_t peers_add(peer_list *list, const struct peer *peer, size_t most)
{
	struct peer *same;
	size_t folded = 0, at;

	if (!peer_has_figures(peer))
		return 0;
	same = find(list, peer);
	if (!same && list->count >= most) {
		folded = fold(list, most / 2);
		same = find(list, peer);
	}
	if (same) {
		peer_figures_add(&same->figures, &peer->figures);
		return folded;
	}
	at = index_of(list, peer);
	/* Most cgroups have one or two peers, so the list grows by no more than it must. */
	if (list->count == list->capacity) {
		list->capacity = 2 * list->capacity ?: 1;
		list->items = xrealloc(list->items, list->capacity, sizeof(*peer));
	}
	memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof(*peer));
	list->items[at] = *peer;
	path_ref(peer->path);
	return folded;
}

void peers_copy(peer_list *empty, const peer_list *from)
{
	if (!from->count)
		return;
	empty->capacity = empty->count = from->count;
	empty->items = xmemdup(from->items, from->count * sizeof(*from->items));
	FOR_EACH(peer, *empty)
		path_ref(peer->path);
}

static struct peer_figures total_of(const peer_list *list)
{
	struct peer_figures total = {};

	FOR_EACH(peer, *list)
		peer_figures_add(&total, &peer->figures);
	return total;
}

/* Returns false, and changes nothing, if some figure would fall below 0. */
static bool figures_take(struct peer_figures *from, const struct peer_figures *part)
{
	if (from->replies < part->replies || from->reply_ns < part->reply_ns ||
	    from->blocked_ns < part->blocked_ns)
		return false;
	from->replies -= part->replies;
	from->reply_ns -= part->reply_ns;
	from->blocked_ns -= part->blocked_ns;
	return true;
}

/* A peer that has less than before was folded in between, and all that it has now is new. The
 * entries add up to the growth of the total, and what has no sure name goes to the folded ones. */
void peers_since(peer_list *empty, const peer_list *now, const peer_list *before)
{
	struct peer other = { .figures = total_of(now) };
	const struct peer_figures earlier = total_of(before);

	/* A list whose total has fallen has begun again. */
	if (!figures_take(&other.figures, &earlier)) {
		peers_copy(empty, now);
		return;
	}
	FOR_EACH(peer, *now) {
		const struct peer *old = find(before, peer);
		struct peer grown = *peer;

		if (old)
			figures_take(&grown.figures, &old->figures);
		if (is_named(peer) && figures_take(&other.figures, &grown.figures))
			peers_add(empty, &grown, MAX_PEERS);
	}
	peers_add(empty, &other, MAX_PEERS);
}
