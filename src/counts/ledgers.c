#include "counts/ledgers.h"

#include <errno.h>

/* A ledger, with the waits that it holds, takes up to about two snapshots. */
#define LEDGER_BUDGET (128 << 20)
#define FEWEST_SELECTIONS 4
#define MOST_SELECTIONS 64
#define UNUSED_NS HOUR

struct selection {
	char *cgroup; /* or NULL */
	int depth;
	struct ledger *ledger;
	uint64_t used_at;
	bool came_back;
	mark_list marks; /* since its last scrape */
};

static void drop(ledger_list *ledgers, struct selection *selection)
{
	free(selection->cgroup);
	ledger_free(selection->ledger);
	mark_list_release(&selection->marks);
	*selection = ledgers->items[--ledgers->count];
}

void ledgers_release(ledger_list *ledgers)
{
	while (ledgers->count)
		drop(ledgers, ledgers->items);
	free(ledgers->items);
	*ledgers = (ledger_list){};
}

void ledgers_add_mark(ledger_list *ledgers, const struct mark *mark)
{
	FOR_EACH(each, *ledgers) {
		struct mark copy = mark_copy(mark);

		marks_add(&each->marks, &copy);
	}
}

static bool is_whole(const char *cgroup, int depth)
{
	return !cgroup && depth == ANY_DEPTH;
}

static struct selection *find(const ledger_list *ledgers, const char *cgroup, int depth)
{
	FOR_EACH(each, *ledgers)
		if (each->depth == depth &&
		    (each->cgroup && cgroup ? streq(each->cgroup, cgroup) : each->cgroup == cgroup))
			return each;
	return NULL;
}

/* Drops the longest unused selection that has not been asked for in so long, or only once. */
static bool drop_one(ledger_list *ledgers, uint64_t now, uint64_t unused_ns, bool or_once)
{
	struct selection *oldest = NULL;

	FOR_EACH(each, *ledgers)
		if (!is_whole(each->cgroup, each->depth) &&
		    (now - each->used_at > unused_ns ||
		     (or_once && !each->came_back && each->used_at != now)) &&
		    (!oldest || each->used_at < oldest->used_at))
			oldest = each;
	if (oldest)
		drop(ledgers, oldest);
	return oldest;
}

static bool make_room(ledger_list *ledgers, const struct snapshot *snapshot)
{
	size_t most = LEDGER_BUDGET / (2 * snapshot_size(snapshot));

	while (ledgers->count >= MIN(MAX(most, FEWEST_SELECTIONS), MOST_SELECTIONS))
		if (!drop_one(ledgers, snapshot->header.taken_at, SCRAPER_PATIENCE_NS, true))
			return false;
	return true;
}

int ledgers_scrape(ledger_list *ledgers, const char *cgroup, struct snapshot *snapshot,
		   const struct series_capture *capture, const struct ledger_request *request,
		   const struct ledger **ledger, uint64_t *had, struct error *error)
{
	struct selection *selection = find(ledgers, cgroup, request->depth);
	AUTO(ledger_free) struct ledger *fresh = selection ? NULL : ledger_new();
	uint64_t now = snapshot->header.taken_at;
	struct ledger_request own = *request;
	int r;

	if (selection)
		own.marks = selection->marks;
	r = ledger_scrape(selection ? selection->ledger : fresh, snapshot, capture, &own, had,
			  error);
	if (r < 0)
		return r;
	if (selection) {
		selection->came_back = true;
		mark_list_release(&selection->marks);
	} else if (is_whole(cgroup, request->depth) || make_room(ledgers, snapshot)) {
		selection = PUSH(*ledgers, ((struct selection){ cgroup ? xstrdup(cgroup) : NULL,
								request->depth, TAKE(fresh) }));
	} else {
		return fail(error, EAGAIN,
			    "%zu different selections of the metrics are being scraped, which is "
			    "the most; use one of those, or leave out cgroup= and depth=",
			    ledgers->count);
	}
	selection->used_at = now;
	*ledger = selection->ledger;
	drop_one(ledgers, now, UNUSED_NS, false);
	return 0;
}
