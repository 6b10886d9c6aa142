/* The snapshot that scrapes share if they arrive together, and what their answers have made of it.
 * One worker at a time has a batch. */
#pragma once

#include "counts/ledgers.h"

/* The series for all scrapers of a ledger that have had the same ones before. */
struct shared_series {
	const struct ledger *ledger;
	uint64_t had;
	bool addresses;
	struct snapshot *view; /* the bodies own it */
};

struct scrape_batch {
	struct snapshot *snapshot;
	struct series_capture *capture;
	ledger_list *ledgers;
	mark_list marks;	   /* borrowed: all since the start */
	unsigned mark_kinds;	   /* that are looked for */
	_Atomic uint64_t *busy_ns; /* gets the time that writing the replies takes */
	bool alone;		   /* it has one scrape, which may use up the snapshot */

	size_t memory; /* of the views that were made */
	ARRAY(struct shared_series) series;
};
