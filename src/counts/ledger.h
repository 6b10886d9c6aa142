/* The series of /metrics from scrape to scrape. Prometheus sees only how a series grows between two
 * of its samples, so all usage has to arrive as such growth, for each scraper:
 *
 * - A series that is new to a scraper has its starting value at first, and its true one after that.
 * - It ends only when every scraper has had its last value, and continues there if it comes back.
 * - What a cgroup used without having a series counts as its nearest ancestor's own.
 *
 * One thread at a time may use a ledger. */
#pragma once

#include "cgroup/selector.h"
#include "counts/scrapers.h"
#include "counts/series.h"
#include "counts/victims.h"

/* So many cgroups have series on each topic; one more stands for the rest. */
#define RANKED_VICTIMS (DETAILED_VICTIMS - 1)
/* With those whose series are ending, or have ended and would continue. */
#define MAX_VICTIMS 500
/* While so many removed cgroups have series, further ones get none. From twice as many on, no
 * cgroup does. Those that the tree no longer lists wait for a scraper. */
#define MAX_REMOVED_SERIES (MAX_REMOVED_CGROUPS + 2000)

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
DEFINE_CLEANUP(struct ledger *, ledger_free)

/* `selector`, which may be NULL and is yet to be decided, and `depth` are as for view_select().
 * They must be the same in all requests to one ledger. */
struct ledger_request {
	struct scraper_id scraper;
	struct selector *selector;
	int depth;
	mark_list marks;     /* borrowed: those that the ledger has not had yet */
	unsigned mark_kinds; /* that are looked for */
};

/* Enters what was used up to an unfiltered snapshot, if that is not the last one again. *had is for
 * ledger_view(). Fails as view_resolve() does, and then changes nothing. */
int ledger_scrape(struct ledger *ledger, struct snapshot *snapshot,
		  const struct series_capture *capture, const struct ledger_request *request,
		  uint64_t *had, struct error *error);
/* The series as of the last scrape, for prometheus_write(). `addresses` is as for delays_view(),
 * and `spent` as for snapshot_renew(). */
struct snapshot *ledger_view(const struct ledger *ledger, uint64_t had, bool addresses,
			     struct snapshot *spent);
