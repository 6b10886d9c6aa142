/* /v1/snapshot and /metrics, of the past and of the present. */
#include "counts/peaks.h"
#include "counts/views.h"
#include "history/past_counts.h"
#include "query/answer_private.h"
#include "query/bodies.h"
#include "query/scrape_batch.h"

#define PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define OPENMETRICS_TYPE "application/openmetrics-text; version=1.0.0; charset=utf-8"

static struct snapshot *live_window(const struct answer *answer)
{
	struct snapshot *window =
		view_window(answer->live, answer->batch->snapshot, answer->query->linger_ns);

	peaks_apply(answer->peaks, window);
	return window;
}

static struct snapshot *whole_snapshot(const struct answer *answer, const struct window *window)
{
	if (answer->past)
		return past_snapshot(answer->past, window);
	if (answer->live)
		return live_window(answer);
	return snapshot_ref(answer->batch->snapshot);
}

static struct snapshot *count_memory(struct scrape_batch *batch, struct snapshot *view)
{
	if (batch && view != batch->snapshot)
		batch->memory += snapshot_size(view);
	return view;
}

/* With `absorb`, rows that are too deep count as their ancestor's own. */
static int select_rows(struct answer *answer, const struct window *window, bool absorb,
		       struct snapshot **view, struct error *error)
{
	AUTO(snapshot_unref) struct snapshot *whole = whole_snapshot(answer, window);
	AUTO(snapshot_unref) struct snapshot *totals = NULL;
	int r = 0;

	if (answer->selector && !answer->decided)
		r = view_resolve(whole, answer->selector, error);
	if (r < 0)
		return answer_no_match(answer, window, r, error);
	if (absorb)
		totals = view_total_waits(whole);
	*view = count_memory(answer->batch, view_select(totals ?: whole, answer->selector,
							query_depth(answer->query), absorb));
	return 0;
}

static struct snapshot *share_series(struct scrape_batch *batch, const struct ledger *ledger,
				     uint64_t had, bool addresses)
{
	struct snapshot *view;

	FOR_EACH(each, batch->series)
		if (each->ledger == ledger && each->had == had && each->addresses == addresses)
			return snapshot_ref(each->view);
	view = ledger_view(ledger, had, addresses, batch->alone ? TAKE(batch->snapshot) : NULL);
	PUSH(batch->series, ((struct shared_series){ ledger, had, addresses, view }));
	return count_memory(batch, view);
}

/* Live metrics continue the series that their scraper has had. With once=, they come from a new
 * ledger, whose first scrape has the true values. */
static int select_series(struct answer *answer, struct snapshot **view, struct error *error)
{
	const struct query *query = answer->query;
	const struct ledger_request request = { answer->scraper, answer->selector,
						query_depth(query), answer->batch->marks,
						answer->batch->mark_kinds };
	AUTO(ledger_free) struct ledger *fresh = query->once ? ledger_new() : NULL;
	struct scrape_batch *batch = answer->batch;
	const struct ledger *kept = NULL;
	uint64_t had;
	int r = fresh ? ledger_scrape(fresh, batch->snapshot, batch->capture, &request, &had, error)
		      : ledgers_scrape(batch->ledgers, query->cgroup, batch->snapshot,
				       batch->capture, &request, &kept, &had, error);

	if (r < 0)
		return r;
	*view = fresh ? count_memory(batch, ledger_view(fresh, had, answer->addresses, NULL))
		      : share_series(batch, kept, had, answer->addresses);
	return 0;
}

static void set_body(struct answer *answer, struct snapshot *view, stream_writer *write,
		     const char *type)
{
	answer->body =
		snapshot_body_new(view, write, type, answer->batch ? answer->batch->busy_ns : NULL);
}

int answer_snapshot(struct answer *answer, const struct window *window, struct error *error)
{
	struct snapshot *view = NULL;
	int r = select_rows(answer, window, false, &view, error);

	if (r == 0)
		set_body(answer, view, json_write, "application/json");
	return r;
}

int answer_metrics(struct answer *answer, const struct window *window, struct error *error)
{
	struct snapshot *view = NULL;
	int r = answer->past ? select_rows(answer, window, true, &view, error)
			     : select_series(answer, &view, error);

	if (r == 0 && answer->query->openmetrics)
		set_body(answer, view, openmetrics_write, OPENMETRICS_TYPE);
	else if (r == 0)
		set_body(answer, view, prometheus_write, PROMETHEUS_TYPE);
	return r;
}
